// The vector type of each instruction set, and the elementary functions on it.
#pragma once

#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <limits>
#include <numbers>
#include <utility>
#if defined(__x86_64__)
#include <immintrin.h>
#endif

#include "parzen/detail/isa.hpp"

#define PARZEN_INLINE [[gnu::always_inline]] inline

namespace parzen::detail {

inline constexpr double infinity = std::numeric_limits<double>::infinity();
inline constexpr double epsilon = std::numeric_limits<double>::epsilon();

/// Coefficients of 2^x on [-1/2, 1/2]: its Taylor series, economised with Chebyshev polynomials.
/// The relative error is 1.5e-4 at degree 3, 1.1e-7 at degree 5, 5.6e-11 at degree 7 and 3e-16 at degree 10.
template <std::size_t Degree>
inline constexpr std::array<double, Degree + 1> exp2_coefficients = [] {
  constexpr std::size_t terms = 18;
  std::array<long double, terms> series{1};  // in y = 2x
  std::array<std::array<long double, terms>, terms> chebyshev{{{1}, {0, 1}}};
  for (std::size_t k = 1; k < terms; ++k) series[k] = series[k - 1] * std::numbers::ln2_v<long double> / (2 * k);
  for (std::size_t k = 2; k < terms; ++k) {
    for (std::size_t j = 0; j <= k; ++j)
      chebyshev[k][j] = (j > 0 ? 2 * chebyshev[k - 1][j - 1] : 0) - chebyshev[k - 2][j];
  }
  for (std::size_t k = terms - 1; k > Degree; --k) {
    const long double multiple = series[k] / chebyshev[k][k];
    for (std::size_t j = 0; j <= k; ++j) series[j] -= multiple * chebyshev[k][j];
  }
  std::array<double, Degree + 1> result{};
  for (std::size_t k = 0; k <= Degree; ++k) result[k] = static_cast<double>(series[k] * (1U << k));
  return result;
}();

}  // namespace parzen::detail

#define PARZEN_LOOPS "parzen/detail/simd/vector.inl"
#include "parzen/detail/simd/each_isa.inl"
