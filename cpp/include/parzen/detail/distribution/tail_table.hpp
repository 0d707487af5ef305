// Both tails of a one-dimensional Gaussian estimate as piecewise polynomials, for calls with many points.
#pragma once

#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

#include "parzen/detail/distribution/chebyshev.hpp"
#include "parzen/kde.hpp"

namespace parzen::detail {

/// The mass on one side of a point: a side on which it is not close to 1, so that the other follows from it.
struct Tail {
  double mass;
  bool is_upper;

  double on_side(bool upper) const { return upper == is_upper ? mass : 1 - mass; }
};

/// The density is interpolated on each cell and integrated from the table's ends inward. Every term is positive and
/// relatively accurate, so the sums are too.
class TailTable {
 public:
  /// A cell's width in bandwidths. It lets 12 nodes fit a Gaussian to 1e-10 as far out as doubles can hold it.
  static constexpr double cell_width = 1.0 / 16;
  static constexpr double least_rtol = 1e-9;
  static constexpr double max_cells = 65536;

  /// `below` and `above` are the masses outside [low, high]. Tails under `least_tail` are only as accurate as it.
  TailTable(const Kde& kde, double low, double high, std::size_t cells, double below, double above, double least_tail)
      : low_(low), high_(high), step_((high - low) / static_cast<double>(cells)), rate_(1 / step_), cells_(cells) {
    const std::vector<double> heights = node_heights(kde, least_tail);
    const auto fit = [&](std::size_t cell, bool downward) {
      Chebyshev::Values values{};
      std::copy_n(&heights[cell * degree], values.size(), values.begin());
      if (downward) std::reverse(values.begin(), values.end());
      cells_[cell].mean = Chebyshev::rule().running_mean(values);
      return 2 * Chebyshev::evaluate(cells_[cell].mean, 1);
    };
    for (; split_ < cells && below < 0.5; ++split_) {
      cells_[split_].edge = edge(split_);
      cells_[split_].outside = below;
      below += fit(split_, false);
    }
    for (std::size_t cell = cells; cell-- > split_;) {
      cells_[cell].edge = edge(cell + 1);
      cells_[cell].outside = above;
      above += fit(cell, true);
    }
    if (split_ > 0 && split_ < cells) join_sides(below + above);
  }

  double low() const { return low_; }
  double high() const { return high_; }
  bool covers(double x) const { return x >= low_ && x <= high_; }

  Tail operator()(double x) const {
    const auto index = static_cast<std::size_t>(static_cast<std::int64_t>((x - low_) * rate_));
    const Cell& cell = cells_[std::min(index, cells_.size() - 1)];
    const double t = std::abs(x - cell.edge) * (2 * rate_);
    return {cell.outside + t * Chebyshev::evaluate(cell.mean, t - 1), index >= split_ && split_ < cells_.size()};
  }

 private:
  static constexpr std::size_t degree = Chebyshev::size - 1;

  /// Cells before split_ count from their low edge, the others from their high one.
  struct Cell {
    double edge, outside;
    Chebyshev::Values mean;
  };

  double edge(std::size_t cell) const {
    return cell == cells_.size() ? high_ : low_ + static_cast<double>(cell) * step_;
  }

  /// The density times half a cell's width. Neighbouring cells share a node.
  std::vector<double> node_heights(const Kde& kde, double least_tail) const {
    std::vector<double> nodes(cells_.size() * degree + 1, high_);
    for (std::size_t i = 0; i + 1 < nodes.size(); ++i) {
      nodes[i] = edge(i / degree) + Chebyshev::rule().position(i % degree) * step_;
    }
    KdeOptions finer = kde.options();
    finer.rtol = std::min(finer.rtol, 1e-3) / 4;
    std::vector<double> heights(nodes.size());
    const double log_floor = std::log(std::max(least_tail, 1e-310)) - std::log(high_ - low_) - 2;
    Kde(kde.sample(), kde.bandwidth(), std::move(finer)).logpdf(Points(nodes), heights, log_floor);
    const double log_half_step = std::log(step_ / 2);
    for (double& height : heights) height += log_half_step;
    dispatch([&](auto isa) { exponentiate(isa, heights.data(), heights.size()); });
    return heights;
  }

  /// Scales the mass within the table so that the two sides meet without a step.
  void join_sides(double total) {
    const double below = cells_.front().outside;
    const double above = cells_.back().outside;
    if (1 - below - above < 0.01) return;
    const double factor = (1 - below - above) / (total - below - above);
    for (std::size_t i = 0; i < cells_.size(); ++i) {
      const double end = i < split_ ? below : above;
      cells_[i].outside = end + (cells_[i].outside - end) * factor;
      for (double& power : cells_[i].mean) power *= factor;
    }
  }

  double low_, high_, step_, rate_;
  std::size_t split_ = 0;
  Buffer<Cell> cells_;
};

}  // namespace parzen::detail
