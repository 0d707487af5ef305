// What a lattice must know of bounded and periodic axes to take in the images of its sources.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <optional>

#include "parzen/detail/engine/geometry.hpp"
#include "parzen/detail/simd/lattice.hpp"
#include "parzen/domain.hpp"

namespace parzen::detail {

/// Along an axis that the bandwidth does not correlate with the others, an image is a shift or a reversal of the
/// lattice's lines. The convolution then takes in the images, and one gather serves a query.
class LatticeEnds {
 public:
  /// All of space.
  LatticeEnds() = default;

  /// Nothing where some limited axis does not allow it, or where a lattice around the whole period would be wasteful.
  static std::optional<LatticeEnds> of(const Geometry& geometry, const Domain& domain) {
    const Sample& sample = geometry.sample();
    const double longest_period = sample.dims() > 1 ? 64 : std::max(4096.0, static_cast<double>(sample.size()) / 16);
    LatticeEnds ends;
    for (std::size_t k = 0; k < sample.dims(); ++k) {
      const Extent extent = domain[k];
      if (!extent.is_limited()) continue;
      const double overhang = std::max({extent.low - sample.low()[k], sample.high()[k] - extent.high, 0.0});
      const bool spans_images = sample.high()[k] >= extent.low + overhang && sample.low()[k] <= extent.high - overhang;
      const double h = geometry.bandwidth().per_axis()[k];
      const double width = extent.width() / h;
      if (!geometry.bandwidth().is_separate(k) || !spans_images || overhang > extent.width()) return std::nullopt;
      if (width < 0.01 || (extent.periodic && width > longest_period)) return std::nullopt;
      ends.axes_[k] = {extent, h, overhang / h};
    }
    return ends;
  }

  /// At least the number of a source's images that lie within `radius` bandwidths of a point, itself included.
  double images_within(double radius) const {
    double count = 1;
    for (const Axis& axis : axes_)
      count *= axis.extent.is_limited() ? 2 + 2 * radius * axis.h / axis.extent.width() : 1;
    return count;
  }

  /// Roughly what the images multiply the cost of visiting pairs by.
  double passes() const {
    double count = 1;
    for (const Axis& axis : axes_) count *= 1 + std::min(2.0, 10 * axis.h / axis.extent.width());
    return count;
  }

  /// The ends of an axis whose images come within `reach` of [low, high]. All are in bandwidths from `origin`.
  Extent near(std::size_t k, double origin, double low, double high, double reach) const {
    const Axis& axis = axes_[k];
    const Extent all{(axis.extent.low - origin) / axis.h, (axis.extent.high - origin) / axis.h, axis.extent.periodic};
    const bool below = low - reach < all.low + axis.overhang;
    const bool above = high + reach > all.high - axis.overhang;
    if (all.periodic) return below || above ? all : Extent{};
    return {below ? all.low : -infinity, above ? all.high : infinity};
  }

  /// How far the sources pass the ends, in bandwidths.
  double overhang(std::size_t k) const { return axes_[k].overhang; }

 private:
  struct Axis {
    Extent extent;
    double h = 1;
    double overhang = 0;
  };

  std::array<Axis, max_lattice_dims> axes_{};
};

}  // namespace parzen::detail
