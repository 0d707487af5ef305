// Serves what it can of a call from lattices, going deeper while enough queries remain to pay for it.
#pragma once

#include <algorithm>
#include <cmath>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "parzen/detail/engine/lattice.hpp"

namespace parzen::detail {

class LatticeEngine {
 public:
  /// With `forced`, the first lattice is used whatever it costs. With `ends`, queries must lie within them.
  LatticeEngine(const PairEngine& pairs, double tolerance, bool forced, const LatticeEnds& ends = {})
      : pairs_(pairs), ends_(ends), tolerance_(tolerance), forced_(forced) {}

  struct Remainder {
    Buffer<RowIndex> after_first;  ///< The queries that the first lattice left, where it wrote new densities.
    Buffer<RowIndex> ids;          ///< Those that all of them left.
  };

  /// Adds the sums that lattices can give. Returns nothing, and writes nothing, if no lattice is worth its cost.
  /// `writing` applies to the first lattice. Each query is priced as `multiplicity` of them.
  std::optional<Remainder> add(const Queries& queries, double multiplicity, const Totals& totals,
                               Writing writing) const {
    const Sample& sample = pairs_.geometry().sample();
    const std::size_t d = sample.dims();
    // Down to a sum of this many typical sources, the first lattice is sure of it. Depth is dearer in more dimensions.
    constexpr std::array<double, max_lattice_dims> faintest{1e-10, 1e-4, 0.05};
    const double usual =
        depth_for(std::log(faintest[d - 1] / static_cast<double>(sample.size()) / ends_.images_within(2)));
    const double deepest = std::min(40.0, depth_for(totals.log_floor - totals.log_factor -
                                                    std::log(sample.total_mass() * ends_.images_within(50))));
    std::optional<Remainder> rest;
    LatticeGoal last;
    for (const double depth : {usual, usual, d == 1 ? 40.0 : 16.0, 40.0}) {
      const double count = multiplicity * static_cast<double>(rest ? rest->ids.size() : queries.points.size());
      if (count == 0) break;
      const LatticeGoal goal{std::min(depth, deepest), d < 3 || rest || deepest < usual,
                             std::exp2(2 * std::round(std::log2(count) / 2))};
      if (goal.depth == last.depth && goal.is_padded == last.is_padded) continue;
      last = goal;
      const double alternative =
          ends_.passes() * (rest ? count * pairs_.far_query_cost() : pairs_.cheapest_cost(count));
      const bool must = forced_ && !rest;
      if (!must && alternative < 15e3 + static_cast<double>(sample.size())) break;
      const std::shared_ptr<const Entry> entry = rest ? entry_for(goal) : first_entry(goal, queries.points, count);
      if (entry->plan.patches.empty() || (!must && entry->plan.cost.total(count) > alternative)) break;
      if (rest && entry->plan.cost.build > alternative * served_share(entry->plan, queries.points, &rest->ids)) break;
      for (const Lattice& lattice : lattices(*entry)) {
        if (rest) {
          rest->ids = lattice.add(queries, &rest->ids, totals, Writing::add_logs);
          continue;
        }
        rest = Remainder{{}, lattice.add(queries, nullptr, totals, writing)};
        if (writing == Writing::new_densities) rest->after_first = rest->ids;
      }
    }
    return rest;
  }

 private:
  static constexpr std::size_t kept_entries = 6;

  struct Entry {
    Entry(const LatticeGoal& its_goal, LatticePlan its_plan) : goal(its_goal), plan(std::move(its_plan)) {}
    LatticeGoal goal;
    LatticePlan plan;
    Lazy<std::vector<Lattice>> lattices;
  };

  /// The depth that serves sums down to exp(log_share) of the total mass, rounded up so that calls share lattices.
  static double depth_for(double log_share) {
    return std::ceil(4 * std::sqrt(std::max(9.0, 2 * (std::log(2.4) - log_share)))) / 4;
  }

  /// The share of the listed points, or of all if `ids` is null, that lie in a plan's patches, judged from a few.
  double served_share(const LatticePlan& plan, Points points, const Buffer<RowIndex>* ids) const {
    const std::vector<RowIndex> probes = spread_rows(ids != nullptr ? ids->size() : points.size(), 64);
    const auto is_served = [&](RowIndex i) {
      return plan.serves(pairs_.geometry(), points[ids != nullptr ? (*ids)[i] : i]);
    };
    return static_cast<double>(std::count_if(probes.begin(), probes.end(), is_served)) /
           static_cast<double>(probes.size());
  }

  /// Plans expect queries that are spread like the sources. Where many miss the patches, as a grid's nodes do,
  /// one lattice over everything may be cheaper after all.
  std::shared_ptr<const Entry> first_entry(LatticeGoal goal, Points points, double count) const {
    std::shared_ptr<const Entry> entry = entry_for(goal);
    if (entry->plan.patches.empty() || entry->plan.covers_everything()) return entry;
    const double missed = 1 - served_share(entry->plan, points, nullptr);
    if (missed < 0.06) return entry;
    const double detour = count * missed * pairs_.far_query_cost();
    goal.is_whole = true;
    const std::shared_ptr<const Entry> whole = entry_for(goal);
    return whole->plan.cost.total(count) < entry->plan.cost.total(count) + detour ? whole : entry;
  }

  std::shared_ptr<const Entry> entry_for(const LatticeGoal& goal) const {
    const auto matches = [&](const auto& entry) { return entry->goal == goal; };
    std::unique_lock lock(mutex_);
    if (std::none_of(entries_.begin(), entries_.end(), matches)) {
      lock.unlock();
      auto planned = std::make_shared<const Entry>(goal, LatticePlanner(pairs_, ends_, tolerance_, goal).plan());
      lock.lock();
      entries_.push_back(std::move(planned));
    }
    const auto found = std::find_if(entries_.begin(), entries_.end(), matches);
    std::rotate(entries_.begin(), found, found + 1);
    entries_.resize(std::min(entries_.size(), kept_entries));
    return entries_.front();
  }

  const std::vector<Lattice>& lattices(const Entry& entry) const {
    return entry.lattices.get([&] {
      std::vector<Lattice> built;
      built.reserve(entry.plan.patches.size());
      for (const Patch& patch : entry.plan.patches)
        built.emplace_back(pairs_.geometry(), ends_, patch, entry.goal, tolerance_);
      return built;
    });
  }

  const PairEngine& pairs_;
  LatticeEnds ends_;
  double tolerance_;
  bool forced_;
  mutable std::mutex mutex_;
  mutable std::vector<std::shared_ptr<const Entry>> entries_;  ///< Most recently used first.
};

}  // namespace parzen::detail
