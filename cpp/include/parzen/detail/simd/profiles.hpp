// Kernel values summed over a row of squared distances.
#pragma once

#include "parzen/detail/simd/vector.hpp"
#include "parzen/kernel.hpp"

namespace parzen::detail {

/// Exponential terms are scaled by 2^decay_boost, so that a source of the least weight still counts where it must.
inline constexpr int decay_boost = 400;

/// cos(pi r / 2) in powers of u = 1 - r^2. As y(u) it obeys 4 (1 - u) y'' - 2 y' + (pi / 2)^2 y = 0.
inline constexpr std::array<double, 11> cosine_series = [] {
  constexpr long double pi = std::numbers::pi_v<long double>;
  std::array<long double, 11> series{0, pi / 4};
  std::array<double, 11> result{};
  for (std::size_t k = 0; k < series.size(); ++k) {
    if (k >= 2) series[k] = ((k - 1) * (4 * k - 6) * series[k - 1] - pi * pi / 4 * series[k - 2]) / (4 * k * (k - 1));
    result[k] = static_cast<double>(series[k]);
  }
  return result;
}();

/// A row of squared distances, padded with infinity to a multiple of two vectors, and its sources' masses or null.
struct RowValues {
  const double* r2;
  const double* masses;
  std::size_t size;
};

/// Several such rows, to the same sources.
struct RowSet {
  const double* const* r2;
  std::size_t count;
  const double* masses;
  std::size_t size;

  static RowSet of(const RowValues& row) { return {&row.r2, 1, row.masses, row.size}; }
};

}  // namespace parzen::detail

#define PARZEN_LOOPS "parzen/detail/simd/profiles.inl"
#include "parzen/detail/simd/each_isa.inl"
