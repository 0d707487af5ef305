// The probability of a box, in any dimension.
#pragma once

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <span>
#include <stdexcept>
#include <vector>

#include "parzen/cumulative.hpp"
#include "parzen/detail/distribution/normal_box.hpp"
#include "parzen/detail/distribution/normal_integrand.hpp"
#include "parzen/detail/distribution/ray_integrand.hpp"
#include "parzen/marginal.hpp"

namespace parzen {
namespace detail {

/// Multiplies the products of up to Interval::batch rows from `begin` on by their kernels' masses within one side.
inline void weigh_by_side(const Kde& kde, const Side& side, const RadialLaw& law, std::size_t begin,
                          std::span<double> products) {
  using Values = std::array<double, Interval::batch>;
  const Sample& sample = kde.mixture().centres();
  const double radius = axis_reach(kde.kernel(), kde.bandwidth(), side.axis);
  Values centres;
  Values rates;
  Values limits;  // on the squared gap in radii, past which an image adds nothing to the nearest one so far
  Values sums;
  double widest = 0;
  for (std::size_t i = 0; i < products.size(); ++i) {
    centres[i] = sample.points()[begin + i][side.axis];
    rates[i] = 1 / (radius * kde.scale(begin + i));
    widest = std::max(widest, kde.scale(begin + i));
    limits[i] = infinity;
    sums[i] = 0;
  }
  const Extent extent = kde.domain()[side.axis];
  const double reach = law.radius_beyond(1e-18);
  const auto add = [&](const Interval& image) {
    std::array<RowIndex, Interval::batch> near;
    std::size_t count = 0;
    for (RowIndex i = 0; i < products.size(); ++i) {
      const double gap = image.gap(centres[i], centres[i]) * rates[i];
      const double gap2 = std::pow(gap + std::abs(gap), 2) / 4;
      near[count] = i;
      count += static_cast<std::size_t>(gap2 < limits[i]);
      limits[i] = std::min(limits[i], gap2 + reach * reach);
    }
    image.add_masses(law, centres.data(), rates.data(), {near.data(), count}, sums.data());
  };
  const double farthest = std::hypot(extent.width(), reach * radius * widest);
  side.interval.for_each_image(
      extent, sample.low()[side.axis], sample.high()[side.axis], [&](double gap) { return gap < farthest; }, add);
  for (std::size_t i = 0; i < products.size(); ++i) products[i] *= sums[i];
}

/// For a Gaussian or box kernel, which is a product over the box's sides. `law` is its factor.
inline double product_mass(const Kde& kde, std::span<const Side> sides, const RadialLaw& law) {
  const Sample& centres = kde.mixture().centres();
  std::vector<double> sums(ceil_div(centres.size(), Interval::batch));
  const double each = 10 * static_cast<double>(sides.size());
  parallel_ranges(centres.size(), Interval::batch, each, [&](std::size_t begin, std::size_t end) {
    std::array<double, Interval::batch> products{};
    for (std::size_t row = begin; row < end; ++row) products[row - begin] = centres.mass(row);
    for (const Side& side : sides) weigh_by_side(kde, side, law, begin, {products.data(), end - begin});
    sums[begin / Interval::batch] = std::reduce(products.begin(), products.end());
  });
  return std::min(std::accumulate(sums.begin(), sums.end(), 0.0) / centres.total_mass(), 1.0);
}

/// `laws` keeps the kernel's radial laws by dimension.
inline double box_mass(const Kde& kde, const double* low, const double* high, double atol,
                       std::map<std::size_t, RadialLaw>& laws) {
  std::vector<Side> sides;
  std::vector<std::size_t> axes;
  for (std::size_t k = 0; k < kde.dims(); ++k) {
    if (std::isnan(low[k]) || std::isnan(high[k])) return NAN;
    const Interval interval = Interval::within(kde.domain()[k], low[k], high[k]);
    if (interval.covers(kde.domain()[k])) continue;
    sides.push_back({k, interval});
    axes.push_back(k);
  }
  if (sides.empty()) return 1;
  if (std::any_of(sides.begin(), sides.end(), [](const Side& side) { return side.interval.width == 0; })) return 0;
  const auto law = [&](std::size_t d) -> const RadialLaw& {
    return laws.try_emplace(d, kde.kernel(), d).first->second;
  };
  if (!separates(kde)) {
    return BoxIntegral(kde, sides, RayIntegrand(kde, sides, law(kde.dims())), law(kde.dims()), atol).mass();
  }
  const Bandwidth bandwidth = submatrix(kde.bandwidth(), axes);
  if (bandwidth.is_diagonal()) return product_mass(kde, sides, law(1));
  if (sides.size() == 2) return NormalBox(kde, sides, bandwidth).mass();
  return BoxIntegral(kde, sides, NormalIntegrand(bandwidth, atol), law(axes.size()), atol).mass();
}

inline void check_atol(double atol) {
  if (!(atol >= 1e-10 && atol <= 0.1)) throw std::invalid_argument("atol must be from 1e-10 to 0.1, not " + text(atol));
}

}  // namespace detail

/// The mass of each box from a row of `low` to that of `high`. Ends may be infinite, and an arc of a periodic axis runs
/// from low upward and may wrap.
///
/// In one dimension it is within the estimate's rtol. It is exact for a Gaussian or box kernel that is uncorrelated on
/// the axes that the box restricts, and within 1e-11 where the box restricts two correlated axes of a Gaussian kernel.
/// Otherwise it is integrated until four standard errors are within `atol`.
inline void probability(const Kde& kde, Points low, Points high, std::span<double> result, double atol = 1e-4) {
  detail::check_query(low.dims(), low.size(), kde.dims(), result.size());
  detail::check_query(high.dims(), high.size(), kde.dims(), result.size());
  detail::check_atol(atol);
  if (kde.dims() == 1) return Cumulative(kde).between({low.data(), low.size()}, {high.data(), high.size()}, result);
  std::map<std::size_t, detail::RadialLaw> laws;
  for (std::size_t i = 0; i < result.size(); ++i) {
    result[i] = detail::box_mass(kde, low[i], high[i], atol, laws);
    detail::checkpoint();
  }
}

}  // namespace parzen
