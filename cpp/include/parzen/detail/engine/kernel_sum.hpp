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

namespace parzen::detail {

class KernelSum {
 public:
  KernelSum(Sample sample, Bandwidth bandwidth, Kernel kernel, double tolerance, Engine engine = Engine::automatic)
      : pairs_(std::move(sample), std::move(bandwidth), std::move(kernel), tolerance),
        tolerance_(tolerance),
        engine_(engine) {
    const bool allowed = engine == Engine::automatic || engine == Engine::lattice;
    if (allowed && LatticePlanner::applies(geometry(), tolerance))
      lattices_.emplace(pairs_, tolerance, engine == Engine::lattice);
  }

  const PairEngine& pairs() const { return pairs_; }
  const Geometry& geometry() const { return pairs_.geometry(); }
  double tolerance() const { return tolerance_; }

  /// Adds the sum of mass * profile(r) over the sources to each query's total, with an error of at most the tolerance
  /// times the new total or the floor. A query that holds NaN gets NaN.
  void add(const Queries& queries, const Totals& totals) const { evaluate(queries, totals, Writing::add_logs); }

  /// Writes the sums themselves, times the factor, over `totals.logs`. That spares a logarithm and an exponential.
  void write_densities(Points points, const Totals& totals) const {
    evaluate({points}, totals, Writing::new_densities);
  }

  /// Calls `body` on blocks of the finite queries, for a rule of the caller's. A query that holds NaN gets NaN.
  void for_each_block(const Queries& queries, const Totals& totals,
                      const std::function<void(QueryBlock&)>& body) const {
    Buffer<RowIndex> ids(queries.points.size());
    std::iota(ids.begin(), ids.end(), RowIndex{0});
    keep_finite(queries.points, ids, totals);
    visit_pairs(queries, ids, std::max(assumed_queries, static_cast<double>(ids.size())), body);
  }

 private:
  /// A smaller call is priced as if it were this large: it is usually one of many, and they share what is built.
  static constexpr double assumed_queries = 256;

  template <class = Compiled>
  [[gnu::noinline]] void evaluate(const Queries& queries, const Totals& totals, Writing writing) const {
    const std::size_t count = queries.points.size();
    if (count == 0) return;
    const double priced = std::max(assumed_queries, static_cast<double>(queries.priced_as));
    const double multiplicity = std::max(1.0, priced / static_cast<double>(count));
    auto rest = lattices_ ? lattices_->add(queries, multiplicity, totals, writing) : std::nullopt;
    Buffer<RowIndex> ids = rest ? std::move(rest->ids) : Buffer<RowIndex>(count);
    if (!rest) std::iota(ids.begin(), ids.end(), RowIndex{0});
    if (!rest && writing == Writing::new_densities) clear_totals(totals.logs);
    keep_finite(queries.points, ids, totals);
    visit_pairs(queries, ids, multiplicity * static_cast<double>(ids.size()),
                [&](QueryBlock& block) { add_block(block, totals); });
    if (writing == Writing::add_logs) return;
    if (!rest) return exponentiate_totals(totals.logs);
    parallel_ranges(rest->after_first.size(), 4096, 10, [&](std::size_t begin, std::size_t end) {
      for (std::size_t i = begin; i < end; ++i)
        totals.logs[rest->after_first[i]] = std::exp(totals.logs[rest->after_first[i]]);
    });
  }

  static void keep_finite(Points points, Buffer<RowIndex>& ids, const Totals& totals) {
    std::erase_if(ids, [&](RowIndex id) {
      const std::span point(points[id], points.dims());
      if (std::all_of(point.begin(), point.end(), [](double x) { return std::isfinite(x); })) return false;
      if (std::any_of(point.begin(), point.end(), [](double x) { return std::isnan(x); })) totals.logs[id] = NAN;
      return true;
    });
  }

  void visit_pairs(const Queries& queries, std::span<RowIndex> ids, double priced_queries,
                   const std::function<void(QueryBlock&)>& body) const {
    if (ids.empty()) return;
    const bool forced = engine_ == Engine::tiles || engine_ == Engine::tree;
    const Engine engine = forced ? engine_ : pairs_.cheapest(priced_queries, static_cast<double>(ids.size()));
    pairs_.for_each_block(engine, queries, ids, tolerance_, body);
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
};

#ifdef PARZEN_EXTERN_ENGINES
extern template void KernelSum::evaluate<>(const Queries&, const Totals&, Writing) const;
#endif

}  // namespace parzen::detail
