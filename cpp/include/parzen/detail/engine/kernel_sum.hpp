// Sums of one kernel at one bandwidth, by the cheapest engine that keeps the tolerance.
#pragma once

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>
#include <optional>
#include <span>
#include <utility>

#include "parzen/detail/engine/density_rules.hpp"
#include "parzen/detail/engine/lattice_engine.hpp"
#include "parzen/detail/engine/pair_engine.hpp"
#include "parzen/detail/engine/sweep_engine.hpp"

namespace parzen::detail {

class KernelSum {
 public:
  using AddRest = std::function<void(std::span<RowIndex> ids, double priced_queries)>;

  KernelSum(Sample sample, Bandwidth bandwidth, Kernel kernel, double tolerance, Engine engine = Engine::automatic)
      : pairs_(std::move(sample), std::move(bandwidth), std::move(kernel), tolerance),
        tolerance_(tolerance),
        engine_(engine) {
    if (!forces_pairs() && LatticePlanner::applies(geometry(), tolerance))
      lattices_.emplace(pairs_, tolerance, engine == Engine::lattice);
    if (!forces_pairs() && SweepLine::applies(geometry())) sweep_.emplace(geometry(), tolerance);
  }

  const PairEngine& pairs() const { return pairs_; }
  const Geometry& geometry() const { return pairs_.geometry(); }
  double tolerance() const { return tolerance_; }
  bool has_lattices() const { return lattices_.has_value(); }
  bool forces_lattices() const { return engine_ == Engine::lattice; }

  /// Adds the sum of mass * profile(r) over the sources to each query's total, with an error of at most the tolerance
  /// times the new total or the floor. A query that holds NaN gets NaN.
  /// Writing::new_densities writes the sums themselves instead, which spares a logarithm and an exponential.
  void add(const Queries& queries, const Totals& totals, Writing writing = Writing::add_logs) const {
    const auto add_rest = [&](std::span<RowIndex> ids, double priced) {
      if (pays_to_sweep(ids.size(), priced)) {
        const auto before = static_cast<double>(ids.size());
        ids = sweep_->add(queries, ids, totals);
        priced *= static_cast<double>(ids.size()) / before;
      }
      if (ids.empty()) return;
      visit_pairs(queries, ids, priced, [&](QueryBlock& block) { add_block(block, totals); });
    };
    evaluate(lattices_ ? &*lattices_ : nullptr, queries, totals, writing, add_rest,
             engine_ == Engine::once ? 1 : assumed_queries);
  }

  /// Offers the queries to `lattices`, unless that is null. `add_rest` gets the finite ones that are left, whose totals
  /// are logarithms whatever the writing, and the number of queries to price them as.
  template <class = Compiled>
  [[gnu::noinline]] static void evaluate(const LatticeEngine* lattices, const Queries& queries, const Totals& totals,
                                         Writing writing, const AddRest& add_rest,
                                         double least_priced = assumed_queries) {
    const std::size_t count = queries.points.size();
    if (count == 0) return;
    const double priced = std::max(least_priced, static_cast<double>(queries.priced_as));
    const double multiplicity = std::max(1.0, priced / static_cast<double>(count));
    auto rest = lattices != nullptr ? lattices->add(queries, multiplicity, totals, writing) : std::nullopt;
    Buffer<RowIndex> ids = rest ? std::move(rest->ids) : Buffer<RowIndex>(count);
    if (!rest) std::iota(ids.begin(), ids.end(), RowIndex{0});
    if (!rest && writing == Writing::new_densities) clear_totals(totals.logs);
    keep_finite(queries.points, ids, totals);
    if (!ids.empty()) add_rest(ids, multiplicity * static_cast<double>(ids.size()));
    if (writing == Writing::add_logs) return;
    if (!rest) return exponentiate_totals(totals.logs);
    parallel_ranges(rest->after_first.size(), 4096, 10, [&](std::size_t begin, std::size_t end) {
      for (std::size_t i = begin; i < end; ++i)
        totals.logs[rest->after_first[i]] = std::exp(totals.logs[rest->after_first[i]]);
    });
  }

  /// Calls `body` on blocks of the finite queries `ids`, which it may reorder.
  void visit_pairs(const Queries& queries, std::span<RowIndex> ids, double priced_queries,
                   const std::function<void(QueryBlock&)>& body) const {
    const Engine engine = forces_pairs() ? engine_ : pairs_.cheapest(priced_queries, static_cast<double>(ids.size()));
    pairs_.for_each_block(engine, queries, ids, tolerance_, body);
  }

 private:
  /// A smaller call is priced as if it were this large: it is usually one of many, and they share what is built.
  static constexpr double assumed_queries = 256;

  bool forces_pairs() const { return engine_ == Engine::tiles || engine_ == Engine::tree; }

  bool pays_to_sweep(std::size_t count, double priced_queries) const {
    if (!sweep_) return false;
    return sweep_->cost(count).total(priced_queries) <
           (forces_lattices() ? infinity : pairs_.cheapest_cost(priced_queries));
  }

  static bool all_finite(Points points) {
    double low = 0;
    double high = 0;
    return dispatch(
        [&](auto isa) { return widen_box(isa, points.data(), points.size() * points.dims(), 1, &low, &high); });
  }

  static void keep_finite(Points points, Buffer<RowIndex>& ids, const Totals& totals) {
    if (ids.size() == points.size() && all_finite(points)) return;
    std::erase_if(ids, [&](RowIndex id) {
      const std::span point(points[id], points.dims());
      if (std::all_of(point.begin(), point.end(), [](double x) { return std::isfinite(x); })) return false;
      if (std::any_of(point.begin(), point.end(), [](double x) { return std::isnan(x); })) totals.logs[id] = NAN;
      return true;
    });
  }

  void add_block(QueryBlock& block, const Totals& totals) const {
    const auto add_with = [&](auto&& rule) {
      block.visit(rule);
      for (std::size_t slot = 0; slot < block.size(); ++slot) {
        double& total = totals.logs[block.id(slot)];
        total = log_add(total, rule.log_sum(slot) + totals.log_factor);
      }
    };
    const Kernel& kernel = geometry().kernel();
    if (kernel.custom() != nullptr) return add_with(CustomRule(*kernel.custom()));
    if (kernel.support() < infinity) return add_with(CompactRule(kernel.shape()));
    std::array<double, block_queries> log_floors{};
    for (std::size_t slot = 0; slot < block.size(); ++slot) {
      log_floors[slot] = std::max(totals.logs[block.id(slot)], totals.log_floor) - totals.log_factor;
    }
    add_with(DecayRule(geometry(), tolerance_, std::span(log_floors).first(block.size())));
  }

  PairEngine pairs_;
  double tolerance_;
  Engine engine_;
  std::optional<LatticeEngine> lattices_;
  std::optional<SweepEngine> sweep_;
};

#ifdef PARZEN_EXTERN_ENGINES
extern template void KernelSum::evaluate<>(const LatticeEngine*, const Queries&, const Totals&, Writing, const AddRest&,
                                           double);
#endif

}  // namespace parzen::detail
