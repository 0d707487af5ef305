// Single kernel values, for work outside the engines.
#pragma once

#include <algorithm>
#include <cmath>
#include <numbers>
#include <span>

#include "parzen/bandwidth.hpp"
#include "parzen/detail/simd/vector.hpp"
#include "parzen/kernel.hpp"

namespace parzen::detail {

inline double log_profile(const Kernel& built_in, double r) {
  const Shape shape = built_in.shape();
  if (shape == Shape::gaussian) return -r * r / 2;
  if (shape == Shape::exponential) return -r;
  if (shape == Shape::box) return r <= 1 ? 0 : -infinity;
  if (!(r < 1)) return -infinity;
  if (shape == Shape::triangular) return std::log(1 - r);
  if (shape == Shape::cosine) return std::log(std::sin(std::numbers::pi / 2 * (1 - r)));
  return built_in.rim_order() * std::log((1 - r) * (1 + r));
}

/// Replaces each radius by the logarithm of any kernel's profile there.
inline void log_profile(const Kernel& kernel, std::span<double> radii) {
  if (kernel.custom() != nullptr && !radii.empty()) kernel.custom()->evaluate(radii);
  for (double& r : radii) r = kernel.custom() != nullptr ? std::log(r) : log_profile(kernel, r);
}

/// How far along an axis the points of radius 1 reach.
inline double axis_reach(const Kernel& kernel, const Bandwidth& bandwidth, std::size_t axis) {
  if (kernel.shape() != Shape::box) return bandwidth.per_axis()[axis];
  double side = 0;
  for (std::size_t k = 0; k <= axis; ++k) side += std::abs(bandwidth.factor(axis, k));
  return side / 2;
}

}  // namespace parzen::detail
