#include "triga/session.h"

#include <cstring>

#include "api/access.h"
#include "api/session_core.h"
#include "api/tensor_info.h"
#include "base/error.h"

namespace triga {

Session::Session(const Model& model, const SessionOptions& options)
    : core_(std::make_unique<api::SessionCore>(api::Access::core(model), options)) {}

Session::Session(Session&&) noexcept = default;
Session& Session::operator=(Session&&) noexcept = default;
Session::~Session() = default;

void Session::select_signature(std::string_view key) { core_->use()->select(key); }

size_t Session::input_count() const { return core_->entry().input_count(); }
size_t Session::output_count() const { return core_->entry().output_count(); }

size_t Session::input_index(std::string_view name) const {
  return core_->entry().input_index(name);
}

size_t Session::output_index(std::string_view name) const {
  return core_->entry().output_index(name);
}

const TensorInfo& Session::input_info(size_t index) const {
  return core_->entry().input(index).info();
}

const TensorInfo& Session::output_info(size_t index) const {
  return core_->entry().output(index).info();
}

bool Session::output_shape_known(size_t index) const {
  return core_->entry().output(index).shape_known();
}

void Session::resize_input(size_t index, std::span<const int64_t> shape) {
  core_->use()->entry().resize_input(index, shape);
}

void Session::set_input_format(size_t index, TensorFormat format) {
  core_->use()->entry().input(index).set_format(format);
}

void Session::set_output_format(size_t index, TensorFormat format) {
  core_->use()->entry().output(index).set_format(format);
}

MutableTensorView Session::input(size_t index) {
  const api::SessionCore::Use core = core_->use();
  core->entry().follow_carried();
  return core->entry().input(index).own_buffer();
}

void Session::set_input(size_t index, const void* data, size_t bytes) {
  const api::SessionCore::Use core = core_->use();
  core->entry().follow_carried();
  api::InputPort& port = core->entry().input(index);
  const TensorInfo& info = port.info();
  if (bytes != info.byte_size() || (data == nullptr && bytes > 0)) {
    fail(ErrorCode::kInvalidArgument, "{} is {}{}, which takes {} bytes, not {}", port.label(),
         name_of(info.type), to_string(api::shape_of(info.shape)), info.byte_size(),
         data == nullptr ? 0 : bytes);
  }
  void* buffer = port.own_buffer().data;
  if (bytes > 0) std::memmove(buffer, data, bytes);
}

void Session::bind_input(size_t index, const void* data, size_t capacity) {
  core_->use()->entry().input(index).bind(data, capacity);
}

void Session::bind_output(size_t index, void* data, size_t capacity) {
  core_->use()->entry().output(index).bind(data, capacity);
}

void Session::carry(std::string_view output, std::string_view input) {
  core_->use()->carry(output, input);
}

TensorView Session::output(size_t index) const {
  core_->check_not_in_use();
  return core_->entry().output(index).result();
}

void Session::prepare() { core_->use()->prepare(); }
void Session::run(const RunOptions& options) { core_->use()->run(options); }
void Session::cancel() noexcept { core_->cancel(); }
void Session::release_memory() { core_->use()->release_memory(); }

MutableTensorView Session::variable(int tensor) { return core_->use()->variable(tensor); }

void Session::reset_state() { core_->use()->reset_state(); }

TuneResult Session::tune(const TuneOptions& options) {
  const tune::TuneReport report = core_->use()->tune(options);
  TuneResult result{.from_cache = report.from_cache,
                    .seconds = report.seconds,
                    .warnings = report.warnings,
                    .precision = report.precision};
  for (const tune::TuneReport::Contender& contender : report.contenders) {
    result.contenders.push_back({contender.name, contender.predicted_us / 1e3,
                                 contender.measured_us / 1e3, contender.chosen});
  }
  return result;
}

void Session::save_plan(const std::string& path) { core_->use()->save_plan(path); }

std::vector<std::string> Session::take_warnings() { return core_->take_warnings(); }

std::string Session::explain(ExplainFormat format, double measure_seconds) {
  const std::vector<explain::Explanation> graphs = core_->use()->explain(measure_seconds);
  switch (format) {
    case ExplainFormat::kText: return explain::to_text(graphs);
    case ExplainFormat::kJson: return explain::to_json(graphs);
    case ExplainFormat::kDot: return explain::to_dot(graphs);
    case ExplainFormat::kHtml: return explain::to_html(graphs);
  }
  fail(ErrorCode::kInvalidArgument, "{} is no format of an explanation", static_cast<int>(format));
}

Verification Session::verify() { return core_->use()->verify(); }

void Session::start_trace() { core_->use()->start_trace(); }
std::string Session::stop_trace() { return core_->use()->stop_trace(); }

}  // namespace triga
