// Gaussian sums from one lattice, each checked against its own error bound.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <numeric>
#include <tuple>
#include <vector>

#include "parzen/detail/engine/lattice_nodes.hpp"
#include "parzen/detail/engine/totals.hpp"

namespace parzen::detail {

class Lattice {
 public:
  Lattice(const Geometry& geometry, const Patch& patch, const LatticeGoal& goal, double tolerance)
      : geometry_(geometry),
        log_gain_(goal.depth > 30 ? 140 * static_cast<double>(geometry.dims()) : 0),
        nodes_(geometry, patch, taps(patch.stencil, goal.depth, tolerance)) {
    const auto bound_at = [&](double r) {
      return std::exp(std::log(geometry.sample().total_mass()) + log_gain_ - r * r / 2);
    };
    bounds_.tolerance = 0.95 * tolerance;
    bounds_.relative_error = LatticeGoal::stencil_share * tolerance;
    bounds_.absolute_error = (bounds_.relative_error + 0.2 * tolerance) * bound_at(goal.depth);
    bounds_.outside_bound = patch.clearance > 0 ? bound_at(patch.clearance) : infinity;
    const auto at_zero = [&] { return patch.stencil.axis_error(0); };
    coincident_error_ = 1e-13 + static_cast<double>(geometry.dims()) *
                                    memoized(std::pair(patch.stencil.width, patch.stencil.step), at_zero);
  }

  /// Adds the sums that are certainly within the tolerance, and returns the numbers of the other queries.
  /// It takes the queries that `ids` lists, or all of them if that is null.
  Buffer<RowIndex> add(const Queries& queries, const Buffer<RowIndex>* ids, const Totals& totals,
                       Writing writing) const {
    const std::size_t count = ids != nullptr ? ids->size() : queries.points.size();
    const RowIndex* order = ids != nullptr ? ids->data() : nullptr;
    Buffer<RowIndex> sorted;
    if (nodes_.is_blocked() && count > 4096) {
      sorted = nodes_.by_block(queries.points, order, count).ids;
      order = sorted.data();
    }
    Acceptance rule = bounds_;
    rule.log_unit = totals.log_factor - log_gain_;
    rule.floor = std::exp(std::min(totals.log_floor - rule.log_unit, 700.0));
    const std::size_t chunk = round_up(chunk_for(nodes_.point_cost()), lattice_batch);
    std::vector<Buffer<RowIndex>> rejected(ceil_div(count, chunk));
    parallel_ranges(count, chunk, 2 + nodes_.point_cost(), [&](std::size_t begin, std::size_t end) {
      for (std::size_t at = begin; at < end; at += lattice_batch) {
        const Batch batch(queries.points, order, at, std::min(end, at + lattice_batch));
        add_batch(batch, queries.left_out, rule, writing, totals.logs, rejected[begin / chunk]);
      }
    });
    Buffer<RowIndex> rest;
    rest.resize(
        std::transform_reduce(rejected.begin(), rejected.end(), std::size_t{0}, std::plus(), std::ranges::size));
    RowIndex* next = rest.data();
    for (const Buffer<RowIndex>& part : rejected) next = std::copy(part.begin(), part.end(), next);
    return rest;
  }

 private:
  using Values = std::array<double, lattice_batch>;

  std::vector<double> taps(const Stencil& stencil, double depth, double tolerance) const {
    // No tap is over 2, so one that is dropped changes a pair by under 2^(d - 1) times itself.
    const auto d = static_cast<double>(geometry_.dims());
    const double log_least = std::log(0.1 * tolerance / (d * std::exp2(d - 1))) - depth * depth / 2;
    return memoized(std::tuple(stencil.width, stencil.step, log_least, log_gain_ / d),
                    [&] { return stencil.taps(log_least, log_gain_ / d); });
  }

  void add_batch(const Batch& batch, std::span<const RowIndex> left_out, const Acceptance& rule, Writing writing,
                 std::span<double> logs, Buffer<RowIndex>& rest) const {
    alignas(64) Values values;
    alignas(64) Values errors;
    alignas(64) Values copied;
    alignas(64) std::array<std::int64_t, lattice_batch> rejected;
    nodes_.gather_at(batch.points(), values.data());
    if (!left_out.empty()) leave_out(batch, left_out, values, errors);

    const std::size_t padded = round_up(batch.size(), max_lanes);
    const bool in_place = batch.is_consecutive() && padded == batch.size();
    for (std::size_t i = 0; !in_place && i < padded; ++i) {
      copied[i] = i < batch.size() && writing == Writing::add_logs ? logs[batch.id(i)] : -infinity;
      if (i >= batch.size()) values[i] = errors[i] = 0;
    }
    const bool any_rejected = dispatch([&](auto isa) {
      return accept(isa, rule, writing, values.data(), left_out.empty() ? nullptr : errors.data(), padded,
                    in_place ? &logs[batch.id(0)] : copied.data(), rejected.data());
    });
    for (std::size_t i = 0; !in_place && i < batch.size(); ++i) logs[batch.id(i)] = copied[i];
    if (!any_rejected) return;
    std::size_t count = rest.size();
    rest.resize(count + batch.size());
    for (std::size_t i = 0; i < batch.size(); count += rejected[i++] != 0 ? 1 : 0)
      rest[count] = static_cast<RowIndex>(batch.id(i));
    rest.resize(count);
  }

  /// Subtracts each left-out term exactly. The lattice's error on that term stays, and is written to `errors`.
  void leave_out(const Batch& batch, std::span<const RowIndex> left_out, Values& values, Values& errors) const {
    const Sample& sample = geometry_.sample();
    const Points sources = sample.points();
    const std::span<const double> masses = sample.masses();
    const std::size_t d = sources.dims();
    const double gain = std::exp(log_gain_);
    std::array<Triple, max_lattice_dims> whitening{};
    for (std::size_t at = 0; at < d * d; ++at)
      whitening[at / d][at % d] = geometry_.bandwidth().inverse_factor(at / d, at % d);
    for (std::size_t i = 0; i < batch.size(); ++i) {
      const RowIndex source = left_out[batch.id(i)];
      errors[i] = 0;
      if (source == no_row) continue;
      const double* point = batch.points()[i];
      double r2 = 0;
      for (std::size_t j = 0; point != sources[source] && j < d; ++j) {
        double offset = 0;
        for (std::size_t k = 0; k <= j; ++k) offset += whitening[j][k] * (point[k] - sources[source][k]);
        r2 += offset * offset;
      }
      if (!(r2 < 2000)) continue;
      const double term =
          (masses.empty() ? 1 : sample.weight(source)) * (r2 == 0 ? gain : std::exp(log_gain_ - r2 / 2));
      values[i] -= term;
      errors[i] = term * (r2 == 0 ? coincident_error_ : bounds_.relative_error);
    }
  }

  const Geometry& geometry_;
  double log_gain_;  ///< Nodes hold sums times exp(log_gain_), which keeps the deepest ones above the least double.
  LatticeNodes nodes_;
  Acceptance bounds_{};
  double coincident_error_ = 0;
};

}  // namespace parzen::detail
