// Gaussian sums in up to three dimensions: spread the sources, convolve each axis, gather at the queries.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <tuple>
#include <vector>

#include "parzen/detail/lattice_plan.hpp"
#include "parzen/detail/scatter.hpp"
#include "parzen/detail/totals.hpp"

namespace parzen::detail {

class Lattice {
 public:
  Lattice(const Geometry& geometry, const Patch& patch, const LatticeGoal& goal, double tolerance)
      : geometry_(geometry), d_(geometry.dims()), stencil_(patch.stencil), tolerance_(tolerance) {
    const auto d = static_cast<double>(d_);
    const double axis_gain = goal.depth > 30 ? 140 : 0;  // keeps the deepest sums above the least double
    log_gain_ = d * axis_gain;
    const double log_mass = std::log(geometry.sample().total_mass()) + log_gain_;
    const double log_edge = -goal.depth * goal.depth / 2;
    relative_error_ = LatticeGoal::stencil_share * tolerance;
    absolute_error_ = (relative_error_ + 0.2 * tolerance) * std::exp(log_mass + log_edge);
    outside_bound_ = patch.clearance > 0 ? std::exp(log_mass - patch.clearance * patch.clearance / 2) : infinity;
    coincident_error_ = stencil_.pair_error(0.1, d_) + 1e-13;

    lay_out(patch);
    spread_sources();
    // No tap is over 2, so one that is dropped changes a pair by under 2^(d - 1) times itself.
    const std::vector<double>& weights = taps(log_edge + std::log(0.1 * tolerance / (d * std::exp2(d - 1))), axis_gain);
    for (std::size_t axis = d_; axis-- > 0;) convolve_axis(axis, weights);
    set_box(patch, patch.zone_low, patch.zone_high);
  }

  /// Adds the sums that are certainly within the tolerance, and returns the numbers of the other queries.
  /// It takes the queries that `ids` lists, or all of them if that is null.
  Buffer<RowIndex> add(const Queries& queries, const Buffer<RowIndex>* ids, const Totals& totals) const {
    const std::size_t count = ids != nullptr ? ids->size() : queries.points.size();
    const double log_unit = totals.log_factor - log_gain_;
    const Acceptance rule{log_unit,        0.95 * tolerance_, std::exp(std::min(totals.log_floor - log_unit, 700.0)),
                          relative_error_, absolute_error_,   outside_bound_};
    const double each = 3 + std::pow(stencil_.width, d_) / 8;
    const std::size_t chunk = round_up(chunk_for(each), lattice_batch);
    std::vector<Buffer<RowIndex>> rejected(ceil_div(count, chunk));
    parallel_ranges(count, chunk, each, [&](std::size_t begin, std::size_t end) {
      for (std::size_t at = begin; at < end; at += lattice_batch) {
        const Batch batch{ids != nullptr ? &(*ids)[at] : nullptr, at, std::min(lattice_batch, end - at)};
        add_batch(queries, batch, rule, totals.logs, rejected[begin / chunk]);
      }
    });
    Buffer<RowIndex> rest;
    for (const Buffer<RowIndex>& part : rejected) rest.insert(rest.end(), part.begin(), part.end());
    return rest;
  }

 private:
  static constexpr std::size_t bundle = 8;  ///< Lines that are convolved together: one cache line across.

  struct Batch {
    const RowIndex* ids;
    std::size_t first, size;
    std::size_t id(std::size_t i) const { return ids != nullptr ? ids[i] : first + i; }
  };
  using Values = std::array<double, lattice_batch>;

  void lay_out(const Patch& patch) {
    node_count_ = 1;
    for (std::size_t k = d_; k-- > 0;) {
      map_.centre[k] = geometry_.sample().points()[patch.anchor][k];
      map_.offset[k] = -patch.low[k] / stencil_.step;
      for (std::size_t j = 0; j <= k; ++j)
        map_.matrix[k][j] = geometry_.bandwidth().inverse_factor(k, j) / stencil_.step;
      sizes_[k] = static_cast<std::size_t>((patch.high[k] - patch.low[k]) / stencil_.step) + 1 + stencil_.width;
      // An odd number of cache lines, so that the rows of a stencil do not compete for one cache set.
      if (k + 1 == d_) sizes_[k] = (ceil_div(sizes_[k], bundle) | 1) * bundle;
      if (k == 1 && d_ == 3) sizes_[k] |= 1;
      map_.strides[k] = node_count_;
      node_count_ *= sizes_[k];
    }
    set_box(patch, patch.low, patch.high);
  }

  void set_box(const Patch& patch, const Triple& low, const Triple& high) {
    for (std::size_t k = 0; k < d_; ++k) {
      map_.first[k] = (low[k] - patch.low[k]) / stencil_.step;
      map_.last[k] = (high[k] - patch.low[k]) / stencil_.step;
    }
  }

  
  void spread_sources() {
    const Sample& sample = geometry_.sample();
    const std::size_t n = sample.size();
    // In 1-D, stencils that overlap in memory stall one another, so each cell first gets a stencil to itself.
    const bool unfolded = d_ == 1 && n > 8 * node_count_;
    LatticeMap map = map_;
    if (unfolded) map.strides[0] = stencil_.width;
    const std::size_t size = node_count_ * map.strides[d_ - 1];
    const double each = 1 + std::pow(stencil_.width, d_) / 7;
    nodes_ = sum_over_shares(n, lattice_batch, each, size, [&](std::size_t begin, std::size_t end, double* nodes) {
      Located located;
      const double* masses = sample.masses().empty() ? nullptr : &sample.masses()[begin];
      with_stencil_shape(d_, stencil_.width, [&](auto d, auto width) {
        dispatch([&](auto isa) {
          locate<d.value>(isa, map, sample.points()[begin], end - begin, located);
          spread<d.value>(isa, spline<width.value>, located, masses, end - begin, map.strides.data(), nodes);
        });
      });
    });
    if (!unfolded) return;
    Buffer<double> folded(node_count_, 0.0);
    for (std::size_t cell = 0; cell + stencil_.width <= node_count_; ++cell) {
      for (std::size_t j = 0; j < stencil_.width; ++j) folded[cell + j] += nodes_[cell * stencil_.width + j];
    }
    nodes_ = std::move(folded);
  }

  /// A bandwidth search builds many lattices with one stencil, so the last taps are kept.
  std::vector<double> taps(double log_least, double log_gain) const {
    static thread_local std::tuple<std::size_t, double, double, double> last_key;
    static thread_local std::vector<double> last_taps;
    const std::tuple key(stencil_.width, stencil_.step, log_least, log_gain);
    if (key != last_key) last_taps = stencil_.taps(log_least, log_gain);
    last_key = key;
    return last_taps;
  }

  void convolve_axis(std::size_t axis, const std::vector<double>& weights) {
    const std::size_t length = sizes_[axis];
    const std::size_t stride = map_.strides[axis];
    const std::size_t across = stride == 1 ? 1 : bundle;
    const std::size_t reach = std::min(weights.size(), length);
    const std::size_t margin = reach * across + convolution_run;
    const double each = static_cast<double>(length * across) * (1 + 0.1 * static_cast<double>(reach));
    parallel_ranges(
        node_count_ / (length * across), chunk_for(each / 4), each, [&](std::size_t begin, std::size_t end) {
          Buffer<double> padded(length * across + 2 * round_up(margin, bundle), 0.0);
          Buffer<double> result(length * across + convolution_run);
          double* line = &padded[round_up(margin, bundle)];
          for (std::size_t task = begin; task < end; ++task) {
            double* start = &nodes_[task * across / stride * stride * length + task * across % stride];
            if (across == 1) std::copy_n(start, length, line);
            for (std::size_t i = 0; across > 1 && i < length; ++i)
              std::copy_n(start + i * stride, bundle, line + i * bundle);
            // Much of a lattice is empty, and only nodes within reach of a value can change.
            std::size_t first = 0;
            std::size_t last = length * across;
            while (first < last && line[first] == 0) ++first;
            while (first < last && line[last - 1] == 0) --last;
            if (first == last) continue;
            first = first / across - std::min(first / across, reach);
            last = std::min(length, last / across + reach + 1);
            for (std::size_t at = first * across, run = 64 * convolution_run; at < last * across; at += run) {
              const std::size_t count = std::min(run, last * across - at);
              dispatch([&](auto isa) { convolve(isa, line + at, count, across, weights.data(), reach, &result[at]); });
              if (count == run) checkpoint();
            }
            if (across == 1) std::copy_n(&result[first], last - first, start + first);
            for (std::size_t i = first; across > 1 && i < last; ++i)
              std::copy_n(&result[i * bundle], bundle, start + i * stride);
          }
        });
  }

  void add_batch(const Queries& queries, const Batch& batch, const Acceptance& rule, std::span<double> logs,
                 Buffer<RowIndex>& rest) const {
    std::array<double, lattice_batch * max_lattice_dims> listed;
    for (std::size_t i = 0; batch.ids != nullptr && i < batch.size; ++i) {
      for (std::size_t k = 0; k < d_; ++k) listed[i * d_ + k] = queries.points[batch.ids[i]][k];
    }
    const Points points(batch.ids != nullptr ? listed.data() : queries.points[batch.first], batch.size, d_);
    alignas(64) Values values;
    alignas(64) Values errors;
    alignas(64) Values copied_logs;
    Located located;
    with_stencil_shape(d_, stencil_.width, [&](auto d, auto width) {
      dispatch([&](auto isa) {
        locate<d.value>(isa, map_, points.data(), batch.size, located);
        gather<d.value, width.value>(isa, located, batch.size, map_.strides.data(), nodes_.data(), values.data());
      });
    });
    if (!queries.left_out.empty()) leave_out(queries, batch, points, values, errors);

    const std::size_t padded = round_up(batch.size, max_lanes);
    const bool in_place = batch.ids == nullptr && padded == batch.size;
    for (std::size_t i = 0; !in_place && i < padded; ++i) {
      copied_logs[i] = i < batch.size ? logs[batch.id(i)] : -infinity;
      if (i >= batch.size) values[i] = errors[i] = 0;
    }
    const bool any_rejected = dispatch([&](auto isa) {
      return accept(isa, rule, values.data(), queries.left_out.empty() ? nullptr : errors.data(), padded,
                    in_place ? &logs[batch.first] : copied_logs.data(), located.nodes.data());
    });
    for (std::size_t i = 0; !in_place && i < batch.size; ++i) logs[batch.id(i)] = copied_logs[i];
    for (std::size_t i = 0; any_rejected && i < batch.size; ++i) {
      if (located.nodes[i] != 0) rest.push_back(static_cast<RowIndex>(batch.id(i)));
    }
  }

  /// Subtracts each left-out term exactly. The lattice's error on that term stays, and is written to `errors`.
  void leave_out(const Queries& queries, const Batch& batch, Points points, Values& values, Values& errors) const {
    const Sample& sample = geometry_.sample();
    const Points sources = sample.points();
    const double gain = std::exp(log_gain_);
    for (std::size_t i = 0; i < batch.size; ++i) {
      const RowIndex source = queries.left_out[batch.id(i)];
      errors[i] = 0;
      if (source == no_row) continue;
      double r2 = 0;
      for (std::size_t j = 0; j < d_; ++j) {
        double offset = 0;
        for (std::size_t k = 0; k <= j; ++k) offset += map_.matrix[j][k] * (points[i][k] - sources[source][k]);
        r2 += offset * offset;
      }
      r2 *= stencil_.step * stencil_.step;
      if (!(r2 < 2000)) continue;
      const double term = sample.weight(source) * (r2 == 0 ? gain : std::exp(log_gain_ - r2 / 2));
      values[i] -= term;
      errors[i] = term * (r2 < 0.01 ? coincident_error_ : relative_error_);
    }
  }

  const Geometry& geometry_;
  std::size_t d_;
  Stencil stencil_;
  double tolerance_;
  double log_gain_ = 0;  ///< Nodes hold sums times exp(log_gain_).
  double relative_error_ = 0, absolute_error_ = 0, outside_bound_ = 0, coincident_error_ = 0;
  LatticeMap map_;
  std::array<std::size_t, max_lattice_dims> sizes_{};
  std::size_t node_count_ = 0;
  Buffer<double> nodes_;
};

}  // namespace parzen::detail
