// The lattice engine's approximation of one Gaussian pair: B-spline, sharpened Gaussian, B-spline.
// docs/accuracy.md derives the bounds.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <complex>
#include <numbers>
#include <vector>

namespace parzen::detail {

struct Stencil {
  std::size_t width = 0;  ///< Nodes that a point touches on each axis, which is the B-spline's order.
  double step = 0;        ///< Between nodes, in bandwidths.

  /// A bound on the relative error of a pair whose distance along one axis is r.
  double axis_error(double r) const {
    constexpr double spacing = 0.6;
    constexpr double turn = 2 * std::numbers::pi;
    static const std::array<double, 15> normal = [] {
      std::array<double, 15> weights{};
      for (std::size_t i = 0; i < weights.size(); ++i) {
        weights[i] = spacing * std::exp(-std::pow(spacing * static_cast<double>(i), 2) / 2) / std::sqrt(turn);
      }
      return weights;
    }();
    std::complex<double> first_alias = 0;
    std::complex<double> second_alias = 0;
    double cross_terms = 0;
    for (int i = -14; i <= 14; ++i) {
      const std::complex<double> frequency(spacing * i * step, r * step);
      if (std::abs(frequency.real()) > turn / 2) continue;
      const double weight = normal[static_cast<std::size_t>(std::abs(i))];
      const std::complex<double> alias = raised(frequency, turn - frequency, width);
      first_alias += weight * alias;
      second_alias += weight * raised(frequency, 2 * turn - frequency, width);
      cross_terms += weight * std::norm(alias);
    }
    // The taps end at the lattice's highest frequency, where dividing out the splines multiplies by (pi / 2)^(2 width).
    const double log_sharpening = 2 * static_cast<double>(width) * std::log(turn / 4);
    return 4.2 * std::abs(first_alias) + 6 * std::abs(second_alias) + 5 * cross_terms +
           std::exp(log_sharpening - std::pow(turn / 2 / step, 2) / 2) / 8;
  }

  /// The least e for which every pair in d dimensions errs by at most e (K(r) + K(depth)), where K is the Gaussian.
  double error_to(double depth, std::size_t d) const {
    // Out to r, an axis errs by at most at_zero + slope r^2, and such bounds add up over the axes.
    const double at_zero = axis_error(0);
    const double spacing = depth / 12;
    double slope = 0;
    double worst = 0;
    for (int i = 1; spacing * (i - 1) < std::max(depth, 6.0) + 3; ++i) {
      const double r = spacing * i;
      slope = std::max(slope, (axis_error(r) - at_zero) / (r * r));
      const double allowance = 1 + std::exp((std::pow(r - spacing, 2) - depth * depth) / 2);
      worst = std::max(worst, (static_cast<double>(d) * at_zero + slope * r * r) / allowance);
    }
    return worst;
  }

  /// About the coarsest stencil of this width whose error_to(depth, d) is at most `error`.
  static Stencil within(std::size_t width, double error, double depth, std::size_t d) {
    const auto order = static_cast<double>(width);
    // Beyond this step the two B-splines alone would be nearly as wide as the Gaussian.
    const double coarsest = std::min(0.55, std::sqrt(3.3 / order));
    Stencil stencil{width, std::min(coarsest, 1.5 * 2 * std::numbers::pi * std::pow(error / 4, 1 / order) / depth)};
    for (double excess = stencil.error_to(depth, d) / error; excess > 1; excess = stencil.error_to(depth, d) / error) {
      stencil.step *= std::max(0.995 * std::pow(excess, -0.9 / order), 0.94);
    }
    return stencil;
  }

  /// The convolution's weights at 0, 1, 2, ... steps, times exp(log_gain), until they are under exp(log_least).
  /// They are the Gaussian with both B-splines divided out of its Fourier transform.
  std::vector<double> taps(double log_least, double log_gain) const {
    constexpr double spacing = 0.4;
    struct Node {
      double weight, angle, sine, cosine;
    };
    std::vector<Node> nodes;
    for (int i = 0; (i + 0.5) * spacing < std::min(10.0, std::numbers::pi / step); ++i) {
      const double t = (i + 0.5) * spacing;
      const double angle = t * step / 2;
      nodes.push_back({2 * spacing * std::exp(-t * t / 2) / std::sqrt(2 * std::numbers::pi), angle, std::sin(angle),
                       std::cos(angle)});
    }
    std::vector<double> result;
    while (true) {
      const double x = static_cast<double>(result.size()) * step;
      const double b = x * step / 2;
      const double sinh = std::sinh(b);
      const double cosh = std::sqrt(1 + sinh * sinh);
      double sharpening = 0;
      double envelope = 0;
      for (const Node& node : nodes) {
        const std::complex<double> sine(node.sine * cosh, node.cosine * sinh);
        const std::complex<double> power = raised({node.angle, b}, sine, 2 * width);
        sharpening += node.weight * power.real();
        envelope += node.weight * (std::abs(power.real()) + std::abs(power.imag()));
      }
      if (std::log(envelope) - x * x / 2 < log_least) return result;
      result.push_back(sharpening * std::exp(log_gain - x * x / 2));
    }
  }

 private:
  /// (a / b)^power, for a multiple of 4.
  static std::complex<double> raised(std::complex<double> a, std::complex<double> b, std::size_t power) {
    std::complex<double> fourth = a * std::conj(b) / std::norm(b);
    fourth *= fourth;
    fourth *= fourth;
    std::complex<double> result = fourth;
    for (std::size_t done = 4; done < power; done += 4) result *= fourth;
    return result;
  }
};

}  // namespace parzen::detail
