// The images of an exponential kernel on a line, in closed form.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <numeric>
#include <vector>

#include "parzen/detail/engine/geometry.hpp"
#include "parzen/detail/engine/totals.hpp"
#include "parzen/detail/simd/splat.hpp"
#include "parzen/domain.hpp"

namespace parzen::detail {

/// All the images beyond an end fall off together, as one kernel at that end. Its height is a geometric series in the
/// plain sums at the two ends.
class ExponentialImages {
 public:
  static bool applies(const Geometry& geometry, const Extent& extent) {
    return geometry.kernel().shape() == Shape::exponential && geometry.dims() == 1 &&
           extent.contains(geometry.sample().low()[0]) && extent.contains(geometry.sample().high()[0]);
  }

  ExponentialImages(const Geometry& geometry, const Extent& extent)
      : sample_(geometry.sample()),
        extent_(extent),
        ends_{extent.low, extent.high},
        rate_(geometry.scale()[0]),
        log_sums_{log_sum_at(0, no_row), log_sum_at(1, no_row)} {}

  /// Adds the images, but not the sources themselves, to the totals of finite queries within the extent.
  void add(const Queries& queries, const Totals& totals) const {
    const std::array<double, 2> shared = log_heights(log_sums_);
    parallel_ranges(totals.logs.size(), 1024, 40, [&](std::size_t begin, std::size_t end) {
      for (std::size_t i = begin; i < end; ++i) {
        const RowIndex row = queries.left_out.empty() ? no_row : queries.left_out[i];
        const std::array heights = row == no_row ? shared : log_heights({without(0, row), without(1, row)});
        for (std::size_t side = 0; side < 2; ++side) {
          const double term = totals.log_factor + heights[side] - gap(side, *queries.points[i]);
          if (term > totals.logs[i] - 37) totals.logs[i] = log_add(totals.logs[i], term);
        }
      }
    });
  }

 private:
  double gap(std::size_t side, double x) const { return std::abs(x - ends_[side]) * rate_; }

  std::array<double, 2> log_heights(std::array<double, 2> sums) const {
    const double width = extent_.width() * rate_;
    const double log_series = -std::log(-std::expm1(extent_.periodic ? -width : -2 * width));
    if (extent_.periodic) return {sums[1] + log_series, sums[0] + log_series};
    return {log_add(sums[0], sums[1] - width) + log_series, log_add(sums[1], sums[0] - width) + log_series};
  }

  double without(std::size_t side, RowIndex row) const {
    if (log_sums_[side] == -infinity) return -infinity;
    const double share = std::exp(std::log(sample_.weight(row)) - gap(side, *sample_.points()[row]) - log_sums_[side]);
    return share < 0.6 ? log_sums_[side] + std::log1p(-share) : log_sum_at(side, row);  // true of all rows but one
  }

  /// log of the plain sum at an end, without one copy of a row.
  double log_sum_at(std::size_t side, RowIndex left_out) const {
    if (std::isinf(ends_[side])) return -infinity;
    const double* x = sample_.points().data();
    const double kept = left_out != no_row ? sample_.mass(left_out) - sample_.weight(left_out) : 0;
    double nearest = gap(side, side == 0 ? sample_.low()[0] : sample_.high()[0]);
    if (left_out != no_row && kept == 0) {
      nearest = infinity;
      for (std::size_t i = 0; i < sample_.size(); ++i)
        nearest = std::min(nearest, i == left_out ? infinity : gap(side, x[i]));
    }
    if (nearest == infinity) return -infinity;
    constexpr std::size_t chunk = 2048;
    constexpr double boost = 300;  // so that the lightest row's term is a normal number
    std::vector<double> sums(ceil_div(sample_.size(), chunk));
    parallel_ranges(sample_.size(), chunk, 2, [&](std::size_t begin, std::size_t end) {
      std::array<double, chunk> terms;
      for (std::size_t i = begin; i < end; ++i) terms[i - begin] = (nearest - gap(side, x[i])) + boost;
      dispatch([&](auto isa) { exponentiate(isa, terms.data(), end - begin); });
      if (left_out >= begin && left_out < end) {
        terms[left_out - begin] = kept > 0 ? terms[left_out - begin] * kept / sample_.mass(left_out) : 0;
      }
      sums[begin / chunk] =
          sample_.masses().empty() ? std::reduce(terms.data(), terms.data() + (end - begin)) : dispatch([&](auto isa) {
            return dot_product(isa, terms.data(), &sample_.masses()[begin], end - begin);
          });
    });
    return std::log(std::accumulate(sums.begin(), sums.end(), 0.0)) - boost - nearest;
  }

  const Sample& sample_;
  Extent extent_;
  std::array<double, 2> ends_;
  double rate_;
  std::array<double, 2> log_sums_;
};

}  // namespace parzen::detail
