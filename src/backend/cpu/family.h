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
/// Views, transposes, slices, padding, joining and splitting.
extern const Family kMovement;
/// DYNAMIC_UPDATE_SLICE.
extern const Family kSliceUpdates;
/// GATHER, GATHER_ND and EMBEDDING_LOOKUP.
extern const Family kGathers;
/// MediaPipe's pools that remember where each maximum was.
extern const Family kIndexedPools;
/// The real Fourier transform, and the magnitudes of its result.
extern const Family kSpectra;
/// Convolutions and products of int16 whose sums float32 cannot hold.
extern const Family kLongSums;
extern const Family kAttentions;
/// ROPE.
extern const Family kRotaries;
extern const Family kLstms;
extern const Family kSvdfs;
extern const Family kRnns;
extern const Family kGrus;
extern const Family kCumulativeSums;
extern const Family kTopKs;
/// ARG_MAX and ARG_MIN.
extern const Family kArgExtremes;

// These are asked, in turn, only about an operator that no other family runs alone.

/// Elementwise operators, comparisons, selections and casts, with any broadcast.
extern const Family kBroadcasts;
/// Reductions over any axes.
extern const Family kAxisReductions;
/// Products and convolutions of any form.
extern const Family kGeneralProducts;
/// Operators that can be written with others.
extern const Family kDecompositions;

/// The offers of all families.
std::vector<backend::Offer> all_offers(const Machine& machine, const ir::Topology& topology,
                                       ir::OpId op);
/// Prepares an offer of any family.
std::unique_ptr<backend::Kernel> prepare_any(const Machine& machine, const ir::Graph& graph,
                                             const backend::Offer& offer,
                                             backend::WeightCache& weights);

}  // namespace triga::cpu
