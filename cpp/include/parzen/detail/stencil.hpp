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
    constexpr double spacing = 0.75;
    constexpr double turn = 2 * std::numbers::pi;
    static const std::array<double, 21> normal = [] {
      std::array<double, 21> weights{};
      for (std::size_t i = 0; i < weights.size(); ++i) {
        weights[i] = spacing * std::exp(-std::pow(spacing * (static_cast<double>(i) - 10), 2) / 2) / std::sqrt(turn);
      }
      return weights;
    }();
    double aliases = 0;
    for (std::size_t i = 0; i < normal.size(); ++i) {
      const double real = std::min(spacing * (static_cast<double>(i) - 10) * step, turn / 2);
      const double imaginary2 = r * r * step * step;
      const double ratio = (real * real + imaginary2) / ((turn - real) * (turn - real) + imaginary2);
      double term = normal[i];
      for (std::size_t power = 0; power < width; power += 4) term *= ratio * ratio;
      aliases += term;
    }
    // The taps end at the lattice's highest frequency, where dividing out the splines multiplies by (pi / 2)^(2 width).
    const double log_sharpening = 2 * static_cast<double>(width) * std::log(turn / 4);
    return 4.4 * aliases + std::exp(log_sharpening - std::pow(turn / 2 / step, 2) / 2) / 8;
  }

  /// The same for a pair at distance r in d dimensions.
  double pair_error(double r, std::size_t d) const {
    return axis_error(r) + (d > 1 ? static_cast<double>(d - 1) * axis_error(0) : 0);
  }

  /// About the coarsest stencil of this width whose error is at most `error` out to distance r.
  static Stencil within(std::size_t width, double error, double r, std::size_t d) {
    const auto order = static_cast<double>(width);
    // Beyond this step the two B-splines alone would be nearly as wide as the Gaussian.
    const double coarsest = std::min(0.55, std::sqrt(3.3 / order));
    Stencil stencil{width, std::min(coarsest, 2 * std::numbers::pi * std::pow(error / 4.4, 1 / order) / r)};
    for (double excess = stencil.pair_error(r, d) / error; excess > 1; excess = stencil.pair_error(r, d) / error) {
      stencil.step *= 0.995 * std::pow(excess, -0.8 / order);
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
        const std::complex<double> inverse_sinc = std::complex(node.angle, b) * std::conj(sine) / std::norm(sine);
        std::complex<double> eighth = inverse_sinc;
        for (int i = 0; i < 3; ++i) eighth *= eighth;
        std::complex<double> power = eighth;
        for (std::size_t order = 4; order < width; order += 4) power *= eighth;
        sharpening += node.weight * power.real();
        envelope += node.weight * (std::abs(power.real()) + std::abs(power.imag()));
      }
      if (std::log(envelope) - x * x / 2 < log_least) return result;
      result.push_back(sharpening * std::exp(log_gain - x * x / 2));
    }
  }
};

}  // namespace parzen::detail
