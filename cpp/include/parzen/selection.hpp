// What a bandwidth selector is given, and what it returns.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "parzen/bandwidth.hpp"
#include "parzen/domain.hpp"
#include "parzen/kernel.hpp"

namespace parzen {

enum class MatrixShape : unsigned char { isotropic, diagonal, full };

struct SelectOptions {
  Kernel kernel = {};
  Domain domain = {};
  /// By default "auto" chooses, cross-validation is isotropic, and rules of thumb are diagonal.
  std::optional<MatrixShape> shape = {};
  /// Isotropic bandwidths that "loo", "holdout" or "lscv" scores instead of searching.
  std::vector<double> candidates = {};
  /// The effective size of the whole data, where the sample is a random part of them.
  std::optional<double> size = {};
  /// For "holdout": how many random splits, and the share of the observations that each one scores.
  std::size_t splits = 20;
  double share = 0.2;
  std::uint64_t seed = 0;
  /// False spares the extra passes that the curve of a diagonal or full matrix takes.
  bool wants_curve = true;
};

struct Selection {
  Bandwidth bandwidth;
  /// The curve that was searched, on which higher is better. A rule of thumb has none. For a diagonal or full matrix
  /// it runs through multiples of the result, each named by the geometric mean of its per-axis values.
  std::vector<double> candidates = {};
  std::vector<double> scores = {};
};

}  // namespace parzen
