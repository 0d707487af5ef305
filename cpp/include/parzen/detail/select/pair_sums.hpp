// Gaussian sums over all pairs of one column, at any scale, from the autocorrelation of binned data.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <map>
#include <numbers>
#include <utility>
#include <vector>

#include "parzen/detail/select/ties.hpp"
#include "parzen/domain.hpp"

namespace parzen::detail {

/// Masses at ascending positions.
struct Masses {
  std::vector<double> positions;
  std::vector<double> masses;
};

/// Data on a lattice with gaps. Each point is spread over four nodes by a cubic B-spline, which keeps its mean, adds
/// the same variance wherever it lies, and adds no skew.
class BinnedLine {
 public:
  /// Pairs of nodes are counted out to this many steps.
  static constexpr std::size_t lags = 88;

  /// `mass(i)` belongs to `positions[i]`, which ascend. They are already blurred by the variance `blur`.
  template <class Mass>
  BinnedLine(std::span<const double> positions, double origin, const Mass& mass, double step, double blur)
      : step_(step), blur_(blur + step * step / 3) {
    const double rate = 1 / step;
    std::int64_t first_cell = 0;
    double start = positions[0];
    for (std::size_t i = 0; i < positions.size();) {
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
    }
  }

  BinnedLine coarsened(double step) const {
    return {nodes_.positions, 0, [&](std::size_t i) { return nodes_.masses[i]; }, step, blur_};
  }

  /// The sum over ordered pairs of points, each with itself too, of their masses times the `order`th derivative
  /// (0, 4 or 6) of a normal density of deviation `sigma`, which must be from 4 to 14 steps.
  double sum(double sigma, int order) {
    if (products_.empty()) correlate();
    const double width = std::sqrt(sigma * sigma - 2 * blur_);
    const double unit = step_ * step_ / (width * width);
    double height = 1;
    double ratio = std::exp(-unit / 2);
    const double ratio_change = ratio * ratio;
    double total = 0;
    for (std::size_t lag = 0; lag < lags && height > 1e-15; ++lag) {
      const double u2 = static_cast<double>(lag * lag) * unit;
      const double hermite = order == 0 ? 1 : (order == 4 ? (u2 - 6) * u2 + 3 : ((u2 - 15) * u2 + 45) * u2 - 15);
      total += (lag == 0 ? 1 : 2) * products_[lag] * hermite * height;
      height *= ratio;
      ratio *= ratio_change;
    }
    // In units of sigma^-(order + 1), which keeps every scale of data in range.
    return total * std::pow(sigma / width, order + 1) / std::sqrt(2 * std::numbers::pi);
  }

 private:
  void spread(std::int64_t cell, double position, const std::array<double, 4>& m) {
    for (std::int64_t node = cells_.empty() ? cell - 1 : std::max(cell - 1, cells_.back() + 1); node <= cell + 2;
         ++node) {
      cells_.push_back(node);
      nodes_.positions.push_back(position + static_cast<double>(node - cell) * step_);
      nodes_.masses.push_back(0);
    }
    double* last = &nodes_.masses.back();
    last[-3] += (m[0] - 3 * m[1] + 3 * m[2] - m[3]) / 6;
    last[-2] += (4 * m[0] - 6 * m[2] + 3 * m[3]) / 6;
    last[-1] += (m[0] + 3 * m[1] + 3 * m[2] - 3 * m[3]) / 6;
    last[0] += m[3] / 6;
  }

  void correlate() {
    std::array<double, lags> products{};
    const double* masses = nodes_.masses.data();
    for (std::size_t i = 0, end = 0; i < cells_.size(); ++i) {
      while (end < cells_.size() && cells_[end] - cells_[i] < static_cast<std::int64_t>(lags)) ++end;
      if (cells_[end - 1] - cells_[i] == static_cast<std::int64_t>(end - 1 - i)) {
        for (std::size_t lag = 0; lag < end - i; ++lag) products[lag] += masses[i] * masses[i + lag];
      } else {
        for (std::size_t j = i; j < end; ++j)
          products[static_cast<std::size_t>(cells_[j] - cells_[i])] += masses[i] * masses[j];
      }
      if (i % 65536 == 65535) checkpoint();
    }
    products_.assign(products.begin(), products.end());
  }

  double step_, blur_;
  std::vector<std::int64_t> cells_;
  Masses nodes_;
  std::vector<double> products_;
};

/// The mean over all pairs of a column, each point with itself too, of a normal density or its derivative at their
/// distance. The pairs include the nearest images in the extent's ends, for deviations up to `widest`.
class PairMeans {
 public:
  /// Views `column`.
  PairMeans(const Column& column, const Extent& extent, double widest) : widest_(widest), total_(column.total().mass) {
    parts_.push_back({1, &column, {}, {}});
    // Distances to each end, ascending. The pairs across an end are those of both sides, less those within each.
    const auto near_end = [&](double end, bool is_high) {
      Masses side;
      for (std::size_t k = 0; k < column.size(); ++k) {
        const std::size_t i = is_high ? column.size() - 1 - k : k;
        if (!(std::abs(column.values[i] - end) < 5.5 * widest)) break;
        side.positions.push_back(std::abs(column.values[i] - end));
        side.masses.push_back(column.tally(i).mass);
      }
      return side;
    };
    const Masses low = near_end(extent.low, false);
    const Masses high = near_end(extent.high, true);
    if (extent.periodic) {
      add_part(1, high, low);
      add_part(-1, {}, low);
      add_part(-1, {}, high);
      return;
    }
    for (const Masses* side : {&low, &high}) {
      add_part(0.5, *side, *side);
      add_part(-1, {}, *side);
    }
  }

  /// Times sigma^(order + 1). Means that share a `basis` share a lattice, whose errors then largely cancel;
  /// `sigma` must be from 0.65 to 1 times the basis.
  double operator()(double sigma, int order, double basis) {
    const int level = static_cast<int>(std::floor(std::log2(basis / widest_) + 0.013));
    double total = 0;
    for (Part& part : parts_) total += part.sign * binned(part, level).sum(sigma, order);
    return total / total_ / total_;
  }

 private:
  struct Part {
    double sign;
    const Column* column;  ///< Or null for `own`.
    Masses own;
    std::map<int, BinnedLine> levels;
  };

  /// Adds the pairs within the mirror image of `left` joined to `right`.
  void add_part(double sign, const Masses& left, const Masses& right) {
    Masses joined{{left.positions.rbegin(), left.positions.rend()}, {left.masses.rbegin(), left.masses.rend()}};
    for (double& position : joined.positions) position = -position;
    joined.positions.insert(joined.positions.end(), right.positions.begin(), right.positions.end());
    joined.masses.insert(joined.masses.end(), right.masses.begin(), right.masses.end());
    if (!joined.masses.empty()) parts_.push_back({sign, nullptr, std::move(joined), {}});
  }

  double step(int level) const { return std::ldexp(widest_ / 6.5, level); }

  BinnedLine& binned(Part& part, int level) const {
    auto finer = part.levels.upper_bound(level);
    if (finer == part.levels.begin()) {
      // Many points are binned once, finely, and the next levels come from those bins.
      const std::size_t size = part.column != nullptr ? part.column->size() : part.own.masses.size();
      const int first = size > 20'000 ? level - 6 : level;
      part.levels.emplace(first, bin_points(part, step(first)));
      finer = part.levels.upper_bound(level);
    }
    --finer;
    if (finer->first == level) return finer->second;
    return part.levels.emplace(level, finer->second.coarsened(step(level))).first->second;
  }

  static BinnedLine bin_points(const Part& part, double step) {
    const Column* column = part.column;
    if (column == nullptr) return {part.own.positions, 0, [&](std::size_t i) { return part.own.masses[i]; }, step, 0};
    return {column->values, column->values[column->size() / 2], [&](std::size_t i) { return column->tally(i).mass; },
            step, 0};
  }

  double widest_, total_;
  std::vector<Part> parts_;
};

}  // namespace parzen::detail
