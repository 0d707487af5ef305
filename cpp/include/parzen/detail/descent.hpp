// Local minima of functions that are dear to evaluate.
#pragma once

#include <algorithm>
#include <cmath>
#include <functional>
#include <iterator>
#include <map>
#include <numeric>
#include <span>
#include <vector>

namespace parzen::detail {

/// The place of a minimum near the least of the `known` values, to about `precision`. It walks up to six `step`s past
/// an end while that clearly helps. Of equal values, it prefers the last.
inline double descend_line(const std::function<double(double)>& function, std::map<double, double> known, double step,
                           double precision) {
  const auto least = [&] {
    auto best = known.begin();
    for (auto at = known.begin(); at != known.end(); ++at) best = at->second <= best->second + 1e-10 ? at : best;
    return best;
  };
  for (int walked = 0, refined = 0; walked < 6 && refined < 10;) {
    const auto best = least();
    double next = best->first + (best == known.begin() ? -step : step);
    if (best == known.begin() || std::next(best) == known.end()) {
      ++walked;
    } else {
      const double left = best->first - std::prev(best)->first;
      const double right = std::next(best)->first - best->first;
      const double fall = (std::prev(best)->second - best->second) / left;
      const double rise = (std::next(best)->second - best->second) / right;
      if (!(fall + rise > 1e-9)) break;
      const double move = (fall * right - rise * left) / (2 * (fall + rise));  // to the parabola's vertex
      const bool settled = std::abs(move) < precision;
      if (settled && std::max(left, right) < std::max(0.35, 4 * precision)) break;
      next = best->first + (settled ? (right > left ? right : -left) / 3 : move);
      ++refined;
    }
    known[next] = function(next);
  }
  return least()->first;
}

/// A minimum by limited-memory BFGS from the origin, in variables of order 1. `function(x, slopes)` returns the value.
/// It stops once a step gains and promises less than `gain`, or after `calls` evaluations.
inline std::vector<double> descend(const std::function<double(std::span<const double>, std::span<double>)>& function,
                                   std::size_t dims, double gain, int calls) {
  using Vector = std::vector<double>;
  const auto dot = [](const Vector& a, const Vector& b) {
    return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
  };
  const auto plus = [](Vector a, double factor, const Vector& b) {
    for (std::size_t k = 0; k < a.size(); ++k) a[k] += factor * b[k];
    return a;
  };
  Vector x(dims);
  Vector slopes(dims);
  Vector new_slopes(dims);
  std::vector<Vector> steps;
  std::vector<Vector> changes;
  double value = function(x, slopes);
  for (double gained = gain; calls > 0;) {
    Vector direction = plus(Vector(dims), -1, slopes);
    Vector alphas(steps.size());
    for (std::size_t i = steps.size(); i-- > 0;) {
      alphas[i] = dot(steps[i], direction) / dot(steps[i], changes[i]);
      direction = plus(direction, -alphas[i], changes[i]);
    }
    if (!steps.empty()) {
      direction =
          plus(Vector(dims), dot(steps.back(), changes.back()) / dot(changes.back(), changes.back()), direction);
    }
    for (std::size_t i = 0; i < steps.size(); ++i) {
      direction = plus(direction, alphas[i] - dot(changes[i], direction) / dot(steps[i], changes[i]), steps[i]);
    }
    const double promised = -dot(direction, slopes);
    if (!(promised > (gained < gain ? gain : gain / 100))) break;
    double longest = 1;
    for (const double move : direction) longest = std::max(longest, std::abs(move));
    for (double length = 1 / longest; calls-- > 0; length /= 3) {
      const Vector trial = plus(x, length, direction);
      const double new_value = function(trial, new_slopes);
      if (!(new_value < value)) {
        if (!(length * promised > gain)) return x;
        continue;
      }
      const Vector step = plus(trial, -1, x);
      const Vector change = plus(new_slopes, -1, slopes);
      if (dot(step, change) > 0) {
        steps.push_back(step);
        changes.push_back(change);
      }
      gained = value - new_value;
      value = new_value;
      x = trial;
      slopes = new_slopes;
      break;
    }
  }
  return x;
}

}  // namespace parzen::detail
