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
#include "parzen/detail/distribution/ray_sum.hpp"
#include "parzen/marginal.hpp"

namespace parzen {
namespace detail {

/// For a kernel that is a product over the box's sides. `law` is its factor.
inline double product_mass(const Kde& kde, std::span<const Side> sides, const RadialLaw& law) {
  const Sample& centres = kde.mixture().centres();
  constexpr std::size_t chunk = 512;
  std::vector<double> sums(ceil_div(centres.size(), chunk));
  parallel_ranges(centres.size(), chunk, 40 * static_cast<double>(sides.size()),
                  [&](std::size_t begin, std::size_t end) {
                    std::array<double, chunk> products{};
                    for (std::size_t row = begin; row < end; ++row) products[row - begin] = centres.mass(row);
                    for (const Side& side : sides) {
                      const Extent extent = kde.domain()[side.axis];
                      const double radius = axis_reach(kde.kernel(), kde.bandwidth(), side.axis);
                      for (std::size_t row = begin; row < end; ++row) {
                        if (products[row - begin] == 0) continue;
                        const double centre = centres.points()[row][side.axis];
                        const double rate = 1 / (radius * kde.scale(row));
                        double sum = 0;
                        side.interval.for_each_image(
                            extent, centre, centre, [&](double gap) { return law.tail(gap * rate) > 1e-17 * sum; },
                            [&](const Interval& image) { sum += image.mass(law, rate, centre); });
                        products[row - begin] *= sum;
                      }
                    }
                    sums[begin / chunk] = std::accumulate(products.begin(), products.end(), 0.0);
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
  if (!separates(kde)) return RaySum(kde, sides, kde.bandwidth(), axes, law(kde.dims()), atol).mass();
  const Bandwidth bandwidth = submatrix(kde.bandwidth(), axes);
  if (bandwidth.is_diagonal()) return product_mass(kde, sides, law(1));
  std::iota(axes.begin(), axes.end(), 0);
  return RaySum(kde, sides, bandwidth, axes, law(axes.size()), atol).mass();
}

inline void check_atol(double atol) {
  if (!(atol >= 1e-10 && atol <= 0.1)) throw std::invalid_argument("atol must be from 1e-10 to 0.1, not " + text(atol));
}

}  // namespace detail

/// The mass of each box from a row of `low` to that of `high`. Ends may be infinite, and an arc of a periodic axis runs
/// from low upward and may wrap.
///
/// In one dimension it is within the estimate's rtol. It is exact for a Gaussian or box kernel that is uncorrelated on
/// the axes that the box restricts. Otherwise it is integrated until four standard errors are within `atol`.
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
