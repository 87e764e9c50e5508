#include "backend/cpu/simd/functions.h"

namespace triga::cpu::simd::TRIGA_SIMD {

// A row's even and odd values are the real and imaginary parts of a transform of half the length,
// whose result is then untangled.
void fourier(const Fourier& job) {
  using F64 = double __attribute__((vector_size(kVectorBytes)));
  struct Complex {
    F64 real;
    F64 imaginary;
  };
  const auto turned = [&](const Complex& z, int root) TRIGA_LAMBDA {
    const double cosine = job.roots[2 * root];
    const double sine = job.roots[2 * root + 1];
    return Complex{z.real * cosine - z.imaginary * sine, z.real * sine + z.imaginary * cosine};
  };
  const int count = job.length / 2;
  auto* const work = reinterpret_cast<Complex*>(job.work);
  for (int i = 0; i < count; ++i) work[i] = Complex{};
  for (int i = 0; i < job.given; ++i) {
    Complex& pair = work[job.reversed[i / 2]];
    F64& lanes = i % 2 == 0 ? pair.real : pair.imaginary;
    for (int row = 0; row < job.rows; ++row) lanes[row] = job.from[row * job.row_floats + i];
  }
  for (int half = 1; half < count; half *= 2) {
    const int turn = count / half;
    for (Complex* group = work; group != work + count; group += 2 * half) {
      for (int k = 0; k < half; ++k) {
        const Complex even = group[k];
        const Complex odd = turned(group[k + half], k * turn);
        group[k] = {even.real + odd.real, even.imaginary + odd.imaginary};
        group[k + half] = {even.real - odd.real, even.imaginary - odd.imaginary};
      }
    }
  }
  for (int k = 0; k <= count; ++k) {
    const Complex a = work[k & (count - 1)];
    const Complex b = work[(count - k) & (count - 1)];
    const Complex odd = turned({a.imaginary + b.imaginary, b.real - a.real}, k);
    const F64 real = 0.5 * (a.real + b.real + odd.real);
    const F64 imaginary = 0.5 * (a.imaginary - b.imaginary + odd.imaginary);
    float* to = job.to + 2 * k;
    for (int row = 0; row < job.rows; ++row, to += job.length + 2) {
      to[0] = static_cast<float>(real[row]);
      to[1] = static_cast<float>(imaginary[row]);
    }
  }
}

void magnitudes(const float* complex, float* to, int count) {
  for (int first = 0; first < count; first += kLanes, complex += 2 * kLanes) {
    const int lanes = smaller(kLanes, count - first);
    const F32 low = abs(load_first(complex, smaller(kLanes, 2 * lanes)));
    const F32 high =
        2 * lanes > kLanes ? abs(load_first(complex + kLanes, 2 * lanes - kLanes)) : F32{};
    const F32 real = alternate_lanes<0>(low, high);
    const F32 imaginary = alternate_lanes<1>(low, high);
    // Scaled by the larger part, so that the squares neither overflow nor vanish.
    const F32 larger_part = max(real, imaginary);
    const F32 ratio = real == imaginary ? splat(1) : min(imaginary, real) / larger_part;
    store_first(to + first, larger_part * sqrt(fma(ratio, ratio, splat(1))), lanes);
  }
}

}  // namespace triga::cpu::simd::TRIGA_SIMD
