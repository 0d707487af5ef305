// Where to lay lattices, and how fine, so that they cost less than visiting pairs.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <optional>
#include <tuple>
#include <vector>

#include "parzen/detail/engine/lattice_ends.hpp"
#include "parzen/detail/engine/pair_engine.hpp"
#include "parzen/detail/engine/stencil.hpp"
#include "parzen/detail/memo.hpp"
#include "parzen/detail/simd/lattice.hpp"

namespace parzen::detail {

/// How much a lattice must deliver.
struct LatticeGoal {
  /// Sums are within the tolerance down to 2.3 times what all the mass would give at this distance.
  double depth = 0;
  /// Whether it extends to where sums are negligible, rather than just past the sources.
  bool is_padded = true;
  /// The number of queries to plan for.
  double queries = 0;
  /// Whether one lattice must cover all the sources.
  bool is_whole = false;

  bool operator==(const LatticeGoal&) const = default;

  /// The share of the tolerance that the stencil may use. Truncation and rounding take the rest.
  static constexpr double stencil_share = 0.6;
  /// Beyond this distance all the mass adds under a tenth of the tolerance at full depth.
  double reach(double tolerance) const { return std::sqrt(depth * depth + 2 * std::log(10 / tolerance)); }
};

/// One dense lattice. Its boxes are in bandwidths from the source `anchor`.
struct Patch {
  RowIndex anchor = 0;
  Triple low{}, high{};            ///< Sources in this box are spread.
  Triple zone_low{}, zone_high{};  ///< Queries in this one are out of reach of all other sources.
  double clearance = 0;            ///< From any source to the outside of the box; zero if some lie outside.
  Stencil stencil;
  std::array<Extent, max_lattice_dims> ends{};  ///< Those whose images it takes in.

  /// A whole number of steps lies between two ends.
  double step(std::size_t axis) const {
    return ends[axis].is_closed() ? ends[axis].width() / std::ceil(ends[axis].width() / stencil.step) : stencil.step;
  }
};

struct LatticePlan {
  std::vector<Patch> patches;
  Cost cost{infinity, 0};  ///< Including the queries that are expected to miss every patch.

  bool covers_everything() const { return patches.size() == 1 && patches[0].clearance > 0; }

  bool serves(const Geometry& geometry, const double* point) const {
    Triple at{};
    geometry.to_frame(Points(point, 1, geometry.dims()), nullptr, 1, at.data());
    return std::any_of(patches.begin(), patches.end(), [&](const Patch& patch) {
      for (std::size_t k = 0; k < geometry.dims(); ++k) {
        const double offset = (at[k] - geometry.sources()[patch.anchor][k]) * geometry.scale()[k];
        if (!(offset >= patch.zone_low[k] && offset <= patch.zone_high[k])) return false;
      }
      return true;
    });
  }
};

class LatticePlanner {
 public:
  static bool applies(const Geometry& geometry, double tolerance) {
    // A node adds up as many as n terms, and with tied data their roundings do not cancel.
    const double rounding = std::max(1e-11, 4 * epsilon * static_cast<double>(geometry.sample().size()));
    return geometry.kernel().shape() == Shape::gaussian && geometry.dims() <= max_lattice_dims && tolerance >= rounding;
  }

  LatticePlanner(const PairEngine& pairs, const LatticeEnds& ends, double tolerance, const LatticeGoal& goal)
      : pairs_(pairs),
        ends_(ends),
        geometry_(pairs.geometry()),
        d_(geometry_.dims()),
        size_(static_cast<double>(geometry_.sample().size())),
        tolerance_(tolerance),
        goal_(goal),
        reach_(goal.reach(tolerance)) {
    stencils_ = memoized(std::tuple(tolerance, goal.depth, d_), [&] {
      std::array<Stencil, 4> stencils;
      for (std::size_t i = 0; i < stencils.size(); ++i) {
        stencils[i] = Stencil::within(4 * (i + 1), LatticeGoal::stencil_share * tolerance, goal.depth, d_);
      }
      return stencils;
    });
  }

  /// One lattice over all the sources, unless outliers, heavy tails or far clusters make that wasteful.
  LatticePlan plan() {
    Triple low{};
    Triple high{};
    std::copy_n(geometry_.low().begin(), d_, low.begin());
    std::copy_n(geometry_.high().begin(), d_, high.begin());
    LatticePlan whole = cover(0, low, high, 1);
    const double probes = std::clamp(size_ / 32, 64.0, 2048.0);
    const double least = (size_ + goal_.queries) * point_cost(stencils_[d_ == 1 ? 0 : 1]);
    const double to_beat = std::min(price(whole), pairs_.cheapest_cost(goal_.queries));
    if (goal_.is_whole || to_beat < 2 * least + 2500 * probes) return whole;
    take_probes(static_cast<std::size_t>(probes));
    LatticePlan pieces = search(probes_, 5);
    if (pieces.patches.empty()) return whole;
    if (!pieces.covers_everything()) pieces.cost.build += pairs_.tree_cost().build / 2;
    return price(pieces) < price(whole) ? pieces : whole;
  }

 private:
  /// A source that stands for its share of the queries.
  struct Probe {
    RowIndex row;
    Triple at;         ///< In the frame.
    double miss_cost;  ///< Per query of the call, if no patch serves it.
  };

  double price(const LatticePlan& plan) const { return plan.cost.total(goal_.queries); }

  double point_cost(const Stencil& stencil) const {
    const auto width = static_cast<double>(stencil.width);
    const auto d = static_cast<double>(d_);
    return d * (0.6 + width * width / 24) + std::pow(width, d) / 7;
  }

  double pad() const { return goal_.is_padded ? reach_ : 3; }

  /// Sets the patch's boxes and ends on one axis, so that it serves [low, high] of the frame.
  void span_axis(std::size_t k, double low, double high, Patch& patch) const {
    const auto offset = [&](double x) { return (x - geometry_.sources()[patch.anchor][k]) * geometry_.scale()[k]; };
    const double first = offset(geometry_.low()[k]);
    const double last = offset(geometry_.high()[k]);
    bool open_below = first < offset(low) - reach_;
    bool open_above = last > offset(high) + reach_;
    double& zone_low = patch.zone_low[k] = open_below ? offset(low) : first - pad();
    double& zone_high = patch.zone_high[k] = open_above ? offset(high) : last + pad();
    const Extent ends = ends_.near(k, geometry_.sample().points()[patch.anchor][k], zone_low, zone_high, reach_);
    // Every source whose image matters is spread, and a query on an end is inside whatever the rounding.
    if (ends.low > -infinity) {
      zone_low = std::max(std::min(ends.low, first) - 0.01, ends.periodic ? -infinity : first - pad());
      open_below = false;
    }
    if (ends.high < infinity) {
      zone_high = std::min(std::max(ends.high, last) + 0.01, ends.periodic ? infinity : last + pad());
      open_above = false;
    }
    patch.ends[k] = ends;
    patch.low[k] = zone_low - (open_below ? reach_ : 0);
    patch.high[k] = zone_high + (open_above ? reach_ : 0);
    if (open_below || open_above) patch.clearance = 0;
  }

  /// The cheapest patch that serves a box of the frame, which holds `share` of the points.
  LatticePlan cover(RowIndex anchor, const Triple& low, const Triple& high, double share) const {
    Patch patch{.anchor = anchor, .clearance = pad() - 0.01, .stencil = {}};
    double magnitude = 0;
    for (std::size_t k = 0; k < d_; ++k) {
      span_axis(k, low[k], high[k], patch);
      magnitude += patch.high[k] - patch.low[k];
    }
    LatticePlan best;
    const double position_error = epsilon * magnitude * geometry_.condition();
    const bool is_placed = geometry_.frame_error(geometry_.sample().points()[anchor]) < 0.005;
    if (!(position_error * goal_.depth < tolerance_ / 10) || !is_placed) return best;
    for (const Stencil& stencil : stencils_) {
      patch.stencil = stencil;
      double nodes = 1;
      double per_node = 0;
      for (std::size_t k = 0; k < d_; ++k) {
        nodes *= (patch.high[k] - patch.low[k]) / patch.step(k) + static_cast<double>(stencil.width + 4);
        per_node += 1 + (d_ == 1 ? 0.11 : 0.07) * reach_ / patch.step(k);
      }
      // Convolving the one line of a 1-D lattice takes three copies of it.
      if (nodes > std::min(d_ == 1 ? 0x1p24 : 0x1p26, 0x1p22 + (d_ == 1 ? 1 : 64) * (size_ + goal_.queries))) continue;
      const double each = share * point_cost(stencil) * (nodes > 1e5 && d_ == 2 ? 1.3 : 1) + (share < 1 ? 2 : 0);

      const Cost cost{8e3 + nodes * per_node + size_ * each, 3 * share + 0.7 * each};
      if (cost.total(goal_.queries) >= price(best)) continue;
      best = {{patch}, cost};
    }
    return best;
  }

  void take_probes(std::size_t count) {
    for (const RowIndex row : spread_rows(geometry_.sample().size(), count)) {
      probes_.push_back({row, {}, 0});
      std::copy_n(geometry_.sources()[row], d_, probes_.back().at.begin());
    }
    const std::size_t stride = ceil_div(probes_.size(), 64);
    const std::size_t references = ceil_div(probes_.size(), stride);
    std::vector<double> costs(references + 1);
    for (std::size_t near = 0; near <= references; ++near) {
      const double neighbours = size_ * static_cast<double>(near) / static_cast<double>(references);
      costs[near] = pairs_.tree_query_cost(neighbours) / static_cast<double>(probes_.size());
    }
    const double reach2 = pairs_.reach() * pairs_.reach();
    for (std::size_t i = 0; i < probes_.size(); ++i) {
      std::size_t near = 0;
      for (std::size_t j = 0; j < probes_.size(); j += stride) {
        double r2 = 0;
        for (std::size_t k = 0; k < d_; ++k)
          r2 += std::pow((probes_[i].at[k] - probes_[j].at[k]) * geometry_.scale()[k], 2);
        near += r2 <= reach2 && i != j ? 1 : 0;
      }
      probes_[i].miss_cost = costs[near];
    }
  }

  /// The cheapest of: no patch, one patch without the group's outermost probes, and a split at the widest gap.
  LatticePlan search(std::span<Probe> group, int splits_left) const {  // NOLINT(misc-no-recursion)
    LatticePlan best{{}, {0, 0}};
    for (const Probe& probe : group) best.cost.per_query += probe.miss_cost;
    if (group.size() < 4) return best;
    std::array<std::vector<double>, max_lattice_dims> sorted;
    for (std::size_t k = 0; k < d_; ++k) {
      for (const Probe& probe : group) sorted[k].push_back(probe.at[k]);
      std::sort(sorted[k].begin(), sorted[k].end());
    }
    const auto consider = [&](LatticePlan plan) {
      if (price(plan) < price(best)) best = std::move(plan);
    };
    for (std::size_t trim = 0; trim <= group.size() / 4; trim = 2 * trim + 1) {
      for (const double growth : {0.0, 0.25, 2.0}) {
        if (trim <= 1 || growth == 0) consider(trimmed(group, sorted, trim, growth));
      }
    }

    double widest = 2 * reach_;
    std::optional<std::pair<std::size_t, double>> cut;
    for (std::size_t k = 0; k < d_; ++k) {
      for (std::size_t i = 4 + group.size() / 64; i + 4 + group.size() / 64 <= group.size(); ++i) {
        const double gap = (sorted[k][i] - sorted[k][i - 1]) * geometry_.scale()[k];
        if (gap > widest) cut = {k, sorted[k][i]};
        widest = std::max(widest, gap);
      }
    }
    if (!cut || splits_left == 0) return best;
    const auto is_below = [&](const Probe& probe) { return probe.at[cut->first] < cut->second; };
    const auto above = std::partition(group.begin(), group.end(), is_below);
    LatticePlan both = search({group.begin(), above}, splits_left - 1);
    const LatticePlan upper = search({above, group.end()}, splits_left - 1);
    both.patches.insert(both.patches.end(), upper.patches.begin(), upper.patches.end());
    both.cost = {both.cost.build + upper.cost.build, both.cost.per_query + upper.cost.per_query};
    consider(std::move(both));
    return best;
  }

  /// A patch over the group less `trim` probes on each side, then grown on each side by `growth` times its width.
  LatticePlan trimmed(std::span<const Probe> group, const std::array<std::vector<double>, max_lattice_dims>& sorted,
                      std::size_t trim, double growth) const {
    Triple low{};
    Triple high{};
    for (std::size_t k = 0; k < d_; ++k) {
      const double margin = growth * (sorted[k][group.size() - 1 - trim] - sorted[k][trim]) + 2 / geometry_.scale()[k];
      low[k] = sorted[k][trim] - margin;
      high[k] = sorted[k][group.size() - 1 - trim] + margin;
    }
    const auto count = static_cast<double>(probes_.size());
    // The tails that no probe has seen hold about one probe's share on each side.
    double missed = 2 * static_cast<double>(d_) * pairs_.tree_query_cost(size_ / count) / count / (1 + 4 * growth);
    double served = 0;
    RowIndex anchor = no_row;
    for (const Probe& probe : group) {
      bool inside = true;
      for (std::size_t k = 0; k < d_; ++k) inside = inside && probe.at[k] >= low[k] && probe.at[k] <= high[k];
      if (inside) anchor = probe.row;
      (inside ? served : missed) += inside ? 1 : probe.miss_cost;
    }
    if (anchor == no_row) return {};
    LatticePlan plan = cover(anchor, low, high, served / (count + 1));
    plan.cost.per_query += missed;
    return plan;
  }

  const PairEngine& pairs_;
  const LatticeEnds& ends_;
  const Geometry& geometry_;
  std::size_t d_;
  double size_, tolerance_;
  LatticeGoal goal_;
  double reach_;
  std::array<Stencil, 4> stencils_;
  std::vector<Probe> probes_;
};

}  // namespace parzen::detail
