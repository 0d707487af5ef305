// Some of the axes of points and bandwidths, and samples derived from another row for row.
#pragma once

#include <span>
#include <utility>
#include <vector>

#include "parzen/bandwidth.hpp"
#include "parzen/detail/pacer.hpp"
#include "parzen/sample.hpp"

namespace parzen::detail {

inline std::vector<double> columns(Points points, std::span<const std::size_t> axes) {
  std::vector<double> values = paced_zeros(points.size() * axes.size());
  paced_for(points.size(), [&](std::size_t i) {
    for (std::size_t k = 0; k < axes.size(); ++k) values[i * axes.size() + k] = points[i][axes[k]];
  });
  return values;
}

inline Bandwidth submatrix(const Bandwidth& bandwidth, std::span<const std::size_t> axes) {
  std::vector<double> values;
  for (const std::size_t i : axes) {
    if (bandwidth.is_diagonal()) values.push_back(bandwidth.per_axis()[i]);
    for (std::size_t j = 0; j < axes.size() && !bandwidth.is_diagonal(); ++j) {
      values.push_back(bandwidth.matrix(i, axes[j]));
    }
  }
  return bandwidth.is_diagonal() ? Bandwidth::diagonal(values) : Bandwidth::full(values, axes.size());
}

/// The weight of each row that is present, or nothing where all are 1.
inline std::vector<double> weights_of(const Sample& sample) {
  return tabulated(sample.total_mass() != sample.count() ? sample.size() : 0,
                   [&](std::size_t i) { return sample.weight(i); });
}

inline std::vector<double> repeats_of(const Sample& sample) {
  return tabulated(sample.count() > static_cast<double>(sample.size()) ? sample.size() : 0,
                   [&](std::size_t i) { return sample.repeat(i); });
}

/// Other values for the rows of a sample, with its weights and repeats.
inline Sample with_values(const Sample& sample, std::vector<double> values) {
  const std::size_t dims = values.size() / sample.size();
  return Sample::owning(std::move(values), dims, weights_of(sample), repeats_of(sample));
}

}  // namespace parzen::detail
