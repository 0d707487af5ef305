// The vector type of each instruction set, and the elementary functions on it.
#pragma once

#include <array>
#include <bit>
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

/// Coefficients of 2^x for |x| <= 1 / (2 Steps): its Taylor series, economised with Chebyshev polynomials.
/// With one step the relative error is 1.5e-4 at degree 3, 1.1e-7 at 5, 5.6e-11 at 7 and 3e-16 at 10.
/// With 16 it is 4.3e-7 at degree 2, 1.2e-9 at 3, 2.5e-12 at 4 and 7e-18 at 6.
template <std::size_t Degree, std::size_t Steps>
inline constexpr std::array<double, Degree + 1> exp2_coefficients = [] {
  constexpr std::size_t terms = 18;
  std::array<long double, terms> series{1};  // in y = 2 Steps x
  std::array<std::array<long double, terms>, terms> chebyshev{{{1}, {0, 1}}};
  for (std::size_t k = 1; k < terms; ++k)
    series[k] = series[k - 1] * std::numbers::ln2_v<long double> / (2 * Steps * k);
  for (std::size_t k = 2; k < terms; ++k) {
    for (std::size_t j = 0; j <= k; ++j)
      chebyshev[k][j] = (j > 0 ? 2 * chebyshev[k - 1][j - 1] : 0) - chebyshev[k - 2][j];
  }
  for (std::size_t k = terms - 1; k > Degree; --k) {
    const long double multiple = series[k] / chebyshev[k][k];
    for (std::size_t j = 0; j <= k; ++j) series[j] -= multiple * chebyshev[k][j];
  }
  std::array<double, Degree + 1> result{};
  long double stretch = 1;
  for (std::size_t k = 0; k <= Degree; ++k, stretch *= 2 * Steps) result[k] = static_cast<double>(series[k] * stretch);
  return result;
}();

/// The bits of 2^(j / 16), less j << 48. Adding (16 k + j) << 48 to entry j so gives the bits of 2^(k + j / 16).
inline constexpr std::array<std::uint64_t, 16> exp2_sixteenths = [] {
  std::array<std::uint64_t, 16> table{};
  for (std::uint64_t j = 0; j < table.size(); ++j) {
    long double power = 1;
    for (int k = 24; k > 0; --k) power = 1 + power * std::numbers::ln2_v<long double> * j / (16 * k);
    table[j] = std::bit_cast<std::uint64_t>(static_cast<double>(power)) - (j << 48);
  }
  return table;
}();

}  // namespace parzen::detail

#define PARZEN_LOOPS "parzen/detail/simd/vector.inl"
#include "parzen/detail/simd/each_isa.inl"
