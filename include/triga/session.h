#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "triga/export.h"
#include "triga/model.h"
#include "triga/options.h"
#include "triga/tensor.h"

namespace triga {

namespace api {
class SessionCore;
}  // namespace api

struct TuneResult {
  /// A plan that was timed end to end.
  struct Contender {
    /// "search", "cpu alone"
    std::string name;
    double predicted_ms = 0;
    /// 0 if it was not run.
    double measured_ms = 0;
    bool chosen = false;
  };
  std::vector<Contender> contenders;
  bool from_cache = false;
  double seconds = 0;
  /// A damaged store that was set aside, a cache that cannot be written.
  std::vector<std::string> warnings;
  /// Set after tuning on samples.
  std::optional<PrecisionResult> precision;
};

enum class ExplainFormat { kText, kJson, kDot, kHtml };

/// What Session::verify found.
struct Verification {
  struct Difference {
    std::string backend;
    std::string algorithm;
    /// Indices in the file's subgraph.
    std::vector<int> operators;
    /// Names the operator, the tensor, the worst element and both of its values.
    std::string message;
  };
  /// The kernels that were compared, up to and including one that differs.
  int kernels = 0;
  std::optional<Difference> first_difference;
};

/// Runs a model: holds the inputs and outputs, the model's state, plans and working memory.
///
/// One thread uses a session at a time, though any may call `cancel`: a call that overlaps another
/// throws ErrorCode::kInvalidArgument. To run concurrently, make a session per thread from one
/// Model. Inputs and outputs are numbered in the order of the subgraph's lists. After any error the
/// session stays usable.
class TRIGA_API Session {
 public:
  /// Checks the options. Planning waits for `prepare` or the first run, so set shapes first.
  explicit Session(const Model& model, const SessionOptions& options = {});
  Session(Session&&) noexcept;
  Session& operator=(Session&&) noexcept;
  ~Session();

  /// Makes another entry point the current one; empty for the main graph. Each keeps its own
  /// inputs, outputs and formats, and all share the model's variables.
  void select_signature(std::string_view key);

  size_t input_count() const;
  size_t output_count() const;
  /// By signature name, or else by tensor name. The lowest index wins.
  size_t input_index(std::string_view name) const;
  size_t output_index(std::string_view name) const;
  /// With the current shape and format. An output's shape is that of the last `prepare` or run;
  /// one that depends on data is known only after a run.
  const TensorInfo& input_info(size_t index) const;
  const TensorInfo& output_info(size_t index) const;
  /// After `prepare`: whether the next run is sure to give the shape in `output_info`.
  bool output_shape_known(size_t index) const;

  /// Weights are not packed again, and a recent set of shapes is not planned again. If the size
  /// changes, so may the input's address, and its content becomes zeros.
  void resize_input(size_t index, std::span<const int64_t> shape);
  void set_input_format(size_t index, TensorFormat format);
  void set_output_format(size_t index, TensorFormat format);

  /// The session's own buffer for an input, to fill in place; ends any binding. It starts as zeros,
  /// and no run changes it unless an output is carried into it.
  MutableTensorView input(size_t index);
  /// Copies exactly `input_info(index).byte_size()` bytes into `input(index)`.
  void set_input(size_t index, const void* data, size_t bytes);
  /// Has later runs read the caller's memory, with no copy. It must be aligned for its elements,
  /// and hold at least the input's size. Null ends the binding.
  void bind_input(size_t index, const void* data, size_t capacity);
  /// Has later runs write to the caller's memory, which must overlap no other output. If it is too
  /// small, `run` throws ErrorCode::kInvalidArgument, and `output_info` has the shape. Null ends
  /// the binding.
  ///
  /// It may be an input's memory. An update of that input then happens in place; wherever the old
  /// values are still needed, they are copied first.
  void bind_output(size_t index, void* data, size_t capacity);
  /// Makes an output the next run's input, in every signature that has either name, as for a
  /// language model's cache. The session holds the tensor, in one buffer if its shape stays. It
  /// starts as zeros; `input`, `set_input` and `output` reach it, and `reset_state` clears it.
  void carry(std::string_view output, std::string_view input);
  /// The last run's result, valid until the next run. Throws if there is none, or if the output's
  /// shape, format or binding has changed since.
  TensorView output(size_t index) const;

  /// Plans for the current shapes, packs weights and sets the outputs' shapes. Optional: it takes
  /// that work out of the first run.
  void prepare();
  /// Allocates nothing once it has run with the current shapes. Variables keep what an interrupted
  /// run has written.
  void run(const RunOptions& options = {});
  /// Ends the run in progress, if any, with ErrorCode::kCancelled, within its current step.
  void cancel() noexcept;
  /// A variable tensor of the current signature's subgraph, such as an LSTM's state, to read or
  /// set. `tensor` is its TensorInfo::index. The view is valid for as long as the session.
  MutableTensorView variable(int tensor);
  /// Returns all variables and carried tensors to their state before the first run.
  void reset_state();
  /// Gives back the working memory, which has grown to the largest shapes met, and the last
  /// results. Inputs, variables, plans and packed weights stay.
  void release_memory();

  /// Measures the backends on this model with the current shapes, and adopts and caches the
  /// fastest plan. Leaves the variables alone.
  TuneResult tune(const TuneOptions& options = {});
  /// Writes the current plan, for SessionOptions::plan_file.
  void save_plan(const std::string& path);
  /// Where plans have fallen short since the last call: a SessionOptions::plan_file of other
  /// hardware, decisions that were replaced, or a region that did not compile. A plan is applied in
  /// `prepare` or the first run.
  std::vector<std::string> take_warnings();
  /// Where each operator runs, and why. Given time to measure, it sets measured times beside the
  /// predicted ones.
  std::string explain(ExplainFormat format = ExplainFormat::kText, double measure_seconds = 0);
  /// Runs the current plan on the current inputs, and compares each kernel's results with those of
  /// "reference" on the same operands. Leaves the variables alone.
  Verification verify();

  /// Records every step of the runs from now on.
  void start_trace();
  /// Ends the recording, and returns it as JSON for Perfetto or chrome://tracing.
  std::string stop_trace();

 private:
  friend struct api::Access;

  std::unique_ptr<api::SessionCore> core_;
};

}  // namespace triga
