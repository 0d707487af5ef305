// Kernel shapes and their constants in any dimension.
#pragma once

#include <array>
#include <cmath>
#include <limits>
#include <memory>
#include <numbers>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

#include "parzen/detail/radial_profile.hpp"

namespace parzen {

enum class Shape : unsigned char {
  gaussian,
  box,
  tophat,
  epanechnikov,
  biweight,
  triweight,
  triangular,
  cosine,
  exponential,
  custom
};

/// The names of the built-in shapes, in the order of Shape.
inline constexpr std::array<std::string_view, 9> kernel_names{
    "gaussian", "box", "tophat", "epanechnikov", "biweight", "triweight", "triangular", "cosine", "exponential"};

/// A kernel is a profile of the radius r, over its volume. The radius is |u|, except for the box, whose radius is
/// 2 max |u_k|. Every built-in profile is 1 at the origin.
class Kernel {
 public:
  Kernel() = default;
  Kernel(Shape shape) : shape_(shape) {  // NOLINT(google-explicit-constructor)
    if (shape == Shape::custom) throw std::invalid_argument("make a custom kernel with Kernel::radial");
  }

  static Kernel named(std::string_view name) {
    std::string known;
    for (std::size_t i = 0; i < kernel_names.size(); ++i) {
      if (kernel_names[i] == name) return static_cast<Shape>(i);
      known += std::string(kernel_names[i]) + ", ";
    }
    throw std::invalid_argument("kernel '" + std::string(name) + "' is unknown; use " + known + "or a function of r");
  }

  /// A non-negative, integrable function of r, at any scale. Several threads may call it at once.
  template <class Profile>
  static Kernel radial(Profile profile) {
    const auto each = [profile](std::span<double> radii) {
      for (double& r : radii) r = profile(r);
    };
    return radial_batch(each, true);
  }

  /// The same for a function that replaces many radii by their values at once.
  static Kernel radial_batch(detail::RadialProfile::Function function, bool thread_safe) {
    Kernel kernel;
    kernel.shape_ = Shape::custom;
    kernel.custom_ = std::make_shared<const detail::RadialProfile>(std::move(function), thread_safe);
    return kernel;
  }

  Shape shape() const { return shape_; }
  std::string_view name() const { return custom_ ? "custom" : kernel_names[static_cast<std::size_t>(shape_)]; }
  /// The user's profile, or null for a built-in shape.
  const detail::RadialProfile* custom() const { return custom_.get(); }

  /// The radius beyond which the kernel is zero, which may be infinite.
  double support() const {
    if (custom_) return custom_->support();
    return shape_ == Shape::gaussian || shape_ == Shape::exponential ? std::numeric_limits<double>::infinity() : 1;
  }

  /// p for a built-in profile that falls to zero at r = 1 as (1 - r)^p.
  int rim_order() const {
    if (shape_ == Shape::box || shape_ == Shape::tophat) return 0;
    if (shape_ == Shape::biweight) return 2;
    return shape_ == Shape::triweight ? 3 : 1;
  }

  /// log of the profile's integral over d dimensions.
  double log_volume(std::size_t d) const {
    const double volume = log_integral(d, 0, 1);
    if (std::isfinite(volume)) return volume;
    throw std::invalid_argument("kernel is not integrable in " + std::to_string(d) +
                                " dimension(s); it must fall faster than r^-(d + 1/2)");
  }

  /// The variance along one axis, which may be infinite.
  double variance(std::size_t d) const {
    if (shape_ == Shape::box) return 1.0 / 12;
    return std::exp(log_integral(d, 2, 1) - log_volume(d)) / static_cast<double>(d);
  }

  /// log of the integral of the normalised kernel's square.
  double log_roughness(std::size_t d) const { return log_integral(d, 0, 2) - 2 * log_volume(d); }

  /// This kernel's h over the Gaussian h that smooths as much: the ratio of their asymptotically best bandwidths.
  /// A kernel of infinite variance is matched by the radius that holds half its mass instead.
  double equivalent_scale(std::size_t d) const {
    if (shape_ == Shape::gaussian) return 1;
    const auto dims = static_cast<double>(d);
    const double log_ratio = log_roughness(d) - Kernel().log_roughness(d) - 2 * std::log(variance(d));
    if (std::isfinite(log_ratio)) return std::exp(log_ratio / (dims + 4));
    return std::sqrt(dims * std::pow(1 - 2 / (9 * dims), 3)) / custom_->median_radius(d);
  }

 private:
  static double log_beta(double a, double b) { return std::lgamma(a) + std::lgamma(b) - std::lgamma(a + b); }

  /// log of the integral of r^moment profile(r)^power over d dimensions.
  double log_integral(std::size_t d, int moment, int power) const {
    if (shape_ == Shape::box) return 0;
    const auto dims = static_cast<double>(d);
    if (shape_ == Shape::gaussian) {
      return dims / 2 * std::log(2 * std::numbers::pi / power) + (moment == 2 ? std::log(dims) : 0);
    }
    const double log_sphere = std::numbers::ln2 + dims / 2 * std::log(std::numbers::pi) - std::lgamma(dims / 2);
    return log_sphere + log_radial_integral(dims + moment, power);
  }

  /// log of the integral of r^(order - 1) profile(r)^power over r > 0.
  double log_radial_integral(double order, int power) const {
    switch (shape_) {
      case Shape::custom:
        return custom_->log_integral(order, power);
      case Shape::exponential:
        return std::lgamma(order) - order * std::log(power);
      case Shape::triangular:
        return log_beta(order, power + 1);
      case Shape::cosine:
        return std::log(cosine_integral(order, power));
      default:
        return log_beta(order / 2, rim_order() * power + 1) - std::numbers::ln2;
    }
  }

  /// With t = 1 - r the profile is sin(pi t / 2) and its square (1 - cos(pi t)) / 2. Their series integrate by terms.
  static double cosine_integral(double order, int power) {
    const double rate = power * std::numbers::pi / 2;
    double term = power == 1 ? rate / (order * (order + 1)) : rate * rate / (2 * order * (order + 1) * (order + 2));
    double sum = 0;
    for (int k = power; k < 40; k += 2) {
      sum += term;
      term *= -rate * rate / ((order + k + 1) * (order + k + 2));
    }
    return sum;
  }

  Shape shape_ = Shape::gaussian;
  std::shared_ptr<const detail::RadialProfile> custom_;
};

}  // namespace parzen
