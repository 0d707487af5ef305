// A one-dimensional Gaussian estimate on a limited axis as piecewise quintics, for calls with many points.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <span>
#include <vector>

#include "parzen/detail/domain/image_sum.hpp"

namespace parzen::detail {

/// Images are summed at the nodes alone. Where the density is over e^-22 of the kernel's peak, its sixth derivative is
/// under (8 / h)^6 times itself, which bounds the relative error. Other points are summed as usual.
class DensityTable {
 public:
  /// The share of rtol for the nodes. Interpolation multiplies their errors by up to 1.5, and adds a quarter of rtol.
  static constexpr double node_share = 0.4;

  struct Layout {
    double low = 0, high = 0;
    std::size_t cells = 0;  ///< Zero where a table does not apply.

    bool pays_for(std::size_t points) const { return cells > 0 && points >= 2 * cells + 1024; }
  };

  static Layout layout(const Mixture& mixture, const Extent& extent, double rtol) {
    const Geometry& narrowest = mixture.layers().front().sum.geometry();
    if (narrowest.dims() != 1 || narrowest.kernel().shape() != Shape::gaussian || rtol < 1e-9) return {};
    const double h = narrowest.bandwidth().per_axis()[0];
    const double pad = 7 * mixture.layers().back().sum.geometry().bandwidth().per_axis()[0];
    const double low = extent.periodic ? extent.low : std::max(extent.low, mixture.centres().low()[0] - pad);
    const double high = extent.periodic ? extent.high : std::min(extent.high, mixture.centres().high()[0] + pad);
    const double cells = 1 + (high - low) / (h / 8 * std::pow(40 * std::min(rtol, 1e-5), 1.0 / 6));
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
        quintics_(layout.cells + 1) {
    // Each cell lies in the middle of its six nodes. Past an end, the density goes on as its own image.
    std::vector<double> nodes(layout.cells + 6);
    const double step = (layout.high - layout.low) / static_cast<double>(layout.cells);
    for (std::size_t i = 0; i < nodes.size(); ++i)
      nodes[i] = domain[0].fold(layout.low + (static_cast<double>(i) - 2) * step);
    const double log_floor = image_sum_.images().log_peak() - 22;
    std::vector<double> values(nodes.size(), -infinity);
    image_sum_.evaluate({Points(nodes)}, values, log_floor);
    exponentiate_totals(values);
    const double floor = std::exp(log_floor);
    for (std::size_t cell = 0; cell <= layout.cells; ++cell) {
      quintics_[cell] = fit(&values[cell + 2]);
      if (values[cell + 2] < floor) quintics_[cell][0] = NAN;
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
  using Quintic = std::array<double, 6>;

  /// Through values[-2] to values[3], in powers of the index.
  static Quintic fit(const double* values) {
    const double near_even = (values[1] + values[-1]) / 2 - values[0];
    const double near_odd = (values[1] - values[-1]) / 2;
    const double fourth = ((values[2] + values[-2]) / 2 - values[0] - 4 * near_even) * (1.0 / 12);
    const double fifth =
        (values[3] - values[-2] - 5 * (values[2] - values[-1]) + 10 * (values[1] - values[0])) * (1.0 / 120);
    const double third = ((values[2] - values[-2]) / 2 - 2 * near_odd) * (1.0 / 6) - 5 * fifth;
    return {values[0], near_odd - third - fifth, near_even - fourth, third, fourth, fifth};
  }

  void interpolate(const double* x, std::size_t begin, std::size_t end, double* result,
                   std::vector<RowIndex>& missed) const {
    const Layout range = layout_;
    const double rate = static_cast<double>(range.cells) / (range.high - range.low);
    const Quintic* quintics = quintics_.data();
    for (std::size_t i = begin; i < end; ++i) {
      double value = NAN;
      if (x[i] >= range.low && x[i] <= range.high) [[likely]] {
        const double position = (x[i] - range.low) * rate;
        const auto cell = static_cast<std::int64_t>(position);
        const double t = position - static_cast<double>(cell);
        const Quintic& c = quintics[cell];
        const double square = t * t;
        value = (c[0] + square * (c[2] + square * c[4])) + t * (c[1] + square * (c[3] + square * c[5]));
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
  Buffer<Quintic> quintics_;  ///< One per node, for the cell above it.
};

}  // namespace parzen::detail
