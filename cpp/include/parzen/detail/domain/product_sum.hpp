// The density of a Gaussian estimate with a diagonal bandwidth, summing the images of each axis apart.
#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

#include "parzen/detail/domain/images.hpp"

namespace parzen::detail {

/// log of the sum at a point of the domain, without one copy of `left_out`. It visits every source, at a cost that
/// follows the sum of the axes' numbers of images rather than their product.
inline double log_product_sum(const Geometry& geometry, const Domain& domain, const double* point, RowIndex left_out) {
  const Sample& centres = geometry.sample();
  const std::span<const double> h = geometry.bandwidth().per_axis();
  std::vector<std::vector<double>> images(centres.dims());
  for (std::size_t k = 0; k < images.size(); ++k) {
    const Extent extent = domain[k];
    const double overhang = std::max({extent.low - centres.low()[k], centres.high()[k] - extent.high, 0.0});
    const double cells = extent.is_closed() ? 2 + (overhang + 9 * h[k]) / extent.width() : 1;
    if (2 * cells > Domain::max_images) refuse_images();
    for (int cell = -static_cast<int>(cells); cell <= static_cast<int>(cells); ++cell) {
      if (extent.has_cell(cell)) images[k].push_back(extent.image(point[k], cell));
    }
  }
  double total = -infinity;
  for (RowIndex row = 0; row < centres.size(); ++row) {
    double log_term = std::log(centres.mass(row) - (row == left_out ? centres.weight(row) : 0));
    for (std::size_t k = 0; k < images.size(); ++k) {
      const double rate = 1 / h[k];
      const auto exponent = [&](double x) { return std::pow((x - centres.points()[row][k]) * rate, 2) / 2; };
      double least = infinity;
      for (const double x : images[k]) least = std::min(least, exponent(x));
      double sum = 0;
      for (const double x : images[k]) {
        if (exponent(x) - least < 38) sum += std::exp(least - exponent(x));
      }
      log_term += (sum == 1 ? 0 : std::log(sum)) - least;
    }
    total = log_add(total, log_term);
    if (row % 4096 == 4095) checkpoint();
  }
  return total;
}

}  // namespace parzen::detail
