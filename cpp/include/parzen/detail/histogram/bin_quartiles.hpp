// Exact quartiles of a column in place: a sample brackets each, and one pass keeps only the values between.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <span>
#include <vector>

#include "parzen/detail/histogram/bin_scan.hpp"
#include "parzen/detail/statistics.hpp"

namespace parzen::detail::binning {

/// A distinct value of a sample, and how many of the sampled rows have it, repeats included.
struct SampledValue : ValueMass {
  double rows;
};

inline std::size_t sample_size(std::size_t rows) { return std::clamp<std::size_t>(rows / 256, 1024, 16'384); }

/// The sorted distinct values of one row from each of many stretches of the data: all rows, up to 1024.
inline std::vector<SampledValue> sample_window(const BinRows& rows, const Window& window) {
  const std::size_t n = rows.size();
  const std::size_t stretches = std::min(n, sample_size(n));
  std::vector<SampledValue> sample;
  sample.reserve(stretches);
  MassBlock block;
  Pacer pacer;
  for (std::size_t k = 0; k < stretches; ++k) {
    const std::size_t begin = k * n / stretches;
    const std::size_t length = (k + 1) * n / stretches - begin;
    const std::size_t start = (k * std::uint64_t{0x9E3779B97F4A7C15} >> 32) % length;  // periodic data must not alias
    for (std::size_t tried = 0; tried < length; ++tried, pacer.step(8)) {
      const std::size_t row = begin + (start + tried) % length;
      double x = 0;
      convert_column(rows.data()[window.axis], row, 1, &x);
      if (!window.holds(x)) continue;
      const Mass mass = rows.read_masses(row, 1, block);
      if (mass.total == 0) continue;
      sample.push_back({{x, mass.total}, mass.rows});
      break;
    }
  }
  std::sort(sample.begin(), sample.end());
  std::size_t distinct = 0;
  for (const SampledValue& next : sample) {
    if (distinct > 0 && sample[distinct - 1].value == next.value) {
      sample[distinct - 1].mass += next.mass;
      sample[distinct - 1].rows += next.rows;
    } else {
      sample[distinct++] = next;
    }
  }
  sample.resize(distinct);
  return sample;
}

/// The values in [low, high], and the mass below them. Values tied with either end take no space.
struct Bracket {
  double low;
  double high;
  double below = 0;
  double at_low = 0;
  double at_high = 0;
  std::vector<ValueMass> between{};

  void add(const WindowBlock& block) {
    std::array<std::uint16_t, bin_block> near;
    std::size_t kept = 0;
    std::size_t lower = 0;
    for (std::size_t i = 0; i < block.count; ++i) {  // no branches: which values are near is unpredictable
      const bool is_lower = block.x[i] < low;
      near[kept] = static_cast<std::uint16_t>(i);
      kept += static_cast<std::size_t>(block.x[i] <= high) - is_lower;
      lower += is_lower;
    }
    if (block.masses == nullptr) {
      below += static_cast<double>(lower);
    } else {
      double sum = 0;
      for (std::size_t i = 0; i < block.count; ++i) sum += block.masses[i] * static_cast<int>(block.x[i] < low);
      below += sum;
    }
    for (const std::size_t i : std::span(near).first(kept)) {
      if (block.x[i] == low || block.x[i] == high) {
        (block.x[i] == low ? at_low : at_high) += block.mass_of(i);
      } else {
        between.push_back({block.x[i], block.mass_of(i)});
      }
    }
  }

  void merge(const Bracket& other) {
    below += other.below;
    at_low += other.at_low;
    at_high += other.at_high;
    between.insert(between.end(), other.between.begin(), other.between.end());
  }

  double top() const {
    double mass = below + at_low + at_high;
    for (const ValueMass& item : between) mass += item.mass;
    return mass;
  }

  double select(double target) {
    if (target < below + at_low || low == high) return low;
    between.push_back({high, at_high});
    const double value = select_by_mass(between, target - below - at_low);
    std::erase_if(between, [&](const ValueMass& item) { return item.value == high; });
    return value;
  }
};

struct Quartiles {
  Bracket lower;
  Bracket upper;

  void add(const WindowBlock& block) {
    lower.add(block);
    upper.add(block);
  }
  void merge(const Quartiles& other) {
    lower.merge(other.lower);
    upper.merge(other.upper);
  }
};

/// Brackets the quantile of the whole by five standard errors of the sample's.
inline Bracket bracket_quantile(std::span<const SampledValue> sample, const Extent& extent, std::size_t rows,
                                double level) {
  double total = 0;
  for (const SampledValue& item : sample) total += item.mass;
  const double sampled = static_cast<double>(sample_size(rows));
  const double doubt = 2.2 / std::sqrt(sampled * std::min(1.0, extent.size() / static_cast<double>(rows)));
  Bracket bracket{extent.low, extent.high};
  double running = 0;
  for (const SampledValue& item : sample) {
    if (running <= (level - doubt) * total) bracket.low = item.value;
    running += item.mass;
    if (running >= (level + doubt) * total) {
      bracket.high = item.value;
      break;
    }
  }
  return bracket;
}

/// NumPy's default, interpolated quantile, with each row's mass counted in units of total / effective size.
/// It is given as a share of the extent. `bracket` has seen the data; where it missed, the whole extent is searched.
inline double quantile(const BinRows& rows, const Window& window, const Extent& extent, Bracket bracket, double level) {
  const double rank = level * (extent.size() - 1);
  const double unit = extent.mass.total / extent.size();
  const double target = (std::floor(rank) + 0.5) * unit;
  if (target < bracket.below || (target + unit >= bracket.top() && bracket.high < extent.high)) {
    bracket = std::move(scan<Bracket>(rows, {window}, {{extent.low, extent.high}})[0]);
  }
  const double lower = extent.share(bracket.select(target));
  return lower + (rank - std::floor(rank)) * (extent.share(bracket.select(target + unit)) - lower);
}

}  // namespace parzen::detail::binning
