// Weighted moments and quantiles of a sample.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "parzen/detail/pacer.hpp"
#include "parzen/detail/panels.hpp"
#include "parzen/detail/sort.hpp"
#include "parzen/sample.hpp"

namespace parzen::detail {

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

struct Moments {
  std::vector<double> mean;
  std::vector<double> deviation;    ///< The root mean square about the mean, without the n - 1 correction.
  std::vector<double> correlation;  ///< d x d if asked for, and meaningless where a deviation is zero.
};

/// The mass-weighted means of the mapped columns: d of their own, then d of their squares or, if `crossed`, the lower
/// triangle of a d x d matrix of their products.
inline std::vector<double> mean_powers(const Sample& sample, const PanelMap& map, bool crossed) {
  const std::size_t d = sample.dims();
  const auto add = [d, crossed](const double* panel, double* weighted, const double* masses, double* sums) {
    dispatch([&](auto isa) {
      if (!crossed) return add_powers(isa, panel, d, masses, sums, sums + d);
      weigh_panel(isa, panel, d, masses, weighted, sums);
      for (std::size_t first = 0; first < d; first += panel_group) {
        add_products(isa, weighted, panel, d, first, sums + d);
        if (first >= 512) checkpoint();
      }
    });
  };
  std::vector<double> means = sum_panels(sample, map, d + (crossed ? d * d : d), add);
  for (double& mean : means) mean /= sample.total_mass();
  return means;
}

/// Right at any offset and scale: the sums run over offsets from a guess at the mean, in units of the range. One pass
/// does unless the guess is off by more than a deviation, which would cost digits.
inline Moments moments(const Sample& sample, bool with_correlation = false) {
  const std::size_t d = sample.dims();
  const std::vector<RowIndex> few = spread_rows(sample.size(), 32);
  double few_mass = 0;
  for (const RowIndex row : few) few_mass += sample.mass(row);
  Moments result{std::vector<double>(d), std::vector<double>(d), {}};
  for (const RowIndex row : few) {
    const double share = sample.mass(row) / few_mass;
    for (std::size_t k = 0; k < d; ++k) result.mean[k] += share * sample.points()[row][k];
  }
  std::vector<double> unit(d);
  for (std::size_t k = 0; k < d; ++k) {
    result.mean[k] = std::clamp(result.mean[k], sample.low()[k], sample.high()[k]);
    const double half_range = sample.high()[k] / 2 - sample.low()[k] / 2;
    unit[k] = half_range > 0 ? std::ldexp(1.0, std::clamp(std::ilogb(half_range), -1000, 1000)) : 1;
  }
  std::vector<double> means;
  const auto covariance = [&](std::size_t i, std::size_t j) {
    return means[d + (with_correlation ? i * d : 0) + j] - means[i] * means[j];
  };
  std::vector<double> norms(d);
  bool is_centred = false;
  for (int pass = 0; pass < 4 && !is_centred; ++pass) {
    means = mean_powers(sample, PanelMap::standardising(result.mean, unit), with_correlation);
    is_centred = true;
    for (std::size_t k = 0; k < d; ++k) {
      norms[k] = std::sqrt(std::max(covariance(k, k), 0.0));
      is_centred = is_centred && std::abs(means[k]) <= 1.001 * norms[k];
      const double mean = (result.mean[k] / unit[k] + means[k]) * unit[k];
      result.mean[k] = std::clamp(mean, sample.low()[k], sample.high()[k]);
      result.deviation[k] = norms[k] * unit[k];
    }
  }
  result.correlation.resize(with_correlation ? d * d : 0);
  for (std::size_t i = 0; with_correlation && i < d; ++i) {
    for (std::size_t j = 0; j <= i; ++j) {
      result.correlation[j * d + i] = result.correlation[i * d + j] =
          i == j ? 1 : covariance(i, j) / norms[i] / norms[j];
    }
    if (i >= 512) checkpoint();
  }
  return result;
}

struct ValueMass {
  double value;
  double mass;

  bool operator<(const ValueMass& other) const { return value < other.value; }
};

/// The first value, in order, at which the running mass exceeds `target`; or the last. Reorders `values`.
inline double select_by_mass(std::span<ValueMass> values, double target) {
  Pacer pacer;
  while (values.size() > 1) {
    const std::size_t half = values.size() / 2;
    std::nth_element(values.begin(), values.begin() + static_cast<std::ptrdiff_t>(half), values.end(),
                     [&](const ValueMass& a, const ValueMass& b) { return pacer.step(), a < b; });
    double below = 0;
    for (const ValueMass& item : values.first(half)) below += item.mass;
    values = below > target ? values.first(half) : values.subspan(half);
    if (below <= target) target -= below;
  }
  return values[0].value;
}

/// The value below which `share` of the mass lies.
inline double weighted_quantile(std::vector<ValueMass> values, double share) {
  double total = 0;
  for (const ValueMass& item : values) total += item.mass;
  return select_by_mass(values, share * (1 - 1e-9) * total);
}

/// The same for one value for each row of a sample.
inline double weighted_median(const Sample& rows, std::span<const double> values) {
  std::vector<ValueMass> weighted(rows.size());
  for (std::size_t i = 0; i < rows.size(); ++i) weighted[i] = {values[i], rows.mass(i)};
  return weighted_quantile(std::move(weighted), 0.5);
}

/// The value that would stand at `place` if they were sorted.
inline double order_statistic(std::vector<double> values, std::size_t place) {
  select_in_place(values, place);
  return values[place];
}

/// The value at a position between two ranks, given the values at those.
inline double between_ranks(double below, double above, double fraction) {
  return fraction > 0 ? std::lerp(below, above, std::min(fraction, 1.0)) : below;
}

/// NumPy's default quantile of values that ascend.
inline double sorted_quantile(std::span<const double> values, double share) {
  const double position = share * static_cast<double>(values.size() - 1);
  const auto rank = static_cast<std::size_t>(position);
  return between_ranks(values[rank], values[std::min(rank + 1, values.size() - 1)], position - std::floor(position));
}

/// Quantiles of one column at ascending shares. They interpolate linearly between observations, as NumPy's default
/// does, and repeats count as repeated rows. A row's copies sit at the mass below each plus half its own weight.
inline std::vector<double> quantiles(const Sample& sample, std::size_t axis, std::span<const double> shares) {
  const std::size_t n = sample.size();
  std::vector<double> result;
  if (sample.masses().empty()) {
    Buffer<double> values(n);
    paced_for(n, [&](std::size_t i) { values[i] = sample.points()[i][axis]; });
    std::size_t settled = 0;  // no value before this place exceeds one from there on
    for (const double share : shares) {
      const double position = share * static_cast<double>(n - 1);
      const auto rank = static_cast<std::size_t>(position);
      select_in_place(std::span(values).subspan(settled), rank - settled);
      settled = rank;
      const std::size_t after = std::min(rank + 1, n - 1);
      double next = values[after];
      double largest = next;
      dispatch([&](auto isa) { widen_box(isa, &values[after], n - after, 1, &next, &largest); });
      result.push_back(between_ranks(values[rank], next, position - std::floor(position)));
      checkpoint();
    }
    return result;
  }
  struct Entry {
    double value, weight, mass;
  };
  Buffer<Entry> sorted(n);
  paced_for(n, [&](std::size_t i) { sorted[i] = {sample.points()[i][axis], sample.weight(i), sample.mass(i)}; });
  Pacer pacer;
  std::sort(sorted.begin(), sorted.end(), [&](const Entry& a, const Entry& b) {
    pacer.step();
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
    result.push_back(between_ranks(sorted[i].value, next.value, 2 * past_last_copy / (sorted[i].weight + next.weight)));
  }
  return result;
}

}  // namespace parzen::detail
