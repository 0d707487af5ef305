// Weighted moments and quantiles of a sample.
#pragma once

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "parzen/detail/parallel.hpp"
#include "parzen/sample.hpp"

namespace parzen::detail {

/// The mass-weighted mean of term(x, axis) on each axis. The order of addition is fixed.
template <class Term>
std::vector<double> axis_means(const Sample& sample, const Term& term) {
  const std::size_t d = sample.dims();
  const std::size_t chunk = std::max<std::size_t>(64, 8192 / d);
  const Points points = sample.points();
  const double* masses = sample.masses().data();
  std::vector<double> parts(ceil_div(sample.size(), chunk) * d);
  parallel_ranges(sample.size(), chunk, static_cast<double>(d), [&](std::size_t begin, std::size_t end) {
    for (std::size_t axis = 0; axis < d; ++axis) {
      double sum = 0;
      for (std::size_t i = begin; i < end; ++i)
        sum += (masses != nullptr ? masses[i] : 1) * term(points[i][axis], axis);
      parts[begin / chunk * d + axis] = sum;
    }
  });
  for (std::size_t at = d; at < parts.size(); ++at) parts[at % d] += parts[at];
  parts.resize(d);
  for (double& part : parts) part /= sample.total_mass();
  return parts;
}

struct Moments {
  std::vector<double> mean;
  std::vector<double> deviation;  ///< The root mean square about the mean, without the n - 1 correction.
};

/// Right at any offset and scale: the sums run over offsets from an estimate of the mean, in units of the range.
inline Moments moments(const Sample& sample) {
  const std::size_t d = sample.dims();
  std::vector<double> centre(d);
  std::vector<double> unit(d);
  for (std::size_t k = 0; k < d; ++k) {
    const double half_range = sample.high()[k] / 2 - sample.low()[k] / 2;
    unit[k] = std::ldexp(1.0, -std::clamp(std::ilogb(half_range), -1000, 1000));
    centre[k] = sample.points()[0][k] * (half_range > 0 ? unit[k] : unit[k] = 1);
  }
  const auto offset = [&](double x, std::size_t k) { return x * unit[k] - centre[k]; };
  std::vector<double> shift = axis_means(sample, offset);
  const std::vector<double> variance = axis_means(sample, [&](double x, std::size_t k) {
    const double residual = offset(x, k) - shift[k];
    return residual * residual;
  });
  Moments result{std::vector<double>(d), std::vector<double>(d)};
  for (std::size_t k = 0; k < d; ++k) {
    result.mean[k] = (centre[k] + shift[k]) / unit[k];
    result.deviation[k] = std::sqrt(variance[k]) / unit[k];
  }
  return result;
}

/// Quantiles of one column at ascending shares. They interpolate linearly between observations, as NumPy's default
/// does, and repeats count as repeated rows. A row's copies sit at the mass below each plus half its own weight.
inline std::vector<double> quantiles(const Sample& sample, std::size_t axis, std::span<const double> shares) {
  const std::size_t n = sample.size();
  const auto between = [](double a, double b, double t) { return t > 0 ? std::lerp(a, b, std::min(t, 1.0)) : a; };
  std::vector<double> result;
  if (sample.masses().empty()) {
    Buffer<double> values(n);
    for (std::size_t i = 0; i < n; ++i) values[i] = sample.points()[i][axis];
    auto settled = values.begin();
    for (const double share : shares) {
      const double position = share * static_cast<double>(n - 1);
      const auto below = values.begin() + static_cast<std::ptrdiff_t>(position);
      std::nth_element(std::exchange(settled, below), below, values.end());
      const double next = below + 1 == values.end() ? *below : *std::min_element(below + 1, values.end());
      result.push_back(between(*below, next, position - std::floor(position)));
      checkpoint();
    }
    return result;
  }
  struct Entry {
    double value, weight, mass;
  };
  std::vector<Entry> sorted(n);
  for (std::size_t i = 0; i < n; ++i) sorted[i] = {sample.points()[i][axis], sample.weight(i), sample.mass(i)};
  std::size_t comparisons = 0;
  std::sort(sorted.begin(), sorted.end(), [&](const Entry& a, const Entry& b) {
    if (++comparisons % 65536 == 0) checkpoint();
    return a.value < b.value || (a.value == b.value && a.weight < b.weight);
  });
  const double first = sorted.front().weight / 2;
  const double last = sample.total_mass() - sorted.back().weight / 2;
  std::size_t i = 0;
  double mass_below = 0;
  for (const double share : shares) {
    const double position = first + share * (last - first);
    while (i + 1 < n && mass_below + sorted[i].mass + sorted[i + 1].weight / 2 <= position)
      mass_below += sorted[i++].mass;
    const Entry& next = sorted[std::min(i + 1, n - 1)];
    const double past_last_copy = position - (mass_below + sorted[i].mass - sorted[i].weight / 2);
    result.push_back(between(sorted[i].value, next.value, 2 * past_last_copy / (sorted[i].weight + next.weight)));
  }
  return result;
}

/// `count` distinct row numbers, ascending and spread evenly with a fixed jitter, so that no period in the data
/// can line up with them.
inline std::vector<RowIndex> spread_rows(std::size_t rows, std::size_t count) {
  count = std::min(count, rows);
  std::vector<RowIndex> picked(count);
  std::uint64_t state = 0;
  for (std::size_t i = 0; i < count; ++i) {
    const std::size_t begin = i * rows / count;
    state = state * 6364136223846793005U + 1442695040888963407U;
    picked[i] = static_cast<RowIndex>(begin + ((state >> 32) * ((i + 1) * rows / count - begin) >> 32));
  }
  return picked;
}

}  // namespace parzen::detail
