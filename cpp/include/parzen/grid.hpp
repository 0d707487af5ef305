// A kernel estimate on a regular grid.
#pragma once

#include <algorithm>
#include <cmath>
#include <span>
#include <stdexcept>
#include <string>
#include <vector>

#include "parzen/detail/grid/grid_sum.hpp"
#include "parzen/kde.hpp"

namespace parzen {

/// `size` evenly spaced nodes from `low` to `high`, both included.
struct GridAxis {
  double low;
  double high;
  std::size_t size;

  std::vector<double> nodes() const {
    std::vector<double> result;
    result.reserve(size);
    detail::Pacer pacer;
    const double step = (high - low) / static_cast<double>(size - 1);
    for (std::size_t i = 0; i < size; ++i, pacer.step())
      result.push_back(i + 1 < size ? low + static_cast<double>(i) * step : high);
    return result;
  }
};

inline constexpr std::size_t max_grid_nodes = 100'000'000;

/// Checks the axes and returns their number of nodes.
inline std::size_t grid_size(std::span<const GridAxis> axes) {
  double nodes = 1;
  for (const GridAxis& axis : axes) {
    if (axis.size < 2) throw std::invalid_argument("grid size must be at least 2 on each axis");
    if (!(axis.low < axis.high && std::isfinite(axis.high - axis.low))) {
      throw std::invalid_argument("grid limits must be finite with low < high, not (" + detail::text(axis.low) + ", " +
                                  detail::text(axis.high) + ")");
    }
    nodes *= static_cast<double>(axis.size);
  }
  if (nodes <= max_grid_nodes) return static_cast<std::size_t>(nodes);
  throw std::invalid_argument("grid size asks for " + detail::text(nodes) +
                              " nodes, past the limit of 100000000; use a smaller size or a marginal of fewer axes");
}

/// Axes that cover a box of centres and their kernels, within the domain: 1024 nodes in 1-D, 256^2 in 2-D, and up to
/// 64^3 in all above that.
inline std::vector<GridAxis> covering_axes(std::span<const double> low, std::span<const double> high,
                                           const Bandwidth& bandwidth, const Kernel& kernel, const Domain& domain) {
  const std::size_t d = bandwidth.dims();
  const auto root = static_cast<std::size_t>(std::exp2(18 / static_cast<double>(d)) + 1e-9);
  const std::size_t size = std::max<std::size_t>(2, std::min<std::size_t>(root, d == 1 ? 1024 : 256));
  const double tail = (kernel.shape() == Shape::gaussian ? 4 : 10) / kernel.equivalent_scale(d);
  const double radius = std::min(kernel.support(), tail);
  std::vector<GridAxis> axes;
  for (std::size_t k = 0; k < d; ++k) {
    const Extent extent = domain[k];
    const double least = detail::epsilon * std::max(-low[k], high[k]);  // or the two ends could round to one
    const double reach = std::max(least, radius * detail::axis_reach(kernel, bandwidth, k));
    const double margin = extent.periodic ? detail::infinity : reach;
    axes.push_back({std::max(low[k] - margin, extent.low), std::min(high[k] + margin, extent.high), size});
  }
  return axes;
}

/// The default axes for an estimate.
inline std::vector<GridAxis> covering_axes(const Kde& kde) {
  const Sample& centres = kde.mixture().centres();
  std::vector<double> low(kde.dims());
  std::vector<double> high(kde.dims());
  for (std::size_t k = 0; k < kde.dims(); ++k) {
    low[k] = std::min(centres.low()[k], kde.sample().low()[k]);
    high[k] = std::max(centres.high()[k], kde.sample().high()[k]);
  }
  return covering_axes(low, high, kde.mixture().layers().back().sum.geometry().bandwidth(), kde.kernel(), kde.domain());
}

/// The density at every node, with the last axis running fastest. It is never negative, and within rtol times the
/// largest of these values.
inline void grid_pdf(const Kde& kde, std::span<const GridAxis> axes, std::span<double> result) {
  if (axes.size() != kde.dims()) throw std::invalid_argument("the grid needs one axis for each column of the data");
  if (result.size() != grid_size(axes)) throw std::invalid_argument("result needs room for one value per node");
  std::vector<std::vector<double>> nodes;
  for (const GridAxis& axis : axes) nodes.push_back(axis.nodes());
  detail::GridSum(kde, nodes).evaluate(result);
}

inline std::vector<double> grid_pdf(const Kde& kde, std::span<const GridAxis> axes) {
  std::vector<double> result(grid_size(axes));
  grid_pdf(kde, axes, result);
  return result;
}

}  // namespace parzen
