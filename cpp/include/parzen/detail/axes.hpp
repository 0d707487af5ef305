// Argument checks that every density shares.
#pragma once

#include <cstddef>
#include <span>
#include <stdexcept>
#include <string>
#include <vector>

namespace parzen::detail {

/// The axes of a marginal.
inline void check_axes(std::span<const std::size_t> axes, std::size_t dims) {
  if (axes.empty()) throw std::invalid_argument("axes is empty; name at least one axis to keep");
  std::vector<bool> seen(dims);
  for (const std::size_t axis : axes) {
    if (axis >= dims) throw std::invalid_argument("axes must be below " + std::to_string(dims));
    if (seen[axis]) throw std::invalid_argument("axes names an axis twice; name each once");
    seen[axis] = true;
  }
}

template <class T>
std::vector<T> at_axes(const std::vector<T>& values, std::span<const std::size_t> axes) {
  std::vector<T> kept;
  kept.reserve(axes.size());
  for (const std::size_t axis : axes) kept.push_back(values[axis]);
  return kept;
}

inline void check_whole_points(std::size_t values, std::size_t dims) {
  if (values % dims != 0) throw std::invalid_argument("out must hold a whole number of points");
}

inline void check_query(std::size_t point_dims, std::size_t points, std::size_t dims, std::size_t outputs) {
  if (point_dims != dims) {
    throw std::invalid_argument("points have " + std::to_string(point_dims) + " column(s), but the data have " +
                                std::to_string(dims));
  }
  if (outputs != points) throw std::invalid_argument("out must have one place per point");
}

}  // namespace parzen::detail
