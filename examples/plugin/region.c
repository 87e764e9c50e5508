#include "region.h"

#include <stdlib.h>
#include <string.h>

static int is_within(const triga_plugin_region* region, int32_t tensor) {
  return tensor >= (int32_t)(region->input_count + region->output_count);
}

static size_t result_bytes(const triga_plugin_node* node) {
  const triga_plugin_tensor* result = &node->op->outputs[0];
  size_t bytes = sizeof(float);
  for (int axis = 0; axis < result->rank; ++axis) bytes *= (size_t)result->shape[axis];
  return bytes;
}

static int is_elementwise(const triga_plugin_node* node) {
  return strcmp(node->op->kind, "ADD") == 0 || strcmp(node->op->kind, "RELU") == 0;
}

/* Whether node `index` is a convolution, or is fused with one. */
static int ends_convolution(const triga_plugin_region* region, size_t index) {
  const triga_plugin_node* node = &region->nodes[index];
  if (!is_elementwise(node)) return strstr(node->op->kind, "CONV_2D") != NULL;
  for (size_t writer = 0; writer < index; ++writer) {
    const int32_t tensor = region->nodes[writer].outputs[0];
    const int is_read =
        node->inputs[0] == tensor || node->inputs[node->op->input_count - 1] == tensor;
    if (!is_read || !is_within(region, tensor)) continue;
    size_t readers = 0;
    for (size_t reader = writer + 1; reader < region->node_count; ++reader) {
      const triga_plugin_node* other = &region->nodes[reader];
      readers += other->inputs[0] == tensor || other->inputs[other->op->input_count - 1] == tensor;
    }
    if (readers == 1 && ends_convolution(region, writer)) return 1;
  }
  return 0;
}

double region_work(const triga_plugin_region* region) {
  double work = 0;
  for (size_t i = 0; i < region->node_count; ++i) {
    if (!is_elementwise(&region->nodes[i]) || !ends_convolution(region, i))
      work += region->nodes[i].op->work;
  }
  return work;
}

size_t region_scratch_bytes(const triga_plugin_region* region) {
  size_t bytes = 0;
  for (size_t i = 0; i < region->node_count; ++i) {
    if (is_within(region, region->nodes[i].outputs[0])) bytes += result_bytes(&region->nodes[i]);
  }
  return bytes;
}

int region_compile(const triga_plugin_region* region, Region* compiled) {
  *compiled = (Region){.nodes = calloc(region->node_count, sizeof(Node)),
                       .input_count = region->input_count,
                       .output_count = region->output_count,
                       .offsets = calloc(region->tensor_count, sizeof(size_t))};
  if (!compiled->nodes || !compiled->offsets) return 0;
  size_t offset = 0;
  for (size_t i = 0; i < region->node_count; ++i) {
    const triga_plugin_node* given = &region->nodes[i];
    Node* node = &compiled->nodes[compiled->node_count++];
    if (!operator_compile(given->op, &node->op)) return 0;
    node->first = given->inputs[0];
    node->second = given->inputs[node->op.kind == ADD ? 1 : 0];
    node->result = given->outputs[0];
    compiled->offsets[node->result] = offset;
    if (is_within(region, node->result)) offset += result_bytes(given);
  }
  return 1;
}

void region_release(Region* compiled) {
  for (size_t i = 0; i < compiled->node_count; ++i) operator_release(&compiled->nodes[i].op);
  free(compiled->nodes);
  free(compiled->offsets);
}

static float* address_of(const Region* region, int32_t tensor, float* const* ports, char* scratch) {
  const int is_port = (size_t)tensor < region->input_count + region->output_count;
  return is_port ? ports[tensor] : (float*)(scratch + region->offsets[tensor]);
}

void region_run(const Region* region, float* const* ports, char* scratch) {
  for (const Node* node = region->nodes; node != region->nodes + region->node_count; ++node) {
    operator_run(&node->op, address_of(region, node->first, ports, scratch),
                 address_of(region, node->second, ports, scratch),
                 address_of(region, node->result, ports, scratch));
  }
}
