#include <algorithm>
#include <cstring>
#include <memory>
#include <new>
#include <string>

#include "base/error.h"
#include "nnfw/runner.h"
#include "nnfw/tensor_info.h"
#include "nnfw_experimental.h"
#include "nnfw_internal.h"

struct nnfw_session {
  triga::nnfw::Runner runner;
  std::string last_error;
};

namespace {

using namespace triga;
using namespace triga::nnfw;

constexpr uint32_t kOneVersion = 1 << 24 | 31 << 8;

NNFW_STATUS failed(nnfw_session& session, NNFW_STATUS status, const char* message) noexcept {
  try {
    session.last_error = message;
  } catch (const std::bad_alloc&) {
    session.last_error.clear();
  }
  return status;
}

/// Runs `body` on the session if it is in one of `states`, and turns what it throws into a status.
template <typename Body>
NNFW_STATUS call(nnfw_session* session, unsigned states, const Body& body) noexcept {
  if (session == nullptr) return NNFW_STATUS_UNEXPECTED_NULL;
  if ((session->runner.state() & states) == 0) {
    return failed(*session, NNFW_STATUS_INVALID_STATE,
                  "the session's state does not allow this call");
  }
  try {
    body(session->runner);
    return NNFW_STATUS_NO_ERROR;
  } catch (const StatusError& error) {
    return failed(*session, error.status, error.what());
  } catch (const std::bad_alloc&) {
    return failed(*session, NNFW_STATUS_OUT_OF_MEMORY, "out of memory");
  } catch (const std::exception& error) {
    return failed(*session, NNFW_STATUS_ERROR, error.what());
  }
}

template <typename T>
T* required(T* pointer, NNFW_STATUS status = NNFW_STATUS_UNEXPECTED_NULL) {
  if (pointer == nullptr) throw StatusError(status, "a required pointer is null");
  return pointer;
}

/// `text`, which with its NUL may have at most `limit` bytes.
std::string bounded(const char* text, size_t limit, const char* what) {
  if (strnlen(required(text), limit) == limit) {
    fail(ErrorCode::kInvalidArgument, "{} must be shorter than {} bytes", what, limit);
  }
  return text;
}

bool copy_text(const std::string& text, char* buffer, size_t length) {
  if (text.size() >= length) return false;
  std::memcpy(buffer, text.c_str(), text.size() + 1);
  return true;
}

NNFW_STATUS set_layout(nnfw_session* session, Side side, uint32_t index, int layout) {
  // ONE's older releases take it only after prepare, and its newer ones only before.
  return call(session, kLoaded | kReady, [&](Runner& runner) {
    if (layout < NNFW_LAYOUT_NONE || layout > NNFW_LAYOUT_CHANNELS_FIRST) {
      fail(ErrorCode::kInvalidArgument, "{} is no layout", layout);
    }
    runner.set_format(side, index, &TensorFormat::channels_first,
                      layout == NNFW_LAYOUT_CHANNELS_FIRST);
  });
}

NNFW_STATUS set_type(nnfw_session* session, Side side, uint32_t index, int type) {
  return call(session, kLoaded, [&](Runner& runner) {
    if (type != NNFW_TYPE_TENSOR_FLOAT32) {
      fail(ErrorCode::kInvalidArgument, "a tensor can be converted to float32, not to type {}",
           type);
    }
    runner.set_format(side, index, &TensorFormat::as_float, true);
    if (runner.info(side, index).dtype != NNFW_TYPE_TENSOR_FLOAT32) {
      fail(ErrorCode::kInvalidArgument, "only a quantized tensor can be converted to float32");
    }
  });
}

NNFW_STATUS set_buffer(nnfw_session* session, Side side, uint32_t index, int type,
                       const void* buffer, size_t length) {
  return call(session, kReady, [&](Runner& runner) {
    runner.bind(side, index, type == NNFW_TYPE_TENSOR_FLOAT32, buffer, length);
  });
}

NNFW_STATUS get_count(nnfw_session* session, Side side, uint32_t* number) {
  return call(session, kHasModel, [&](Runner& runner) {
    *required(number) = static_cast<uint32_t>(runner.count(side));
  });
}

NNFW_STATUS get_info(nnfw_session* session, Side side, uint32_t index, nnfw_tensorinfo* info) {
  return call(session, kHasModel, [&](Runner& runner) {
    required(info);
    *info = runner.info(side, index);
  });
}

NNFW_STATUS get_index(nnfw_session* session, Side side, const char* name, uint32_t* index) {
  return call(session, kHasModel, [&](Runner& runner) {
    required(index);
    *index = static_cast<uint32_t>(runner.index_of(side, bounded(name, 64, "a tensor's name")));
  });
}

NNFW_STATUS deprecated(nnfw_session* session) {
  if (session != nullptr) failed(*session, NNFW_STATUS_DEPRECATED_API, "this call is deprecated");
  return NNFW_STATUS_DEPRECATED_API;
}

}  // namespace

NNFW_STATUS nnfw_create_session(nnfw_session** session) {
  if (session == nullptr) return NNFW_STATUS_UNEXPECTED_NULL;
  *session = nullptr;
  try {
    *session = new nnfw_session;
    return NNFW_STATUS_NO_ERROR;
  } catch (const std::bad_alloc&) {
    return NNFW_STATUS_OUT_OF_MEMORY;
  }
}

NNFW_STATUS nnfw_close_session(nnfw_session* session) {
  const std::unique_ptr<nnfw_session> owned(session);
  if (!owned) return NNFW_STATUS_NO_ERROR;
  return call(session, kAnyState, [](Runner& runner) { runner.finish_trace(); });
}

NNFW_STATUS nnfw_load_model_from_file(nnfw_session* session, const char* path) {
  return call(session, kInitialized,
              [&](Runner& runner) { runner.load_file(bounded(path, 1024, "a path")); });
}

NNFW_STATUS nnfw_load_circle_from_buffer(nnfw_session* session, uint8_t* buffer, size_t size) {
  return call(session, kInitialized, [&](Runner& runner) {
    runner.load_bytes(std::as_bytes(std::span(required(buffer), size)));
  });
}

NNFW_STATUS nnfw_set_workspace(nnfw_session* session, const char* dir) {
  if (dir == nullptr) return NNFW_STATUS_UNEXPECTED_NULL;
  return call(session, kInitialized,
              [&](Runner& runner) { runner.settings().set("WORKSPACE_DIR", dir); });
}

NNFW_STATUS nnfw_set_available_backends(nnfw_session* session, const char* backends) {
  return call(session, kLoaded, [&](Runner& runner) {
    runner.settings().set("BACKENDS", bounded(backends, 32, "the list of backends"));
  });
}

NNFW_STATUS nnfw_set_backends_per_operation(nnfw_session* session, const char* backend_settings) {
  if (session != nullptr && backend_settings == nullptr) {
    return failed(*session, NNFW_STATUS_ERROR, "the settings are null");
  }
  return call(session, kLoaded,
              [&](Runner& runner) { runner.settings().set("OP_BACKEND_MAP", backend_settings); });
}

NNFW_STATUS nnfw_set_config(nnfw_session* session, const char* key, const char* value) {
  return call(session, kLoaded, [&](Runner& runner) {
    constexpr std::string_view kSettable[] = {"ENABLE_LOG",  "EXECUTOR",       "GRAPH_DOT_DUMP",
                                              "NUM_THREADS", "PROFILING_MODE", "USE_SCHEDULER"};
    required(value);
    if (std::find(std::begin(kSettable), std::end(kSettable), required(key)) ==
        std::end(kSettable)) {
      fail(ErrorCode::kInvalidArgument, "'{}' cannot be set", key);
    }
    runner.settings().set(key, value);
  });
}

NNFW_STATUS nnfw_get_config(nnfw_session* session, const char* key, char* value,
                            size_t value_size) {
  return call(session, kLoaded, [&](Runner& runner) {
    const std::string name = required(key);
    if (name != "BACKENDS" && name != "EXECUTOR")
      fail(ErrorCode::kInvalidArgument, "'{}' cannot be read", name);
    if (!copy_text(runner.settings().text(name, name == "BACKENDS" ? "cpu" : "Linear"),
                   required(value), value_size)) {
      fail(ErrorCode::kInvalidArgument, "{} bytes are too few for the value of {}", value_size,
           name);
    }
  });
}

NNFW_STATUS nnfw_set_prepare_config(nnfw_session* session, NNFW_PREPARE_CONFIG key, const char*) {
  return call(session, kLoaded, [number = static_cast<int>(key)](Runner& runner) {
    const bool profiles = number == NNFW_PREPARE_CONFIG_PROFILE;
    if (!profiles && number != NNFW_ENABLE_INTERNAL_OUTPUT_ALLOC) {
      fail(ErrorCode::kInvalidArgument, "{} is no NNFW_PREPARE_CONFIG", number);
    }
    runner.settings().set(profiles ? "PROFILING_MODE" : "INTERNAL_OUTPUT_ALLOC", "1");
  });
}

NNFW_STATUS nnfw_reset_prepare_config(nnfw_session* session) {
  return call(session, kLoaded, [](Runner& runner) {
    for (const char* key : {"PROFILING_MODE", "INTERNAL_OUTPUT_ALLOC"})
      runner.settings().set(key, "0");
  });
}

NNFW_STATUS nnfw_set_execute_config(nnfw_session* session, NNFW_RUN_CONFIG key, const char*) {
  return call(session, kReady, [number = static_cast<int>(key)](Runner& runner) {
    if (number < NNFW_RUN_CONFIG_DUMP_MINMAX || number > NNFW_RUN_CONFIG_PROFILE) {
      fail(ErrorCode::kInvalidArgument, "{} is no NNFW_RUN_CONFIG", number);
    }
    if (number == NNFW_RUN_CONFIG_TRACE) runner.start_trace();
  });
}

NNFW_STATUS nnfw_reset_execute_config(nnfw_session* session) {
  return call(session, kReady, [](Runner& runner) { runner.finish_trace(); });
}

NNFW_STATUS nnfw_register_custom_op_info(nnfw_session* session, const char* id,
                                         custom_kernel_registration_info* info) {
  return call(session, kAnyState & ~kRunning, [&](Runner& runner) {
    runner.custom_kernels().add(required(id), required(required(info)->eval_function));
  });
}

NNFW_STATUS nnfw_configure_signature(nnfw_session* session, const char* signature) {
  return call(session, kLoaded,
              [&](Runner& runner) { runner.select_signature(required(signature)); });
}

NNFW_STATUS nnfw_set_signature_run(nnfw_session* session, const char* signature) {
  return call(session, kReady,
              [&](Runner& runner) { runner.select_signature(required(signature)); });
}

NNFW_STATUS nnfw_set_input_layout(nnfw_session* session, uint32_t index, NNFW_LAYOUT layout) {
  return set_layout(session, kInput, index, layout);
}

NNFW_STATUS nnfw_set_output_layout(nnfw_session* session, uint32_t index, NNFW_LAYOUT layout) {
  return set_layout(session, kOutput, index, layout);
}

NNFW_STATUS nnfw_set_input_type(nnfw_session* session, uint32_t index, NNFW_TYPE type) {
  return set_type(session, kInput, index, type);
}

NNFW_STATUS nnfw_set_output_type(nnfw_session* session, uint32_t index, NNFW_TYPE type) {
  return set_type(session, kOutput, index, type);
}

NNFW_STATUS nnfw_set_input_tensorinfo(nnfw_session* session, uint32_t index,
                                      const nnfw_tensorinfo* info) {
  return call(session, kLoaded | kReady,
              [&](Runner& runner) { runner.resize_input(index, *required(info)); });
}

NNFW_STATUS nnfw_input_size(nnfw_session* session, uint32_t* number) {
  return get_count(session, kInput, number);
}

NNFW_STATUS nnfw_output_size(nnfw_session* session, uint32_t* number) {
  return get_count(session, kOutput, number);
}

NNFW_STATUS nnfw_input_tensorinfo(nnfw_session* session, uint32_t index, nnfw_tensorinfo* info) {
  return get_info(session, kInput, index, info);
}

NNFW_STATUS nnfw_output_tensorinfo(nnfw_session* session, uint32_t index, nnfw_tensorinfo* info) {
  return get_info(session, kOutput, index, info);
}

NNFW_STATUS nnfw_input_tensorindex(nnfw_session* session, const char* tensorname, uint32_t* index) {
  return get_index(session, kInput, tensorname, index);
}

NNFW_STATUS nnfw_output_tensorindex(nnfw_session* session, const char* tensorname,
                                    uint32_t* index) {
  return get_index(session, kOutput, tensorname, index);
}

NNFW_STATUS nnfw_prepare(nnfw_session* session) {
  return call(session, kLoaded, [](Runner& runner) { runner.prepare(); });
}

NNFW_STATUS nnfw_set_input(nnfw_session* session, uint32_t index, NNFW_TYPE type,
                           const void* buffer, size_t length) {
  return set_buffer(session, kInput, index, type, buffer, length);
}

NNFW_STATUS nnfw_set_output(nnfw_session* session, uint32_t index, NNFW_TYPE type, void* buffer,
                            size_t length) {
  return set_buffer(session, kOutput, index, type, buffer, length);
}

NNFW_STATUS nnfw_run(nnfw_session* session) {
  return call(session, kReady, [](Runner& runner) { runner.run(); });
}

NNFW_STATUS nnfw_run_async(nnfw_session* session) {
  return call(session, kReady, [](Runner& runner) { runner.start_run(); });
}

NNFW_STATUS nnfw_await(nnfw_session* session) {
  return call(session, kAnyState, [](Runner& runner) { runner.await(); });
}

NNFW_STATUS nnfw_get_output(nnfw_session* session, uint32_t index, nnfw_tensorinfo* info,
                            const void** buffer) {
  return call(session, kFinished, [&](Runner& runner) {
    const TensorView output = runner.own_output(index);
    *required(info) = tensorinfo_of(output.type, output.shape);
    *required(buffer) = output.data;
  });
}

NNFW_STATUS nnfw_query_info_u32(nnfw_session*, NNFW_INFO_ID id, uint32_t* value) {
  if (id != NNFW_INFO_ID_VERSION || value == nullptr) return NNFW_STATUS_ERROR;
  *value = kOneVersion;
  return NNFW_STATUS_NO_ERROR;
}

NNFW_STATUS nnfw_get_last_error_message(nnfw_session* session, char* buffer, size_t length) {
  if (session == nullptr || buffer == nullptr) return NNFW_STATUS_UNEXPECTED_NULL;
  return copy_text(session->last_error, buffer, length) ? NNFW_STATUS_NO_ERROR
                                                        : NNFW_STATUS_INSUFFICIENT_OUTPUT_SIZE;
}

NNFW_STATUS nnfw_apply_tensorinfo(nnfw_session* session, uint32_t, nnfw_tensorinfo) {
  return deprecated(session);
}

NNFW_STATUS nnfw_set_op_backend(nnfw_session* session, const char*, const char*) {
  return deprecated(session);
}

NNFW_STATUS nnfw_prepare_pipeline(nnfw_session* session, const char*) {
  return deprecated(session);
}

NNFW_STATUS nnfw_push_pipeline_input(nnfw_session* session, void*, void*) {
  return deprecated(session);
}

NNFW_STATUS nnfw_pop_pipeline_output(nnfw_session* session, void*) { return deprecated(session); }
