// The line along which the images of one short, closed axis lie, for a Gaussian kernel with any matrix.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <vector>

#include "parzen/detail/engine/kernel_sum.hpp"
#include "parzen/domain.hpp"

namespace parzen::detail {

/// Once whitened, the images of every point lie along one direction. A place is a coordinate in that direction, in
/// bandwidths from the middle of the sources' places.
class ShortAxis {
 public:
  /// Up to this size of a place and twice it for the period, the series of ImageRule stay in the range of doubles.
  static constexpr double max_place = 12;

  /// On a long axis few queries need images.
  static bool may_apply(const Geometry& geometry, const Extent& extent, std::size_t axis) {
    if (geometry.kernel().shape() != Shape::gaussian || !extent.is_closed()) return false;
    const double period = cycle(extent) * scale_of(geometry.bandwidth(), axis);
    return period >= 0.25 && period <= 2 * max_place;
  }

  ShortAxis(const KernelSum& sum, const Extent& extent, std::size_t axis)
      : extent_(extent),
        axis_(axis),
        origin_(sum.geometry().sample().points()[0]),
        scale_(scale_of(sum.geometry().bandwidth(), axis)),
        max_size_(std::max(sum.tolerance() / 8, 2e-13) / (32 * epsilon)),
        places_(sum.geometry().sample().size()) {
    const Bandwidth& bandwidth = sum.geometry().bandwidth();
    for (std::size_t k = 0; k < bandwidth.dims(); ++k) {
      const double slope = precision(bandwidth, axis, k) / scale_;
      if (slope != 0) slopes_.push_back({k, slope});
    }
    const Points sources = sum.geometry().sample().points();
    const auto each = static_cast<double>(slopes_.size());
    parallel_ranges(places_.size(), chunk_for(each), each, [&](std::size_t begin, std::size_t end) {
      for (std::size_t i = begin; i < end; ++i) places_[i] = place_of(sources[i]);
    });
    const auto [least, most] = std::ranges::minmax(places_);
    middle_ = (least + most) / 2;
    half_range_ = (most - least) / 2;
    for (double& place : places_) place -= middle_;
  }

  bool is_periodic() const { return extent_.periodic; }
  /// Between images that are not mirrored in each other.
  double period() const { return cycle(extent_) * scale_; }
  /// The largest size of a source's place.
  double half_range() const { return half_range_; }
  double source_place(RowIndex row) const { return places_[row]; }

  /// Infinite where rounding would spoil it.
  double place_of(const double* point) const {
    double place = 0;
    double size = 0;
    for (const Slope& slope : slopes_) {
      const double term = slope.value * (point[slope.axis] - origin_[slope.axis]);
      place += term;
      size += std::abs(term);
    }
    return size <= max_size_ ? place - middle_ : infinity;
  }

  /// How far a point's place moves when it is mirrored in the low end.
  double mirror_shift(const double* point) const { return -2 * (point[axis_] - extent_.low) * scale_; }

 private:
  struct Slope {
    std::size_t axis;
    double value;
  };

  static double cycle(const Extent& extent) { return extent.periodic ? extent.width() : 2 * extent.width(); }

  /// An entry of the inverse of H.
  static double precision(const Bandwidth& bandwidth, std::size_t a, std::size_t b) {
    const std::size_t end = bandwidth.is_diagonal() ? a + 1 : bandwidth.dims();
    double sum = 0;
    for (std::size_t j = a; j < end; ++j) sum += bandwidth.inverse_factor(j, a) * bandwidth.inverse_factor(j, b);
    return sum;
  }

  static double scale_of(const Bandwidth& bandwidth, std::size_t axis) {
    return std::sqrt(precision(bandwidth, axis, axis));
  }

  Extent extent_;
  std::size_t axis_;
  const double* origin_;
  double scale_, max_size_;
  double middle_ = 0, half_range_ = 0;
  std::vector<Slope> slopes_;
  Buffer<double> places_;
};

}  // namespace parzen::detail
