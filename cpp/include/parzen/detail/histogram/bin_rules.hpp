// Bin widths from the data: NumPy's rules, the default, and cross-validation.
#pragma once

#include <algorithm>
#include <cmath>
#include <numbers>
#include <optional>
#include <vector>

#include "parzen/bins.hpp"
#include "parzen/detail/histogram/bin_rounding.hpp"
#include "parzen/detail/histogram/bin_tally.hpp"

namespace parzen::detail::binning {

/// An axis whose bins a rule chooses. Spreads and widths are shares of the extent, so that nothing overflows.
struct RuledAxis {
  BinRule rule;
  Window window;
  Extent extent;
  double low;  ///< The range to cover.
  double high;
  std::size_t most;
  bool is_shifted;
  std::optional<RoundedValues> rounding{};
  double iqr = 0;
  double deviation = 0;
  double skewness = 0;
  double count = 1;  ///< The range over the chosen width.

  bool is_constant() const { return !(extent.low < extent.high) || extent.size() <= 1; }
  bool uses_quartiles() const { return rule == BinRule::automatic || rule == BinRule::loo || rule == BinRule::fd; }
  bool uses_moments() const {
    return rule == BinRule::scott || rule == BinRule::doane || (uses_quartiles() && rule != BinRule::fd && iqr == 0);
  }

  /// The range over the rule's width, before any cross-validation.
  double plain_count(std::size_t dims) const {
    const double n = extent.size();
    const double sturges = std::log2(n) + 1;
    const double per_extent = [&] {
      switch (rule) {
        case BinRule::sqrt:
          return std::sqrt(n);
        case BinRule::sturges:
        case BinRule::stone:
          return sturges;
        case BinRule::rice:
          return 2 * std::pow(n, 1.0 / 3);
        case BinRule::scott:
          return 1 / (deviation * std::cbrt(24 / std::numbers::inv_sqrtpi / n));
        case BinRule::doane:
          return n > 2 ? sturges + std::log2(1 + std::abs(skewness) / std::sqrt(6 * (n - 2) / (n + 1) / (n + 3))) : 0;
        case BinRule::fd:
          return iqr > 0 ? std::pow(n, 1.0 / 3) / (2 * iqr) : 0;
        default:
          const double spread = iqr > 0 ? 2 * iqr : 3.5 * deviation;
          return std::max(std::pow(n, 1 / (static_cast<double>(dims) + 2)) / spread, dims == 1 ? sturges : 1);
      }
    }();
    return per_extent == 0 ? 1 : over_range(per_extent);
  }

  /// From bins across the extent to bins across the range. Like NumPy it divides by the width, whose rounding
  /// decides the count where the quotient is whole.
  double over_range(double per_extent) const {
    const double width = distance_in(extent.high, extent.low, per_extent);
    return std::clamp(distance_in(high, low, width), 1.0, static_cast<double>(most));
  }

  /// About `bins` bins. Below 100 steps per bin they line up with rounded data; above, the ripple is under 1%.
  BinEdges edges(double bins) const {
    bins = std::clamp(bins, 1.0, static_cast<double>(most));
    const double width = distance_in(high, low, bins);
    if (rounding && width < 100 * rounding->step) {
      BinEdges aligned = aligned_edges(width);
      if (are_valid_edges(aligned)) return aligned;
    }
    for (auto whole = static_cast<std::size_t>(std::ceil(bins));; whole = ceil_div(whole, 2)) {
      BinEdges even = divided(low, high, whole);
      if (whole == 1 || are_valid_edges(even)) return even;
    }
  }

 private:
  BinEdges aligned_edges(double width) const {
    RoundedValues values = *rounding;
    if (is_shifted) {  // no shifted edge may fall on a value, and every bin must keep its width
      values.anchor += values.step / 4096;
      return values.edges(low, high, width, most);
    }
    // A given end of the range cuts its bin short, which must still hold a possible value.
    const double first = window.low == low ? std::ceil(values.position(low) - 1e-6) : 0;
    const double last = window.high == high ? std::floor(values.position(high) + 1e-6) : 0;
    BinEdges result = values.edges(window.low == low ? values.anchor + first * values.step : low,
                                   window.high == high ? values.anchor + last * values.step : high, width, most);
    if (window.low == low) result.front() = low;
    if (window.high == high) result.back() = high;
    return result;
  }
};

/// The axes that are not constant and for which `wants` holds.
template <class Wants>
std::vector<RuledAxis*> axes_that(std::vector<RuledAxis>& axes, const Wants& wants) {
  std::vector<RuledAxis*> chosen;
  for (RuledAxis& axis : axes) {
    if (!axis.is_constant() && wants(axis)) chosen.push_back(&axis);
  }
  return chosen;
}

inline void measure_rounding_and_quartiles(const BinRows& rows, std::vector<RuledAxis>& axes) {
  const std::vector<RuledAxis*> varying = axes_that(axes, [](const RuledAxis&) { return true; });
  constexpr std::array levels{0.25, 0.75};
  constexpr std::size_t group = 8;  // columns that share a cache line are read in one pass
  const auto measure = [&](std::size_t task, std::size_t /*thread*/) {
    std::vector<RuledAxis*> users;
    std::vector<Window> windows;
    std::vector<Quartiles> quartiles;
    for (std::size_t j = task * group; j < std::min(varying.size(), (task + 1) * group); ++j) {
      RuledAxis& axis = *varying[j];
      const std::vector<SampledValue> sample = sample_window(rows, axis.window);
      axis.rounding = find_rounding(sample, axis.extent);
      if (!axis.uses_quartiles()) continue;
      users.push_back(&axis);
      windows.push_back(axis.window);
      quartiles.push_back({bracket_quantile(sample, axis.extent, rows.size(), levels[0]),
                           bracket_quantile(sample, axis.extent, rows.size(), levels[1])});
    }
    quartiles = scan(rows, windows, quartiles);
    for (std::size_t j = 0; j < users.size(); ++j) {
      users[j]->iqr = quantile(rows, windows[j], users[j]->extent, std::move(quartiles[j].upper), levels[1]) -
                      quantile(rows, windows[j], users[j]->extent, std::move(quartiles[j].lower), levels[0]);
    }
  };
  parallel_for(ceil_div(varying.size(), group), 30.0 * static_cast<double>(rows.size() * varying.size()), measure);
}

inline void measure_moments(const BinRows& rows, std::vector<RuledAxis>& axes) {
  const std::vector<RuledAxis*> users = axes_that(axes, [](const RuledAxis& axis) { return axis.uses_moments(); });
  std::vector<Window> windows;
  std::vector<Powers> powers;
  for (const RuledAxis* axis : users) {
    windows.push_back(axis->window);
    powers.push_back({axis->extent});
  }
  powers = scan(rows, windows, powers);
  for (Powers& about_zero : powers) about_zero = {about_zero.extent, about_zero.means[0]};
  powers = scan(rows, windows, powers);
  for (std::size_t j = 0; j < users.size(); ++j) {
    const double deviation = users[j]->deviation = std::sqrt(powers[j].means[1]);
    users[j]->skewness = deviation > 0 ? powers[j].means[2] / deviation / deviation / deviation : 0;
  }
}

/// Rudemo's leave-one-out estimate of the integrated squared error, up to a constant and a factor: the sum over
/// cells of (2 p - (n + 1) p^2) / volume, for shares p. `unit` is the logarithm of the unit of volume.
inline double histogram_risk(const BinGrid& grid, const BinRows& rows, double unit, bool inside_only) {
  const Tally counted = tally(grid, rows);
  const double total = counted.mass.total - (inside_only ? counted.outside : 0);
  const double n = counted.mass.effective_size() * (total / counted.mass.total);
  std::vector<std::vector<double>> log_widths(grid.dims());
  for (std::size_t axis = 0; axis < grid.dims(); ++axis) {
    for (std::size_t bin = 0; bin < grid[axis].size(); ++bin) log_widths[axis].push_back(grid[axis].log_width(bin));
  }
  std::vector<std::uint32_t> bins(grid.dims());
  double risk = 0;
  counted.counts.for_each([&](const std::uint32_t* key, double count) {
    grid.decode(key, bins.data());
    double log_volume = -unit;
    for (std::size_t axis = 0; axis < bins.size(); ++axis) log_volume += log_widths[axis][bins[axis]];
    const double share = count / total;
    risk += share * (2 - (n + 1) * share) * std::exp(-log_volume);
  });
  return risk;
}

/// Scales the counts of `searched` together, as the first runs from 1 to `last`, and keeps those of least risk.
/// `edges` has the other axes' edges. Above 50 bins, unless `tries_all`, candidates are 2% apart.
inline void cross_validate(const BinRows& rows, std::vector<BinEdges> edges, const std::vector<RuledAxis*>& searched,
                           const std::vector<std::size_t>& places, double last, bool tries_all) {
  std::vector<double> ratios;
  for (const RuledAxis* axis : searched) ratios.push_back(axis->count / searched[0]->count);
  double least = infinity;
  double unit = 0;
  for (double count = 1; count <= last; count = tries_all ? count + 1 : std::floor(count * 1.02) + 1) {
    bool is_new = count == 1;
    for (std::size_t j = 0; j < searched.size(); ++j) {
      BinEdges candidate = searched[j]->edges(count * ratios[j]);
      is_new = is_new || candidate != edges[places[j]];
      edges[places[j]] = std::move(candidate);
    }
    if (!is_new) continue;
    const BinGrid grid(edges);
    for (std::size_t axis = 0; count == 1 && axis < grid.dims(); ++axis) unit += grid[axis].log_width(0);
    const double risk = histogram_risk(grid, rows, unit, tries_all);
    checkpoint();
    if (!(risk < least)) continue;
    least = risk;
    for (std::size_t j = 0; j < searched.size(); ++j) searched[j]->count = count * ratios[j];
  }
}

/// Fills in edges[axis] for each of `axes`, given the edges of all the others.
inline void apply_rules(const BinRows& rows, std::vector<RuledAxis>& axes, std::vector<BinEdges>& edges) {
  measure_rounding_and_quartiles(rows, axes);
  measure_moments(rows, axes);
  for (RuledAxis& axis : axes) {
    if (!axis.is_constant()) axis.count = axis.plain_count(rows.dims());
    if (!axis.is_constant() && axis.rule == BinRule::stone) {
      const Columns column(rows.data()[axis.window.axis]);
      const double last = std::clamp(std::floor(std::sqrt(axis.extent.size())), 100.0, static_cast<double>(axis.most));
      cross_validate(rows.with(column), {{}}, {&axis}, {0}, last, true);
      if (!axis.rounding) axis.count = axis.over_range(axis.count);
    }
    edges[axis.window.axis] = axis.edges(axis.count);
  }
  std::vector<RuledAxis*> joint = axes_that(axes, [](const RuledAxis& axis) { return axis.rule == BinRule::loo; });
  if (joint.empty()) return;
  std::ranges::stable_sort(joint, std::greater{}, &RuledAxis::count);
  std::vector<std::size_t> places;
  for (const RuledAxis* axis : joint) places.push_back(axis->window.axis);
  const double last = std::min((joint.size() == 1 ? 16 : 6) * joint[0]->count, static_cast<double>(joint[0]->most));
  cross_validate(rows, edges, joint, places, last, false);
  for (const RuledAxis* axis : joint) edges[axis->window.axis] = axis->edges(axis->count);
}

}  // namespace parzen::detail::binning
