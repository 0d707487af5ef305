// Finds the step to which a column was rounded, and edges that fall between its possible values.
#pragma once

#include <algorithm>
#include <cmath>
#include <optional>
#include <span>
#include <vector>

#include "parzen/detail/histogram/bin_quartiles.hpp"

namespace parzen::detail::binning {

/// The values anchor + k * step.
struct RoundedValues {
  double anchor;
  double step;

  double position(double x) const { return distance_in(x, anchor, step); }
  bool holds(double x, double slack = 0.02) const { return std::abs(position(x) - std::round(position(x))) < slack; }

  /// Edges half-way between values, with about `width` in each bin, that cover [low, high] in at most `most` bins.
  BinEdges edges(double low, double high, double width, std::size_t most) const {
    const double first = std::floor(position(low) + 0.5);
    const double values = std::floor(position(high) + 0.5) - first + 1;
    const double per_bin = std::max({1.0, std::round(width / step), std::ceil(values / static_cast<double>(most))});
    const auto count = static_cast<std::size_t>(std::ceil(values / per_bin));
    BinEdges result = progression(anchor + (first - 0.5) * step, per_bin * step, 0, count);
    result.front() = std::min(result.front(), low);
    result.back() = std::max(result.back(), high);
    return result;
  }
};

/// Walks away from sample[anchor], sharpening the step on each value that fits. Returns the share of the other
/// rows that fit.
inline double fit_step(std::span<const SampledValue> sample, std::size_t anchor, RoundedValues& values) {
  double fitting = 0;
  double all = 0;
  double farthest = 0;
  const auto visit = [&](const SampledValue& item) {
    all += item.rows;
    if (!values.holds(item.value)) return;
    fitting += item.rows;
    const double steps = std::round(values.position(item.value));
    if (std::abs(steps) <= farthest) return;
    farthest = std::abs(steps);
    values.step = distance_in(item.value, values.anchor, steps);
  };
  for (std::size_t i = anchor + 1; i < sample.size(); ++i) visit(sample[i]);
  for (std::size_t i = anchor; i-- > 0;) visit(sample[i]);
  return fitting / all;
}

/// Values that were rounded, converted to another unit and rounded again lie only near their steps. Their gaps, of
/// which `usual` is the median, are unequal, and the finer steps that they fit exactly are mostly impossible values.
inline std::optional<RoundedValues> find_converted(std::span<const SampledValue> sample, double anchor, double usual) {
  double length = 0;
  double steps = 0;
  double uneven = 0;
  double tied = 0;
  for (std::size_t i = 1; i < sample.size(); ++i) {
    const double gap = sample[i].value - sample[i - 1].value;
    if (!(std::abs(gap - usual) < 0.35 * usual)) continue;
    length += gap;
    steps += 1;
    uneven += std::abs(gap - usual) > 0.01 * usual ? 1 : 0;
    tied += sample[i].rows > 1 ? 1 : 0;
  }
  if (steps < 8 || uneven == 0 || tied < steps / 2 || !std::isnormal(length)) return std::nullopt;
  const RoundedValues values{anchor, length / steps};
  double misfit = 0;
  double all = 0;
  for (const SampledValue& item : sample) {
    all += item.rows;
    misfit += values.holds(item.value, 0.3) ? 0 : item.rows;
  }
  return misfit <= 0.02 * all ? std::optional(values) : std::nullopt;
}

/// The rounding of a sample with ties, if 95% of it fits one. A few values off the steps, such as imputed ones, do
/// not hide it.
inline std::optional<RoundedValues> find_rounding(std::span<const SampledValue> sample, const Extent& extent) {
  const auto commonest = std::ranges::max_element(sample, {}, &SampledValue::rows);
  if (sample.size() < 2 || commonest->rows < 2) return std::nullopt;
  std::vector<double> gaps;
  for (std::size_t i = 1; i < sample.size(); ++i) gaps.push_back(sample[i].value - sample[i - 1].value);
  std::ranges::sort(gaps);
  const std::optional<RoundedValues> converted = find_converted(sample, commonest->value, gaps[gaps.size() / 2]);
  // Gaps beside stray values are too short, and gaps in a sparse sample are several steps long.
  for (const double gap : {gaps[gaps.size() / 2], gaps[gaps.size() / 4], gaps.back()}) {
    for (int steps = 1; steps <= 8; ++steps) {
      RoundedValues values{commonest->value, gap / steps};
      if (converted && steps > 1) return converted;
      if (!std::isnormal(values.step)) break;
      if (fit_step(sample, static_cast<std::size_t>(commonest - sample.begin()), values) < 0.95) continue;
      if (!values.holds(extent.low) || !values.holds(extent.high)) return values;
      // Measured on the whole extent, the step does not depend on which rows were sampled.
      const double span = std::round(distance_in(extent.high, extent.low, values.step));
      if (span < 1 || span > 1e9) return values;
      return RoundedValues{extent.low, distance_in(extent.high, extent.low, span)};
    }
  }
  return std::nullopt;
}

}  // namespace parzen::detail::binning
