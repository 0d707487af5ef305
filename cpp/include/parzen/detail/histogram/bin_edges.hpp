// Evenly spaced edges, right up to the largest and smallest doubles.
#pragma once

#include <algorithm>
#include <cmath>
#include <limits>
#include <stdexcept>
#include <string>

#include "parzen/bins.hpp"
#include "parzen/detail/histogram/bin_axis.hpp"

namespace parzen::detail::binning {

inline void check_bin_total(double bins) {
  if (!(bins <= max_bins)) {
    throw std::invalid_argument("bins, width and shifts ask for more than " + std::to_string(max_bins) +
                                " bins over all axes; use fewer bins or a narrower range");
  }
}

/// (a - b) / unit, even where a - b overflows.
inline double distance_in(double a, double b, double unit) {
  return std::isfinite(a - b) ? (a - b) / unit : (a / 2 - b / 2) / unit * 2;
}

/// origin + k * step for count + 1 consecutive k. Product and sum are rounded apart, as NumPy's are.
inline BinEdges progression(double origin, double step, double first, std::size_t count) {
  const bool halved = !std::isfinite((std::abs(first) + static_cast<double>(count)) * step);
  BinEdges edges(count + 1);
  for (std::int32_t k = 0; k <= static_cast<std::int32_t>(count); ++k) {
    edges[static_cast<std::size_t>(k)] = (first + k) * (halved ? step / 2 : step);
  }
  Pacer().step(count);
  for (double& edge : edges) edge = halved ? (edge + origin / 2) * 2 : edge + origin;
  return edges;
}

/// The same, but where origin and step are short decimals, so is each edge: 3 * 0.1 is 0.3, as it is in rounded data.
inline BinEdges decimal_progression(double origin, double step, double first, std::size_t count) {
  const double reach = std::abs(origin) + (std::abs(first) + static_cast<double>(count) + 1) * step;
  double scale = 1;
  for (int digits = 0; digits <= 15 && reach * scale < 0x1p53; ++digits, scale *= 10) {
    if (std::round(origin * scale) / scale != origin || std::round(step * scale) / scale != step) continue;
    BinEdges edges = progression(std::round(origin * scale), std::round(step * scale), first, count);
    for (double& edge : edges) edge /= scale;
    return edges;
  }
  return progression(origin, step, first, count);
}

/// The edges that numpy.linspace gives, wherever those are valid. Bins narrower than doubles resolve are not.
inline BinEdges divided(double low, double high, std::size_t count) {
  if (count == 1) return {low, high};
  const auto bins = static_cast<double>(count);
  const double step = distance_in(high, low, bins);
  BinEdges edges = progression(low, step, 0, count);
  edges.front() = low;
  edges.back() = high;
  if (!std::isnormal(step) && !are_valid_edges(edges)) {  // a subnormal step has too few digits to multiply
    for (std::size_t k = 1; k < count; ++k) edges[k] = low + static_cast<double>(k) / bins * (high - low);
  }
  return edges;
}

inline BinEdges resolved(BinEdges edges) {
  if (!are_valid_edges(edges)) {
    throw std::invalid_argument(
        "bins are too narrow for doubles of this size to tell apart, or reach past the largest double; use fewer "
        "bins, or shift and rescale the data");
  }
  return edges;
}

/// The edges of a BinWidth, before any memory is taken for them.
struct WidthSpan {
  double origin;
  double width;
  double first;
  double count;

  /// A given end of the range counts as on an edge that only rounding parts it from. Data on an edge start a bin.
  WidthSpan(const BinWidth& choice, const Bins& bins, double low, double high)
      : origin(choice.origin.value_or(bins.low.value_or(0))),
        width(choice.width),
        first(edge_below(low, bins.low.has_value())),
        count(
            std::max(1.0, edge_below(high, bins.high.has_value()) + (bins.high && is_on_edge(high) ? 0 : 1) - first)) {
    if (!std::isfinite(first)) count = infinity;
  }

  BinEdges edges(const Bins& bins, double low, double high) const {
    BinEdges result = decimal_progression(origin, width, first, static_cast<std::size_t>(count));
    if (low < result.front() || (bins.low && is_on_edge(low))) result.front() = low;
    if (high > result.back() || (bins.high && is_on_edge(high))) result.back() = high;
    return resolved(std::move(result));
  }

 private:
  bool is_on_edge(double x) const {
    const double position = distance_in(x, origin, width);
    return std::abs(position - std::round(position)) <= 4 * epsilon * std::max(std::abs(x), std::abs(origin)) / width;
  }

  double edge_below(double x, bool is_given) const {
    const double nearest = std::round(distance_in(x, origin, width));
    return (is_given && is_on_edge(x)) || decimal_progression(origin, width, nearest, 0)[0] <= x ? nearest
                                                                                                 : nearest - 1;
  }
};

/// Splits each of the equal bins into `shifts`, and adds one bin's worth at both ends for the shifted bins to reach.
inline BinEdges subdivided(const BinEdges& edges, std::size_t shifts) {
  const std::size_t count = edges.size() - 1;
  const double width = distance_in(edges.back(), edges.front(), static_cast<double>(count));
  const double tolerance = 1e-4 * width + 4 * epsilon * std::max(std::abs(edges.front()), std::abs(edges.back()));
  const double step = width / static_cast<double>(shifts);
  BinEdges fine = progression(edges.front(), step, -static_cast<double>(shifts), (count + 2) * shifts);
  for (std::size_t k = 0; k <= count; ++k) {
    if (std::abs(fine[(k + 1) * shifts] - edges[k]) > tolerance) {
      throw std::invalid_argument("shifts needs bins of equal width; use equal bins or shifts=1");
    }
    fine[(k + 1) * shifts] = edges[k];
  }
  return resolved(std::move(fine));
}

}  // namespace parzen::detail::binning
