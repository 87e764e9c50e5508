#include "nnfw/runner.h"

#include <algorithm>
#include <filesystem>
#include <utility>

#include "base/error.h"
#include "base/file.h"
#include "format/package.h"
#include "nnfw/tensor_info.h"

namespace triga::nnfw {
namespace {

constexpr const char* kSideNames[] = {"input", "output"};

/// The first configuration of a package; empty if `path` has none.
std::string config_of(const std::filesystem::path& path) {
  if (!std::filesystem::is_directory(path)) return {};
  const std::vector<std::string> configs = format::read_manifest(path).configs;
  if (configs.empty()) return {};
  const std::filesystem::path file = path / "metadata" / configs.front();
  return std::filesystem::is_regular_file(file) ? read_text(file) : std::string();
}

void apply_format(Session& session, Side side, size_t index, TensorFormat format) {
  if (side == kInput) return session.set_input_format(index, format);
  session.set_output_format(index, format);
}

}  // namespace

void Runner::load_file(const std::string& path) {
  Model model = custom_kernels_.open_model(
      [&](const ModelOptions& options) { return Model::open(path, options); },
      [&] { return format::load_file(path); });
  const std::string config = config_of(path);
  adopt(std::move(model));
  settings_.add_defaults(config);
}

void Runner::load_bytes(std::span<const std::byte> bytes) {
  adopt(custom_kernels_.open_model(
      [&](const ModelOptions& options) {
        return Model::from_shared_bytes(bytes, nullptr, options);
      },
      [&] {
        return format::load_bytes({nullptr, bytes});
      }));
}

void Runner::adopt(Model model) {
  session_.emplace(model);
  model_ = std::move(model);
  refresh_infos();
  state_ = kLoaded;
}

void Runner::refresh_infos() {
  auto& [inputs, outputs] = entries_[signature_].ports;
  inputs.resize(session_->input_count());
  outputs.resize(session_->output_count());
  for (size_t i = 0; i < inputs.size(); ++i) inputs[i].info = session_->input_info(i);
  for (size_t i = 0; i < outputs.size(); ++i) outputs[i].info = session_->output_info(i);
}

void Runner::select_signature(const std::string& key) {
  session_->select_signature(key);
  signature_ = key;
  refresh_infos();
}

const Runner::Port& Runner::port(Side side, uint32_t index) const {
  if (index >= count(side)) {
    fail(ErrorCode::kInvalidArgument, "there is no {} {}: the model has {}", kSideNames[side],
         index, count(side));
  }
  return entry().ports[side][index];
}

Runner::Port& Runner::port(Side side, uint32_t index) {
  return const_cast<Port&>(std::as_const(*this).port(side, index));
}

nnfw_tensorinfo Runner::info(Side side, uint32_t index) const {
  const Port& asked = port(side, index);
  return tensorinfo_of(asked.own_type.value_or(asked.info.type), asked.is_open && state_ == kLoaded
                                                                     ? asked.info.declared_shape
                                                                     : asked.info.shape);
}

size_t Runner::index_of(Side side, std::string_view name) const {
  const std::vector<Port>& ports = entry().ports[side];
  for (const auto field : {&TensorInfo::name, &TensorInfo::signature_name}) {
    const auto found = std::find_if(ports.begin(), ports.end(),
                                    [&](const Port& one) { return one.info.*field == name; });
    if (found != ports.end() && !name.empty()) return found - ports.begin();
  }
  fail(ErrorCode::kInvalidArgument, "the model has no {} '{}'", kSideNames[side], name);
}

void Runner::set_format(Side side, uint32_t index, bool TensorFormat::*aspect, bool value) {
  TensorFormat format = port(side, index).format;
  format.*aspect = value;
  apply_format(*session_, side, index, format);
  port(side, index).format = format;
  refresh_infos();
}

void Runner::resize_input(uint32_t index, const nnfw_tensorinfo& info) {
  if (info.rank < 0 || info.rank > NNFW_MAX_RANK) {
    fail(ErrorCode::kInvalidArgument, "rank {} is not between 0 and {}", info.rank, NNFW_MAX_RANK);
  }
  const Dims dims(info.dims, info.dims + info.rank);
  for (const int64_t dim : dims) {
    if (dim <= 0) fail(ErrorCode::kInvalidArgument, "a dimension must be positive, not {}", dim);
  }
  Port& resized = port(kInput, index);
  session_->resize_input(index, dims);
  resized.is_open = false;
  refresh_infos();
}

void Runner::prepare() {
  custom_kernels_.check_complete();
  Session session(*model_, settings_.session_options());
  for (const auto& [key, drafted] : entries_) {
    session.select_signature(key);
    for (const Side side : {kInput, kOutput}) {
      for (size_t i = 0; i < drafted.ports[side].size(); ++i) {
        const Port& draft = drafted.ports[side][i];
        if (draft.format != TensorFormat{}) apply_format(session, side, i, draft.format);
        if (!draft.is_open) session.resize_input(i, draft.info.shape);
      }
    }
  }
  session.select_signature(signature_);
  if (settings_.flag("PROFILING_MODE")) session.tune();
  session.prepare();
  session_ = std::move(session);
  refresh_infos();
  state_ = kPrepared;
  if (settings_.flag("TRACING_MODE")) start_trace();
}

/// ONE's older releases convert a float32 buffer for a quantized tensor. Its newer ones ignore the
/// type, so programs pass any, and a buffer of just the tensor's size is taken as it is.
void Runner::follow_buffer_type(Side side, uint32_t index, bool as_float, size_t length) {
  Port& bound = port(side, index);
  if (bound.format.as_float && !bound.own_type) return;
  const DataType type = bound.own_type.value_or(bound.info.type);
  const size_t own_bytes = TensorInfo{.type = type, .shape = bound.info.shape}.byte_size();
  const bool is_quantized = bound.own_type || (!bound.info.scales.empty() && bits_of(type) < 32);
  const bool converts = as_float && is_quantized && length != own_bytes;
  if (converts == bound.own_type.has_value()) return;
  set_format(side, index, &TensorFormat::as_float, converts);
  bound.own_type = converts ? std::optional(type) : std::nullopt;
}

void Runner::bind(Side side, uint32_t index, bool as_float, const void* buffer, size_t length) {
  follow_buffer_type(side, index, as_float, length);
  Port& bound = port(side, index);
  if (side == kInput) {
    session_->bind_input(index, buffer, length);
  } else {
    session_->bind_output(index, const_cast<void*>(buffer), length);
  }
  bound.bound_bytes = length;
}

void Runner::check_bound() {
  for (const Side side : {kInput, kOutput}) {
    if (side == kOutput && settings_.flag("INTERNAL_OUTPUT_ALLOC")) return;
    for (uint32_t i = 0; i < count(side); ++i) {
      const Port& checked = port(side, i);
      if (checked.bound_bytes == 0 && checked.info.byte_size() > 0) {
        fail(ErrorCode::kInvalidArgument, "{} {} has no buffer", kSideNames[side], i);
      }
    }
  }
}

void Runner::conclude(const std::function<void()>& finish_run) {
  try {
    finish_run();
  } catch (const Error& error) {
    refresh_infos();
    const auto is_short = [&](Side side) {
      const std::vector<Port>& ports = entry().ports[side];
      return std::any_of(ports.begin(), ports.end(), [](const Port& one) {
        return one.bound_bytes > 0 && one.bound_bytes < one.info.byte_size();
      });
    };
    if (error.code() != ErrorCode::kInvalidArgument || is_short(kInput) || !is_short(kOutput))
      throw;
    throw StatusError(NNFW_STATUS_INSUFFICIENT_OUTPUT_SIZE, error.what());
  }
  refresh_infos();
  state_ = kFinished;
}

void Runner::run() {
  check_bound();
  conclude([this] { session_->run(); });
}

void Runner::start_run() {
  check_bound();
  pending_ = std::async(std::launch::async, [this] { session_->run(); });
  state_ = kRunning;
}

void Runner::await() {
  if (state_ != kRunning) fail(ErrorCode::kInvalidArgument, "no run is in progress");
  state_ = kPrepared;
  conclude([this] { pending_.get(); });
}

TensorView Runner::own_output(uint32_t index) const {
  if (!settings_.flag("INTERNAL_OUTPUT_ALLOC")) {
    fail(ErrorCode::kInvalidArgument, "NNFW_ENABLE_INTERNAL_OUTPUT_ALLOC was not set");
  }
  return session_->output(index);
}

void Runner::start_trace() {
  if (!std::exchange(tracing_, true)) session_->start_trace();
}

void Runner::finish_trace() {
  if (pending_.valid()) pending_.wait();
  if (!std::exchange(tracing_, false)) return;
  write_file(settings_.text("WORKSPACE_DIR", ".") + "/trace.chrome.json", session_->stop_trace());
}

}  // namespace triga::nnfw
