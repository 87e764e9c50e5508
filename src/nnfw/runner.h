#pragma once

#include <future>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "nnfw/custom_kernels.h"
#include "nnfw/settings.h"
#include "triga/session.h"

namespace triga::nnfw {

/// Bits, so that a call can name all those that allow it.
enum State : unsigned {
  kInitialized = 1,
  kLoaded = 2,
  kPrepared = 4,
  kFinished = 8,
  kRunning = 16,
  kReady = kPrepared | kFinished,
  kHasModel = kLoaded | kReady | kRunning,
  kAnyState = kInitialized | kHasModel,
};

enum Side { kInput, kOutput };

/// A failure that has a status of its own.
struct StatusError : std::runtime_error {
  StatusError(NNFW_STATUS status, const std::string& message)
      : std::runtime_error(message), status(status) {}
  NNFW_STATUS status;
};

/// What stands behind an nnfw_session: ONE's steps, taken on a Session. The caller checks the state
/// and the pointers.
class Runner {
 public:
  State state() const { return state_; }
  Settings& settings() { return settings_; }
  CustomKernels& custom_kernels() { return custom_kernels_; }

  void load_file(const std::string& path);
  /// `bytes` must outlive the runner.
  void load_bytes(std::span<const std::byte> bytes);
  void select_signature(const std::string& key);

  size_t count(Side side) const { return entry().ports[side].size(); }
  nnfw_tensorinfo info(Side side, uint32_t index) const;
  size_t index_of(Side side, std::string_view name) const;
  void set_format(Side side, uint32_t index, bool TensorFormat::*aspect, bool value);
  void resize_input(uint32_t index, const nnfw_tensorinfo& info);

  void prepare();
  /// `as_float` says that the buffer holds float32, whatever the tensor does.
  void bind(Side side, uint32_t index, bool as_float, const void* buffer, size_t length);
  void run();
  void start_run();
  void await();
  TensorView own_output(uint32_t index) const;

  void start_trace();
  /// Writes what has been recorded, if anything, to the workspace.
  void finish_trace();

 private:
  struct Port {
    TensorFormat format;
    size_t bound_bytes = 0;
    /// Set while only the buffer that is bound asks for floats: the type that the tensor reports.
    std::optional<DataType> own_type;
    /// Whether the dimensions that the file leaves free are still so.
    bool is_open = true;
    /// A copy, which can be read while a run is in progress.
    TensorInfo info;
  };
  /// One signature's.
  struct Entry {
    std::vector<Port> ports[2];
  };

  const Entry& entry() const { return entries_.at(signature_); }
  Port& port(Side side, uint32_t index);
  const Port& port(Side side, uint32_t index) const;
  void adopt(Model model);
  void refresh_infos();
  void follow_buffer_type(Side side, uint32_t index, bool as_float, size_t length);
  void check_bound();
  void conclude(const std::function<void()>& finish_run);

  State state_ = kInitialized;
  Settings settings_;
  CustomKernels custom_kernels_;
  std::optional<Model> model_;
  /// Until `prepare`, one with default options that only keeps track of shapes and formats.
  std::optional<Session> session_;
  std::string signature_;
  std::map<std::string, Entry> entries_;
  bool tracing_ = false;
  /// Last, so that it is waited for before the rest goes.
  std::future<void> pending_;
};

}  // namespace triga::nnfw
