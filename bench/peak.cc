// Prints, as JSON, the most multiply-adds a second that one core does in registers with the
// selected instruction set: the yardstick for compare.py's share of the peak.

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <cstdint>

#include "base/isa.h"

namespace {

using triga::Isa;

constexpr int64_t kIterations = 200'000;
/// Independent sums in each loop: enough to hide the latency on every core that we know.
constexpr int kSums = 12;

// The loops are in assembly, since a compiler would fold sums that nothing reads. `\r` is the
// number of a sum's register; registers 12 to 15 hold zeros and temporaries.
#define TRIGA_EACH_SUM(body) ".irp r,0,1,2,3,4,5,6,7,8,9,10,11\n" body "\n.endr\n"
#define TRIGA_EACH_REGISTER(body) ".irp r,0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15\n" body "\n.endr\n"
#if defined(__x86_64__)
#define TRIGA_LOOP(body)                                                                         \
  [] {                                                                                           \
    int64_t left = kIterations;                                                                  \
    asm volatile(TRIGA_EACH_REGISTER("pxor %%xmm\\r, %%xmm\\r") "1:\n" TRIGA_EACH_SUM(           \
                     body) "dec %0\njnz 1b"                                                      \
                 : "+r"(left)                                                                    \
                 :                                                                               \
                 : "cc", "xmm0", "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", "xmm7", "xmm8", \
                   "xmm9", "xmm10", "xmm11", "xmm12", "xmm13", "xmm14", "xmm15");                \
  }
#else
#define TRIGA_LOOP(body)                                                                           \
  [] {                                                                                             \
    int64_t left = kIterations;                                                                    \
    asm volatile(TRIGA_EACH_REGISTER("movi v\\r\\().16b, 0") "1:\n" TRIGA_EACH_SUM(                \
                     body) "subs %0, %0, 1\nb.ne 1b"                                               \
                 : "+r"(left)                                                                      \
                 :                                                                                 \
                 : "cc", "v0", "v1", "v2", "v3", "v4", "v5", "v6", "v7", "v8", "v9", "v10", "v11", \
                   "v12", "v13", "v14", "v15");                                                    \
  }
#endif

struct Loop {
  /// Of one step of one sum.
  int multiply_adds;
  void (*run)();
};

struct Loops {
  Loop float32;
  Loop int8;
};

Loops loops_for(Isa isa) {
#if defined(__x86_64__)
  const Loop wide_float{16, TRIGA_LOOP("vfmadd231ps %%zmm12, %%zmm13, %%zmm\\r")};
  const Loop half_float{8, TRIGA_LOOP("vfmadd231ps %%ymm12, %%ymm13, %%ymm\\r")};
  switch (isa) {
    case Isa::kAvx512Vnni:
      return {wide_float, {64, TRIGA_LOOP("vpdpbusd %%zmm12, %%zmm13, %%zmm\\r")}};
    // Without VNNI, this three-instruction form is the fastest, though it can saturate.
    case Isa::kAvx512:
      return {wide_float,
              {64, TRIGA_LOOP("vpmaddubsw %%zmm12, %%zmm13, %%zmm14\n"
                              "vpmaddwd %%zmm12, %%zmm14, %%zmm14\n"
                              "vpaddd %%zmm14, %%zmm\\r, %%zmm\\r")}};
    case Isa::kAvx2Vnni:
      return {half_float, {32, TRIGA_LOOP("%{vex%} vpdpbusd %%ymm12, %%ymm13, %%ymm\\r")}};
    case Isa::kAvx2:
      return {half_float,
              {32, TRIGA_LOOP("vpmaddubsw %%ymm12, %%ymm13, %%ymm14\n"
                              "vpmaddwd %%ymm12, %%ymm14, %%ymm14\n"
                              "vpaddd %%ymm14, %%ymm\\r, %%ymm\\r")}};
    default:
      return {{4, TRIGA_LOOP("movaps %%xmm12, %%xmm14\nmulps %%xmm13, %%xmm14\n"
                             "addps %%xmm14, %%xmm\\r")},
              {8, TRIGA_LOOP("movdqa %%xmm12, %%xmm14\npmaddwd %%xmm13, %%xmm14\n"
                             "paddd %%xmm14, %%xmm\\r")}};
  }
#else
  const Loop neon_float{4, TRIGA_LOOP("fmla v\\r\\().4s, v12.4s, v13.4s")};
  if (includes(isa, Isa::kNeonDot)) {
    return {neon_float,
            {16, TRIGA_LOOP(".arch armv8.2-a+dotprod\nsdot v\\r\\().4s, v12.16b, v13.16b")}};
  }
  return {neon_float, {8, TRIGA_LOOP("smlal v\\r\\().8h, v12.8b, v13.8b")}};
#endif
}

/// The best of many short runs, which a busy machine disturbs least.
double multiply_adds_per_second(const Loop& loop) {
  double best = 0;
  for (int attempt = 0; attempt < 200; ++attempt) {
    const auto start = std::chrono::steady_clock::now();
    loop.run();
    const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
    best = std::max(best, double{kIterations} * kSums * loop.multiply_adds / taken.count());
  }
  return best;
}

}  // namespace

int main() try {
  const Isa isa = triga::selected_isa();
  const Loops loops = loops_for(isa);
  fmt::print(
      R"({{"isa": "{}", "peak_multiply_adds_per_second": {{"float32": {:.4g}, "int8": {:.4g}}}}})"
      "\n",
      name_of(isa), multiply_adds_per_second(loops.float32), multiply_adds_per_second(loops.int8));
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
