// Turns each axis's Bins into edges.
#pragma once

#include <cmath>
#include <limits>
#include <span>
#include <stdexcept>
#include <utility>
#include <variant>
#include <vector>

#include "parzen/bins.hpp"
#include "parzen/detail/histogram/bin_rules.hpp"
#include "parzen/sample.hpp"

namespace parzen::detail::binning {

[[noreturn]] inline void refuse_no_mass() {
  throw std::invalid_argument("data is empty, or all weights or repeats are zero; at least one row must count");
}

inline void check_bins(const Bins& bins) {
  if (!std::isfinite(bins.low.value_or(0)) || !std::isfinite(bins.high.value_or(0))) {
    throw std::invalid_argument("range must be finite; leave an end out to take it from the data");
  }
  if (bins.low && bins.high && *bins.low > *bins.high)
    throw std::invalid_argument("range must be (low, high), in order");
  if (const auto* count = std::get_if<BinCount>(&bins.choice); count != nullptr && count->count == 0) {
    throw std::invalid_argument("bins must be at least 1");
  }
  if (const auto* width = std::get_if<BinWidth>(&bins.choice)) {
    if (!(width->width > 0 && width->width < infinity))
      throw std::invalid_argument("width must be finite and positive");
    if (!std::isfinite(width->origin.value_or(0))) throw std::invalid_argument("origin must be finite");
  }
  if (const auto* edges = std::get_if<BinEdges>(&bins.choice)) {
    check_edges(*edges);
    if (bins.low.value_or(edges->front()) != edges->front() || bins.high.value_or(edges->back()) != edges->back()) {
      throw std::invalid_argument("range differs from the ends of the edges in bins; leave range out");
    }
  }
}

/// The range to divide. A single value gets half a unit on each side, as in NumPy, or more where that would round away.
inline std::pair<double, double> range_of(const Bins& bins, const Extent& extent) {
  double low = bins.low.value_or(extent.low);
  double high = bins.high.value_or(extent.high);
  if (!std::isfinite(low) || !std::isfinite(high)) {
    throw std::invalid_argument("no data lie on the open side of range, so it has no other end; give both ends");
  }
  if (low == high && !std::holds_alternative<BinWidth>(bins.choice)) {
    const double margin = std::abs(low) < 0x1p40 ? 0.5 : std::abs(low) * 0x1p-30;
    low = std::max(low - margin, std::numeric_limits<double>::lowest());
    high = std::min(high + margin, std::numeric_limits<double>::max());
  }
  return {low, high};
}

inline Window window_of(const Bins& bins, std::size_t axis) {
  return {axis, bins.low.value_or(-infinity), bins.high.value_or(infinity)};
}

/// The extent of the data on each axis whose bins depend on it.
inline std::vector<Extent> needed_extents(const BinRows& rows, std::span<const Bins> bins) {
  std::vector<Window> windows;
  bool has_range = false;
  for (std::size_t axis = 0; axis < rows.dims(); ++axis) {
    const Bins& own = bins[axis % bins.size()];
    if (std::holds_alternative<BinEdges>(own.choice)) continue;
    if (own.low && own.high && !std::holds_alternative<BinRule>(own.choice)) continue;
    windows.push_back(window_of(own, axis));
    has_range = has_range || own.low || own.high;
  }
  const std::vector<Extent> found = scan(rows, windows, std::vector<Extent>(windows.size()));
  std::vector<Extent> extents(rows.dims());
  for (std::size_t j = 0; j < windows.size(); ++j) {
    found[j].mass.check();
    if (found[j].mass.total == 0 && !has_range) refuse_no_mass();
    extents[windows[j].axis] = found[j];
  }
  return extents;
}

/// `bins` has one entry per axis, or one for all. The edges are those before any subdivision by `shifts`.
inline std::vector<BinEdges> choose_edges(const BinRows& rows, std::span<const Bins> bins, std::size_t shifts) {
  if (bins.size() != 1 && bins.size() != rows.dims()) {
    throw std::invalid_argument("bins needs one entry for all axes, or one for each column of the data");
  }
  check_size(0, rows.dims());  // rows have no limit, as they are read in place
  for (const Bins& own : bins) check_bins(own);
  double total = 0;
  const auto reserve = [&](double count) {
    check_bin_total(total += shifts > 1 ? (count + 2) * static_cast<double>(shifts) : count);
  };
  for (std::size_t axis = 0; axis < rows.dims(); ++axis) {
    const auto& choice = bins[axis % bins.size()].choice;
    if (const auto* count = std::get_if<BinCount>(&choice)) reserve(static_cast<double>(count->count));
    if (const auto* given = std::get_if<BinEdges>(&choice)) reserve(static_cast<double>(given->size() - 1));
  }

  const std::vector<Extent> extents = needed_extents(rows, bins);
  std::vector<BinEdges> edges(rows.dims());
  std::vector<RuledAxis> ruled;
  for (std::size_t axis = 0; axis < rows.dims(); ++axis) {
    const Bins& own = bins[axis % bins.size()];
    if (const auto* given = std::get_if<BinEdges>(&own.choice)) {
      edges[axis] = *given;
      continue;
    }
    const auto [low, high] = range_of(own, extents[axis]);
    if (const auto* count = std::get_if<BinCount>(&own.choice)) {
      edges[axis] = resolved(divided(low, high, count->count));
    } else if (const auto* width = std::get_if<BinWidth>(&own.choice)) {
      const WidthSpan span(*width, own, low, high);
      reserve(span.count);
      edges[axis] = span.edges(own, low, high);
    } else {
      const std::size_t most = max_rule_bins(rows.dims());
      ruled.push_back(
          {std::get<BinRule>(own.choice), window_of(own, axis), extents[axis], low, high, most, shifts > 1});
    }
  }
  if (!ruled.empty()) apply_rules(rows, ruled, edges);
  for (const RuledAxis& axis : ruled) reserve(static_cast<double>(edges[axis.window.axis].size() - 1));
  return edges;
}

}  // namespace parzen::detail::binning
