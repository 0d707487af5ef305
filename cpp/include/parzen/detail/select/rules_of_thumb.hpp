// Bandwidths from a formula.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <span>
#include <utility>
#include <vector>

#include "parzen/column_error.hpp"
#include "parzen/detail/statistics.hpp"
#include "parzen/sample.hpp"

namespace parzen::detail {

/// Whether two values differ by no more than a few roundings.
inline bool is_rounding_gap(double low, double high) {
  return high - low <= 4 * epsilon * std::max(std::abs(low), std::abs(high));
}

/// The standard deviation of each column, with n - 1 where n is the effective size.
inline std::vector<double> deviations(const Sample& sample) {
  for (std::size_t k = 0; k < sample.dims(); ++k) {
    if (is_rounding_gap(sample.low()[k], sample.high()[k])) throw ConstantColumn(k);
  }
  std::vector<double> result = moments(sample).deviation;
  // 1 - 1 / n, in a form that survives one weight that outweighs all the others.
  double spare = 1 - 1 / sample.effective_size();
  if (spare < 1e-3) {
    spare = 0;
    for (std::size_t i = 0; i < sample.size(); ++i) spare += sample.mass(i) * sample.mass_without(i);
    spare /= sample.total_mass() * sample.total_mass();
  }
  for (double& deviation : result) deviation /= std::sqrt(spare);
  return result;
}

/// min(deviation, IQR / iqr_per_deviation), or the deviation alone where the quartiles coincide.
inline double robust_spread(std::span<const double> quartiles, double deviation, double iqr_per_deviation) {
  if (is_rounding_gap(quartiles[0], quartiles[1])) return deviation;
  return std::min(deviation, (quartiles[1] - quartiles[0]) / iqr_per_deviation);
}

/// The rules give a Gaussian kernel's h per axis, from each axis's spread and the size n.
inline std::vector<double> scott_rule(std::vector<double> spreads, double n) {
  const double factor = std::pow(n, -1 / static_cast<double>(spreads.size() + 4));
  for (double& spread : spreads) spread *= factor;
  return spreads;
}

inline std::vector<double> silverman_rule(std::vector<double> spreads, double n) {
  const auto d = static_cast<double>(spreads.size());
  return scott_rule(std::move(spreads), n * (d + 2) / 4);
}

inline std::vector<double> robust_silverman_rule(const Sample& sample, double n) {
  std::vector<double> h = deviations(sample);
  for (std::size_t k = 0; k < h.size(); ++k) {
    h[k] = 0.9 * robust_spread(quantiles(sample, k, std::array{0.25, 0.75}), h[k], 1.34) * std::pow(n, -0.2);
  }
  return h;
}

}  // namespace parzen::detail
