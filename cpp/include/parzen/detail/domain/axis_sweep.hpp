// The images along a domain's only limited axis, in passes without branches.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <span>
#include <tuple>
#include <utility>

#include "parzen/detail/domain/images.hpp"
#include "parzen/detail/simd/log_totals.hpp"

namespace parzen::detail {

/// Takes the cells beside the extent in turn, outward, and adds each one's images of all the queries that need them.
/// For the k-th cell a query lends 1 / (2 k (k + 1)) of its total, which makes half of it in all.
class AxisSweep {
 public:
  /// `totals` hold the sums at the points themselves.
  AxisSweep(const KernelSum& sum, const Images& images, const Queries& queries, const Totals& totals, double log_share)
      : sum_(sum),
        images_(images),
        axis_(images.axes().front()),
        queries_(queries),
        logs_(totals.logs),
        log_factor_(totals.log_factor),
        log_floor_(totals.log_floor),
        log_share_(log_share),
        capacity_(round_up(std::min(queries.points.size(), part_size * max_parts), max_lanes)),
        ids_(capacity_),
        left_out_(queries.left_out.empty() ? 0 : capacity_),
        totals_(capacity_) {}

  /// In slabs whose scratch stays in the cache.
  void add() {
    for (std::size_t begin = 0; begin < logs_.size(); begin += capacity_) {
      const std::size_t end = std::min(logs_.size(), begin + capacity_);
      least_level_ = -infinity;
      std::size_t turn = 0;
      std::array<bool, 2> is_open{true, true};
      for (int distance = 1; (is_open[0] || is_open[1]) && distance <= images_.far_field().cells; ++distance) {
        if (2 * static_cast<std::size_t>(distance) > Domain::max_images) refuse_images();
        for (std::size_t side = 0; side < 2; ++side) {
          const int cell = side == 0 ? -distance : distance;
          is_open[side] = is_open[side] && axis_.extent.has_cell(cell) && may_matter(cell);
          if (is_open[side]) add_cell(cell, static_cast<double>(++turn), begin, end);
        }
      }
    }
  }

 private:
  static constexpr std::size_t part_size = 2048;
  static constexpr std::size_t max_parts = 64;

  /// Extent::image as one formula for every point.
  struct Map {
    Map(const Extent& extent, int cell)
        : sign(extent.mirrors(cell) ? -1 : 1),
          pivot(extent.mirrors(cell) ? (cell < 0 ? extent.low : extent.high) : 0),
          base(extent.image(pivot, cell)) {}
    double operator()(double x) const { return base + sign * (x - pivot); }
    double sign, pivot, base;
  };

  /// Whether this cell or one beyond it can matter to the faintest query of the slab.
  bool may_matter(int cell) const {
    const Extent& extent = axis_.extent;
    if (!extent.is_closed()) return true;
    const double gap = cell < 0 ? axis_.first - (extent.low + (cell + 1) * extent.width())
                                : extent.high + (cell - 1) * extent.width() - axis_.last;
    return gap <= 0 || images_.log_tail(std::pow(gap * axis_.unit, 2)) > least_level_;
  }

  /// What the images' profile must exceed to matter beside a total.
  double level_of(double total) const {
    const double level = std::max(total, log_floor_) - images_.log_peak();
    return log_share_ + (axis_.extent.is_closed() ? std::max(level, images_.log_least()) : level);
  }

  /// Lists the queries whose image can matter to the faintest of them, and returns their number and that one's level.
  /// With `sifts`, each is then held to its own level, which pays unless an image costs only nanoseconds.
  std::pair<std::size_t, double> select(Map map, bool sifts, std::size_t begin, std::size_t end, const double* logs,
                                        RowIndex* ids) const {
    const std::size_t d = queries_.points.dims();
    const double* column = queries_.points.data() + axis_.index;
    const double level = level_of(dispatch([&](auto isa) { return least_of(isa, logs + begin, end - begin); }));
    const double reach = images_.reach(level) / axis_.unit;
    const double low = axis_.first - reach;
    const double high = axis_.last + reach;
    std::size_t count = 0;
    for (std::size_t i = begin; i < end; ++i) {
      const double y = map(column[i * d]);
      ids[count] = static_cast<RowIndex>(i);
      count += static_cast<std::size_t>(y >= low) & static_cast<std::size_t>(y <= high);
    }
    const auto is_faint = [&](RowIndex i) {
      const double gap = axis_.gap(map(column[i * d]));
      return !(images_.log_tail(gap * gap) > level_of(logs[i]));
    };
    return {sifts ? static_cast<std::size_t>(std::remove_if(ids, ids + count, is_faint) - ids) : count, level};
  }

  void add_cell(int cell, double turn, std::size_t begin, std::size_t end) {
    const Map map(axis_.extent, cell);
    const std::size_t d = queries_.points.dims();
    const std::size_t parts = ceil_div(end - begin, part_size);
    std::array<std::size_t, max_parts + 1> starts{};
    std::array<double, max_parts> levels{};
    parallel_for(parts, 2 * static_cast<double>(end - begin), [&](std::size_t part, std::size_t) {
      const std::size_t first = begin + part * part_size;
      std::tie(starts[part + 1], levels[part]) = select(map, d > 2 || turn > 2, first, std::min(end, first + part_size),
                                                        logs_.data(), &ids_[part * part_size]);
    });
    least_level_ = *std::min_element(levels.data(), levels.data() + parts);
    std::partial_sum(starts.begin(), starts.end(), starts.begin());
    const std::size_t size = starts.back();
    if (size == 0) return;

    const double loan = 1 / (2 * turn * (turn + 1));
    const double log_loan = std::log(loan);
    if (points_.size() < size * d) points_ = Buffer<double>(std::min(capacity_, 2 * size) * d);
    parallel_for(parts, 2 * static_cast<double>(size * d), [&](std::size_t part, std::size_t) {
      const RowIndex* id = &ids_[part * part_size];
      for (std::size_t at = starts[part]; at < starts[part + 1]; ++at, ++id) {
        if (d > 1) std::copy_n(queries_.points[*id], d, &points_[at * d]);
        points_[at * d + axis_.index] = map(queries_.points[*id][axis_.index]);
        totals_[at] = logs_[*id] + log_loan;
        if (!left_out_.empty()) left_out_[at] = queries_.left_out[*id];
      }
    });
    // The first cells keep the floor of the points themselves, so that they share its lattice.
    sum_.add({{points_.data(), size, d}, std::span(left_out_).first(left_out_.empty() ? 0 : size), logs_.size()},
             {std::span(totals_).first(size), log_factor_, log_floor_ + (turn > 4 ? std::log(8 * loan) : 0)});
    parallel_for(parts, 4 * static_cast<double>(size), [&](std::size_t part, std::size_t) {
      const RowIndex* ids = &ids_[part * part_size];
      const std::size_t count = starts[part + 1] - starts[part];
      std::array<double, part_size> before;
      std::array<double, part_size> after;
      for (std::size_t i = 0; i < round_up(count, max_lanes); ++i) {
        before[i] = i < count ? logs_[ids[i]] : 0;
        after[i] = i < count ? totals_[starts[part] + i] : 0;
      }
      dispatch([&](auto isa) { repay(isa, before.data(), 1 - loan, count, after.data()); });
      for (std::size_t i = 0; i < count; ++i) logs_[ids[i]] = after[i];
    });
  }

  const KernelSum& sum_;
  const Images& images_;
  const Images::Axis& axis_;
  const Queries& queries_;
  std::span<double> logs_;
  double log_factor_, log_floor_, log_share_;
  double least_level_ = -infinity;
  std::size_t capacity_;
  Buffer<RowIndex> ids_, left_out_;
  Buffer<double> totals_, points_;
};

}  // namespace parzen::detail
