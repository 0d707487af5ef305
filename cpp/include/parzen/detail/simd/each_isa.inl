// Compiles the file that PARZEN_LOOPS names once per instruction set, each in its own namespace.
// Include every other header first: code inside a target region may use that target's instructions.
// Only pointers, scalars and plain structs may cross a region's boundary, never vectors.
// PARZEN_NATIVE_BITS is the width of the x86 intrinsics that the region may use, or 0.

// clang-format off
#if defined(__clang__)
#pragma float_control(push)
#pragma clang fp contract(fast)
#else
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wpsabi"
#endif

#if defined(__x86_64__)
#define PARZEN_NATIVE_BITS 128
#else
#define PARZEN_NATIVE_BITS 0
#endif
namespace parzen::detail::baseline {
#include PARZEN_LOOPS
}
#undef PARZEN_NATIVE_BITS

#ifdef PARZEN_WIDE_ISAS

#if defined(PARZEN_EMULATE_ISAS)
#define PARZEN_BEGIN_TARGET(features)
#define PARZEN_END_TARGET
#define PARZEN_BITS(bits) 0
#else
#define PARZEN_PRAGMA(text) _Pragma(#text)
#define PARZEN_BITS(bits) bits
#if defined(__clang__)
#define PARZEN_BEGIN_TARGET(features) \
  PARZEN_PRAGMA(clang attribute push(__attribute__((target(features))), apply_to = function))
#define PARZEN_END_TARGET PARZEN_PRAGMA(clang attribute pop)
#else
#define PARZEN_BEGIN_TARGET(features) PARZEN_PRAGMA(GCC push_options) PARZEN_PRAGMA(GCC target(features))
#define PARZEN_END_TARGET PARZEN_PRAGMA(GCC pop_options)
#endif
#endif

#define PARZEN_NATIVE_BITS PARZEN_BITS(256)
PARZEN_BEGIN_TARGET("avx2,fma")
namespace parzen::detail::avx2 {
#include PARZEN_LOOPS
}
PARZEN_END_TARGET
#undef PARZEN_NATIVE_BITS

#define PARZEN_NATIVE_BITS PARZEN_BITS(512)
PARZEN_BEGIN_TARGET("avx2,fma,avx512f,avx512dq,avx512vl,avx512bw")
namespace parzen::detail::avx512 {
#include PARZEN_LOOPS
}
PARZEN_END_TARGET
#undef PARZEN_NATIVE_BITS

#undef PARZEN_BEGIN_TARGET
#undef PARZEN_END_TARGET
#undef PARZEN_BITS
#undef PARZEN_PRAGMA
#endif

#if defined(__clang__)
#pragma float_control(pop)
#else
#pragma GCC diagnostic pop
#endif
#undef PARZEN_LOOPS
// clang-format on
