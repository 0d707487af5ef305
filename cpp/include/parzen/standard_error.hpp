// The pointwise standard error of a kernel estimate.
#pragma once

#include <algorithm>
#include <cmath>
#include <numbers>
#include <span>
#include <stdexcept>
#include <utility>
#include <vector>

#include "parzen/detail/columns.hpp"
#include "parzen/kde.hpp"

namespace parzen {
namespace detail {

/// The estimate is a weighted mean of kernel values K_i, each summed over the point's images, so its variance is the
/// sum of p_i^2 (K_i - f)^2 for weights p_i that add up to 1. Expanded, that is three kernel sums which the engines
/// can take. Where they cancel they are taken again more precisely, if that pays. Points where they still cancel, or
/// where images have no such form, visit every source.
class RelativeVariance {
 public:
  /// `logs` are the log-densities at the points, which lie in the domain unless their density is zero.
  RelativeVariance(const Kde& kde, Points points, std::span<const double> logs)
      : kde_(kde), d_(kde.dims()), points_(points), logs_(logs) {}

  /// The variance over the density's square, wherever that is positive.
  std::vector<double> values() const {  // NOLINT(misc-no-recursion)
    const std::vector<double> squares = mean_squares();
    const std::vector<double> reweighted = logs_with_squared_weights();
    const double share = 1 / kde_.mixture().centres().effective_size();
    std::vector<double> result(points_.size(), 0.0);
    const double least_part = 1e4 * std::max(kde_.options().rtol, fine_rtol);
    std::vector<std::size_t> hard;
    std::vector<std::size_t> cancelled;
    for (std::size_t i = 0; i < result.size(); ++i) {
      if (!(logs_[i] > -infinity)) continue;
      result[i] = squares[i] + share * (reweighted.empty() ? -1 : 1 - 2 * std::exp(reweighted[i] - logs_[i]));
      if (!(squares[i] > 0 && result[i] > least_part * squares[i])) (squares[i] > 0 ? cancelled : hard).push_back(i);
    }
    if (cancelled.size() > 16 && kde_.sample().size() > 1024 && kde_.options().rtol > fine_rtol) {
      refine(cancelled, result);
    } else {
      hard.insert(hard.end(), cancelled.begin(), cancelled.end());
    }
    const RadialProfile* custom = kde_.kernel().custom();
    const bool serial = custom != nullptr && !custom->thread_safe();
    const double each = 10 * static_cast<double>(kde_.sample().size());
    parallel_ranges(hard.size(), chunk_for(each), serial ? 0 : each, [&](std::size_t begin, std::size_t end) {
      for (std::size_t i = begin; i < end; ++i) result[hard[i]] = by_source(hard[i]);
    });
    return result;
  }

 private:
  static constexpr std::size_t most_paired_images = 16;
  static constexpr double fine_rtol = 1e-9;

  void refine(std::span<const std::size_t> ids, std::span<double> result) const {  // NOLINT(misc-no-recursion)
    std::vector<double> some;
    for (const std::size_t i : ids) some.insert(some.end(), points_[i], points_[i + 1]);
    const Kde fine = kde_.with_rtol(fine_rtol);
    const std::vector<double> logs = fine.logpdf(Points(some, d_));
    const std::vector<double> found = RelativeVariance(fine, Points(some, d_), logs).values();
    for (std::size_t j = 0; j < ids.size(); ++j) result[ids[j]] = found[j];
  }

  /// Writes the point and its images that matter.
  Points images_of(std::size_t i, std::vector<double>& images) const {
    images.assign(points_[i], points_[i + 1]);
    const double log_error = logs_[i] + std::log(std::max(kde_.options().rtol / 8, 1e-17));
    if (kde_.image_sum() != nullptr && kde_.image_sum()->images().may_matter(points_[i], log_error)) {
      std::vector<double> point = images;
      kde_.image_sum()->images().for_each(point.data(), log_error, log_error - logs_[i],
                                          [&] { images.insert(images.end(), point.begin(), point.end()); });
    }
    return Points(images, d_);
  }

  /// No row may round to absent, or the rows would no longer match their scales.
  static Sample with_squared_weights(const Sample& sample) {
    std::vector<double> weights = weights_of(sample);
    if (weights.empty()) return sample;
    for (double& weight : weights) weight = std::max(weight * weight, 1e-300);
    return Sample::owning({sample.points()[0], sample.points()[sample.size()]}, sample.dims(), weights,
                          repeats_of(sample));
  }

  /// Nothing where the weights are equal.
  std::vector<double> logs_with_squared_weights() const {
    const Sample& centres = kde_.mixture().centres();
    if (centres.total_mass() == centres.count()) return {};
    KdeOptions options = kde_.options();
    options.adaptation.factors.resize(centres.size());
    for (std::size_t i = 0; i < centres.size(); ++i) {
      options.adaptation.factors[i] = std::max(centres.weight(i) / kde_.sample().weight(i) * centres.weight(i), 1e-300);
    }
    return Kde(kde_.sample(), kde_.bandwidth(), std::move(options)).logpdf(points_);
  }

  /// A kernel proportional to the square of the estimate's, and the multiple of the bandwidth at which it is.
  std::pair<Kernel, double> squared_kernel() const {
    const Kernel& kernel = kde_.kernel();
    if (kernel.shape() == Shape::gaussian) return {kernel, std::numbers::sqrt2 / 2};
    if (kernel.shape() == Shape::exponential) return {kernel, 0.5};
    if (kernel.shape() == Shape::box || kernel.shape() == Shape::tophat) return {kernel, 1};
    if (kernel.shape() == Shape::epanechnikov) return {Shape::biweight, 1};
    const double log_height = kernel.log_roughness(d_) + kernel.log_volume(d_);
    const auto square = [kernel, log_height](std::span<double> radii) {
      log_profile(kernel, radii);
      for (double& value : radii) value = std::exp(2 * (value - (kernel.custom() != nullptr ? log_height : 0)));
    };
    return {Kernel::radial_batch(square, kernel.custom() == nullptr || kernel.custom()->thread_safe()), 1};
  }

  double distance2(const double* a, const double* b) const {
    const Bandwidth& bandwidth = kde_.bandwidth();
    double sum = 0;
    for (std::size_t i = 0; i < d_; ++i) {
      double u = 0;
      for (std::size_t j = bandwidth.is_diagonal() ? i : 0; j <= i; ++j)
        u += bandwidth.inverse_factor(i, j) * (a[j] - b[j]);
      sum += u * u;
    }
    return sum;
  }

  /// The sum of p_i^2 K_i^2 over f^2, or zero where it is not known. The product of Gaussians at two images is the
  /// squared Gaussian at their midpoint, times a factor that depends on their distance alone.
  std::vector<double> mean_squares() const {
    struct Pair {
      std::size_t point;
      double distance2, count;
    };
    const std::size_t most_images = kde_.kernel().shape() == Shape::gaussian ? most_paired_images : 1;
    std::vector<Pair> pairs;
    std::vector<double> midpoints;
    std::vector<double> scratch;
    for (std::size_t i = 0; i < points_.size(); ++i) {
      const Points images = logs_[i] > -infinity ? images_of(i, scratch) : Points();
      for (std::size_t a = 0; a < images.size() && images.size() <= most_images; ++a) {
        for (std::size_t b = 0; b <= a; ++b) {
          pairs.push_back({i, a == b ? 0 : distance2(images[a], images[b]), a == b ? 1.0 : 2.0});
          for (std::size_t k = 0; k < d_; ++k) midpoints.push_back(images[a][k] + (images[b][k] - images[a][k]) / 2);
        }
      }
      if (i % 256 == 0) checkpoint();
    }
    std::vector<double> squares(points_.size(), 0.0);
    const auto [kernel, stretch] = squared_kernel();
    for (const Layer& layer : kde_.mixture().layers()) {
      const Geometry& geometry = layer.sum.geometry();
      const Kde squared(with_squared_weights(geometry.sample()), geometry.bandwidth().scaled(stretch),
                        {.kernel = kernel, .rtol = kde_.options().rtol});
      const std::vector<double> logs = squared.logpdf(Points(midpoints, d_));
      const double log_factor = 2 * std::log(layer.share) - std::log(geometry.sample().effective_size()) +
                                kde_.kernel().log_roughness(d_) - geometry.bandwidth().log_det();
      const double rate = std::pow(kde_.bandwidth().per_axis()[0] / geometry.bandwidth().per_axis()[0], 2) / 4;
      for (std::size_t j = 0; j < pairs.size(); ++j) {
        const Pair& pair = pairs[j];
        squares[pair.point] +=
            pair.count * std::exp(log_factor + logs[j] - rate * pair.distance2 - 2 * logs_[pair.point]);
      }
    }
    return squares;
  }

  /// Adds p_i K_i / f at one image, for each row of a layer.
  void add_parts(const Layer& layer, const double* image, double log_density, double* parts) const {
    const Geometry& geometry = layer.sum.geometry();
    const Points sources = geometry.sources();
    std::vector<double> point(d_);
    geometry.to_frame(Points(image, 1, d_), nullptr, 1, point.data());
    Buffer<double> radii;
    for (std::size_t begin = 0; begin < sources.size(); begin += radii.size()) {
      radii.resize(std::min<std::size_t>(8192, sources.size() - begin));
      for (std::size_t j = 0; j < radii.size(); ++j) {
        double r2 = 0;
        for (std::size_t k = 0; k < d_; ++k) {
          const double u = (point[k] - sources[begin + j][k]) * geometry.scale()[k];
          r2 = geometry.form() == Form::largest ? std::max(r2, u * u) : r2 + u * u;
        }
        radii[j] = std::sqrt(r2);
      }
      log_profile(kde_.kernel(), radii);
      for (std::size_t j = 0; j < radii.size(); ++j) {
        const double log_ratio = radii[j] + layer.log_factor - log_density;
        if (log_ratio > -100) parts[begin + j] += geometry.sample().weight(begin + j) * std::exp(log_ratio);
      }
      checkpoint();
    }
  }

  double by_source(std::size_t i) const {
    std::vector<double> scratch;
    const Points images = images_of(i, scratch);
    std::vector<double> parts(kde_.sample().size(), 0.0);
    const auto for_each_row = [&](const auto& body) {
      const double* part = parts.data();
      for (const Layer& layer : kde_.mixture().layers()) {
        const Sample& rows = layer.sum.geometry().sample();
        const double unit = layer.share / rows.total_mass();
        for (std::size_t j = 0; j < rows.size(); ++j) body(*part++, unit * rows.weight(j), rows.repeat(j));
      }
    };
    double* first = parts.data();
    for (const Layer& layer : kde_.mixture().layers()) {
      for (std::size_t a = 0; a < images.size(); ++a) add_parts(layer, images[a], logs_[i], first);
      first += layer.sum.geometry().sample().size();
    }
    double mean = 0;
    double variance = 0;
    for_each_row([&](double part, double, double copies) { mean += copies * part; });
    for_each_row(
        [&](double part, double p, double copies) { variance += copies * (part - p * mean) * (part - p * mean); });
    return variance;
  }

  const Kde& kde_;
  std::size_t d_;
  Points points_;
  std::span<const double> logs_;
};

}  // namespace detail

/// How much the density at each point would vary between samples, at this bandwidth and adaptation. It leaves out the
/// bias. With equal weights it is the standard deviation of the kernel values, with n - 1, over sqrt(n).
inline void standard_error(const Kde& kde, Points points, std::span<double> result) {
  const double size = kde.mixture().centres().effective_size();
  if (!(size > 1)) throw std::invalid_argument("stderr needs data with at least two observations");
  const Kde precise = kde.with_rtol(std::min(kde.options().rtol, 1e-6));  // the variance is a difference of sums
  precise.logpdf(points, result);
  detail::Buffer<double> moved;
  if (kde.image_sum() != nullptr) points = kde.image_sum()->within_domain(points, moved);
  const std::vector<double> variances = detail::RelativeVariance(precise, points, result).values();
  for (std::size_t i = 0; i < result.size(); ++i) {
    result[i] = std::exp(result[i]) * std::sqrt(variances[i] * size / (size - 1));
  }
}

}  // namespace parzen
