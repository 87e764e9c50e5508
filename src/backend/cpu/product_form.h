#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "ir/graph.h"
#include "permute/permute.h"

// One geometry for every product and convolution: a window that slides over three axes. A matrix's
// rows lie along x, under a window of one tap. A transposed convolution has a phase for each
// remainder of an output's index by the stride, and each phase is an ordinary convolution with some
// of the taps.
namespace triga::cpu {

struct ProductAxis {
  struct Tap {
    /// In the weights.
    int index;
    /// The padded input that the phase's first output reads.
    int input;
  };
  struct Phase {
    int outputs = 0;
    /// With their inputs ascending.
    std::vector<Tap> taps;
  };

  /// Phase p starts at output p, so none has more outputs than the first.
  std::vector<Phase> phases;
  /// Between one output of a phase and its next, and between the inputs that they read.
  int output_step = 1;
  int input_step = 1;
  int outputs = 1;
  int taps = 1;
  int inputs = 1;
  /// The zeros before the inputs, and the length with those and the zeros after.
  int before = 0;
  int padded = 1;
};

/// A phase of each axis.
struct ProductPhase {
  std::array<const ProductAxis::Phase*, 3> axes{};
  std::array<int, 3> first_output{};
  /// Packed weights have the taps of each phase together.
  int64_t first_tap = 0;
  int64_t taps = 0;
};

struct ProductForm {
  /// What one image or matrix of the output is made from.
  struct Image {
    int64_t input;
    int64_t weights;
  };

  int64_t taps() const { return int64_t{axes[0].taps} * axes[1].taps * axes[2].taps; }
  int64_t phases() const {
    return std::ssize(axes[0].phases) * std::ssize(axes[1].phases) * std::ssize(axes[2].phases);
  }
  ProductPhase phase(int64_t index) const;
  bool is_padded() const;
  /// Of one image of the input.
  int64_t padded_elements() const {
    return int64_t{axes[0].padded} * axes[1].padded * axes[2].padded * depth * groups;
  }
  /// Whether a phase's taps along x read one run of memory.
  bool has_adjacent_taps() const { return groups == 1 && !is_dilated; }

  /// The index among the output's pixels of the phase's output `at`.
  int64_t output_position(int64_t image, const ProductPhase& phase,
                          const std::array<int, 3>& at) const;

  /// Calls `body` with the index, in a padded image, of the pixel that each tap reads for the
  /// phase's output `at`. Along x it takes every `x_step`th tap.
  template <typename Body>
  void for_each_input(const ProductPhase& phase, const std::array<int, 3>& at, int x_step,
                      const Body& body) const {
    const auto read = [&](int axis, const ProductAxis::Tap& tap) {
      return int64_t{at[axis]} * axes[axis].input_step + tap.input;
    };
    const std::vector<ProductAxis::Tap>& along_x = phase.axes[2]->taps;
    for (const ProductAxis::Tap& z : phase.axes[0]->taps) {
      for (const ProductAxis::Tap& y : phase.axes[1]->taps) {
        const int64_t line = (read(0, z) * axes[1].padded + read(1, y)) * axes[2].padded;
        for (size_t i = 0; i < along_x.size(); i += x_step) body(line + read(2, along_x[i]));
      }
    }
  }

  /// From the input to its padded images, with the channels innermost.
  std::vector<permute::Region> input_regions() const;
  /// From the weights to [set][group][vector of columns][tap, by phases][depth][lane].
  std::vector<permute::Region> weight_regions(int64_t lanes) const;
  /// Tells apart the results of `weight_regions` on one constant.
  std::string weight_key() const;

  /// The operator's operands. The weights are its input 1.
  size_t input = 0;
  size_t bias = 2;
  /// z, y and x.
  std::array<ProductAxis, 3> axes;
  bool is_dilated = false;
  int groups = 1;
  /// The input and output channels of a group.
  int depth = 1;
  int columns = 1;
  std::vector<Image> images;
  int64_t input_images = 1;
  int64_t weight_sets = 1;
  /// The input's matrices are stored as [depth][x].
  bool is_input_transposed = false;
  /// In the stored weights.
  int64_t column_stride = 0;
  int64_t depth_stride = 0;
  int64_t tap_stride = 0;
};

/// Whether the operator is a product or a convolution, but for a depthwise one, that is neither
/// empty nor so large that an index could leave an int.
bool has_product_form(const ir::Graph& graph, const ir::Op& op);
ProductForm product_form_of(const ir::Graph& graph, const ir::Op& op);

}  // namespace triga::cpu
