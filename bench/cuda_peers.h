// cuDNN and cuBLAS on one convolution, as the baseline of gpu_layers_bench. Both compute in
// float32, with TF32 off.
#pragma once

#include <cublas_v2.h>
#include <cuda_runtime.h>
#include <cudnn.h>

#include <algorithm>
#include <cmath>
#include <memory>
#include <vector>

#include "base/error.h"
#include "ir/graph.h"

namespace triga::bench {

class CudaPeers {
 public:
  CudaPeers() {
    check(cudnnCreate(&cudnn_));
    check(cublasCreate(&cublas_));
    // For float32 this excludes the tensor cores.
    check(cublasSetMathMode(cublas_, CUBLAS_DEFAULT_MATH));
    for (cudaEvent_t& event : events_) check(cudaEventCreate(&event));
  }
  CudaPeers(const CudaPeers&) = delete;
  CudaPeers& operator=(const CudaPeers&) = delete;
  ~CudaPeers() {
    for (cudaEvent_t event : events_) cudaEventDestroy(event);
    cublasDestroy(cublas_);
    cudnnDestroy(cudnn_);
  }

  /// The fastest way that either has to the graph's one convolution. They are spared its bias and
  /// activation, and may have their images in either layout.
  double best_us(const ir::Graph& graph) {
    const ir::Op& op = graph.ops[0];
    const Layer layer{graph.input(op).shape,
                      graph.output(op).shape,
                      static_cast<int>(graph.input(op, 1).shape[1]),
                      static_cast<int>(op.attributes.integer("stride_h")),
                      op.kind == ir::OpKind::kDepthwiseConv2D,
                      allocate(graph.input(op).byte_size()),
                      allocate(graph.input(op, 1).byte_size()),
                      allocate(graph.output(op).byte_size())};
    const bool is_product = layer.window == 1 && layer.stride == 1 && !layer.is_depthwise;
    return std::min({cudnn_us(layer, CUDNN_TENSOR_NHWC), cudnn_us(layer, CUDNN_TENSOR_NCHW),
                     is_product ? cublas_us(layer) : HUGE_VAL});
  }

 private:
  using Buffer = std::shared_ptr<float>;

  struct Layer {
    ir::Shape from, to;
    int window, stride;
    bool is_depthwise;
    Buffer input, weights, output;
  };

  static constexpr float kOne = 1;
  static constexpr float kZero = 0;

  /// Success is zero in all three libraries.
  static void check(int status, int line = __builtin_LINE()) {
    if (status != 0) fail(ErrorCode::kRuntime, "CUDA status {} on line {}", status, line);
  }

  static Buffer allocate(size_t bytes) {
    float* memory = nullptr;
    check(cudaMalloc(&memory, std::max<size_t>(bytes, 1)));
    check(cudaMemset(memory, 0, bytes));
    return {memory, cudaFree};
  }

  template <typename Descriptor>
  static auto make(cudnnStatus_t (*create)(Descriptor**), cudnnStatus_t (*destroy)(Descriptor*)) {
    Descriptor* descriptor = nullptr;
    check(create(&descriptor));
    return std::unique_ptr<Descriptor, decltype(destroy)>(descriptor, destroy);
  }

  /// As gpu_layers_bench times Triga: the median of five batches, after two that warm up.
  template <typename Launch>
  double time_us(const Launch& launch) {
    constexpr int kLaunches = 20;
    std::vector<float> milliseconds(7);
    for (float& time : milliseconds) {
      check(cudaEventRecord(events_[0]));
      for (int i = 0; i < kLaunches; ++i) check(launch());
      check(cudaEventRecord(events_[1]));
      check(cudaEventSynchronize(events_[1]));
      check(cudaEventElapsedTime(&time, events_[0], events_[1]));
    }
    std::sort(milliseconds.begin() + 2, milliseconds.end());
    return 1e3 * milliseconds[4] / kLaunches;
  }

  double cublas_us(const Layer& layer) {
    const int rows = layer.from[1] * layer.from[2];
    const int depth = layer.from[3];
    const int columns = layer.to[3];
    return time_us([&] {
      return cublasSgemm(cublas_, CUBLAS_OP_T, CUBLAS_OP_N, columns, rows, depth, &kOne,
                         layer.weights.get(), depth, layer.input.get(), depth, &kZero,
                         layer.output.get(), columns);
    });
  }

  /// Infinite if it has no algorithm for the layout.
  double cudnn_us(const Layer& layer, cudnnTensorFormat_t layout) {
    const auto image = [&](const ir::Shape& shape) {
      auto tensor = make(cudnnCreateTensorDescriptor, cudnnDestroyTensorDescriptor);
      check(cudnnSetTensor4dDescriptor(tensor.get(), layout, CUDNN_DATA_FLOAT, 1, shape[3],
                                       shape[1], shape[2]));
      return tensor;
    };
    const auto input = image(layer.from);
    const auto output = image(layer.to);
    const int groups = layer.is_depthwise ? layer.from[3] : 1;
    const auto filter = make(cudnnCreateFilterDescriptor, cudnnDestroyFilterDescriptor);
    check(cudnnSetFilter4dDescriptor(filter.get(), CUDNN_DATA_FLOAT, layout, layer.to[3],
                                     layer.from[3] / groups, layer.window, layer.window));
    const auto conv = make(cudnnCreateConvolutionDescriptor, cudnnDestroyConvolutionDescriptor);
    check(cudnnSetConvolution2dDescriptor(conv.get(), layer.window / 2, layer.window / 2,
                                          layer.stride, layer.stride, 1, 1, CUDNN_CROSS_CORRELATION,
                                          CUDNN_DATA_FLOAT));
    check(cudnnSetConvolutionGroupCount(conv.get(), groups));
    check(cudnnSetConvolutionMathType(conv.get(), CUDNN_FMA_MATH));

    double best = HUGE_VAL;
    for (int number = 0; number < CUDNN_CONVOLUTION_FWD_ALGO_COUNT; ++number) {
      const auto algorithm = static_cast<cudnnConvolutionFwdAlgo_t>(number);
      size_t bytes = 0;
      constexpr size_t kMostWorkspace = size_t{4} << 30;
      if (cudnnGetConvolutionForwardWorkspaceSize(cudnn_, input.get(), filter.get(), conv.get(),
                                                  output.get(), algorithm,
                                                  &bytes) != CUDNN_STATUS_SUCCESS ||
          bytes > kMostWorkspace)
        continue;
      const Buffer workspace = allocate(bytes);
      const auto launch = [&] {
        return cudnnConvolutionForward(cudnn_, &kOne, input.get(), layer.input.get(), filter.get(),
                                       layer.weights.get(), conv.get(), algorithm, workspace.get(),
                                       bytes, &kZero, output.get(), layer.output.get());
      };
      if (launch() == CUDNN_STATUS_SUCCESS) best = std::min(best, time_us(launch));
    }
    return best;
  }

  cudnnHandle_t cudnn_ = nullptr;
  cublasHandle_t cublas_ = nullptr;
  cudaEvent_t events_[2] = {};
};

}  // namespace triga::bench
