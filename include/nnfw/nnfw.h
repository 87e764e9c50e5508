/* Triga's C API. It is that of Samsung ONE's runtime, with the same values and layouts, so that a
 * program written for either library runs on both.
 *
 * A session goes from INITIALIZED through LOADED and PREPARED to FINISHED, and is RUNNING between
 * nnfw_run_async and nnfw_await. Each function lists the states in which it may be called; in any
 * other it gives NNFW_STATUS_INVALID_STATE. One thread uses a session at a time. */
#ifndef NNFW_H_
#define NNFW_H_

#include <stddef.h>
#include <stdint.h>

#define NNFW_API __attribute__((visibility("default")))

#ifdef __cplusplus
extern "C" {
#endif

typedef struct nnfw_session nnfw_session;

typedef enum {
  NNFW_STATUS_NO_ERROR = 0,
  /* nnfw_get_last_error_message says what. */
  NNFW_STATUS_ERROR = 1,
  NNFW_STATUS_UNEXPECTED_NULL = 2,
  NNFW_STATUS_INVALID_STATE = 3,
  NNFW_STATUS_OUT_OF_MEMORY = 4,
  NNFW_STATUS_INSUFFICIENT_OUTPUT_SIZE = 5,
  NNFW_STATUS_DEPRECATED_API = 6
} NNFW_STATUS;

typedef enum {
  NNFW_TYPE_TENSOR_FLOAT32 = 0,
  NNFW_TYPE_TENSOR_INT32 = 1,
  /* A model's uint8. */
  NNFW_TYPE_TENSOR_QUANT8_ASYMM = 2,
  NNFW_TYPE_TENSOR_BOOL = 3,
  NNFW_TYPE_TENSOR_UINT8 = 4,
  NNFW_TYPE_TENSOR_INT64 = 5,
  /* A model's int8. */
  NNFW_TYPE_TENSOR_QUANT8_ASYMM_SIGNED = 6,
  NNFW_TYPE_TENSOR_QUANT16_SYMM_SIGNED = 7
} NNFW_TYPE;

typedef enum {
  NNFW_LAYOUT_NONE = 0,
  NNFW_LAYOUT_CHANNELS_LAST = 1,
  NNFW_LAYOUT_CHANNELS_FIRST = 2
} NNFW_LAYOUT;

typedef enum {
  /* The release of ONE whose interface this is: major << 24 | minor << 8 | patch. */
  NNFW_INFO_ID_VERSION = 0
} NNFW_INFO_ID;

#define NNFW_MAX_RANK (6)

typedef struct nnfw_tensorinfo {
  NNFW_TYPE dtype;
  int32_t rank;
  int32_t dims[NNFW_MAX_RANK];
} nnfw_tensorinfo;

NNFW_API NNFW_STATUS nnfw_create_session(nnfw_session** session);

/* Any state; waits for a run in progress. Takes NULL too. */
NNFW_API NNFW_STATUS nnfw_close_session(nnfw_session* session);

/* INITIALIZED. A package's folder, or a .tflite or .circle file. */
NNFW_API NNFW_STATUS nnfw_load_model_from_file(nnfw_session* session, const char* path);

/* INITIALIZED. The folder that traces go to. */
NNFW_API NNFW_STATUS nnfw_set_workspace(nnfw_session* session, const char* dir);

/* LOADED. ONE's or Triga's backend ids, most wanted first, with ';' between them. */
NNFW_API NNFW_STATUS nnfw_set_available_backends(nnfw_session* session, const char* backends);

/* LOADED, PREPARED or FINISHED. With NNFW_LAYOUT_CHANNELS_FIRST the application holds the tensor as
 * NCHW. */
NNFW_API NNFW_STATUS nnfw_set_input_layout(nnfw_session* session, uint32_t index,
                                           NNFW_LAYOUT layout);
NNFW_API NNFW_STATUS nnfw_set_output_layout(nnfw_session* session, uint32_t index,
                                            NNFW_LAYOUT layout);

/* LOADED. Only NNFW_TYPE_TENSOR_FLOAT32: the application holds a quantized tensor as floats. */
NNFW_API NNFW_STATUS nnfw_set_input_type(nnfw_session* session, uint32_t index, NNFW_TYPE type);
NNFW_API NNFW_STATUS nnfw_set_output_type(nnfw_session* session, uint32_t index, NNFW_TYPE type);

/* LOADED, PREPARED or FINISHED. Sets an input's shape, of positive dimensions; `dtype` is ignored.
 */
NNFW_API NNFW_STATUS nnfw_set_input_tensorinfo(nnfw_session* session, uint32_t index,
                                               const nnfw_tensorinfo* info);

/* LOADED. Plans the model and packs its weights. */
NNFW_API NNFW_STATUS nnfw_prepare(nnfw_session* session);

/* Any state but INITIALIZED. An output's shape is that of the last prepare or run. */
NNFW_API NNFW_STATUS nnfw_input_size(nnfw_session* session, uint32_t* number);
NNFW_API NNFW_STATUS nnfw_output_size(nnfw_session* session, uint32_t* number);
NNFW_API NNFW_STATUS nnfw_input_tensorinfo(nnfw_session* session, uint32_t index,
                                           nnfw_tensorinfo* info);
NNFW_API NNFW_STATUS nnfw_output_tensorinfo(nnfw_session* session, uint32_t index,
                                            nnfw_tensorinfo* info);

/* PREPARED or FINISHED. The buffer is borrowed for all later runs, and may be larger than needed.
 * It must be aligned for its elements, and may be NULL only with a length of 0. With the `type`
 * FLOAT32 a quantized tensor is converted, unless `length` is just its own size. Any other `type`
 * stands for the tensor's own. */
NNFW_API NNFW_STATUS nnfw_set_input(nnfw_session* session, uint32_t index, NNFW_TYPE type,
                                    const void* buffer, size_t length);
NNFW_API NNFW_STATUS nnfw_set_output(nnfw_session* session, uint32_t index, NNFW_TYPE type,
                                     void* buffer, size_t length);

/* PREPARED or FINISHED. After NNFW_STATUS_INSUFFICIENT_OUTPUT_SIZE, nnfw_output_tensorinfo has the
 * shape that did not fit. */
NNFW_API NNFW_STATUS nnfw_run(nnfw_session* session);
NNFW_API NNFW_STATUS nnfw_run_async(nnfw_session* session);

/* RUNNING; in any other state it gives NNFW_STATUS_ERROR. Returns the status of the run. */
NNFW_API NNFW_STATUS nnfw_await(nnfw_session* session);

/* `session` may be NULL. */
NNFW_API NNFW_STATUS nnfw_query_info_u32(nnfw_session* session, NNFW_INFO_ID id, uint32_t* value);

/* Any state. Why the last call that failed did so, with a closing NUL. */
NNFW_API NNFW_STATUS nnfw_get_last_error_message(nnfw_session* session, char* buffer,
                                                 size_t length);

/* Both give NNFW_STATUS_DEPRECATED_API. */
NNFW_API NNFW_STATUS nnfw_apply_tensorinfo(nnfw_session* session, uint32_t index,
                                           nnfw_tensorinfo info);
NNFW_API NNFW_STATUS nnfw_set_op_backend(nnfw_session* session, const char* op,
                                         const char* backend);

#ifdef __cplusplus
}
#endif

#endif
