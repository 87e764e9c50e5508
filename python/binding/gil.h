#pragma once

#include <nanobind/nanobind.h>

#include <chrono>
#include <exception>
#include <optional>
#include <thread>

// Python's global interpreter lock, in a process that may be interrupted, or exit at any moment.
//
// Once it is exiting, Python ends any other thread that asks for the lock by unwinding its stack,
// which aborts the process in C++ code. Such a thread is put to sleep for good instead, as Python
// itself does from 3.14 on.
namespace triga::python {

namespace nb = nanobind;

/// Has the process, before it destroys the library's globals, wait for threads to leave the
/// library.
void watch_exit_and_fork();

/// How many forks lie between the process that imported the module and this one.
int fork_count();

/// Lets go of the lock for as long as it lives.
class Unlocked {
 public:
  /// The exit does not wait for a thread that only waits.
  enum Purpose { kToWork, kToWait };

  explicit Unlocked(Purpose purpose = kToWork);
  Unlocked(const Unlocked&) = delete;
  Unlocked& operator=(const Unlocked&) = delete;
  ~Unlocked();

 private:
  bool was_working_;
  PyThreadState* state_;
};

/// Holds the lock for as long as it lives, on any thread.
class Locked {
 public:
  Locked();
  Locked(const Locked&) = delete;
  Locked& operator=(const Locked&) = delete;
  ~Locked();

 private:
  bool was_working_;
  PyGILState_STATE state_;
};

/// Needs the lock. Python code may let go of it, so it must be called through this.
void call_function(nb::handle function, const nb::tuple& arguments);

/// Needs the lock. Runs the handlers of pending signals, and throws what they raise.
void handle_signals();

/// Ends long work that does not hold the lock, on Ctrl-C or at exit.
class Interruption {
 public:
  /// The lock is taken this seldom because other Python threads may keep it for 5 ms.
  static constexpr std::chrono::milliseconds kPeriod{100};

  /// For any thread. Only the one that made this object handles signals.
  bool is_due();
  /// Throws what a handler has raised, if one has.
  void rethrow() const;

 private:
  std::thread::id thread_ = std::this_thread::get_id();
  std::optional<std::chrono::steady_clock::time_point> next_check_;
  std::exception_ptr raised_;
};

}  // namespace triga::python
