// Which mirror images and periodic copies of a point can matter to the density there.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <stdexcept>
#include <vector>

#include "parzen/detail/domain/far_field.hpp"
#include "parzen/detail/engine/mixture.hpp"
#include "parzen/detail/log_profile.hpp"
#include "parzen/domain.hpp"

namespace parzen::detail {

[[noreturn]] inline void refuse_images() {
  throw std::invalid_argument(
      "bounds and periodic need more than the limit of 100000 images of one point here; use a smaller bandwidth, a "
      "kernel with lighter tails, a larger rtol, or fewer bounded axes");
}

/// An image's gap is its distance from the box around the centres, over the limited axes and in kernel radii.
/// A table bounds the density that all the images beyond a gap can add together.
class Images {
 public:
  struct Axis {
    Extent extent;
    std::size_t index;
    double first, last;  ///< Of the centres.
    double unit;         ///< Turns a length into a gap.

    double gap(double x) const { return std::max({first - x, x - last, 0.0}) * unit; }
  };

  /// `tolerance` is the share of the density by which the far field may be off.
  Images(const Mixture& mixture, const Domain& domain, double tolerance) : far_field_(mixture, domain[0], tolerance) {
    const Geometry& widest = mixture.layers().back().sum.geometry();
    shape_ = widest.kernel().shape();
    for (const Layer& layer : mixture.layers()) {
      log_peak_ = log_add(log_peak_, layer.log_factor + std::log(layer.sum.geometry().sample().total_mass()));
    }
    for (std::size_t k = 0; k < widest.dims(); ++k) {
      if (!domain[k].is_limited()) continue;
      axes_.push_back({domain[k], k, mixture.centres().low()[k], mixture.centres().high()[k],
                       1 / axis_reach(widest.kernel(), widest.bandwidth(), k)});
    }
    std::stable_partition(axes_.begin(), axes_.end(), [](const Axis& axis) { return axis.extent.is_closed(); });
    const double overlap = shape_ == Shape::box ? static_cast<double>(axes_.size()) : correlation(widest.bandwidth());
    for (Axis& axis : axes_) {
      axis.unit /= std::sqrt(overlap);
      if (axis.extent.is_closed()) log_least_ -= std::pow(axis.extent.width() * axis.unit, 2) / 2;
    }
    if (shape_ != Shape::gaussian || !widest.bandwidth().is_diagonal()) log_least_ = -infinity;
    tabulate(widest.kernel(), widest.dims());
  }

  /// What stands in for the images that are never listed.
  const FarField& far_field() const { return far_field_; }
  const std::vector<Axis>& axes() const { return axes_; }
  /// log of what turns a profile's value into a density.
  double log_peak() const { return log_peak_; }
  /// Whether the kernel is a product over the axes of Gaussians.
  bool is_product() const { return log_least_ > -infinity; }
  double log_least() const { return log_least_; }

  /// log of a bound on the profile summed over the images with at least this squared gap.
  /// Past the table's end, the logarithm of a Gaussian's falls as gap^2 and that of an exponential's as gap.
  double log_tail(double gap2) const {
    const auto last = static_cast<std::int64_t>(tails_.size()) - 1;
    const double tail =
        tails_[static_cast<std::size_t>(std::clamp<std::int64_t>(rung_of(gap2) - first_rung_, 0, last))];
    const double excess = std::max(gap2 * per_end2_, 1.0);
    return tail * (shape_ == Shape::exponential ? std::sqrt(excess) : excess);
  }

  /// A gap from which on log_tail is at most `level`.
  double reach(double level) const {
    const auto rung = std::partition_point(tails_.begin(), tails_.end(), [&](double tail) { return tail > level; });
    if (rung != tails_.end()) return std::sqrt(gap2_of(first_rung_ + (rung - tails_.begin())));
    const double excess = level / tails_.back();
    return (shape_ == Shape::exponential ? excess : std::sqrt(excess)) / std::sqrt(per_end2_);
  }

  double gap2(const double* point) const {
    double sum = 0;
    for (const Axis& axis : axes_) sum += std::pow(axis.gap(point[axis.index]), 2);
    return sum;
  }

  /// A quick test, for a point in the domain: false where its images add less than exp(log_error) in all.
  bool may_matter(const double* point, double log_error) const {
    double gap = infinity;
    for (const Axis& axis : axes_) {
      const double x = point[axis.index];
      const double nearest = std::min(axis.first - axis.extent.image(x, -1), axis.extent.image(x, 1) - axis.last);
      gap = std::min(gap, nearest * axis.unit);
    }
    return log_tail(gap > 0 ? gap * gap : 0) > log_error - log_peak_;
  }

  /// Calls body() with `point` changed in place to each of its images, itself excepted. Those passed over add at most
  /// exp(log_error), and exp(log_share) of the density besides. Stops and returns false if they are more than `most`.
  template <class Body>
  bool for_each(double* point, double log_error, double log_share, const Body& body,
                std::size_t most = SIZE_MAX) const {
    const double level = log_error - log_peak_;
    Walk walk{point, level, std::max(level, log_least_ + log_share), most};
    visit(walk, 0, 0, false, body);
    return walk.images <= most;
  }

 private:
  struct Walk {
    double* point;
    double level, closed_level;
    std::size_t most;
    std::size_t images = 0;
  };

  /// A double's leading bits number the rungs of a ladder with 16 to the octave.
  static constexpr int rung_shift = 48;
  static std::int64_t rung_of(double gap2) { return std::bit_cast<std::int64_t>(gap2) >> rung_shift; }
  static double gap2_of(std::int64_t rung) { return std::bit_cast<double>(rung << rung_shift); }

  template <class Body>
  // NOLINTNEXTLINE(misc-no-recursion)
  void visit(Walk& walk, std::size_t depth, double gap2, bool moved, const Body& body) const {
    const Axis& axis = axes_[depth];
    const double level = axis.extent.is_closed() ? walk.closed_level : walk.level;
    double& coordinate = walk.point[axis.index];
    const double x = coordinate;
    for (const int step : {1, -1}) {
      for (int cell = std::min(step, 0); axis.extent.has_cell(cell) && std::abs(cell) <= far_field_.cells;
           cell += step) {
        if (walk.images > walk.most) break;
        coordinate = axis.extent.image(x, cell);
        const double gap = axis.gap(coordinate);
        const bool matters = log_tail(gap2 + gap * gap) > level;
        if (!matters && (step > 0 ? coordinate >= axis.first : coordinate <= axis.last)) break;
        if (matters && depth + 1 < axes_.size()) {
          visit(walk, depth + 1, gap2 + gap * gap, moved || cell != 0, body);
        } else if (++walk.images > Domain::max_images) {
          refuse_images();
        } else if (matters && (moved || cell != 0)) {
          body();
        }
      }
    }
    coordinate = x;
  }

  /// At least the largest eigenvalue of the bandwidth's correlations among the limited axes.
  double correlation(const Bandwidth& bandwidth) const {
    double largest = 1;
    for (std::size_t i = 0; i < axes_.size() && !bandwidth.is_diagonal(); ++i) {
      double sum = 0;
      for (const Axis& other : axes_) sum += std::abs(bandwidth.matrix(axes_[i].index, other.index)) * other.unit;
      largest = std::max(largest, sum * axes_[i].unit);
    }
    return largest;
  }

  /// log of at least the number of images within a gap.
  double log_count(double gap) const {
    double sum = 0;
    for (const Axis& axis : axes_) {
      const double length = 2 * gap / axis.unit + (axis.last - axis.first);
      sum += axis.extent.is_closed() ? std::log(length / axis.extent.width() + 2) : std::numbers::ln2;
    }
    return sum;
  }

  /// At least log_add, by under 0.05, and cheaper: 1 / log(1 + exp(-x)) >= exp(x) + 1 / log(2) - 1 for x >= 0.
  static double log_add_above(double a, double b) {
    const double x = std::abs(a - b);
    return std::max(a, b) + (x < 40 ? 1 / (std::numbers::log2e + x + x * x * (0.5 + x * (1.0 / 6))) : 0);
  }

  void tabulate(const Kernel& kernel, std::size_t dims) {
    const RadialProfile* custom = kernel.custom();
    const double scale = custom != nullptr ? custom->median_radius(dims) : 1;
    const double far = (shape_ == Shape::gaussian ? 14 : 256) * static_cast<double>(axes_.size());
    const double end = std::min(kernel.support() * 1.1, custom != nullptr ? scale * 0x1p70 : far);
    first_rung_ = rung_of(scale * scale / 2);
    tails_.resize(static_cast<std::size_t>(rung_of(end * end) - first_rung_ + 1));
    const auto gap_at = [&](std::size_t i) { return std::sqrt(gap2_of(first_rung_ + static_cast<std::int64_t>(i))); };
    for (std::size_t i = 1; i < tails_.size(); ++i) tails_[i] = gap_at(i) * (1 - 1e-6);
    per_end2_ = 1 / std::pow(gap_at(tails_.size()), 2);
    log_profile(kernel, tails_);
    if (custom != nullptr) {  // a user's profile may rise again, and may peak before the first rung
      tails_.back() = -infinity;
      tails_.front() = infinity;
    }
    double height = -infinity;
    double tail = -infinity;
    double count = log_count(gap_at(tails_.size()));
    for (std::size_t i = tails_.size(); i-- > 0;) {
      height = std::max(height, tails_[i]);
      if (i % 8 == 0) count = log_count(gap_at(i + 1));
      tails_[i] = tail = log_add_above(tail, height + count);
    }
  }

  FarField far_field_;
  std::vector<Axis> axes_;  ///< The closed ones first.
  Shape shape_;
  double log_peak_ = -infinity;
  /// A product kernel has an image within one width on each closed axis, so its factor on those is at least this.
  double log_least_ = 0;
  std::int64_t first_rung_ = 0;
  double per_end2_ = 0;
  std::vector<double> tails_;
};

}  // namespace parzen::detail
