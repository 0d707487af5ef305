// How an adaptive estimate departs from the plain one.
#pragma once

#include <vector>

namespace parzen {

/// Each member is empty, or has an entry for every row that is present in the sample.
struct Adaptation {
  /// Where each row's kernel is centred, row after row.
  std::vector<double> centres = {};
  /// A positive multiple of each row's weight. The estimate is normalised afterwards.
  std::vector<double> factors = {};
  /// A positive multiple of each row's bandwidth. Each distinct value costs one pass, so there are at most max_scales.
  std::vector<double> scales = {};

  static constexpr std::size_t max_scales = 64;

  bool empty() const { return centres.empty() && factors.empty() && scales.empty(); }
};

}  // namespace parzen
