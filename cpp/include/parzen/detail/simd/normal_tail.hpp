// The upper tail of the standard normal law.
#pragma once

#include <array>
#include <cmath>
#include <cstddef>
#include <numbers>

#include "parzen/detail/simd/vector.hpp"

namespace parzen::detail {

/// tail(t) exp(t^2 / 2) (t + pivot) is smooth in s = (t - pivot) / (t + pivot), from t = 0 to past its underflow.
struct NormalTailSeries {
  static constexpr double pivot = 5;
  static constexpr double end = 40;
  /// s times this, plus this less 1, runs from -1 to 1.
  static constexpr double stretch = (end + pivot) / end;
  static constexpr std::size_t size = 22;

  /// The powers of the polynomial through its values at Chebyshev points. It is within 1e-15, relatively.
  static const std::array<double, size>& powers() {
    static const std::array<double, size> result = interpolate();
    return result;
  }

 private:
  static std::array<double, size> interpolate() {
    std::array<long double, size> nodes{};
    std::array<long double, size> terms{};
    for (std::size_t j = 0; j < size; ++j) {
      nodes[j] = -std::cos(std::numbers::pi_v<long double> * (j + 0.5L) / size);
      const long double s = (nodes[j] + 1) / stretch - 1;
      const long double t = pivot * (1 + s) / (1 - s);
      terms[j] =
          mills_ratio(t) * (t + pivot) * std::numbers::inv_sqrtpi_v<long double> / std::numbers::sqrt2_v<long double>;
    }
    for (std::size_t k = 1; k < size; ++k) {  // Newton's divided differences, and then his form multiplied out
      for (std::size_t j = size - 1; j >= k; --j) terms[j] = (terms[j] - terms[j - 1]) / (nodes[j] - nodes[j - k]);
    }
    for (std::size_t k = size - 1; k-- > 0;) {
      for (std::size_t j = k; j + 1 < size; ++j) terms[j] -= nodes[k] * terms[j + 1];
    }
    std::array<double, size> result{};
    for (std::size_t j = 0; j < size; ++j) result[j] = static_cast<double>(terms[j]);
    return result;
  }

  /// The tail over the density. Far out it is Laplace's continued fraction, which cannot underflow.
  static long double mills_ratio(long double t) {
    constexpr long double root_two = std::numbers::sqrt2_v<long double>;
    if (t < 5)
      return std::erfc(t / root_two) * std::exp(t * t / 2) / (root_two * std::numbers::inv_sqrtpi_v<long double>);
    long double fraction = t;
    for (int k = 60; k > 0; --k) fraction = t + k / fraction;
    return 1 / fraction;
  }
};

}  // namespace parzen::detail

#define PARZEN_LOOPS "parzen/detail/simd/normal_tail.inl"
#include "parzen/detail/simd/each_isa.inl"
