// Sums at the nodes of a grid, source by source: by stamping a bounded kernel, or in 1-D through a LineGrid.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <optional>
#include <span>
#include <vector>

#include "parzen/detail/engine/geometry.hpp"
#include "parzen/detail/grid/line_grid.hpp"
#include "parzen/detail/log_profile.hpp"
#include "parzen/detail/scatter.hpp"
#include "parzen/detail/simd/splat.hpp"

namespace parzen::detail {

class Splat {
 public:
  static bool applies(const Kernel& kernel) { return kernel.custom() == nullptr && kernel.shape() != Shape::gaussian; }

  /// `axes` are evenly spaced and ascending, with at least two nodes each. Sums are within `tolerance` of the largest.
  /// With `cusp`, that part of the exponential kernel stands in for it.
  Splat(const Geometry& geometry, const std::vector<std::vector<double>>& axes, double tolerance,
        std::optional<Cusp> cusp = {})
      : geometry_(geometry),
        cusp_(cusp),
        axes_(axes),
        d_(axes.size()),
        strides_(d_),
        pitch_(axes.back().size() < 32 ? axes.back().size() : padded_columns()),
        line_(geometry, axes[0], tolerance) {
    for (std::size_t k = d_; k-- > 0;) {
      strides_[k] = size_;
      size_ *= k + 1 == d_ ? pitch_ : axes[k].size();
    }
    for (std::size_t k = 0; k < d_; ++k) {
      const double step = (axes[k].back() - axes[k].front()) / static_cast<double>(axes[k].size() - 1);
      const double rounding = 4 * epsilon * std::max(-axes[k].front(), axes[k].back());
      const double extent = radius() * axis_reach(geometry.kernel(), geometry.bandwidth(), k);
      spans_.push_back({1 / step, extent * (1 + 1e-9) / step, rounding / step});
    }
  }

  /// Estimated nanoseconds on one core, or infinity where neither method applies.
  double cost() const { return std::min(line_.cost(), stamping_cost()); }

  /// Adds `factor` times each node's sum to `result`, whose last axis runs fastest.
  void add(double factor, std::span<double> result) const {
    const Sample& sample = geometry_.sample();
    if (stamping_cost() <= line_.cost()) return add_sums(press_all(sample.size(), nullptr), factor, result);
    std::vector<RowIndex> on_jumps;
    add_sums(line_.sums(on_jumps), factor, result);
    if (!on_jumps.empty()) add_sums(press_all(on_jumps.size(), on_jumps.data()), factor, result);
  }

 private:
  std::size_t padded_columns() const { return round_up(axes_.back().size(), max_lanes) + max_lanes; }
  double radius() const { return cusp_ ? cusp_->radius : 1; }

  double stamping_cost() const {
    if (geometry_.kernel().support() == infinity && !cusp_) return infinity;
    return static_cast<double>(size_) + static_cast<double>(geometry_.sample().size()) * source_cost();
  }

  void add_sums(const Buffer<double>& sums, double factor, std::span<double> result) const {
    const std::size_t columns = axes_.back().size();
    parallel_ranges(result.size() / columns, chunk_for(static_cast<double>(columns)), static_cast<double>(columns),
                    [&](std::size_t begin, std::size_t end) {
                      for (std::size_t line = begin; line < end; ++line) {
                        for (std::size_t j = 0; j < columns; ++j) {
                          result[line * columns + j] += factor * std::max(0.0, sums[line * pitch_ + j]);
                        }
                      }
                    });
  }

  struct AxisSpan {
    double inverse_step;
    double reach;     ///< The kernel's extent, in steps.
    double rounding;  ///< Of a node's place, in steps.
  };
  struct Range {
    std::size_t first, size;
  };
  /// What the axes so far add to r^2 and to the flat node number.
  struct Partial {
    double r2;
    std::size_t node;
  };

  double source_cost() const {
    double cost = 0;
    for (std::size_t k = d_; k-- > 0;) {
      const double nodes = std::min(2 * spans_[k].reach + 1, static_cast<double>(axes_[k].size()));
      cost = k + 1 == d_ ? (cusp_ ? (cusp_->series[0] > 0 ? 1.5 : 1) : 0.25) * (nodes + 3) : cost * nodes;
      if (k + 2 == d_ || d_ == 1) cost += 15;
    }
    return cusp_ && d_ > 2 ? 0.6 * cost : cost;  // a costly profile is skipped outside the ball
  }

  /// The nodes of an axis within a share of the kernel's extent of x.
  Range range(std::size_t axis, double x, double share = 1) const {
    const double reach = spans_[axis].reach * share + spans_[axis].rounding;
    const double at = (x - axes_[axis].front()) * spans_[axis].inverse_step;
    const auto size = static_cast<double>(axes_[axis].size());
    // Converting rounds towards zero, so these are the ceiling of the lower end and one past the floor of the upper.
    const auto first =
        static_cast<std::int64_t>(size) - static_cast<std::int64_t>(std::clamp(size - (at - reach), 0.0, size));
    const auto end = static_cast<std::int64_t>(std::clamp(at + reach + 1, 0.0, size));
    return {static_cast<std::size_t>(first), static_cast<std::size_t>(std::max<std::int64_t>(end - first, 0))};
  }

  double whitening(std::size_t i, std::size_t j) const {
    return geometry_.bandwidth().inverse_factor(i, j) * (geometry_.kernel().shape() == Shape::box ? 2 : 1 / radius());
  }

  /// The sums of `count` sources: those that `rows_listed` lists, or the first if it is null.
  Buffer<double> press_all(std::size_t count, const RowIndex* rows_listed) const {
    const Points points = geometry_.sample().points();
    const std::span<const double> masses = geometry_.sample().masses();
    const std::function<double(std::size_t, std::size_t)> exact = [&](std::size_t source, std::size_t node) {
      thread_local std::vector<double> at;
      at.resize(d_);
      for (std::size_t k = 0; k < d_; node %= strides_[k++]) at[k] = axes_[k][node / strides_[k]];
      return geometry_.exact_distance(at.data(), static_cast<RowIndex>(source));
    };
    // Aligned stores are quicker, but not worth the idle lanes where the profile is costly.
    const std::size_t alignment = cusp_ ? 1 : panel_size() / 2;
    std::vector<double> row_axis = d_ > 1 ? axes_[d_ - 2] : std::vector<double>{0};
    row_axis.resize(row_axis.size() + max_lanes);
    Buffer<double> column_axis(padded_columns());
    parallel_ranges(column_axis.size(), 65536, 1, [&](std::size_t begin, std::size_t end) {
      for (std::size_t j = begin; j < end; ++j) column_axis[j] = j < axes_.back().size() ? axes_.back()[j] : infinity;
    });
    const std::size_t last = d_ - 1;
    const bool shrinks = d_ > 2 && !geometry_.whitens() && geometry_.form() != Form::largest;
    const StampSheet blank{nullptr,
                           pitch_,
                           row_axis.data(),
                           column_axis.data(),
                           d_ > 1 ? whitening(last - 1, last - 1) : 0,
                           d_ > 1 ? whitening(last, last - 1) : 0,
                           whitening(last, last),
                           epsilon * static_cast<double>(8 + d_) * geometry_.condition(),
                           &exact,
                           cusp_ ? &*cusp_ : nullptr};
    const std::size_t batch = std::min<std::size_t>(256, chunk_for(source_cost()));
    return sum_over_shares(
        count, batch, source_cost(), size_ + max_lanes, [&](std::size_t begin, std::size_t end, double* nodes) {
          StampSheet sheet = blank;
          sheet.nodes = nodes;
          Buffer<Stamp> stamps;
          stamps.reserve(256);
          const auto flush = [&] {
            dispatch(
                [&](auto isa) { press_stamps(isa, geometry_.kernel().shape(), sheet, stamps.data(), stamps.size()); });
            stamps.clear();
          };
          std::vector<double> offsets(d_);
          for (std::size_t at = begin; at < end; ++at) {
            const std::size_t i = rows_listed != nullptr ? rows_listed[at] : at;
            const double* x = points[i];
            const auto stamp = [&](Partial partial, double base_row, double base_column) {
              // A ball's planes shrink away from its centre.
              const double share = shrinks ? std::sqrt(1 + 2e-6 - partial.r2) : 1;
              const Range rows = d_ > 1 ? range(last - 1, x[last - 1], share) : Range{0, 1};
              const Range columns = range(last, x[last], share);
              if (columns.size == 0) return;
              const std::size_t first_column = columns.first & ~(alignment - 1);
              for (std::size_t row = rows.first; row < rows.first + rows.size; row += max_stamp_rows) {
                stamps.push_back({i, partial.node + row * pitch_ + first_column, row,
                                  std::min(max_stamp_rows, rows.first + rows.size - row), first_column,
                                  columns.first + columns.size - first_column, masses.empty() ? 1 : masses[i],
                                  d_ > 1 ? x[last - 1] : 0, x[last], partial.r2, base_row, base_column});
              }
              if (stamps.size() < 256) return;
              flush();
              if (d_ > 2) checkpoint();
            };
            d_ <= 2 ? stamp({0, 0}, 0, 0) : for_each_plane(x, 0, {0, 0}, offsets, stamp);
          }
          flush();
        });
  }

  /// Calls `stamp` for each choice of nodes on the axes before the last two that the kernel reaches.
  template <class Body>
  void for_each_plane(const double* x, std::size_t axis, Partial partial,  // NOLINT(misc-no-recursion)
                      std::vector<double>& offsets, const Body& stamp) const {
    const auto whitened = [&](std::size_t row) {
      double sum = 0;
      for (std::size_t k = 0; geometry_.whitens() && k < axis; ++k) sum += whitening(row, k) * offsets[k];
      return sum;
    };
    if (axis + 2 == d_) return stamp(partial, whitened(axis), whitened(axis + 1));
    const Range nodes = range(axis, x[axis]);
    for (std::size_t i = nodes.first; i < nodes.first + nodes.size; ++i) {
      offsets[axis] = axes_[axis][i] - x[axis];
      const double u = whitened(axis) + whitening(axis, axis) * offsets[axis];
      const double r2 = geometry_.form() == Form::largest ? std::max(partial.r2, u * u) : partial.r2 + u * u;
      if (r2 <= 1 + 1e-6) for_each_plane(x, axis + 1, {r2, partial.node + i * strides_[axis]}, offsets, stamp);
    }
  }

  const Geometry& geometry_;
  std::optional<Cusp> cusp_;
  const std::vector<std::vector<double>>& axes_;
  std::size_t d_;
  std::vector<std::size_t> strides_;
  /// Between lines of sums. Short ones are not padded: a vector that passes the end of one adds zeros to the next.
  std::size_t pitch_;
  std::size_t size_ = 1;
  std::vector<AxisSpan> spans_;
  LineGrid line_;
};

}  // namespace parzen::detail
