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
  Lattice(const Geometry& geometry, const LatticeEnds& ends, const Patch& patch, const LatticeGoal& goal,
          double tolerance)
      : geometry_(geometry),
        patch_(patch),
        log_gain_(goal.depth > 30 ? 140 * static_cast<double>(geometry.dims()) : 0),
        nodes_(geometry, patch, taps(goal.depth, tolerance)) {
    const double reach = goal.reach(tolerance) + 2;
    const double mass = geometry.sample().total_mass() * ends.images_within(reach);
    const auto bound_at = [&](double r) { return std::exp(std::log(mass) + log_gain_ - r * r / 2); };
    for (std::size_t k = 0; k < geometry.dims(); ++k) {
      cells_[k] = 1 + static_cast<int>((reach + ends.overhang(k)) / patch.ends[k].width());
    }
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
    return joined(rejected);
  }

 private:
  using Values = std::array<double, lattice_batch>;

  LatticeNodes::Taps taps(double depth, double tolerance) const {
    // No tap is over 2, so one that is dropped changes a pair by under 2^(d - 1) times itself.
    const auto d = static_cast<double>(geometry_.dims());
    const double log_least = std::log(0.1 * tolerance / (d * std::exp2(d - 1))) - depth * depth / 2;
    LatticeNodes::Taps result;
    for (std::size_t k = 0; k < geometry_.dims(); ++k) {
      const Stencil stencil{patch_.stencil.width, patch_.step(k)};
      result[k] = memoized(std::tuple(stencil.width, stencil.step, log_least, log_gain_ / d),
                           [&] { return stencil.taps(log_least, log_gain_ / d); });
    }
    return result;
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
    const bool has_images = std::ranges::any_of(patch_.ends, &Extent::is_limited);
    alignas(64) Values with_images;
    if (has_images) sum_own_images(batch, left_out, whitening, with_images);
    for (std::size_t i = 0; i < batch.size(); ++i) {
      const RowIndex source = left_out[batch.id(i)];
      errors[i] = 0;
      if (source == no_row) continue;
      const double* point = batch.points()[i];
      double r2 = 0;
      for (std::size_t j = 0; point != sources[source] && j < d; ++j) {
        r2 += std::pow(whitened(whitening, j, point, sources[source]), 2);
      }
      const double weight = masses.empty() ? 1 : sample.weight(source);
      const double coincident = r2 == 0 ? gain : 0;
      double term = has_images ? with_images[i] : coincident;
      if (!has_images && r2 > 0 && r2 < 2000) term = std::exp(log_gain_ - r2 / 2);
      if (!(term > 0)) continue;
      values[i] -= weight * term;
      errors[i] = weight * (coincident * coincident_error_ + (term - coincident) * bounds_.relative_error);
    }
  }

  static double whitened(const std::array<Triple, max_lattice_dims>& whitening, std::size_t axis, const double* point,
                         const double* origin) {
    double offset = 0;
    for (std::size_t k = 0; k <= axis; ++k) offset += whitening[axis][k] * (point[k] - origin[k]);
    return offset;
  }

  /// The kernel of each left-out source, summed over its images, which is a product over the axes.
  void sum_own_images(const Batch& batch, std::span<const RowIndex> left_out,
                      const std::array<Triple, max_lattice_dims>& whitening, Values& terms) const {
    const Points sources = geometry_.sample().points();
    const std::size_t padded = round_up(batch.size(), max_lanes);
    std::fill_n(terms.begin(), padded, 1.0);
    for (std::size_t k = 0; k < sources.dims(); ++k) {
      alignas(64) Values places{};
      alignas(64) Values gaps{};
      alignas(64) Values sums{};
      for (std::size_t i = 0; i < batch.size(); ++i) {
        const RowIndex row = left_out[batch.id(i)];
        const double* source = sources[row != no_row ? row : patch_.anchor];
        places[i] = whitening[k][k] * (source[k] - sources[patch_.anchor][k]);
        gaps[i] = whitened(whitening, k, batch.points()[i], source);
      }
      const Extent& ends = patch_.ends[k];
      for (int cell = -cells_[k]; cell <= cells_[k]; ++cell) {
        if (!ends.has_cell(cell)) continue;
        const ImageMove move{ends.mirrors(cell) ? -2.0 : 0.0, ends.image(0, cell)};
        const double log_gain = log_gain_ / static_cast<double>(sources.dims());
        dispatch([&](auto isa) { add_image(isa, move, log_gain, places.data(), gaps.data(), padded, sums.data()); });
      }
      for (std::size_t i = 0; i < padded; ++i) terms[i] *= sums[i];
    }
  }

  const Geometry& geometry_;
  const Patch& patch_;
  double log_gain_;  ///< Nodes hold sums times exp(log_gain_), which keeps the deepest ones above the least double.
  LatticeNodes nodes_;
  Acceptance bounds_{};
  double coincident_error_ = 0;
  std::array<int, max_lattice_dims> cells_{};  ///< On each side, that hold images within reach.
};

}  // namespace parzen::detail
