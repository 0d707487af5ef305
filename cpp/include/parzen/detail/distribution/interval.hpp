// Intervals of one axis, and their images.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <span>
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

  static constexpr std::size_t batch = 256;

  /// Adds to sums[i] the mass here of the kernel at centres[i] with radius 1 / rates[i], for up to `batch` rows listed.
  void add_masses(const RadialLaw& law, const double* centres, const double* rates, std::span<const RowIndex> rows,
                  double* sums) const {
    std::array<double, 2 * batch> ends;
    std::array<double, 2 * batch> tails;
    for (std::size_t j = 0; j < rows.size(); ++j) {
      ends[2 * j] = (low - centres[rows[j]]) * rates[rows[j]];
      ends[2 * j + 1] = (high - centres[rows[j]]) * rates[rows[j]];
    }
    std::fill(ends.data() + 2 * rows.size(), ends.data() + round_up(2 * rows.size(), max_lanes), 0.0);
    law.tails(ends.data(), 2 * rows.size(), tails.data());
    for (std::size_t j = 0; j < rows.size(); ++j) {
      // Without branches: the mass below t is 1 - tail for a positive t, and the tail otherwise.
      const double straddles = static_cast<double>(std::signbit(ends[2 * j]) != std::signbit(ends[2 * j + 1]));
      const double found =
          straddles + (std::copysign(tails[2 * j], ends[2 * j]) - std::copysign(tails[2 * j + 1], ends[2 * j + 1]));
      const bool cancels = found < 1e-2 * std::max(tails[2 * j], tails[2 * j + 1]);
      sums[rows[j]] += cancels ? mass(law, rates[rows[j]], centres[rows[j]]) : found;
    }
  }

  /// Calls body(image) on the interval and then on its images, outward on each side until one has passed the
  /// centres [first, last] by a gap of which `reaches` is false, and for at most `cells`.
  template <class Reaches, class Body>
  void for_each_image(const Extent& extent, double first, double last, const Reaches& reaches, const Body& body,
                      int cells = FarField::endless) const {
    // An interval that starts at a bound goes on as its mirror image, which halves the number of ends.
    const auto joins = [&](int side, bool touches) { return touches && extent.has_cell(side) && extent.mirrors(side); };
    const int partner =
        cells != FarField::endless ? 0 : (joins(-1, low == extent.low) ? -1 : (joins(1, high == extent.high) ? 1 : 0));
    const auto piece = [&](int cell) {
      const Interval own = image(extent, cell);
      if (partner == 0) return own;
      const Interval other = image(extent, cell + partner);
      return Interval{std::min(own.low, other.low), std::max(own.high, other.high), 2 * width};
    };
    body(piece(0));
    for (const int step : {partner == 0 ? 1 : 2, partner == 0 ? -1 : -2}) {
      for (int cell = step; extent.has_cell(cell) && std::abs(cell) <= cells; cell += step) {
        const Interval next = piece(cell);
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
