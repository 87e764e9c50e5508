/* The C interface of a plug-in backend: a shared library that runs operators for Triga.
 *
 * A plug-in exports one function, triga_plugin_entry, and links to nothing of Triga's.
 * docs/backends.md is the guide, and examples/plugin is a whole one.
 *
 * Every function may be called from several threads at once, but each queue is used by one thread
 * at a time. Pointers that Triga passes are valid only during the call, unless noted. */
#ifndef TRIGA_PLUGIN_H_
#define TRIGA_PLUGIN_H_

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Changes whenever anything in this file does. Triga loads plug-ins of every version so far, and
 * their source compiles against this file. Version 2 adds regions. */
#define TRIGA_PLUGIN_ABI 2

/* NULL for success. Otherwise what went wrong, in lower case and without a full stop; the text must
 * last until the plug-in is next called on the same thread. */
typedef const char* triga_plugin_status;

/* How a tensor lies in memory. Shapes are always given with channels last. */
enum {
  TRIGA_LAYOUT_NHWC = 0, /* Row-major. */
  TRIGA_LAYOUT_NCHW = 1,
  TRIGA_LAYOUT_NCHW4C = 2, /* N, C/4, H, W, 4, with the channels padded by zero bytes. */
  TRIGA_LAYOUT_NCHW8C = 3,
  TRIGA_LAYOUT_NCHW16C = 4
};

typedef struct triga_plugin_tensor {
  /* "float32", "int8" and so on; NULL for an optional input that the model leaves out. */
  const char* type;
  int32_t rank;
  const int32_t* shape;
  int32_t is_constant;
  /* A constant's values, row-major. `offer` gets only those of int32 and int64 constants, since
   * weights may have to be unpacked first; `prepare` gets all, and copies what it needs. */
  const void* data;
  /* real = scale * (stored - zero_point). There are none, one for the tensor, one per index of
   * `quantized_axis`, or, with a `block_size`, one per run of that many elements. */
  size_t scale_count;
  const float* scales;
  const int32_t* zero_points;
  int32_t quantized_axis;
  int32_t block_size;
} triga_plugin_tensor;

/* One of an operator's options, under its name in the file format, such as "stride_w". Just one of
 * the three arrays is set. Booleans and enumerations are integers. */
typedef struct triga_plugin_attribute {
  const char* name;
  size_t count;
  const int64_t* integers;
  const double* reals;
  const char* bytes;
} triga_plugin_attribute;

/* Output i reads input i * stride - pad + tap * dilation, for each tap below `size`. */
typedef struct triga_plugin_window {
  int32_t size, stride, dilation, pad;
} triga_plugin_window;

/* A validated operator with known shapes, and operands in the file format's order. */
typedef struct triga_plugin_op {
  /* "CONV_2D" */
  const char* kind;
  size_t input_count;
  const triga_plugin_tensor* inputs;
  size_t output_count;
  const triga_plugin_tensor* outputs;
  size_t attribute_count;
  const triga_plugin_attribute* attributes;
  /* For 2-D convolutions and pools, with SAME and VALID worked out; else zeros. */
  triga_plugin_window y, x;
  /* Its multiply-accumulates, or else the elements of its largest operand. */
  double work;
} triga_plugin_op;

/* One operator of a region. Its tensors are numbered within the region, with -1 for a constant or
 * absent input. */
typedef struct triga_plugin_node {
  const triga_plugin_op* op;
  /* Parallel to the operator's. */
  const int32_t* inputs;
  const int32_t* outputs;
} triga_plugin_node;

/* Operators that run in one launch, in an order that runs. They need not be connected. */
typedef struct triga_plugin_region {
  size_t node_count;
  const triga_plugin_node* nodes;
  /* Tensors from 0 on are the inputs, and the outputs follow. The others lie within. */
  size_t input_count;
  size_t output_count;
  size_t tensor_count;
} triga_plugin_region;

/* Starts as zeros. */
typedef struct triga_plugin_offer {
  /* For all operands of rank 4 that are not constant. Others are row-major. */
  int32_t layout;
  /* A guess at the time, for use until Triga has measured it. */
  double estimate_us;
  size_t scratch_bytes;
} triga_plugin_offer;

/* A place in memory. `buffer` is from `allocate`, or else, with no device, a host pointer. */
typedef struct triga_plugin_address {
  void* buffer;
  size_t offset;
} triga_plugin_address;

typedef struct triga_plugin_launch {
  /* Parallel to the operator's or the region's. The buffer of a constant or absent input is NULL.
   */
  const triga_plugin_address* inputs;
  const triga_plugin_address* outputs;
  triga_plugin_address scratch;
  /* NULL with no device. */
  void* queue;
} triga_plugin_launch;

/* Starts as zeros. The strings must last until `close`. */
typedef struct triga_plugin_info {
  /* The backend's name in plans, pins and explanations. */
  const char* id;
  /* All that its timings depend on: model, driver, clock. Stored costs are keyed by it. */
  const char* hardware;
  /* Nonzero if kernels run on the host's cores, so that nothing is gained by overlapping them. */
  int32_t uses_cpu_cores;
  /* The largest buffer; 0 for no limit. */
  size_t max_allocation;
  /* Nonzero if it runs regions, and not one operator at a time. */
  int32_t takes_regions;
  /* A guess at what a region costs however little it holds. */
  double region_us;
} triga_plugin_info;

/* Memory of the plug-in's own, and queues of work on it. Each queue works in the order given. */
typedef struct triga_plugin_device {
  triga_plugin_status (*allocate)(void* instance, size_t bytes, void** buffer);
  void (*free_buffer)(void* instance, void* buffer);
  triga_plugin_status (*open_queue)(void* instance, void** queue);
  /* Called only on an idle queue. */
  void (*close_queue)(void* queue);
  /* Neither need block: the host memory stays valid and untouched until `wait` has returned. */
  triga_plugin_status (*upload)(void* queue, triga_plugin_address to, const void* from,
                                size_t bytes);
  triga_plugin_status (*download)(void* queue, void* to, triga_plugin_address from, size_t bytes);
  /* Returns when the queue is idle, even after a failure, and reports the first failure since the
   * last wait. Sets `busy_us` to how long the device worked on it in that time, or leaves it
   * alone, in which case Triga goes by the host's clock. */
  triga_plugin_status (*wait)(void* queue, double* busy_us);
} triga_plugin_device;

typedef struct triga_plugin {
  /* TRIGA_PLUGIN_ABI */
  uint32_t abi;
  /* `options` is what the user wrote after the path and a colon, or "". There may be several
   * instances at once. */
  triga_plugin_status (*open)(const char* options, void** instance, triga_plugin_info* info);
  /* Called after all kernels, buffers and queues of the instance have gone. */
  void (*close)(void* instance);
  /* Accepts the operator, or returns why not. The same question must get the same answer. */
  triga_plugin_status (*offer)(void* instance, const triga_plugin_op* op,
                               triga_plugin_offer* offer);
  /* Compiles an accepted operator. After a failure it runs on another backend. */
  triga_plugin_status (*prepare)(void* instance, const triga_plugin_op* op, void** kernel);
  void (*release)(void* kernel);
  /* Runs the kernel or, on a device, queues it. Sessions share kernels, so it must not change. */
  triga_plugin_status (*launch)(const void* kernel, const triga_plugin_launch* launch);
  /* NULL for a plug-in that works in host memory. */
  const triga_plugin_device* device;

  /* For an instance that takes regions, and else NULL. `offer` then says which operators a region
   * may hold, and `prepare` is not called. */

  /* Accepts any region of such operators, without compiling it. The layout is that of its inputs
   * and outputs, and the estimate is for all of it. Triga also asks about short chains, to learn
   * what is fused. */
  triga_plugin_status (*offer_region)(void* instance, const triga_plugin_region* region,
                                      triga_plugin_offer* offer);
  /* Compiles a region into a kernel. After a failure Triga tries smaller ones. */
  triga_plugin_status (*prepare_region)(void* instance, const triga_plugin_region* region,
                                        void** kernel);
} triga_plugin;

/* The plug-in defines this. `abi` is the newest version that the caller knows; the result, which
 * must last for ever, says which one the plug-in speaks. */
__attribute__((visibility("default"))) const triga_plugin* triga_plugin_entry(uint32_t abi);

#ifdef __cplusplus
}
#endif

#endif
