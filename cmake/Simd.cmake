# The flags of each instruction set that base/simd.h is compiled for.
set(TRIGA_FLAGS_baseline "")
set(TRIGA_FLAGS_avx2 -mavx2 -mfma -mf16c)
set(TRIGA_FLAGS_avx512 ${TRIGA_FLAGS_avx2} -mavx512f -mavx512bw -mavx512dq -mavx512vl)

# Contraction is off so that a value gets the same bits in whichever tile it falls.
set(TRIGA_SIMD_FLAGS -ffp-contract=off $<$<CONFIG:Sanitize>:-DTRIGA_INSTRUMENTED>)
