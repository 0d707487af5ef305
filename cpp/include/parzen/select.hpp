// Choosing a bandwidth from the data.
#pragma once

#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "parzen/bandwidth.hpp"
#include "parzen/kernel.hpp"
#include "parzen/sample.hpp"
#include "parzen/select/rules_of_thumb.hpp"

namespace parzen {

struct Selection {
  Bandwidth bandwidth;
  /// The curve that was searched. A rule of thumb has none.
  std::vector<double> candidates = {};
  std::vector<double> scores = {};
};

inline Selection select_bandwidth(const Sample& sample, std::string_view method, const Kernel& kernel = {}) {
  const double n = sample.effective_size();
  std::vector<double> h;
  if (method == "silverman") {
    h = detail::silverman_rule(detail::deviations(sample), n);
  } else if (method == "scott") {
    h = detail::scott_rule(detail::deviations(sample), n);
  } else if (method == "silverman-robust") {
    h = detail::robust_silverman_rule(sample, n);
  } else {
    throw std::invalid_argument("bandwidth method '" + std::string(method) +
                                "' is unknown; use silverman, silverman-robust or scott");
  }
  const double scale = kernel.equivalent_scale(sample.dims());
  for (double& value : h) value *= scale;
  return {Bandwidth::diagonal(h)};
}

}  // namespace parzen
