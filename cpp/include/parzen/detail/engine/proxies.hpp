// Stand-ins for the sources of a tree node. Where the kernel is close to a polynomial over the box of the node,
// interpolating it at Chebyshev points turns the sum over the sources into one over those points.
// docs/accuracy.md has the bounds.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <vector>

#include "parzen/detail/engine/tile.hpp"

namespace parzen::detail {

/// Lagrange interpolation at Chebyshev points of [0, 1].
class Interpolation {
 public:
  static constexpr std::size_t max_order = 16;

  explicit Interpolation(std::size_t order) : order_(order) {
    for (std::size_t j = 0; j < order; ++j) {
      nodes_[j] = (1 - std::cos(std::numbers::pi * (static_cast<double>(j) + 0.5) / static_cast<double>(order))) / 2;
    }
    for (std::size_t j = 0; j < order; ++j) {
      scales_[j] = 1;
      for (std::size_t i = 0; i < order; ++i) scales_[j] /= i == j ? 1 : nodes_[j] - nodes_[i];
    }
  }

  std::size_t order() const { return order_; }
  double node(std::size_t j) const { return nodes_[j]; }
  /// The most that interpolating can magnify an error.
  double lebesgue_bound() const { return 1 + 2 / std::numbers::pi * std::log(static_cast<double>(order_)); }

  /// Writes each node's weight for a point at t.
  void weights(double t, double* result) const {
    double product = 1;
    for (std::size_t j = 0; j < order_; product *= t - nodes_[j++]) result[j] = product * scales_[j];
    product = 1;
    for (std::size_t j = order_; j-- > 0; product *= t - nodes_[j]) result[j] *= product;
  }

  /// result[p][j] is the coefficient of (t - 1/2)^p in node j's weight.
  template <std::size_t Order>
  std::array<std::array<double, Order>, Order> coefficients() const {
    std::array<std::array<double, Order>, Order> result{};
    for (std::size_t j = 0; j < Order; ++j) {
      result[0][j] = scales_[j];
      for (std::size_t i = 0; i < Order; ++i) {
        for (std::size_t p = Order; i != j && p-- > 0;) {
          result[p][j] = (p > 0 ? result[p - 1][j] : 0) - (nodes_[i] - 0.5) * result[p][j];
        }
      }
    }
    return result;
  }

 private:
  std::size_t order_;
  std::array<double, max_order> nodes_{}, scales_{};
};

/// A node's proxies serve a query whose squared distance to every point of the box lies in this range.
struct ProxyRange {
  double least = 0;
  double most = -1;
};

class ProxyScheme {
 public:
  /// Proxies keep a node's part of a sum within `tolerance` / 8. Each term is a product of `factors` kernels, 1 or 2,
  /// and every one of them must be in range.
  ProxyScheme(const Geometry& geometry, double tolerance, int factors = 1)
      : geometry_(geometry),
        factors_(factors),
        budget_(std::max(tolerance, 1e-12) / 8),
        interpolation_(order_for(geometry, tolerance, factors)) {
    const double count = std::pow(interpolation_.order(), geometry.dims());
    count_ = count <= tile_capacity ? static_cast<std::size_t>(count) : 0;
  }

  /// Proxies per node, or 0 where the kernel has none.
  std::size_t count() const { return count_; }
  bool is_worthwhile(std::size_t sources) const { return count_ > 0 && sources > 2 * count_ + 32; }

  ProxyRange range(const double* low, const double* high) const {
    const Kernel& kernel = geometry_.kernel();
    if (interpolation_.order() == 1) return {0, 1 - 1e-6};
    // With half-widths a, interpolating errs by at most sum 2 (a / 2)^p max |K^(p)| / p!, magnified on the other axes.
    const auto p = static_cast<double>(interpolation_.order());
    const double magnification = std::pow(interpolation_.lebesgue_bound(), geometry_.dims() - 1);
    double spread = 0;
    double diameter = 0;
    for (std::size_t k = 0; k < geometry_.dims(); ++k) {
      const double width = (high[k] - low[k]) * geometry_.scale()[k];
      spread += 2 * magnification * std::pow(width / 4, p);
      diameter += width * width;
    }
    diameter = std::sqrt(diameter);
    if (!(diameter < 16)) return {};
    const double rounding = 2 * epsilon * magnification * interpolation_.lebesgue_bound();
    // By Leibniz's rule, each derivative of a product of two has twice the bound.
    const double smooth = spread * std::pow(factors_, p) / std::tgamma(p + 1);
    const double outside = std::numeric_limits<double>::min();
    const bool on_line = geometry_.dims() == 1;

    if (kernel.shape() == Shape::gaussian) {
      const auto holds = [&](double r) {
        return (smooth * std::pow(r * r + p, p / 2) + rounding * (1 + r * r)) * std::exp(factors_ * r * diameter) <=
               budget_ + rounding * r * r;
      };
      return holds(0) ? ProxyRange{0, std::pow(last_holding(0, 2 / diameter + 64, holds), 2)} : ProxyRange{};
    }
    if (kernel.shape() == Shape::exponential) {
      const double allowed = budget_ * std::exp(-factors_ * diameter) - rounding;
      if (on_line) return smooth <= allowed ? ProxyRange{outside, infinity} : ProxyRange{};
      const auto holds = [&](double r) { return spread * std::exp(factors_ * r) / std::pow(r, p) <= allowed; };
      const double best = p / factors_;
      return holds(best) ? ProxyRange{std::pow(last_holding(best, 0, holds), 2), infinity} : ProxyRange{};
    }
    // A bounded kernel is at least (1 - r^2)^rim_order / 2, and 1 - r^2 varies by at most twice the diameter.
    const double margin = 4.0 * factors_ * factors_ / budget_;
    const double ratio = std::pow(margin * rounding, 1.0 / (factors_ * kernel.rim_order()));
    if (ratio >= 0.9) return {};
    ProxyRange range{0, 1 - 2 * diameter * ratio / (1 - ratio)};
    if (kernel.shape() == Shape::cosine) {
      range.most -= std::pow(margin * smooth * std::pow(std::numbers::pi / 2, p), 1.0 / factors_);
    }
    if (kernel.shape() == Shape::triangular) {
      range.least = on_line ? outside : std::pow(margin * spread / std::pow(diameter, factors_), 2 / (p - 1));
      if (!on_line) range.most -= diameter;
    }
    return range;
  }

  /// Proxies without mass, at coordinates relative to `low`.
  Tile blank(const double* low, const double* high) const {
    const std::size_t d = geometry_.dims();
    Tile proxies(count_, d, true, false);
    std::vector<double> point(d);
    for (std::size_t i = 0; i < count_; ++i) {
      for (std::size_t k = 0, rest = i; k < d; ++k, rest /= interpolation_.order()) {
        point[k] = (high[k] - low[k]) * interpolation_.node(rest % interpolation_.order());
      }
      proxies.set_point(i, point.data());
    }
    return proxies;
  }

  /// Shares out the masses of `points`, whose coordinates are relative to `origin` unless that is null.
  void absorb(const Tile& points, const double* origin, const double* low, const double* high, Tile& proxies) const {
    const std::size_t order = interpolation_.order();
    std::array<double, tile_capacity> shares;
    std::array<double, Interpolation::max_order> weights{};
    double* masses = &proxies.mass(0);
    for (std::size_t i = 0; i < points.size(); ++i) {
      shares[0] = points.masses() != nullptr ? points.masses()[i] : 1;
      for (std::size_t k = 0, filled = 1; filled < count_; ++k, filled *= order) {
        const double offset = points.coordinate(i, k) + (origin != nullptr ? origin[k] - low[k] : -low[k]);
        interpolation_.weights(high[k] > low[k] ? offset / (high[k] - low[k]) : 0.5, weights.data());
        for (std::size_t j = order; j-- > 0;) {
          for (std::size_t at = 0; at < filled; ++at) shares[j * filled + at] = shares[at] * weights[j];
        }
      }
      for (std::size_t at = 0; at < count_; ++at) masses[at] += shares[at];
    }
  }

 private:
  static std::size_t order_for(const Geometry& geometry, double tolerance, int factors) {
    const std::size_t d = geometry.dims();
    switch (geometry.kernel().shape()) {
      case Shape::custom:
        return 0;
      case Shape::gaussian:
        return d == 1 ? 16 : 0;
      case Shape::exponential:
      case Shape::triangular:
      case Shape::cosine:
        if (d == 1 && geometry.kernel().shape() == Shape::triangular) return static_cast<std::size_t>(factors) + 1;
        if (d == 3) return geometry.kernel().shape() == Shape::cosine ? 6 : 0;
        return tolerance < 1e-8 || (d == 1 && factors > 1) ? 16 : 8;
      default:
        return 2 * static_cast<std::size_t>(factors * geometry.kernel().rim_order()) + 1;
    }
  }

  /// Bisects from `good`, where the test holds, towards `bad`.
  template <class Test>
  static double last_holding(double good, double bad, const Test& holds) {
    for (int round = 0; round < 12; ++round) {
      const double middle = (good + bad) / 2;
      (holds(middle) ? good : bad) = middle;
    }
    return good;
  }

  const Geometry& geometry_;
  int factors_;
  double budget_;
  Interpolation interpolation_;
  std::size_t count_ = 0;
};

}  // namespace parzen::detail
