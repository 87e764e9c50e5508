#pragma once

#include <memory>
#include <vector>

#include "backend/backend.h"
#include "backend/cpu/machine/machine.h"

namespace triga::cpu {

/// One family of kernels. Its offers are told from the others' by their algorithms.
struct Family {
  /// Appends the offers whose last operator is `op`.
  void (*offer)(const Machine& machine, const ir::Topology& topology, ir::OpId op,
                std::vector<backend::Offer>& offers);
  /// Null for an offer of another family.
  std::unique_ptr<backend::Kernel> (*prepare)(const Machine& machine, const ir::Graph& graph,
                                              const backend::Offer& offer,
                                              backend::WeightCache& weights);
};

/// Convolutions, products, pools and elementwise operators, alone and fused.
extern const Family kChains;
/// The products and convolutions that no chain takes. It must be asked after kChains.
extern const Family kGeneralProducts;
/// Views, transposes, slices, padding, joining and splitting.
extern const Family kMovement;
/// MediaPipe's pools that remember where each maximum was.
extern const Family kIndexedPools;
/// The real Fourier transform, and the magnitudes of its result.
extern const Family kSpectra;
/// Convolutions and products of int16 whose sums float32 cannot hold.
extern const Family kLongSums;
extern const Family kLstms;
extern const Family kSvdfs;
/// ARG_MAX and ARG_MIN.
extern const Family kArgExtremes;

}  // namespace triga::cpu
