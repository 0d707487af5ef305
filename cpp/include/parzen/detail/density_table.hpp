// A one-dimensional Gaussian estimate on a limited axis as piecewise cubics, for calls with many points.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <span>
#include <vector>

#include "parzen/detail/image_sum.hpp"

namespace parzen::detail {

/// Images are summed at the nodes alone. Where the density is over e^-22 of the kernel's peak, its fourth derivative is
/// under (8 / h)^4 times itself, which bounds the relative error. Other points are summed as usual.
class DensityTable {
 public:
  /// The share of rtol for the nodes. Interpolation multiplies their errors by up to 1.7, and adds a quarter of rtol.
  static constexpr double node_share = 0.4;

  struct Layout {
    double low = 0, high = 0;
    std::size_t cells = 0;  ///< Zero where a table does not apply.

    bool pays_for(std::size_t points) const { return cells > 0 && points >= 3 * cells + 4096; }
  };

  static Layout layout(const Mixture& mixture, const Extent& extent, double rtol) {
    const Geometry& narrowest = mixture.layers().front().sum.geometry();
    if (narrowest.dims() != 1 || narrowest.kernel().shape() != Shape::gaussian || rtol < 1e-9) return {};
    const double h = narrowest.bandwidth().per_axis()[0];
    const double pad = 7 * mixture.layers().back().sum.geometry().bandwidth().per_axis()[0];
    const double low = extent.periodic ? extent.low : std::max(extent.low, mixture.centres().low()[0] - pad);
    const double high = extent.periodic ? extent.high : std::min(extent.high, mixture.centres().high()[0] + pad);
    const double cells = 3 + (high - low) / (h / 8 * std::pow(6 * std::min(rtol, 1e-4), 0.25));
    const bool nodes_are_placed = 8 * epsilon * std::max(-low, high) < rtol / 20 * h;
    if (!(high > low && cells < 0x1p19) || !nodes_are_placed) return {};
    return {low, high, static_cast<std::size_t>(cells)};
  }

  /// `make_mixture` gives the estimate's mixture at a tolerance.
  template <class MakeMixture>
  DensityTable(Layout layout, const Domain& domain, double rtol, const MakeMixture& make_mixture)
      : layout_(layout),
        is_periodic_(domain[0].periodic),
        mixture_(make_mixture(rtol * node_share * ImageSum::mixture_share)),
        image_sum_(mixture_, domain, rtol * node_share),
        cubics_(layout.cells + 1) {
    std::vector<double> nodes(layout.cells + 1, layout.high);
    const double step = (layout.high - layout.low) / static_cast<double>(layout.cells);
    for (std::size_t i = 0; i < layout.cells; ++i) nodes[i] = layout.low + static_cast<double>(i) * step;
    const double log_floor = image_sum_.images().log_peak() - 22;
    std::vector<double> values(nodes.size(), -infinity);
    image_sum_.evaluate({Points(nodes)}, values, log_floor);
    exponentiate_totals(values);
    const double floor = std::exp(log_floor);
    for (std::size_t cell = 0; cell <= layout.cells; ++cell) {
      const std::size_t first = std::clamp<std::size_t>(cell, 1, layout.cells - 2) - 1;
      cubics_[cell] = fit(&values[first], static_cast<double>(cell - first));
      if (values[cell] < floor) cubics_[cell][0] = NAN;
    }
  }

  /// Writes the density at each point, or its logarithm.
  void evaluate(Points points, std::span<double> result, double log_floor, bool as_logs) const {
    Buffer<double> wrapped;
    if (is_periodic_) points = image_sum_.within_domain(points, wrapped);
    constexpr std::size_t chunk = 4096;
    std::vector<std::vector<RowIndex>> missed(ceil_div(result.size(), chunk));
    parallel_ranges(result.size(), chunk, 2, [&](std::size_t begin, std::size_t end) {
      interpolate(points.data(), begin, end, result.data(), missed[begin / chunk]);
      if (as_logs) dispatch([&](auto isa) { take_logs(isa, &result[begin], end - begin); });
    });
    std::vector<double> rest;
    for (const std::vector<RowIndex>& ids : missed) {
      for (const RowIndex id : ids) rest.push_back(points[id][0]);
    }
    std::vector<double> values(rest.size(), -infinity);
    image_sum_.evaluate({Points(rest)}, values, log_floor);
    if (!as_logs) exponentiate_totals(values);
    const double* value = values.data();
    for (const std::vector<RowIndex>& ids : missed) {
      for (const RowIndex id : ids) result[id] = *value++;
    }
  }

 private:
  using Cubic = std::array<double, 4>;

  /// Through four values at 0, 1, 2 and 3, in powers of the distance from `origin`.
  static Cubic fit(const double* values, double origin) {
    const double third = (values[3] - values[0]) / 6 + (values[1] - values[2]) / 2;
    const double second = (values[0] + values[2]) / 2 - values[1] - 3 * third;
    const double first = values[1] - values[0] - second - third;
    return {values[static_cast<std::size_t>(origin)], first + origin * (2 * second + 3 * third * origin),
            second + 3 * third * origin, third};
  }

  void interpolate(const double* x, std::size_t begin, std::size_t end, double* result,
                   std::vector<RowIndex>& missed) const {
    const Layout range = layout_;
    const double rate = static_cast<double>(range.cells) / (range.high - range.low);
    const Cubic* cubics = cubics_.data();
    for (std::size_t i = begin; i < end; ++i) {
      double value = NAN;
      if (x[i] >= range.low && x[i] <= range.high) [[likely]] {
        const double position = (x[i] - range.low) * rate;
        const auto cell = static_cast<std::int64_t>(position);
        const double t = position - static_cast<double>(cell);
        const Cubic& cubic = cubics[cell];
        value = cubic[0] + t * (cubic[1] + t * (cubic[2] + t * cubic[3]));
      }
      result[i] = value;
      if (std::isnan(value)) [[unlikely]]
        missed.push_back(static_cast<RowIndex>(i));
    }
  }

  Layout layout_;
  bool is_periodic_;
  Mixture mixture_;
  ImageSum image_sum_;
  Buffer<Cubic> cubics_;  ///< One per node, for the cell above it.
};

}  // namespace parzen::detail
