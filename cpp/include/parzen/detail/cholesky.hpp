// Dense triangular algebra on row-major d x d matrices.
#pragma once

#include <cmath>
#include <cstddef>
#include <limits>
#include <span>
#include <type_traits>
#include <vector>

#include "parzen/detail/parallel.hpp"

namespace parzen::detail {

/// Overwrites a symmetric matrix with its lower Cholesky factor, reading only the lower triangle.
/// Returns d, or the first column of which the earlier ones explain all but `least_share` of the variance.
template <class Real = double>
std::size_t cholesky(std::span<std::type_identity_t<Real>> matrix, std::size_t d, double least_share) {
  for (std::size_t j = 0; j < d; ++j) {  // column by column, because a column's sums can overlap in the pipeline
    Real* pivots = &matrix[j * d];
    for (std::size_t i = j; i < d; ++i) {
      Real* row = &matrix[i * d];
      Real rest = row[j];
      for (std::size_t k = 0; k < j; ++k) rest -= row[k] * pivots[k];
      if (i == j && !(rest > least_share * row[j])) return j;
      row[j] = i == j ? std::sqrt(rest) : rest / pivots[j];
    }
    for (std::size_t k = j + 1; k < d; ++k) pivots[k] = 0;
    if (d >= 256) checkpoint();
  }
  return d;
}

template <class Real = double>
std::vector<Real> invert_lower(std::span<const std::type_identity_t<Real>> lower, std::size_t d) {
  std::vector<Real> inverse(d * d, 0.0);
  for (std::size_t i = 0; i < d; ++i) {
    Real* row = &inverse[i * d];
    row[i] = 1;
    for (std::size_t k = 0; k < i; ++k) {
      for (std::size_t j = 0; j <= k; ++j) row[j] -= lower[i * d + k] * inverse[k * d + j];
    }
    for (std::size_t j = 0; j <= i; ++j) row[j] /= lower[i * d + i];
    if (i >= 256) checkpoint();
  }
  return inverse;
}

}  // namespace parzen::detail
