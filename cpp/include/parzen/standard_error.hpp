// The pointwise standard error of a kernel estimate.
#pragma once

#include <algorithm>
#include <cmath>
#include <span>
#include <stdexcept>
#include <vector>

#include "parzen/detail/distribution/relative_variance.hpp"
#include "parzen/kde.hpp"

namespace parzen {

/// How much the density at each point would vary between samples, at this bandwidth and adaptation. It leaves out the
/// bias. With equal weights it is the standard deviation of the kernel values, with n - 1, over sqrt(n).
inline void standard_error(const Kde& kde, Points points, std::span<double> result) {
  const double size = kde.mixture().centres().effective_size();
  if (!(size > 1))
    throw std::invalid_argument("stderr needs data with at least two observations whose weights are not negligible");
  const Kde precise = kde.with_rtol(std::min(kde.options().rtol, 1e-6));  // the variance is a difference of sums
  precise.logpdf(points, result, detail::log_least_normal);
  std::replace_if(
      result.begin(), result.end(), [](double value) { return value < detail::log_least_normal; }, -detail::infinity);
  detail::Buffer<double> moved;
  if (kde.image_sum() != nullptr) points = kde.image_sum()->within_domain(points, moved);
  const std::vector<double> variances = detail::RelativeVariance(precise, points, result).values();
  for (std::size_t i = 0; i < result.size(); ++i) {
    result[i] = std::exp(result[i]) * std::sqrt(variances[i] * size / (size - 1));
  }
}

}  // namespace parzen
