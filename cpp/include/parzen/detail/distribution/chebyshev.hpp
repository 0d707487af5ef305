// Polynomials through values at the Chebyshev extrema of [-1, 1].
#pragma once

#include <array>
#include <cmath>
#include <cstddef>
#include <numbers>

namespace parzen::detail {

class Chebyshev {
 public:
  static constexpr std::size_t size = 12;
  using Values = std::array<double, size>;

  static const Chebyshev& rule() {
    static const Chebyshev instance;
    return instance;
  }

  /// Ascending from exactly 0 to exactly 1: where the nodes lie in an interval.
  double position(std::size_t node) const { return positions_[node]; }

  /// The size of the interpolant's two highest terms, which estimates its error.
  double roughness(const Values& values) const {
    return std::abs(dot(series_[size - 1], values)) + std::abs(dot(series_[size - 2], values));
  }

  /// The interpolant's mean over [-1, s], in powers of s. Times s + 1 it is an integral that is accurate from -1 on.
  Values running_mean(const Values& values) const {
    Values terms{};
    Values powers{};
    for (std::size_t k = 0; k < size; ++k) terms[k] = dot(series_[k], values);
    for (std::size_t k = 0; k < size; ++k) powers[k] = dot(mean_powers_[k], terms);
    return powers;
  }

  /// Adds a mass at s to the sums of mass * T_k(s).
  static void add_moments(Values& moments, double s, double mass) {
    double before = mass * s;
    for (double& moment : moments) {
      moment += mass;
      const double next = 2 * s * mass - before;
      before = mass;
      mass = next;
    }
  }

  /// The masses at the nodes that have these moments.
  Values node_masses(const Values& moments) const {
    Values masses{};
    for (std::size_t k = 0; k < size; ++k) {
      for (std::size_t j = 0; j < size; ++j) masses[j] += series_[k][j] * moments[k];
    }
    return masses;
  }

  /// In two chains, which halves the latency.
  static double evaluate(const Values& powers, double s) {
    double even = 0;
    double odd = 0;
    for (std::size_t k = size; k > 0; k -= 2) {
      even = even * (s * s) + powers[k - 2];
      odd = odd * (s * s) + powers[k - 1];
    }
    return even + odd * s;
  }

  /// The interpolant itself, from its running mean.
  static double height(const Values& mean, double s) {
    double slope = 0;
    for (std::size_t k = size - 1; k > 0; --k) slope = slope * s + static_cast<double>(k) * mean[k];
    return evaluate(mean, s) + (s + 1) * slope;
  }

 private:
  Chebyshev() {
    constexpr std::size_t degree = size - 1;
    std::array<std::array<long double, size>, size> powers{{{1}, {0, 1}}};  // of each T_k
    for (std::size_t k = 0; k < size; ++k) {
      const auto angle = [](std::size_t j) { return std::numbers::pi_v<long double> * (degree - j) / degree; };
      positions_[k] = static_cast<double>((1 + std::cos(angle(k))) / 2);
      for (std::size_t j = 0; j < size; ++j) {
        const int halvings = (j % degree == 0 ? 2 : 1) * (k % degree == 0 ? 2 : 1);
        series_[k][j] = static_cast<double>(2 * std::cos(k * angle(j)) / (degree * halvings));
        if (k >= 2) powers[k][j] = (j > 0 ? 2 * powers[k - 1][j - 1] : 0) - powers[k - 2][j];
      }
      long double quotient = 0;  // of the antiderivative by s + 1
      for (std::size_t j = size; j-- > 0;) {
        quotient = powers[k][j] / (j + 1) - quotient;
        mean_powers_[j][k] = static_cast<double>(quotient);
      }
    }
  }

  static double dot(const Values& a, const Values& b) {
    double sum = 0;
    for (std::size_t j = 0; j < size; ++j) sum += a[j] * b[j];
    return sum;
  }

  Values positions_{};
  std::array<Values, size> series_{};       ///< From values to the multiples of each T_k.
  std::array<Values, size> mean_powers_{};  ///< From those multiples to the running mean's powers.
};

}  // namespace parzen::detail
