#include "triga/session.h"

#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <deque>
#include <map>
#include <mutex>
#include <thread>

#include "binding/bind.h"
#include "binding/convert.h"
#include "binding/gil.h"
#include "triga/error.h"

namespace triga::python {
namespace {

/// An input without an array keeps what the session holds.
using Arrays = std::vector<std::optional<InputArray>>;
/// By position, the outputs that need no new array: each has the caller's, or stays in the session.
using Targets = std::map<size_t, std::optional<OutputArray>>;

/// Memory that many runs use. Taking an array from Python costs a microsecond, and a language model
/// has a hundred operands.
struct Buffer {
  OutputArray bytes;
  Dims shape;
};

/// Lends arrays to a session as its inputs, and takes all memory back from it at the end.
class Loan {
 public:
  explicit Loan(Session& session) : session_(session) {}
  Loan(const Loan&) = delete;
  Loan& operator=(const Loan&) = delete;
  ~Loan() {
    for (size_t i = 0; i < session_.input_count(); ++i) session_.bind_input(i, nullptr, 0);
    for (size_t i = 0; i < session_.output_count(); ++i) session_.bind_output(i, nullptr, 0);
  }

  void lend(const Arrays& inputs) {
    for (size_t i = 0; i < inputs.size(); ++i) {
      const std::optional<InputArray>& input = inputs[i];
      if (!input) continue;
      session_.resize_input(i, shape_of(*input));
      session_.bind_input(i, input->data(), input->nbytes());
    }
  }

 private:
  Session& session_;
};

void check_shape(const TensorInfo& output, const OutputArray& array) {
  if (shape_of(array) == output.shape) return;
  std::string shape;
  for (const int64_t dim : output.shape) shape += (shape.empty() ? "" : ", ") + std::to_string(dim);
  throw Error(ErrorCode::kInvalidArgument,
              "output '" + output.name + "' needs an array of shape [" + shape + "]");
}

void check_apart(const Targets& targets) {
  std::map<uintptr_t, uintptr_t> ends;
  for (const auto& [i, array] : targets) {
    if (!array || array->nbytes() == 0) continue;
    const auto start = reinterpret_cast<uintptr_t>(array->data());
    const uintptr_t end = start + array->nbytes();
    const auto later = ends.lower_bound(end);
    if (later != ends.begin() && std::prev(later)->second > start) {
      throw Error(ErrorCode::kInvalidArgument,
                  "the array for output " + std::to_string(i) + " overlaps another output's");
    }
    ends[start] = end;
  }
}

void run_until_interrupted(Session& session, RunOptions options) {
  Interruption interruption;
  options.should_stop = [&] { return interruption.is_due(); };
  try {
    session.run(options);
  } catch (const Error&) {
    interruption.rethrow();
    throw;
  }
}

/// Results are written straight into new arrays, unless their shapes depend on the data.
std::vector<OwnedTensor> run_into_new_tensors(Session& session, const Targets& targets,
                                              const RunOptions& options) {
  check_apart(targets);
  session.prepare();
  std::vector<OwnedTensor> outputs(session.output_count());
  for (const auto& [i, array] : targets) {
    if (!array) continue;
    if (session.output_shape_known(i)) check_shape(session.output_info(i), *array);
    session.bind_output(i, array->data(), array->nbytes());
  }
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (targets.contains(i) || !session.output_shape_known(i)) continue;
    const TensorInfo& info = session.output_info(i);
    outputs[i] = OwnedTensor(info.type, info.shape, info.byte_size());
    session.bind_output(i, outputs[i].data(), info.byte_size());
  }
  run_until_interrupted(session, options);
  for (const auto& [i, array] : targets) {
    if (array) check_shape(session.output_info(i), *array);
  }
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (!targets.contains(i) && outputs[i].data() == nullptr)
      outputs[i] = OwnedTensor(session.output(i));
  }
  return outputs;
}

RunOptions within(std::optional<double> seconds) {
  if (!seconds) return {};
  constexpr double kForever = 1e9;
  const std::chrono::duration<double> span(std::clamp(*seconds, 0.0, kForever));
  return {std::chrono::steady_clock::now() +
          std::chrono::duration_cast<std::chrono::nanoseconds>(span)};
}

/// A session that Python's threads may share. Calls name their entry point, so that one thread
/// cannot change it under another.
class SharedSession {
 public:
  SharedSession(const Model& model, const SessionOptions& options) : session_(model, options) {}

  /// Calls `body(session)` without the GIL, on `inputs` where there are any.
  template <typename Body>
  auto with(const std::string& signature, const Arrays& inputs, const Body& body) {
    const Unlocked unlocked;
    const Turn turn(*this);
    session_.select_signature(signature);
    Loan loan(session_);
    loan.lend(inputs);
    return body(session_);
  }

  void cancel() { session_.cancel(); }

 private:
  /// Waits until no other thread uses the session.
  class Turn {
   public:
    explicit Turn(SharedSession& shared) : shared_(shared) {
      Interruption interruption;
      while (!shared.mutex_.try_lock_for(Interruption::kPeriod)) {
        if (shared.user_ == std::this_thread::get_id() || shared.forks_ != fork_count()) {
          throw Error(ErrorCode::kInvalidArgument,
                      "the session is in use by this very thread, or by one that a fork has lost");
        }
        if (!interruption.is_due()) continue;
        interruption.rethrow();
        throw Error(ErrorCode::kCancelled, "Python is exiting");
      }
      shared.forks_ = fork_count();
      shared.user_ = std::this_thread::get_id();
    }
    Turn(const Turn&) = delete;
    Turn& operator=(const Turn&) = delete;
    ~Turn() {
      shared_.user_ = std::thread::id();
      shared_.mutex_.unlock();
    }

   private:
    SharedSession& shared_;
  };

  std::timed_mutex mutex_;
  /// The thread whose turn it is, and `fork_count` as of the last turn.
  std::atomic<std::thread::id> user_;
  std::atomic<int> forks_{fork_count()};
  Session session_;
};

nb::list run(SharedSession& self, const std::string& signature, const Arrays& inputs,
             const Targets& targets, std::optional<double> timeout) {
  const RunOptions options = within(timeout);
  std::vector<OwnedTensor> outputs = self.with(signature, inputs, [&](Session& session) {
    return run_into_new_tensors(session, targets, options);
  });
  nb::list arrays;
  for (OwnedTensor& output : outputs) {
    arrays.append(output.data() == nullptr ? nb::none() : output.release_to_numpy());
  }
  return arrays;
}

bool fits(const Dims& shape, const Dims& declared) {
  return std::equal(shape.begin(), shape.end(), declared.begin(), declared.end(),
                    [](int64_t dim, int64_t wanted) { return wanted == -1 || dim == wanted; });
}

/// As LiteRT runs: a buffer is so many bytes, whose shape counts only where it fills in free
/// dimensions. A null input keeps what the session holds.
void run_on_buffers(SharedSession& self, const std::string& signature,
                    const std::vector<std::optional<const Buffer*>>& inputs,
                    const std::vector<const Buffer*>& outputs) {
  self.with(signature, {}, [&](Session& session) {
    for (size_t i = 0; i < inputs.size(); ++i) {
      const Buffer* buffer = inputs[i].value_or(nullptr);
      if (buffer == nullptr) continue;
      const Dims& declared = session.input_info(i).declared_shape;
      if (fits(buffer->shape, declared)) session.resize_input(i, buffer->shape);
      session.bind_input(i, buffer->bytes.data(), buffer->bytes.nbytes());
    }
    for (size_t i = 0; i < outputs.size(); ++i) {
      session.bind_output(i, outputs[i]->bytes.data(), outputs[i]->bytes.nbytes());
    }
    run_until_interrupted(session, {});
  });
}

void set_input(SharedSession& self, const std::string& signature, size_t index,
               const InputArray& array) {
  self.with(signature, {}, [&](Session& session) {
    session.resize_input(index, shape_of(array));
    session.set_input(index, array.data(), array.nbytes());
  });
}

/// An array over the session's own memory, which it keeps alive.
nb::object variable(SharedSession& self, const std::string& signature, int tensor) {
  return to_numpy(
      self.with(signature, {}, [&](Session& session) { return session.variable(tensor); }),
      nb::find(self));
}

nb::list take_warnings(SharedSession& self, const std::string& signature) {
  return to_texts(
      self.with(signature, {}, [](Session& session) { return session.take_warnings(); }));
}

void carry(SharedSession& self, const std::string& signature, const std::string& output,
           const std::string& input) {
  self.with(signature, {}, [&](Session& session) { session.carry(output, input); });
}

template <auto kCount, auto kInfo>
nb::list list_ports(SharedSession& self, const std::string& signature) {
  std::vector<TensorInfo> infos;
  self.with(signature, {}, [&](const Session& session) {
    for (size_t i = 0; i < (session.*kCount)(); ++i) infos.push_back((session.*kInfo)(i));
  });
  nb::list list;
  for (const TensorInfo& info : infos) list.append(to_fields(info));
  return list;
}

void set_format(SharedSession& self, const std::string& signature, bool channels_first,
                bool as_float) {
  const TensorFormat format{channels_first, as_float};
  self.with(signature, {}, [&](Session& session) {
    for (size_t i = 0; i < session.input_count(); ++i) session.set_input_format(i, format);
    for (size_t i = 0; i < session.output_count(); ++i) session.set_output_format(i, format);
  });
}

nb::tuple tune(SharedSession& self, const std::string& signature, const Arrays& inputs,
               double budget, bool use_cached, const nb::object& progress,
               const std::vector<std::vector<InputArray>>& samples, double max_error) {
  TuneOptions options{budget, use_cached, [&](std::string_view phase, double done) {
                        const Locked locked;
                        handle_signals();
                        if (progress.is_none()) return;
                        call_function(progress, nb::make_tuple(to_text(phase), done));
                      }};
  options.max_error = max_error;
  std::deque<Dims> shapes;
  const TuneResult result = self.with(signature, inputs, [&](Session& session) {
    // The caller has checked the arrays' number and types.
    for (const std::vector<InputArray>& sample : samples) {
      std::vector<TensorView>& views = options.samples.emplace_back();
      for (const InputArray& array : sample) {
        views.push_back({session.input_info(views.size()).type,
                         shapes.emplace_back(shape_of(array)), array.data(), array.nbytes()});
      }
    }
    return session.tune(options);
  });
  nb::list contenders;
  for (const TuneResult::Contender& plan : result.contenders) {
    contenders.append(
        nb::make_tuple(to_text(plan.name), plan.predicted_ms, plan.measured_ms, plan.chosen));
  }
  nb::object precision = nb::none();
  if (const std::optional<PrecisionResult>& traded = result.precision) {
    precision = nb::make_tuple(traded->gain, traded->error, to_text(traded->output),
                               traded->samples, traded->held_out, traded->changed_classes,
                               traded->layers, traded->narrowed_layers);
  }
  return nb::make_tuple(contenders, result.from_cache, result.seconds, to_texts(result.warnings),
                        precision);
}

nb::str explain(SharedSession& self, const std::string& signature, ExplainFormat format,
                double seconds) {
  return to_text(
      self.with(signature, {}, [&](Session& session) { return session.explain(format, seconds); }));
}

nb::object verify(SharedSession& self, const std::string& signature, const Arrays& inputs) {
  const Verification result =
      self.with(signature, inputs, [](Session& session) { return session.verify(); });
  if (!result.first_difference) return nb::none();
  return to_text(result.first_difference->message);
}

/// Binds a method of Session that needs no conversions beyond nanobind's own.
template <typename Result, typename... Args>
auto forward(Result (Session::*method)(Args...)) {
  return [method](SharedSession& self, const std::string& signature, Args... args) {
    return self.with(signature, {}, [&](Session& session) { return (session.*method)(args...); });
  };
}

void resize_input(SharedSession& self, const std::string& signature, size_t index,
                  const Dims& shape) {
  self.with(signature, {}, [&](Session& session) { session.resize_input(index, shape); });
}

void bind_options(nb::module_& module) {
  nb::enum_<Scheduler>(module, "Scheduler")
      .value("search", Scheduler::kSearch)
      .value("heft", Scheduler::kHeft)
      .value("priority", Scheduler::kPriority)
      .value("shuffle", Scheduler::kShuffle);
  nb::enum_<Executor>(module, "Executor")
      .value("linear", Executor::kLinear)
      .value("dataflow", Executor::kDataflow)
      .value("parallel", Executor::kParallel);
  nb::enum_<Precision>(module, "Precision")
      .value("default", Precision::kDefault)
      .value("exact", Precision::kExact)
      .value("bfloat16", Precision::kBFloat16)
      .value("float16", Precision::kFloat16)
      .value("int16", Precision::kInt16)
      .value("int8", Precision::kInt8);
  nb::enum_<ExplainFormat>(module, "ExplainFormat")
      .value("text", ExplainFormat::kText)
      .value("json", ExplainFormat::kJson)
      .value("dot", ExplainFormat::kDot)
      .value("html", ExplainFormat::kHtml);
  nb::class_<SessionOptions>(module, "SessionOptions")
      .def(nb::init<>())
      .def_rw("signature", &SessionOptions::signature)
      .def_rw("backends", &SessionOptions::backends)
      .def_rw("scheduler", &SessionOptions::scheduler)
      .def_rw("seed", &SessionOptions::seed)
      .def_rw("executor", &SessionOptions::executor)
      .def_rw("rules_file", &SessionOptions::rules_file)
      .def_rw("plan_file", &SessionOptions::plan_file)
      .def_rw("profile_file", &SessionOptions::profile_file)
      .def_rw("threads", &SessionOptions::threads)
      .def_rw("strict_plan", &SessionOptions::strict_plan)
      .def_rw("priority", &SessionOptions::priority)
      .def_rw("precision", &SessionOptions::precision)
      .def_rw("cpus", &SessionOptions::cpus)
      .def("set_spin", [](SessionOptions& options, int64_t microseconds) {
        options.spin = std::chrono::microseconds(microseconds);
      });
}

}  // namespace

void bind_session(nb::module_& module) {
  bind_options(module);
  nb::class_<Buffer>(module, "Buffer").def(nb::init<OutputArray, Dims>());
  nb::class_<SharedSession>(module, "Session")
      .def(nb::init<const Model&, const SessionOptions&>())
      .def("inputs", list_ports<&Session::input_count, &Session::input_info>)
      .def("outputs", list_ports<&Session::output_count, &Session::output_info>)
      .def("set_format", set_format)
      .def("resize_input", resize_input)
      .def("prepare", forward(&Session::prepare))
      .def("run", run, nb::arg(), nb::arg(), nb::arg(), nb::arg().none())
      .def("run_on_buffers", run_on_buffers)
      .def("set_input", set_input)
      .def("variable", variable)
      .def("take_warnings", take_warnings)
      .def("carry", carry)
      .def("cancel", &SharedSession::cancel)
      .def("reset_state", forward(&Session::reset_state))
      .def("release_memory", forward(&Session::release_memory))
      .def("tune", tune, nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg().none(), nb::arg(),
           nb::arg())
      .def("save_plan", forward(&Session::save_plan))
      .def("explain", explain)
      .def("verify", verify)
      .def("start_trace", forward(&Session::start_trace))
      .def("stop_trace", forward(&Session::stop_trace));
}

}  // namespace triga::python
