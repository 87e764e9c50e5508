#pragma once

#include <string>
#include <vector>

namespace triga {

/// A library loaded at run time. It is never unloaded: drivers start threads and register exit
/// handlers that outlive any handle.
class SharedLibrary {
 public:
  /// Loads the first of `names` that loads. Throws with the loader's reason for the first name.
  explicit SharedLibrary(const std::vector<std::string>& names);

  /// Throws if the library lacks the symbol.
  template <typename Function>
  Function* get(const char* symbol) const {
    return reinterpret_cast<Function*>(address_of(symbol));
  }

 private:
  void* address_of(const char* symbol) const;

  std::string name_;
  void* handle_ = nullptr;
};

/// A function of a library that returns a status. The call has `Library::fail_with` throw on any
/// but 0.
template <typename Library, typename... Args>
class Call {
 public:
  Call(const SharedLibrary& library, const char* name)
      : library_(library), name_(name), function_(library.get<int(Args...)>(name)) {}

  void operator()(Args... args) const {
    if (const int status = function_(args...); status != 0) {
      Library::fail_with(library_, status, name_);
    }
  }
  /// For destructors, and for callers that read the status themselves.
  int attempt(Args... args) const { return function_(args...); }

 private:
  const SharedLibrary& library_;
  const char* name_;
  int (*function_)(Args...);
};

}  // namespace triga
