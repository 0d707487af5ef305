// The upper tail of the standard normal law, and its inverse.
#pragma once

#include <array>
#include <cmath>
#include <cstddef>
#include <numbers>

#include "parzen/detail/simd/vector.hpp"

namespace parzen::detail {

using Powers = std::array<double, 22>;

/// The polynomial through a function's values at Chebyshev points of [-1, 1].
template <class Function>
Powers interpolating_powers(const Function& function) {
  constexpr std::size_t size = Powers().size();
  std::array<long double, size> nodes{};
  std::array<long double, size> terms{};
  for (std::size_t j = 0; j < size; ++j) {
    nodes[j] = -std::cos(std::numbers::pi_v<long double> * (j + 0.5L) / size);
    terms[j] = function(nodes[j]);
  }
  for (std::size_t k = 1; k < size; ++k) {  // Newton's divided differences, and then his form multiplied out
    for (std::size_t j = size - 1; j >= k; --j) terms[j] = (terms[j] - terms[j - 1]) / (nodes[j] - nodes[j - k]);
  }
  for (std::size_t k = size - 1; k-- > 0;) {
    for (std::size_t j = k; j + 1 < size; ++j) terms[j] -= nodes[k] * terms[j + 1];
  }
  Powers result{};
  for (std::size_t j = 0; j < size; ++j) result[j] = static_cast<double>(terms[j]);
  return result;
}

inline constexpr long double normal_peak = std::numbers::inv_sqrtpi_v<long double> / std::numbers::sqrt2_v<long double>;

/// The tail over the density. Far out it is Laplace's continued fraction, which cannot underflow.
inline long double mills_ratio(long double t) {
  if (t < 5) return std::erfc(t / std::numbers::sqrt2_v<long double>) * std::exp(t * t / 2) / (2 * normal_peak);
  long double fraction = t;
  for (int k = 60; k > 0; --k) fraction = t + k / fraction;
  return 1 / fraction;
}

/// tail(t) exp(t^2 / 2) (t + pivot) is smooth in s = (t - pivot) / (t + pivot), from t = 0 to past its underflow.
struct NormalTailSeries {
  static constexpr double pivot = 5;
  static constexpr double end = 40;
  /// s times this, plus this less 1, runs from -1 to 1.
  static constexpr double stretch = (end + pivot) / end;

  /// Within 1e-15, relatively.
  static const Powers& powers() {
    static const Powers result = interpolating_powers([](long double node) {
      const long double s = (node + 1) / stretch - 1;
      const long double t = pivot * (1 + s) / (1 - s);
      return mills_ratio(t) * (t + pivot) * normal_peak;
    });
    return result;
  }
};

/// The t whose tail is exp(-s^2 / 2), over s + pivot, is smooth in (s - pivot) / (s + pivot).
struct NormalQuantileSeries {
  static constexpr double least_tail = 1e-16;
  static constexpr double pivot = 3.18;
  /// The ratio times this stays within [-1, 1] for tails from the least to a half.
  static constexpr double stretch = 2.17;

  /// Within 1e-13.
  static const Powers& powers() {
    static const Powers result = interpolating_powers([](long double node) {
      const long double s = pivot * (stretch + node) / (stretch - node);
      long double t = s;
      for (int step = 0; step < 12; ++step) {  // Newton's method on the tail's logarithm
        const long double ratio = mills_ratio(t);
        t += (std::log(ratio * normal_peak) + (s * s - t * t) / 2) * ratio;
      }
      return t / (s + pivot);
    });
    return result;
  }
};

}  // namespace parzen::detail

#define PARZEN_LOOPS "parzen/detail/simd/normal_tail.inl"
#include "parzen/detail/simd/each_isa.inl"
