// Intervals of one axis, and their images.
#pragma once

#include <algorithm>
#include <cmath>
#include <stdexcept>

#include "parzen/detail/distribution/radial_law.hpp"
#include "parzen/detail/domain/images.hpp"

namespace parzen::detail {

struct Interval {
  double low, high;
  double width = high - low;  ///< Kept apart, because the ends of a narrow interval's image are rounded.

  /// The part of [low, high] within an extent. On a periodic one it is the arc from low upward to high.
  static Interval within(const Extent& extent, double low, double high) {
    if (extent.periodic && std::isfinite(low) && std::isfinite(high)) {
      const bool wraps = low > high;
      if (high - low >= extent.width()) return {extent.low, extent.high};
      const double start = extent.fold(low);
      const double end = extent.fold(high);
      if (low == high || (wraps && start == end)) return {start, start};
      if (start < end) return {start, end};
      return {start, end + extent.width(), (extent.high - start) + (end - extent.low)};
    }
    if (low > high) {
      throw std::invalid_argument("low must not be above high, but " + text(low) + " is above " + text(high));
    }
    low = std::max(low, extent.low);
    high = std::min(high, extent.high);
    return low < high ? Interval{low, high} : Interval{0, 0};
  }

  bool covers(const Extent& extent) const { return low <= extent.low && high >= extent.high; }

  Interval image(const Extent& extent, int cell) const {
    const double from = extent.image(low, cell);
    const double to = extent.image(high, cell);
    return extent.mirrors(cell) ? Interval{to, from, width} : Interval{from, to, width};
  }

  /// The distance to [first, last]. Where they overlap it is not positive.
  double gap(double first, double last) const { return std::max(low - last, first - high); }

  /// The mass here of a kernel of this radius, centred `offset` above `origin`.
  double mass(const RadialLaw& law, double per_radius, double origin, double offset = 0) const {
    return law.mass((low - origin - offset) * per_radius, (high - origin - offset) * per_radius, width * per_radius);
  }

  /// Calls body(image) on the interval and then on its images, outward on each side until one has passed the
  /// centres [first, last] by a gap of which `reaches` is false, and for at most `cells`.
  template <class Reaches, class Body>
  void for_each_image(const Extent& extent, double first, double last, const Reaches& reaches, const Body& body,
                      int cells = FarField::endless) const {
    body(*this);
    for (const int step : {1, -1}) {
      for (int cell = step; extent.has_cell(cell) && std::abs(cell) <= cells; cell += step) {
        const Interval next = image(extent, cell);
        const double passed = step > 0 ? next.low - last : first - next.high;
        if (passed > 0 && !reaches(passed)) break;
        if (2 * static_cast<std::size_t>(std::abs(cell)) > Domain::max_images) refuse_images();
        body(next);
      }
    }
  }

  /// A bound on a kernel's mass in the images from `gap` on. Where the kernel falls, each image holds no more than
  /// its share of the width before it.
  double mass_from(const RadialLaw& law, double per_radius, const Extent& extent, double gap) const {
    const double all = law.tail(gap * per_radius);
    if (all == 0 || !(gap > 2 * extent.width())) return all;
    return std::min(all, law.tail((gap - 2 * extent.width()) * per_radius) * width / extent.width());
  }
};

}  // namespace parzen::detail
