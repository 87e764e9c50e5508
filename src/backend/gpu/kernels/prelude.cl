// All that differs between OpenCL C and CUDA. The kernels keep to what the two share, plus this.
//
// Every kernel runs on a one-dimensional grid, in groups of GROUP work items. A buffer arrives as a
// base and an offset in words, since OpenCL 1.2 cannot pass a pointer into a buffer.
//
// real4 is the type in which products are summed: float4, or four float16 values under FP16.

#ifndef __CUDACC__

#define KERNEL __kernel __attribute__((reqd_work_group_size(GROUP, 1, 1))) void
#define INLINE static inline __attribute__((always_inline))
#define OUTLINE static __attribute__((noinline))
#define GLOBAL __global
#define SHARED __local
#define IN_SHARED __local
#define LOCAL_ID ((int)get_local_id(0))
#define GROUP_ID ((int)get_group_id(0))
#define BARRIER() barrier(CLK_LOCAL_MEM_FENCE)
#define make_float4(x, y, z, w) ((float4)(x, y, z, w))
#define splat(value) ((float4)(value))

#if FP16 && defined(cl_khr_fp16)
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
typedef half4 real4;
#define narrow convert_half4
#define widen convert_float4
#define load_halves(base, at) (*(GLOBAL const half4*)((GLOBAL const half*)(base) + (at)))
#else
typedef float4 real4;
#define narrow(value) (value)
#define widen(value) (value)
#define load_halves(base, at) vloada_half4(0, (GLOBAL const half*)(base) + (at))
#endif
#define multiply_add(values, lane, weights, sum) ((values).lane * (weights) + (sum))

#else

#define KERNEL extern "C" __global__ __launch_bounds__(GROUP) void
#define INLINE static __device__ __forceinline__
#define OUTLINE static __device__ __noinline__
#define GLOBAL
#define SHARED __shared__
#define IN_SHARED
#define LOCAL_ID ((int)threadIdx.x)
#define GROUP_ID ((int)blockIdx.x)
#define BARRIER() __syncthreads()
#define restrict __restrict__
#define INFINITY __int_as_float(0x7f800000)

INLINE float4 splat(float value) { return make_float4(value, value, value, value); }

#define VECTOR_OPERATOR(op)                                             \
  INLINE float4 operator op(float4 a, float4 b) {                       \
    return make_float4(a.x op b.x, a.y op b.y, a.z op b.z, a.w op b.w); \
  }
VECTOR_OPERATOR(+)
VECTOR_OPERATOR(-)
VECTOR_OPERATOR(*)
VECTOR_OPERATOR(/)

#if FP16
// In PTX, because cuda_fp16.h comes with the toolkit and not with the driver or NVRTC.
struct __align__(8) real4 {
  unsigned short x, y, z, w;
};

INLINE unsigned short to_half(float value) {
  unsigned short bits;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
  return bits;
}

INLINE float to_float(unsigned short bits) {
  float value;
  asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
  return value;
}

INLINE void add_pair(unsigned short a, unsigned short b0, unsigned short b1, unsigned short& sum0,
                     unsigned short& sum1) {
  asm("{.reg .b32 a, b, s; mov.b32 a, {%2, %2}; mov.b32 b, {%3, %4}; mov.b32 s, {%0, %1};"
      "fma.rn.f16x2 s, a, b, s; mov.b32 {%0, %1}, s;}"
      : "+h"(sum0), "+h"(sum1)
      : "h"(a), "h"(b0), "h"(b1));
}

INLINE real4 add_scaled(unsigned short a, real4 b, real4 sum) {
  add_pair(a, b.x, b.y, sum.x, sum.y);
  add_pair(a, b.z, b.w, sum.z, sum.w);
  return sum;
}

INLINE real4 narrow(float4 v) { return {to_half(v.x), to_half(v.y), to_half(v.z), to_half(v.w)}; }
INLINE float4 widen(real4 v) { return {to_float(v.x), to_float(v.y), to_float(v.z), to_float(v.w)}; }
#define load_halves(base, at) (*(const real4*)((const unsigned short*)(base) + (at)))
#define multiply_add(values, lane, weights, sum) add_scaled((values).lane, weights, sum)
#else
typedef float4 real4;
#define narrow(value) (value)
#define widen(value) (value)
#define multiply_add(values, lane, weights, sum) (splat((values).lane) * (weights) + (sum))
#endif

#endif

#define INPUT(name) GLOBAL const float *restrict name, unsigned name##_offset
#define OUTPUT(name) GLOBAL float *restrict name, unsigned name##_offset
#define GLOBAL_ID (GROUP_ID * GROUP + LOCAL_ID)
#define UNROLL _Pragma("unroll")
#define ROLLED _Pragma("unroll 1")

// A GPU must unroll whatever indexes its registers. A CPU only compiles that several times slower.
// It serves for checking rather than for speed, so it also rounds each product as LiteRT's reference
// does, and near ties in a pool with indices fall the same way.
#if defined(__OPENCL_VERSION__) && (defined(__x86_64__) || defined(__aarch64__))
#pragma OPENCL FP_CONTRACT OFF
#define UNROLL_ON_GPU ROLLED
#else
#define UNROLL_ON_GPU UNROLL
#endif
