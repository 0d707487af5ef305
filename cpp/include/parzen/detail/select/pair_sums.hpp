// Gaussian sums over all pairs of one column, at any scale, from the autocorrelation of binned data.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <map>
#include <numbers>
#include <span>
#include <utility>
#include <vector>

#include "parzen/detail/select/ties.hpp"
#include "parzen/domain.hpp"

namespace parzen::detail {

/// Data on a lattice with gaps. Each point is spread over four nodes by a cubic B-spline, which keeps its mean, adds
/// the same variance wherever it lies, and adds no skew.
class BinnedLine {
 public:
  /// Pairs of nodes are counted out to this many steps.
  static constexpr std::size_t lags = 88;

  /// `mass(i)` belongs to `positions[i]`, which ascend. They are already blurred by the variance `blur`.
  /// Nodes are placed relative to `origin`, so that a large offset costs no accuracy.
  template <class Mass>
  BinnedLine(std::span<const double> positions, const Mass& mass, const Extent& extent, double origin, double step,
             double blur)
      : extent_{extent.low - origin, extent.high - origin, extent.periodic},
        step_(step),
        blur_(blur + step * step / 3) {
    const double rate = 1 / step;
    std::int64_t first_cell = 0;
    double start = positions[0];
    Pacer pacer;
    for (std::size_t i = 0; i < positions.size();) {
      const std::size_t first = i;
      if (i > 0 && (positions[i] - positions[i - 1]) * rate > lags + 4) {  // an outlier costs no more than any point
        first_cell = cells_.back() + static_cast<std::int64_t>(lags) + 2;
        start = positions[i];
      }
      const auto cell = static_cast<std::int64_t>((positions[i] - start) * rate);
      const auto corner = static_cast<double>(cell);
      std::array<double, 4> moment{};
      for (double t = 0; i < positions.size() && (t = (positions[i] - start) * rate) < corner + 1; ++i) {
        t -= corner;
        const double m = mass(i);
        moment = {moment[0] + m, moment[1] + m * t, moment[2] + m * t * t, moment[3] + m * t * t * t};
      }
      spread(first_cell + cell, start - origin + corner * step, moment);
      pacer.step(i - first);
    }
  }

  BinnedLine coarsened(double step) const {
    return {positions_, [&](std::size_t i) { return masses_[i]; }, extent_, 0, step, blur_};
  }

  /// The sum over ordered pairs of points, each with itself too, of their masses times the `order`th derivative
  /// (0, 4 or 6) of a normal density of deviation `sigma`, which must be from 3 to 14 steps.
  /// It is in units of sigma^-(order + 1), which keeps every scale of data in range.
  double sum(double sigma, int order) {
    if (pairs_.empty()) count_pairs();
    const double width = std::sqrt(sigma * sigma - 2 * blur_);
    const double unit = step_ * step_ / (width * width);
    const double ratio_change = std::exp(-unit);
    double total = 0;
    for (const Series& series : pairs_) {
      double height = std::exp(-series.first * series.first * unit / 2);
      double ratio = std::exp(-(series.first + 0.5) * unit);
      for (std::size_t lag = 0; lag < lags && height > 1e-15; ++lag) {
        const double u2 = std::pow(series.first + static_cast<double>(lag), 2) * unit;
        const double hermite = order == 0 ? 1 : (order == 4 ? (u2 - 6) * u2 + 3 : ((u2 - 15) * u2 + 45) * u2 - 15);
        total += series.masses[lag] * hermite * height;
        height *= ratio;
        ratio *= ratio_change;
      }
    }
    return total * std::pow(sigma / width, order + 1) / std::sqrt(2 * std::numbers::pi);
  }

 private:
  /// Masses at distances of first, first + 1, ... steps.
  struct Series {
    double first = 0;
    std::array<double, lags> masses{};
  };

  void spread(std::int64_t cell, double position, const std::array<double, 4>& m) {
    for (std::int64_t node = cells_.empty() ? cell - 1 : std::max(cell - 1, cells_.back() + 1); node <= cell + 2;
         ++node) {
      cells_.push_back(node);
      positions_.push_back(position + static_cast<double>(node - cell) * step_);
      masses_.push_back(0);
    }
    double* last = &masses_.back();
    last[-3] += (m[0] - 3 * m[1] + 3 * m[2] - m[3]) / 6;
    last[-2] += (4 * m[0] - 6 * m[2] + 3 * m[3]) / 6;
    last[-1] += (m[0] + 3 * m[1] + 3 * m[2] - 3 * m[3]) / 6;
    last[0] += m[3] / 6;
  }

  void count_pairs() {
    pairs_.push_back(autocorrelation());
    if (!extent_.is_limited()) return;
    const Series low = near_end(false);
    const Series high = near_end(true);
    add_pairs_across(low, extent_.periodic ? high : low);
    add_pairs_across(high, extent_.periodic ? low : high);
  }

  Series autocorrelation() const {
    Series pairs;
    const double* masses = masses_.data();
    for (std::size_t i = 0, end = 0; i < cells_.size(); ++i) {
      while (end < cells_.size() && cells_[end] - cells_[i] < static_cast<std::int64_t>(lags)) ++end;
      const double twice = 2 * masses[i];
      if (cells_[end - 1] - cells_[i] == static_cast<std::int64_t>(end - 1 - i)) {
        for (std::size_t lag = 0; lag < end - i; ++lag) pairs.masses[lag] += twice * masses[i + lag];
      } else {
        for (std::size_t j = i; j < end; ++j)
          pairs.masses[static_cast<std::size_t>(cells_[j] - cells_[i])] += twice * masses[j];
      }
      if (i % 65536 == 65535) checkpoint();
    }
    pairs.masses[0] /= 2;
    return pairs;
  }

  /// The nodes by their distance from one end of the extent.
  Series near_end(bool is_high) const {
    Series nodes{(is_high ? extent_.high - positions_.back() : positions_.front() - extent_.low) / step_};
    for (std::size_t k = 0; k < std::min(lags, cells_.size()); ++k) {
      const std::size_t i = is_high ? cells_.size() - 1 - k : k;
      const auto lag = static_cast<std::size_t>(is_high ? cells_.back() - cells_[i] : cells_[i] - cells_.front());
      if (lag < lags) nodes.masses[lag] = masses_[i];
    }
    return nodes;
  }

  /// Points near an end with the images beyond it, whose distances add.
  void add_pairs_across(const Series& points, const Series& images) {
    Series pairs{points.first + images.first};
    if (!(pairs.first < lags)) return;
    for (std::size_t i = 0; i < lags; ++i) {
      for (std::size_t j = 0; i + j < lags; ++j) pairs.masses[i + j] += points.masses[i] * images.masses[j];
    }
    pairs_.push_back(pairs);
  }

  Extent extent_;
  double step_, blur_;
  Buffer<std::int64_t> cells_;
  Buffer<double> positions_, masses_;
  std::vector<Series> pairs_;
};

/// The mean over all pairs of a column, each point with itself too, of a normal density or its derivative at their
/// distance. The pairs include the nearest images in the extent's ends.
class PairMeans {
 public:
  /// Views `column`. `widest` is about the largest deviation that will be asked for.
  PairMeans(const SortedColumn& column, const Extent& extent, double widest)
      : column_(column), extent_(extent), widest_(widest), total_(column.total().mass) {}

  /// Times sigma^(order + 1). Means that share a `basis` share a lattice, whose errors then largely cancel;
  /// `sigma` must be from 0.5 to 1 times the basis.
  double operator()(double sigma, int order, double basis) {
    const int level = static_cast<int>(std::floor(std::log2(basis / widest_) + 0.013));
    return binned(level).sum(sigma, order) / total_ / total_;
  }

 private:
  double step(int level) const { return std::ldexp(widest_ / 6.5, level); }

  BinnedLine& binned(int level) {
    if (levels_.empty() || level < levels_.begin()->first) {
      // Many points are binned more finely than is asked, and the next levels come from those bins.
      const int first = level - (column_.size() < 20'000 ? 0 : (levels_.empty() ? 6 : 1));
      const auto mass = [&](std::size_t i) { return column_.tally(i).mass; };
      levels_.emplace(first,
                      BinnedLine(column_.values, mass, extent_, column_.values[column_.size() / 2], step(first), 0));
    }
    const auto finer = std::prev(levels_.upper_bound(level));
    if (finer->first == level) return finer->second;
    return levels_.emplace(level, finer->second.coarsened(step(level))).first->second;
  }

  const SortedColumn& column_;
  Extent extent_;
  double widest_, total_;
  std::map<int, BinnedLine> levels_;
};

}  // namespace parzen::detail
