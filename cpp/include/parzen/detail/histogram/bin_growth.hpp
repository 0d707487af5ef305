// Applies the bin rules to data of which only a random part is at hand.
#pragma once

#include <algorithm>
#include <cmath>
#include <span>
#include <utility>
#include <vector>

#include "parzen/detail/histogram/bin_choice.hpp"

namespace parzen::detail::binning {

/// The edges for data `growth` times as large as `part`, with these least and greatest values on each axis.
/// `bins` has a rule or edges for each axis. A formula sees the full size, and a cross-validated count grows at its
/// optimal rate.
inline std::vector<BinEdges> grown_edges(const BinRows& part, std::span<const Bins> bins, std::size_t shifts,
                                         std::span<const std::pair<double, double>> whole, double growth) {
  if (bins.size() != part.dims() || whole.size() != part.dims()) {
    throw std::invalid_argument("bins and extents need one entry for each column of the data");
  }
  for (const Bins& own : bins) check_bins(own);
  std::vector<Extent> extents = needed_extents(part, bins);
  std::vector<Bins> closed(bins.begin(), bins.end());
  std::vector<RuledAxis> ruled;
  for (std::size_t axis = 0; axis < bins.size(); ++axis) {
    const auto* rule = std::get_if<BinRule>(&bins[axis].choice);
    if (rule == nullptr) continue;
    const Window window = window_of(bins[axis], axis);
    Extent& extent = extents[axis];
    if (window.holds(whole[axis].first)) extent.low = whole[axis].first;
    if (window.holds(whole[axis].second)) extent.high = whole[axis].second;
    const auto [low, high] = range_of(bins[axis], extent);
    closed[axis] = {*rule, low, high};
    if (extent.mass.total == 0) extent = {};
    ruled.push_back({*rule, window, extent, low, high, max_rule_bins(part.dims()), shifts > 1});
  }
  std::vector<BinEdges> edges = choose_edges(part, closed, shifts);
  measure_rounding_and_quartiles(part, ruled);
  measure_moments(part, ruled);
  for (RuledAxis& axis : ruled) {
    BinEdges& own = edges[axis.window.axis];
    if (axis.rule == BinRule::loo || axis.rule == BinRule::stone) {
      const auto dims = static_cast<double>(axis.rule == BinRule::loo ? part.dims() : 1);
      if (!axis.is_constant()) axis.count = static_cast<double>(own.size() - 1) * std::pow(growth, 1 / (dims + 2));
    } else if (!axis.is_constant()) {
      axis.extent.mass = Mass::of(axis.extent.mass.total, axis.extent.size() * growth);
      axis.count = axis.plain_count(part.dims());
    }
    own = axis.edges(axis.count);
  }
  return edges;
}

}  // namespace parzen::detail::binning
