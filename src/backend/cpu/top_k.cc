#include <algorithm>
#include <cmath>
#include <cstring>

#include "backend/cpu/arrays.h"
#include "backend/cpu/operator_kernel.h"

// TOPK_V2. A heap holds the best k of a row so far, and a vector search skips the values that are
// no better than the worst of them, which soon are nearly all. Threads take rows.
namespace triga::cpu {
namespace {

template <typename T>
struct Ranked {
  T value;
  int index;

  /// Largest first, with NaN above all; equal values keep their order.
  bool operator<(const Ranked& other) const {
    if (value > other.value || value < other.value) return value > other.value;
    const bool is_nan = std::isnan(value);
    return is_nan != std::isnan(other.value) ? is_nan : index < other.index;
  }
};

class TopKKernel : public OperatorKernel {
 public:
  static constexpr const char* kAlgorithm = "top_k";

  static bool accepts(const ir::Graph& graph, const ir::Op& op) {
    return op.kind == ir::OpKind::kTopkV2 && scalar_of(graph.input(op)) &&
           scalar_of(graph.output(op, 1)) && graph.output(op).shape.elements() > 0;
  }

  TopKKernel(const Machine& machine, const ir::Graph& graph, const ir::Op& op)
      : arrays_(*machine.kernels.arrays),
        stored_(*scalar_of(graph.input(op))),
        index_type_(*scalar_of(graph.output(op, 1))),
        length_(graph.input(op).shape.back()),
        k_(graph.output(op).shape.back()),
        rows_(graph.input(op).shape.elements() / length_) {}

  void describe(backend::Offer& offer) const override {
    // An estimate, for a comparison that the processor cannot predict.
    constexpr double kCyclesPerHeapLevel = 12;
    // In random order, value i enters the heap with a chance of k / i.
    const double entries = k_ * (2 + std::log(1.0 * length_ / k_));
    set_cost(offer,
             static_cast<double>(rows_) * (kCyclesPerStreamedByte * sizeof(float) * length_ +
                                           kCyclesPerHeapLevel * entries * std::log2(k_ + 1)),
             rows_);
    offer.thread_scratch = heap_bytes();
  }

  void run(const backend::Launch& launch) const override {
    in_stretches(launch.threads, rows_, [&](int64_t begin, int64_t end, int thread) {
      std::byte* heap = launch.thread_scratch.as<std::byte>() + thread * heap_bytes();
      for (int64_t row = begin; row < end; ++row) {
        switch (working_type(stored_)) {
          case Scalar::kF32: rank_row<float>(launch, row, heap); break;
          case Scalar::kI32: rank_row<int32_t>(launch, row, heap); break;
          default: rank_row<int64_t>(launch, row, heap);
        }
      }
    });
  }

 private:
  size_t heap_bytes() const { return round_up(k_ * sizeof(Ranked<int64_t>), kAlignment); }

  template <typename T>
  void rank_row(const backend::Launch& launch, int64_t row, std::byte* room) const {
    const Scalar working = working_type(stored_);
    const int bytes = size_of(stored_);
    const std::byte* from = input(launch, 0) + row * length_ * bytes;
    // The worst is first.
    auto* heap = reinterpret_cast<Ranked<T>*>(room);
    ArrayBlock block;
    for (int first = 0, count = 0; first < length_; first += count) {
      count = std::min(ArrayBlock::kElements, length_ - first);
      const auto* values = reinterpret_cast<const T*>(
          block.convert(arrays_, from + int64_t{first} * bytes, stored_, working, count));
      for (int i = 0; i < count; ++i) {
        if (first + i >= k_) {
          if (std::isnan(heap->value)) break;
          i += arrays_.find_beyond(working, values + i, count - i, &heap->value, true);
          if (i == count) break;
          std::pop_heap(heap, heap + k_);
        }
        const int size = std::min(first + i + 1, k_);
        heap[size - 1] = {values[i], first + i};
        std::push_heap(heap, heap + size);
      }
    }
    std::sort(heap, heap + k_);
    for (int64_t i = 0, at = row * k_; i < k_; ++i, ++at) {
      const int64_t index = heap[i].index;
      std::memcpy(launch.outputs[0].as<std::byte>() + at * bytes, from + index * bytes, bytes);
      store_index(index_type_, index, launch.outputs[1].as<std::byte>(), at);
    }
  }

  const simd::ArrayKernels& arrays_;
  Scalar stored_;
  Scalar index_type_;
  int length_;
  int k_;
  int64_t rows_;
};

}  // namespace

const Family kTopKs = family_of<TopKKernel>();

}  // namespace triga::cpu
