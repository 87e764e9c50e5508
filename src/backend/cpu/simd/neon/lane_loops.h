#pragma once

#include "backend/cpu/simd/neon/tiles.h"

// Products that multiply a vector of weights by one 32-bit lane of a row: a float, two 16-bit
// floats or four bytes. A tile of 6 pixels by 4 vectors takes all 32 registers: 24 for sums, one
// for four steps of each row, and two for weights. `Arithmetic::add<Lane, Vector>(sum, weights,
// row)` is the instruction. Both loops add in the same order, and so give the same bits.
namespace triga::cpu::simd::TRIGA_SIMD::TRIGA_VARIANT {

/// For a core that runs ahead to the loads by itself.
template <typename Arithmetic>
struct LaneLoop : Arithmetic {
  using Sum = typename Arithmetic::Sum;
  static constexpr int kPixels = 6;
  static constexpr int kRowsAtOnce = 1;
  static constexpr int kStepsPerPrefetch = 4;
  static constexpr bool kIsInOrder = false;

  /// Each vector of weights is loaded one ahead of its use.
  template <int Steps, int M, int V>
  static TRIGA_INLINE void add_steps(Sum (&sums)[M][V], Cursor<M, V>& at) {
    // A tile with spare registers loads a whole step ahead.
    constexpr int kAhead = M < kPixels ? V : 1;
    I32 rows[M];
    I32 weights[Steps * V];
    each<kAhead, 1>([&](int v, int) TRIGA_LAMBDA { load_next<16>(weights[v], at.right[v]); });
    each<M, 1>([&](int m, int) TRIGA_LAMBDA { load_next<4 * Steps>(rows[m], at.left[m]); });
    unroll<Steps * V>([&](auto turn) TRIGA_LAMBDA {
      constexpr int kTurn = turn;
      constexpr int kNext = kTurn + kAhead;
      if constexpr (kNext < Steps * V) load_next<16>(weights[kNext], at.right[kNext % V]);
      each<M, 1>([&](int m, int) TRIGA_LAMBDA {
        Arithmetic::template add<kTurn / V, kTurn % V>(sums[m][kTurn % V], weights[kTurn], rows[m]);
      });
    });
  }

  template <int M, int V>
  static TRIGA_INLINE void add(Sum (&sums)[M][V], Cursor<M, V>& at, int steps,
                               const Gemm& /*job*/) {
    for (int blocks = steps >> 2; blocks > 0; --blocks) {
      add_steps<4>(sums, at);
      if constexpr (M > 2) at.prefetch();
    }
    if (steps & 2) add_steps<2>(sums, at);
    if (steps & 1) add_steps<1>(sums, at);
  }
};

/// For the Cortex-A53 and A55, which load 64 bits a cycle, and stop multiplying during a 128-bit
/// load. Half of each vector therefore comes through a general register, beside a multiplication,
/// and is inserted later. A turn is the M multiplications of one vector of weights:
///
///     LDR D    the next weights' low half   \  one cycle on the A53, which cannot pair
///     INS      two steps of one row         /  either with a multiplication
///     multiply + LDR X    the next weights' high half
///     multiply + LDR X    two steps of the next row
///     multiply
///     INS      the next weights' high half     another cycle on the A53
///     multiply + PRFM, multiply, multiply
///
/// The A55 pairs each of them with a multiplication, and loses nothing. While two steps use one
/// half of the rows' registers, the other half is refilled.
template <typename Arithmetic>
struct InOrderLaneLoop : LaneLoop<Arithmetic> {
  using Sum = typename Arithmetic::Sum;
  static constexpr bool kIsInOrder = true;

  static TRIGA_INLINE void load_half(uint64_t& half, const std::byte*& from) {
    asm volatile("ldr %0, [%1], #8" : "=r"(half), "+r"(from));
  }

  template <int Half>
  static TRIGA_INLINE void insert_half(I32& vector, uint64_t half) {
    asm volatile("ins %0.d[%2], %1" : "+w"(vector) : "r"(half), "i"(Half));
  }

  /// Two steps, from half number `Half` of the rows. `weights` has the first vector. If more steps
  /// follow, it is left with their first, and the rows' other half is filled.
  template <int Half, bool Continues, int M, int V>
  static TRIGA_INLINE void add_pair(Sum (&sums)[M][V], I32 (&rows)[M], I32& weights,
                                    Cursor<M, V>& at) {
    // Three lines ahead, which covers the latency of the second-level cache.
    constexpr int kPrefetchBytes = 192;
    constexpr int kTurns = 2 * V;
    // A turn inserts what the turn before loaded.
    constexpr int kRowsPerTurn = (M + kTurns - 2) / (kTurns - 1);
    uint64_t halves[M];
    unroll<kTurns>([&](auto turn) TRIGA_LAMBDA {
      constexpr int kTurn = turn;
      constexpr bool kLoadsWeights = Continues || kTurn + 1 < kTurns;
      constexpr int kFirstInserted = Continues && kTurn > 0 ? (kTurn - 1) * kRowsPerTurn : M;
      constexpr int kFirstLoaded = Continues ? kTurn * kRowsPerTurn : M;
      // Rows that are being inserted are multiplied last.
      constexpr int kFirstMultiplied =
          kFirstInserted + kRowsPerTurn < M && V > 1 ? kFirstInserted + kRowsPerTurn : 0;
      const std::byte*& right = at.right[(kTurn + 1) % V];
      I32 next;
      uint64_t high;
      if constexpr (kLoadsWeights) load_next<8>(next, right);
      unroll<M>([&](auto place) TRIGA_LAMBDA {
        constexpr int kPlace = place;
        constexpr int kRow = (kFirstMultiplied + kPlace) % M;
        if constexpr (kPlace < kRowsPerTurn && kFirstInserted + kPlace < M)
          insert_half<1 - Half>(rows[kFirstInserted + kPlace], halves[kFirstInserted + kPlace]);
        Arithmetic::template add<2 * Half + kTurn / V, kTurn % V>(sums[kRow][kTurn % V], weights,
                                                                  rows[kRow]);
        if constexpr (kLoadsWeights && kPlace == 0) load_half(high, right);
        constexpr int kLoad = (kPlace + M - 1) % M;
        if constexpr (kLoad < kRowsPerTurn && kFirstLoaded + kLoad < M)
          load_half(halves[kFirstLoaded + kLoad], at.left[kFirstLoaded + kLoad]);
        if constexpr (kLoadsWeights && kPlace == 2) insert_half<1>(next, high);
        if constexpr (Continues && kPlace == 3 && Half == 0 && kTurn < V)
          asm volatile("prfm pldl1keep, [%0, %1]" : : "r"(right), "i"(kPrefetchBytes));
      });
      if constexpr (kLoadsWeights) weights = next;
    });
  }

  template <int M, int V>
  static TRIGA_INLINE void add(Sum (&sums)[M][V], Cursor<M, V>& at, int steps, const Gemm& job) {
    // A single row waits on its loads whatever the order.
    if constexpr (M == 1) {
      return LaneLoop<Arithmetic>::add(sums, at, steps, job);
    } else if (steps >= 2) {
      I32 rows[M];
      I32 weights;
      load_next<16>(weights, at.right[0]);
      each<M, 1>([&](int m, int) TRIGA_LAMBDA { load_next<8>(rows[m], at.left[m]); });
      // The last pair loads nothing further, since the rows and the weights may end there.
      for (int more = (steps >> 1) - 1;; more -= 2) {
        if (more == 0) {
          add_pair<0, false>(sums, rows, weights, at);
          break;
        }
        add_pair<0, true>(sums, rows, weights, at);
        if (more == 1) {
          add_pair<1, false>(sums, rows, weights, at);
          break;
        }
        add_pair<1, true>(sums, rows, weights, at);
        at.prefetch();
      }
    }
    if (steps & 1) LaneLoop<Arithmetic>::template add_steps<1>(sums, at);
  }
};

}  // namespace triga::cpu::simd::TRIGA_SIMD::TRIGA_VARIANT
