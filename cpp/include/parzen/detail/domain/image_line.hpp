// The sum at a point that lies far from the sources along free axes, over its images on one closed axis.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <vector>

#include "parzen/detail/domain/images.hpp"

namespace parzen::detail {

/// Once whitened, the images lie on a line. Those near a source's foot on that line carry its whole term, however many
/// periods from the point they are. This visits every source, for a Gaussian or exponential kernel.
class ImageLine {
 public:
  ImageLine(const Geometry& geometry, const Extent& extent, std::size_t axis)
      : geometry_(geometry), extent_(extent), axis_(axis), direction_(geometry.dims()) {
    for (std::size_t j = axis; j < direction_.size(); ++j) {
      scale_ = std::hypot(scale_, direction_[j] = geometry.bandwidth().inverse_factor(j, axis));
    }
    for (double& part : direction_) part /= scale_;
  }

  /// Estimated nanoseconds on one core.
  static double cost(const Geometry& geometry) {
    return static_cast<double>(geometry.sample().size() * (12 + geometry.dims())) *
           (geometry.kernel().shape() == Shape::gaussian ? 1 : 8);
  }

  /// Without one copy of `left_out`.
  double log_sum(const double* point, RowIndex left_out) const {
    const Sample& sample = geometry_.sample();
    const std::size_t d = sample.dims();
    const double mirror_shift = -2 * (point[axis_] - extent_.low) * scale_;
    constexpr std::size_t chunk = 256;
    Buffer<double> offsets(chunk * d);
    const double margin = negligible + std::log(sample.count());
    Total total;
    for (std::size_t begin = 0; begin < sample.size(); begin += chunk) {
      const std::size_t count = std::min(chunk, sample.size() - begin);
      geometry_.offsets_from(point, begin, count, offsets.data());
      for (std::size_t row = begin; row < begin + count; ++row) {
        const double* offset = &offsets[(row - begin) * d];
        const double foot = std::inner_product(direction_.begin(), direction_.end(), offset, 0.0);
        double across2 = 0;
        for (std::size_t k = 0; k < d; ++k) across2 += std::pow(offset[k] - foot * direction_[k], 2);
        const double mass = sample.mass(row) - (row == left_out ? sample.weight(row) : 0);
        if (mass == 0 || !(log_kernel(across2) > total.log_unit - margin)) continue;
        add_images(std::log(mass), across2, foot, total);
        if (!extent_.periodic) add_images(std::log(mass), across2, foot - mirror_shift, total);
      }
      checkpoint();
    }
    return total.log_unit + std::log(total.sum);
  }

 private:
  /// A term this far below another, as a logarithm, adds nothing to it even when there are 10^5 such.
  static constexpr double negligible = 48;

  struct Total {
    double log_unit = -infinity;  ///< Of the largest term.
    double sum = 0;

    void add(double log_term) {
      const double ratio = std::exp(-std::abs(log_term - log_unit));
      sum = log_term > log_unit ? sum * ratio + 1 : sum + ratio;
      log_unit = std::max(log_unit, log_term);
    }
  };

  double log_kernel(double r2) const {
    return geometry_.kernel().shape() == Shape::gaussian ? -r2 / 2 : -std::sqrt(r2);
  }

  /// Outward from the image that is nearest to the foot.
  void add_images(double log_mass, double across2, double foot, Total& total) const {
    const double period = extent_.width() * scale_ * (extent_.periodic ? 1 : 2);
    const double nearest = std::remainder(foot, period);
    // Far out r^2 is too large to show what an image adds to it.
    const double r = std::sqrt(across2);
    const auto fall = [&](double along) {
      if (geometry_.kernel().shape() == Shape::gaussian) return along * along / 2;
      return along == 0 ? 0 : along * along / (r + std::sqrt(across2 + along * along));
    };
    const double least = fall(nearest);
    double sum = 1;
    std::size_t images = 0;
    for (const double step : {period, -period}) {
      for (double along = nearest + step; fall(along) - least < 37; along += step) {
        if (++images > Domain::max_images) refuse_images();
        sum += std::exp(least - fall(along));
      }
    }
    total.add(log_mass + log_kernel(across2) - least + std::log(sum));
  }

  const Geometry& geometry_;
  Extent extent_;
  std::size_t axis_;
  std::vector<double> direction_;
  double scale_ = 0;  ///< Bandwidths along the line for each unit of the axis.
};

}  // namespace parzen::detail
