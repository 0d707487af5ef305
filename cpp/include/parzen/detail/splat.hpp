// Sums of a bounded kernel at the nodes of a grid, source by source.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <span>
#include <vector>

#include "parzen/detail/geometry.hpp"
#include "parzen/detail/log_profile.hpp"
#include "parzen/detail/proxies.hpp"
#include "parzen/detail/scatter.hpp"
#include "parzen/detail/simd/splat.hpp"

namespace parzen::detail {

class Splat {
 public:
  static bool applies(const Kernel& kernel) { return kernel.custom() == nullptr && kernel.support() < infinity; }

  /// `axes` are evenly spaced and ascending, with at least two nodes each. Sums are within `tolerance` of the largest.
  Splat(const Geometry& geometry, const std::vector<std::vector<double>>& axes, double tolerance)
      : geometry_(geometry), axes_(axes), d_(axes.size()), columns_(axes.back()), strides_(d_) {
    columns_.resize(round_up(columns_.size(), max_lanes) + max_lanes, infinity);
    for (std::size_t k = d_; k-- > 0;) {
      strides_[k] = size_;
      size_ *= k + 1 == d_ ? columns_.size() : axes[k].size();
    }
    for (std::size_t k = 0; k < d_; ++k) {
      const double step = (axes[k].back() - axes[k].front()) / static_cast<double>(axes[k].size() - 1);
      const double rounding = 4 * epsilon * std::max(-axes[k].front(), axes[k].back());
      const double extent = axis_reach(geometry.kernel(), geometry.bandwidth(), k);
      spans_.push_back({1 / step, (extent * (1 + 1e-9) + rounding) / step});
      // Pieces must be short enough for the cosine's polynomial, and their positions must not round.
      can_condense_ = d_ == 1 && geometry.kernel().rim_order() > 0 && extent > 3 * step && tolerance >= 1e-9 &&
                      rounding < 1e-3 * tolerance * extent &&
                      100 * piece_steps() < static_cast<double>(geometry.sample().size());
    }
  }

  /// Estimated nanoseconds on one core.
  double cost() const {
    const auto n = static_cast<double>(geometry_.sample().size());
    return static_cast<double>(size_) +
           (can_condense_ ? 3 * n + 24 * piece_steps() * source_cost() : n * source_cost());
  }

  /// Adds `factor` times each node's sum to `result`, whose last axis runs fastest.
  void add(double factor, std::span<double> result) const {
    const Sample& sample = geometry_.sample();
    Buffer<double> sums;
    if (!can_condense_) {
      sums = press_all(sample.points(), sample.masses());
    } else {
      sums = geometry_.kernel().rim_order() == 1 && geometry_.kernel().shape() != Shape::cosine ? condensed<4>()
                                                                                                : condensed<8>();
    }
    const std::size_t columns = axes_.back().size();
    parallel_ranges(result.size() / columns, chunk_for(static_cast<double>(columns)), static_cast<double>(columns),
                    [&](std::size_t begin, std::size_t end) {
                      for (std::size_t line = begin; line < end; ++line) {
                        for (std::size_t j = 0; j < columns; ++j) {
                          result[line * columns + j] += factor * std::max(0.0, sums[line * columns_.size() + j]);
                        }
                      }
                    });
  }

 private:
  struct AxisSpan {
    double inverse_step;
    double reach;  ///< The kernel's extent, in steps.
  };
  struct Range {
    std::size_t first, size;
  };
  /// What the axes so far add to r^2 and to the flat node number.
  struct Partial {
    double r2;
    std::size_t node;
  };

  double piece_steps() const { return static_cast<double>(axes_[0].size()) + 2 * std::ceil(spans_[0].reach); }

  double source_cost() const {
    double cost = 0;
    for (std::size_t k = d_; k-- > 0;) {
      const double nodes = std::min(2 * spans_[k].reach + 1, static_cast<double>(axes_[k].size()));
      cost = k + 1 == d_ ? 0.25 * (nodes + 3) : cost * nodes;
      if (k + 2 == d_ || d_ == 1) cost += 15;
    }
    return cost;
  }

  /// The nodes of an axis within the kernel's extent of x.
  Range range(std::size_t axis, double x) const {
    const double at = (x - axes_[axis].front()) * spans_[axis].inverse_step;
    const auto size = static_cast<double>(axes_[axis].size());
    // Converting rounds towards zero, so these are the ceiling of the lower end and one past the floor of the upper.
    const auto first = static_cast<std::int64_t>(size) -
                       static_cast<std::int64_t>(std::clamp(size - (at - spans_[axis].reach), 0.0, size));
    const auto end = static_cast<std::int64_t>(std::clamp(at + spans_[axis].reach + 1, 0.0, size));
    return {static_cast<std::size_t>(first), static_cast<std::size_t>(std::max<std::int64_t>(end - first, 0))};
  }

  double whitening(std::size_t i, std::size_t j) const {
    return geometry_.bandwidth().inverse_factor(i, j) * (geometry_.kernel().shape() == Shape::box ? 2 : 1);
  }

  Buffer<double> press_all(Points points, std::span<const double> masses) const {
    const std::function<double(std::size_t, std::size_t)> exact = [&](std::size_t source, std::size_t node) {
      thread_local std::vector<double> at;
      at.resize(d_);
      for (std::size_t k = 0; k < d_; node %= strides_[k++]) at[k] = axes_[k][node / strides_[k]];
      return geometry_.exact_distance(at.data(), static_cast<RowIndex>(source));
    };
    const std::size_t lanes = panel_size() / 2;
    std::vector<double> row_axis = d_ > 1 ? axes_[d_ - 2] : std::vector<double>{0};
    row_axis.resize(row_axis.size() + max_lanes);
    const std::size_t last = d_ - 1;
    const StampSheet blank{nullptr,
                           columns_.size(),
                           row_axis.data(),
                           columns_.data(),
                           d_ > 1 ? whitening(last - 1, last - 1) : 0,
                           d_ > 1 ? whitening(last, last - 1) : 0,
                           whitening(last, last),
                           epsilon * static_cast<double>(8 + d_) * geometry_.condition(),
                           &exact};
    const std::size_t batch = std::min<std::size_t>(256, chunk_for(source_cost()));
    return sum_over_shares(
        points.size(), batch, source_cost(), size_, [&](std::size_t begin, std::size_t end, double* nodes) {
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
          for (std::size_t i = begin; i < end; ++i) {
            const double* x = points[i];
            const Range rows = d_ > 1 ? range(last - 1, x[last - 1]) : Range{0, 1};
            const Range columns = range(last, x[last]);
            if (rows.size == 0 || columns.size == 0) continue;
            const std::size_t first_column = columns.first & ~(lanes - 1);
            const auto stamp = [&](Partial partial, double base_row, double base_column) {
              for (std::size_t row = rows.first; row < rows.first + rows.size; row += max_stamp_rows) {
                stamps.push_back({i, partial.node + row * columns_.size() + first_column, row,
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

  /// In 1-D every node's kernel is one polynomial on each piece between the nodes and the kernels' ends,
  /// so a piece's sources can be replaced by `Order` proxies.
  template <std::size_t Order>
  Buffer<double> condensed() const {
    const Sample& sample = geometry_.sample();
    const double step = 1 / spans_[0].inverse_step;
    const double h = geometry_.bandwidth().per_axis()[0] / step;
    const double cut = std::min(h - std::floor(h), std::ceil(h) - h);
    const Pieces pieces{
        axes_[0].front() - std::ceil(spans_[0].reach) * step, 1 / step, piece_steps(), cut, 1 - cut, Order};
    const Interpolation interpolation(Order);
    const auto coefficients = interpolation.coefficients<Order>();
    const std::size_t proxies = static_cast<std::size_t>(pieces.steps) * 3 * Order;
    Buffer<double> masses = sum_over_shares(
        sample.size(), lattice_batch, 3, proxies, [&](std::size_t begin, std::size_t end, double* sums) {
          Located located;
          const double* own_masses = sample.masses().empty() ? nullptr : &sample.masses()[begin];
          dispatch([&](auto isa) {
            locate_pieces(isa, pieces, sample.points()[begin], end - begin, located);
            spread<1>(isa, coefficients, located, own_masses, end - begin, &pieces.stride, sums);
          });
        });
    const std::array<double, 4> cuts{0, cut, 1 - cut, 1};
    Buffer<double> places;
    for (std::size_t i = 0; i < proxies; ++i) {
      if (masses[i] == 0) continue;
      const std::size_t whole_steps = i / Order / 3;
      const double within = std::lerp(cuts[i / Order % 3], cuts[i / Order % 3 + 1], interpolation.node(i % Order));
      masses[places.size()] = masses[i];
      places.push_back(pieces.origin + (static_cast<double>(whole_steps) + within) * step);
    }
    return press_all(Points(places), masses);
  }

  const Geometry& geometry_;
  const std::vector<std::vector<double>>& axes_;
  std::size_t d_;
  std::vector<double> columns_;
  std::vector<std::size_t> strides_;
  std::size_t size_ = 1;
  std::vector<AxisSpan> spans_;
  bool can_condense_ = false;
};

}  // namespace parzen::detail
