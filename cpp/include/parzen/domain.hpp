// Where the data can lie: bounded and periodic axes.
#pragma once

#include <algorithm>
#include <cmath>
#include <initializer_list>
#include <span>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "parzen/column_error.hpp"
#include "parzen/detail/text.hpp"
#include "parzen/sample.hpp"

namespace parzen {

/// One axis. Mass that would pass a finite end is reflected there, or comes in at the other end if it is periodic.
struct Extent {
  double low = -detail::infinity;
  double high = detail::infinity;
  bool periodic = false;

  double width() const { return high - low; }
  bool is_limited() const { return low > -detail::infinity || high < detail::infinity; }
  /// Whether both ends are finite, so that a point has endless images.
  bool is_closed() const { return low > -detail::infinity && high < detail::infinity; }
  bool contains(double x) const { return x >= low && x <= high; }

  /// The point within the extent of which a finite x is an image.
  double fold(double x) const {
    if (contains(x)) return x;
    const double mirrored = x < low ? low + (low - x) : high - (x - high);
    if (!periodic && contains(mirrored)) return mirrored;  // however far the other end, it costs no digits
    const double period = periodic ? width() : 2 * width();
    double offset = std::fmod(std::fmod(x, period) - std::fmod(low, period), period);
    if (offset < 0) offset += period;
    return std::min(low + (offset > width() ? period - offset : offset), high);
  }

  /// The image of x that lies `cell` widths above the extent, or below it if that is negative.
  /// Only cells -1 to 1 exist unless the extent is closed.
  double image(double x, int cell) const {
    if (cell == 0) return x;
    if (!mirrors(cell)) return x + cell * width();
    if (cell < 0) return low - (x - low) + (cell == -1 ? 0 : (cell + 1) * width());
    return high + (high - x) + (cell == 1 ? 0 : (cell - 1) * width());
  }
  bool mirrors(int cell) const { return !periodic && cell % 2 != 0; }
  bool has_cell(int cell) const {
    return cell == 0 || is_closed() || (cell == -1 && low > -detail::infinity) ||
           (cell == 1 && high < detail::infinity);
  }
};

/// An extent for each axis. The default domain is all of space, in any dimension.
class Domain {
 public:
  /// The most images of one point or box that a sum may need.
  static constexpr std::size_t max_images = 100'000;

  Domain() = default;
  explicit Domain(std::initializer_list<Extent> extents) : Domain(std::vector<Extent>(extents)) {}
  explicit Domain(std::vector<Extent> extents) {
    for (const Extent& extent : extents) check(extent);
    const auto is_limited = [](const Extent& extent) { return extent.is_limited(); };
    if (std::any_of(extents.begin(), extents.end(), is_limited)) extents_ = std::move(extents);
  }

  bool is_limited() const { return !extents_.empty(); }
  Extent operator[](std::size_t axis) const { return is_limited() ? extents_.at(axis) : Extent{}; }

  /// The domain of some of the axes, in the order given.
  Domain of_axes(std::span<const std::size_t> axes) const {
    std::vector<Extent> extents;
    for (const std::size_t axis : axes) extents.push_back((*this)[axis]);
    return Domain(std::move(extents));
  }

  /// Refuses a sample with a row outside the bounds. Returns it, or a copy with its periodic axes wrapped into range.
  Sample admit(const Sample& sample) const {
    if (is_limited() && extents_.size() != sample.dims()) {
      throw std::invalid_argument("domain has " + std::to_string(extents_.size()) + " axes, but the data have " +
                                  std::to_string(sample.dims()));
    }
    bool wraps = false;
    for (std::size_t axis = 0; axis < extents_.size(); ++axis) {
      const Extent& extent = extents_[axis];
      if (extent.contains(sample.low()[axis]) && extent.contains(sample.high()[axis])) continue;
      if (!extent.periodic) refuse_outside(sample, axis);
      wraps = true;
    }
    return wraps ? wrapped(sample) : sample;
  }

 private:
  static std::string text(const Extent& extent) {
    return std::string("(") + detail::text(extent.low) + ", " + detail::text(extent.high) + ")";
  }

  static void check(const Extent& extent) {
    const std::string argument = extent.periodic ? "periodic" : "bounds";
    if (!(extent.low < extent.high)) {
      throw std::invalid_argument(argument + " must be (low, high) with low < high, not " + text(extent));
    }
    if (extent.periodic && !extent.is_closed()) {
      throw std::invalid_argument("periodic needs two finite ends, not " + text(extent));
    }
    for (const double end : {extent.low, extent.high}) {
      if (std::isfinite(end) && std::abs(end) > 1e300) {
        throw std::invalid_argument(argument + " " + text(extent) + " pass 1e300; leave an open end infinite");
      }
    }
  }

  [[noreturn]] void refuse_outside(const Sample& sample, std::size_t axis) const {
    std::size_t row = 0;
    while (extents_[axis].contains(sample.points()[row][axis])) ++row;
    const std::string place = "data has " + detail::text(sample.points()[row][axis]) + " at row " +
                              std::to_string(sample.input_row(row)) + ", ";
    const std::string cause = "outside the bounds " + text(extents_[axis]) + "; widen them or drop such rows";
    if (sample.dims() == 1) throw std::invalid_argument(place + cause);
    throw ColumnError(place, {axis}, ", " + cause);
  }

  Sample wrapped(const Sample& sample) const {
    const Points input = sample.input();
    std::vector<double> values(input[0], input[input.size()]);
    for (std::size_t axis = 0; axis < input.dims(); ++axis) {
      for (std::size_t at = axis; extents_[axis].periodic && at < values.size(); at += input.dims()) {
        values[at] = extents_[axis].fold(values[at]);
      }
    }
    std::vector<double> weights(sample.masses().empty() && sample.size() == input.size() ? 0 : input.size(), 0.0);
    std::vector<double> repeats(sample.count() > static_cast<double>(sample.size()) ? input.size() : 0, 0.0);
    for (std::size_t row = 0; row < sample.size(); ++row) {
      if (!weights.empty()) weights[sample.input_row(row)] = sample.weight(row);
      if (!repeats.empty()) repeats[sample.input_row(row)] = sample.repeat(row);
    }
    return Sample::owning(std::move(values), input.dims(), weights, std::move(repeats));
  }

  std::vector<Extent> extents_;
};

}  // namespace parzen
