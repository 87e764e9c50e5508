/* Operators that the simulated accelerator runs in one launch. One operator alone is such a region
 * too. */
#ifndef SIMULATED_NPU_REGION_H_
#define SIMULATED_NPU_REGION_H_

#include "operators.h"

typedef struct {
  Operator op;
  /* Numbers of tensors; `second` is for ADD. */
  int32_t first, second, result;
} Node;

typedef struct {
  Node* nodes;
  size_t node_count;
  size_t input_count, output_count;
  /* Where each tensor within lies in the scratch memory, by its number. */
  size_t* offsets;
} Region;

/* The multiply-accumulates and elements that take time. An ADD or RELU takes none if it reads what
 * a convolution, or such an operator, has just made for it alone. */
double region_work(const triga_plugin_region* region);

size_t region_scratch_bytes(const triga_plugin_region* region);

/* Returns 0 if there is no memory; `region_release` is due either way. */
int region_compile(const triga_plugin_region* region, Region* compiled);
void region_release(Region* compiled);

/* `ports` has the inputs, and then the outputs. */
void region_run(const Region* region, float* const* ports, char* scratch);

#endif
