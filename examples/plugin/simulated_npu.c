/* A plug-in for an accelerator that does not exist, with its own memory, NCHW and set delays:
 *
 *     triga bench model.tflite --backends cpu,build/libsimulated_npu.so:launch_us=50:id=npu0
 *
 * Work is booked on the device's timeline when it is queued. It is carried out only in `wait`,
 * which then sleeps until the booking ends, so the delays hold as long as they exceed the host's
 * time for the arithmetic. With compute=0 there is no arithmetic, and results mean nothing. */
#define _POSIX_C_SOURCE 200809L

#include <math.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <triga/plugin.h>

#include "region.h"

static const char kNoMemory[] = "out of memory";

typedef struct {
  char id[32];
  char hardware[160];
  /* An operator that it refuses though it could run it, such as "MAX_POOL_2D". */
  char without[32];
  double launch_us, macs_per_us, copy_us, bytes_per_us, compute, regions;
  /* When all that any queue has booked on this device will have ended. */
  _Atomic double* free_at_us;
} Npu;

/* Instances with one id are one device, whichever models have opened them. NULL if there are too
 * many ids. */
static _Atomic double* timeline_of(const char* id) {
  static struct {
    _Atomic unsigned long long key;
    _Atomic double free_at_us;
  } devices[64];
  unsigned long long key = 1;
  for (; *id != '\0'; ++id) key = key * 257 + (unsigned char)*id;
  for (size_t i = 0; i < sizeof devices / sizeof devices[0]; ++i) {
    unsigned long long found = 0;
    if (atomic_compare_exchange_strong(&devices[i].key, &found, key) || found == key)
      return &devices[i].free_at_us;
  }
  return NULL;
}

typedef struct {
  Region region;
  double duration_us;
} Kernel;

/* With no kernel, a copy. */
typedef struct {
  const Kernel* kernel;
  /* Owned: the kernel's inputs and outputs. */
  float** ports;
  const void* from;
  /* For a kernel, its scratch memory. */
  void* to;
  size_t bytes;
} Command;

typedef struct {
  Npu* npu;
  Command* commands;
  size_t count, capacity;
  double busy_us, done_at_us;
} Queue;

static double now_us(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec * 1e6 + (double)now.tv_nsec / 1e3;
}

static void sleep_until(double end_us) {
  /* A sleep overshoots by about this much, so the last stretch is polled. */
  const double margin_us = 100;
  for (double left_us; (left_us = end_us - now_us()) > 0;) {
    if (left_us <= margin_us) continue;
    const struct timespec pause = {0, (long)(fmin(left_us - margin_us, 5e5) * 1e3)};
    nanosleep(&pause, NULL);
  }
}

/* Options are NAME=VALUE, with colons between them. */
static triga_plugin_status read_options(const char* text, Npu* npu) {
  const struct {
    const char* pattern;
    double* value;
  } numbers[] = {{"launch_us=%lf%n", &npu->launch_us}, {"macs_per_us=%lf%n", &npu->macs_per_us},
                 {"copy_us=%lf%n", &npu->copy_us},     {"bytes_per_us=%lf%n", &npu->bytes_per_us},
                 {"compute=%lf%n", &npu->compute},     {"regions=%lf%n", &npu->regions}};
  while (*text != '\0') {
    int length = 0;
    sscanf(text, "id=%31[^:]%n", npu->id, &length);
    if (length == 0) sscanf(text, "without=%31[^:]%n", npu->without, &length);
    for (size_t i = 0; i < sizeof numbers / sizeof numbers[0] && length == 0; ++i) {
      sscanf(text, numbers[i].pattern, numbers[i].value, &length);
    }
    if (length == 0 || (text[length] != ':' && text[length] != '\0')) {
      return "its options are id=NAME, without=OPERATOR, and launch_us, macs_per_us, copy_us, "
             "bytes_per_us, regions and compute=NUMBER";
    }
    text += length + (text[length] == ':');
  }
  const int valid = npu->launch_us >= 0 && npu->copy_us >= 0 && npu->macs_per_us > 0 &&
                    npu->bytes_per_us > 0 && isfinite(npu->launch_us + npu->copy_us);
  return valid ? NULL : "delays must not be negative, and rates must be positive";
}

static triga_plugin_status npu_open(const char* options, void** instance, triga_plugin_info* info) {
  Npu* npu = malloc(sizeof *npu);
  if (!npu) return kNoMemory;
  *npu = (Npu){.id = "npu",
               .launch_us = 20,
               .macs_per_us = 200000,
               .copy_us = 10,
               .bytes_per_us = 8000,
               .compute = 1};
  triga_plugin_status status = read_options(options, npu);
  npu->free_at_us = timeline_of(npu->id);
  if (!status && !npu->free_at_us) status = "it simulates at most 64 devices";
  if (status) {
    free(npu);
    return status;
  }
  snprintf(npu->hardware, sizeof npu->hardware,
           "simulated: launch %g us, %g MAC/us, copy %g us, %g bytes/us", npu->launch_us,
           npu->macs_per_us, npu->copy_us, npu->bytes_per_us);
  info->id = npu->id;
  info->hardware = npu->hardware;
  info->takes_regions = npu->regions != 0;
  info->region_us = npu->launch_us;
  *instance = npu;
  return NULL;
}

static double duration_of(const Npu* npu, double work) {
  return npu->launch_us + work / npu->macs_per_us;
}

static triga_plugin_status npu_offer(void* handle, const triga_plugin_op* op,
                                     triga_plugin_offer* offer) {
  const Npu* npu = handle;
  offer->layout = TRIGA_LAYOUT_NCHW;
  offer->estimate_us = duration_of(npu, op->work);
  return strcmp(op->kind, npu->without) == 0 ? "it was told to do without" : operator_refusal(op);
}

static triga_plugin_status npu_offer_region(void* npu, const triga_plugin_region* region,
                                            triga_plugin_offer* offer) {
  offer->layout = TRIGA_LAYOUT_NCHW;
  offer->estimate_us = duration_of(npu, region_work(region));
  offer->scratch_bytes = region_scratch_bytes(region);
  return NULL;
}

static void npu_release(void* kernel) {
  region_release(&((Kernel*)kernel)->region);
  free(kernel);
}

static triga_plugin_status npu_prepare_region(void* npu, const triga_plugin_region* region,
                                              void** result) {
  Kernel* kernel = malloc(sizeof *kernel);
  if (!kernel) return kNoMemory;
  kernel->duration_us = duration_of(npu, region_work(region));
  if (!region_compile(region, &kernel->region)) {
    npu_release(kernel);
    return kNoMemory;
  }
  *result = kernel;
  return NULL;
}

/* A launch then has an address for each of the operator's inputs, of which there are at most three.
 */
static triga_plugin_status npu_prepare(void* npu, const triga_plugin_op* op, void** result) {
  static const int32_t kTensors[] = {0, 1, 2, 3};
  const triga_plugin_node node = {op, kTensors, &kTensors[op->input_count]};
  const triga_plugin_region alone = {1, &node, op->input_count, 1, op->input_count + 1};
  return npu_prepare_region(npu, &alone, result);
}

static triga_plugin_status npu_allocate(void* npu, size_t bytes, void** buffer) {
  (void)npu;
  *buffer = calloc(bytes, 1);
  return *buffer ? NULL : kNoMemory;
}

static void npu_free_buffer(void* npu, void* buffer) {
  (void)npu;
  free(buffer);
}

static triga_plugin_status npu_open_queue(void* npu, void** result) {
  Queue* queue = malloc(sizeof *queue);
  if (!queue) return kNoMemory;
  *queue = (Queue){.npu = npu};
  *result = queue;
  return NULL;
}

static void npu_close_queue(void* queue) {
  free(((Queue*)queue)->commands);
  free(queue);
}

static triga_plugin_status enqueue(Queue* queue, Command command, double duration_us) {
  if (queue->count == queue->capacity) {
    const size_t capacity = 2 * queue->capacity + 16;
    Command* grown = realloc(queue->commands, capacity * sizeof *grown);
    if (!grown) return kNoMemory;
    queue->commands = grown;
    queue->capacity = capacity;
  }
  queue->commands[queue->count++] = command;
  queue->busy_us += duration_us;
  double free_at_us = atomic_load(queue->npu->free_at_us);
  do {
    queue->done_at_us = fmax(free_at_us, now_us()) + duration_us;
  } while (!atomic_compare_exchange_weak(queue->npu->free_at_us, &free_at_us, queue->done_at_us));
  return NULL;
}

static void* pointer_to(triga_plugin_address address) {
  return address.buffer ? (char*)address.buffer + address.offset : NULL;
}

static triga_plugin_status enqueue_copy(Queue* queue, void* to, const void* from, size_t bytes) {
  return enqueue(queue, (Command){.from = from, .to = to, .bytes = bytes},
                 queue->npu->copy_us + (double)bytes / queue->npu->bytes_per_us);
}

static triga_plugin_status npu_upload(void* queue, triga_plugin_address to, const void* from,
                                      size_t bytes) {
  return enqueue_copy(queue, pointer_to(to), from, bytes);
}

static triga_plugin_status npu_download(void* queue, void* to, triga_plugin_address from,
                                        size_t bytes) {
  return enqueue_copy(queue, to, pointer_to(from), bytes);
}

static triga_plugin_status npu_launch(const void* handle, const triga_plugin_launch* launch) {
  const Kernel* kernel = handle;
  const size_t inputs = kernel->region.input_count;
  const size_t count = inputs + kernel->region.output_count;
  const Command command = {
      .kernel = kernel, .ports = malloc(count * sizeof(float*)), .to = pointer_to(launch->scratch)};
  if (!command.ports) return kNoMemory;
  for (size_t i = 0; i < count; ++i)
    command.ports[i] = pointer_to(i < inputs ? launch->inputs[i] : launch->outputs[i - inputs]);
  const triga_plugin_status status = enqueue(launch->queue, command, kernel->duration_us);
  if (status) free(command.ports);
  return status;
}

static triga_plugin_status npu_wait(void* handle, double* busy_us) {
  Queue* queue = handle;
  for (size_t i = 0; i < queue->count; ++i) {
    const Command* command = &queue->commands[i];
    if (!command->kernel) {
      memcpy(command->to, command->from, command->bytes);
    } else if (queue->npu->compute != 0) {
      region_run(&command->kernel->region, command->ports, command->to);
    }
    free(command->ports);
  }
  sleep_until(queue->done_at_us);
  *busy_us = queue->busy_us;
  queue->busy_us = 0;
  queue->count = 0;
  return NULL;
}

const triga_plugin* triga_plugin_entry(uint32_t abi) {
  static const triga_plugin_device kDevice = {.allocate = npu_allocate,
                                              .free_buffer = npu_free_buffer,
                                              .open_queue = npu_open_queue,
                                              .close_queue = npu_close_queue,
                                              .upload = npu_upload,
                                              .download = npu_download,
                                              .wait = npu_wait};
  static const triga_plugin kPlugin = {.abi = TRIGA_PLUGIN_ABI,
                                       .open = npu_open,
                                       .close = free,
                                       .offer = npu_offer,
                                       .prepare = npu_prepare,
                                       .release = npu_release,
                                       .launch = npu_launch,
                                       .device = &kDevice,
                                       .offer_region = npu_offer_region,
                                       .prepare_region = npu_prepare_region};
  return abi >= TRIGA_PLUGIN_ABI ? &kPlugin : NULL;
}
