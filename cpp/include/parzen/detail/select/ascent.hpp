// Climbing a score over diagonal or full bandwidth matrices.
#pragma once

#include <algorithm>
#include <cmath>
#include <deque>
#include <functional>
#include <numbers>
#include <numeric>
#include <utility>
#include <vector>

#include "parzen/detail/select/gradient.hpp"

namespace parzen::detail {

/// What may change in a bandwidth.
enum class Freedom : unsigned char { scale, diagonal, full };

/// Coordinates about a lower triangular factor M, in which a step gives M (I + A) for a lower triangular A.
/// They follow M, so the problem stays as well conditioned at the end as at the start, whatever the units.
class Chart {
 public:
  using Vector = std::vector<double>;

  Chart(Freedom freedom, std::size_t dims) : freedom_(freedom), d_(dims) {}

  bool is_dense() const { return freedom_ == Freedom::full; }
  std::size_t size() const { return freedom_ == Freedom::scale ? 1 : (is_dense() ? d_ * (d_ + 1) / 2 : d_); }

  Square moved(const Square& factor, const Vector& step) const {
    if (freedom_ == Freedom::scale) return factor.scaled(std::exp(step[0]));
    std::size_t at = 0;
    return factor * Square::lower(d_, is_dense(), [&](std::size_t i, std::size_t j) {
             const double value = step[at++];
             return i == j ? std::exp(value) : value * std::numbers::sqrt2;
           });
  }

  Vector coordinates(const Square& gradient) const {
    if (freedom_ == Freedom::scale) return {gradient.trace() / static_cast<double>(d_)};
    Vector result;
    for (std::size_t i = 0; i < d_; ++i) {
      for (std::size_t j = is_dense() ? 0 : i; j <= i; ++j)
        result.push_back(gradient(i, j) * (i == j ? 1 : std::numbers::sqrt2));
    }
    return result;
  }

  /// The most that a step changes any one row.
  double length(const Vector& step) const {
    double longest = 0;
    for (std::size_t at = 0, row = 1; at < step.size(); at += row, row += is_dense() ? 1 : 0) {
      longest = std::max(longest, std::inner_product(&step[at], &step[at] + row, &step[at], 0.0));
    }
    return std::sqrt(longest);
  }

 private:
  Freedom freedom_;
  std::size_t d_;
};

struct Summit {
  Square factor;
  double score;
};

inline double dot(const Chart::Vector& a, const Chart::Vector& b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
}

inline void add_multiple(Chart::Vector& total, double multiple, const Chart::Vector& more) {
  for (std::size_t i = 0; i < total.size(); ++i) total[i] += multiple * more[i];
}

/// The limited-memory BFGS estimate of the step to the top.
class QuasiNewton {
 public:
  Chart::Vector step(Chart::Vector direction) const {
    std::vector<double> parts(history_.size());
    for (std::size_t i = history_.size(); i-- > 0;) {
      parts[i] = dot(history_[i].step, direction) / history_[i].curvature;
      add_multiple(direction, -parts[i], history_[i].fall);
    }
    for (double& value : direction) value *= reach_;
    for (std::size_t i = 0; i < history_.size(); ++i) {
      add_multiple(direction, parts[i] - dot(history_[i].fall, direction) / history_[i].curvature, history_[i].step);
    }
    return direction;
  }

  /// `fall` is the gradient before the step less the one after.
  void learn(Chart::Vector step, Chart::Vector fall) {
    const double curvature = dot(step, fall);
    if (!(curvature > 1e-4 * std::sqrt(dot(step, step) * dot(fall, fall)))) {
      history_.clear();
      reach_ *= 3;
      return;
    }
    reach_ = curvature / dot(fall, fall);
    if (history_.size() == 12) history_.pop_front();
    history_.push_back({std::move(step), std::move(fall), curvature});
  }

  bool knows_curvature() const { return !history_.empty(); }
  void start_at(double reach) { reach_ = reach; }

 private:
  struct Move {
    Chart::Vector step, fall;
    double curvature;
  };
  std::deque<Move> history_;
  double reach_ = 1;
};

/// Climbs from `start` until a step is shorter than `tolerance`, or `budget` slopes are spent.
inline Summit ascend(const std::function<Slope(const Square&)>& slope_at, const Square& start, const Chart& chart,
                     double tolerance, int budget) {
  const Slope first = slope_at(start);
  Summit top{start, first.score};
  Chart::Vector gradient = chart.coordinates(first.gradient);
  QuasiNewton newton;
  // An EM step would be half the gradient. In few dimensions the score is far flatter than that assumes.
  newton.start_at(std::min(0.7 + 16 / static_cast<double>(start.dims()), 0.4 / (chart.length(gradient) + 1e-9)));
  double shrink = 1;
  for (int spent = 1; spent < budget; ++spent) {
    Chart::Vector step = newton.step(gradient);
    const double length = chart.length(step);
    if (!(length > 1e-9 && length < infinity)) break;
    const double multiple = shrink * std::min(1.0, 1 / length);
    if (multiple * length < tolerance && (shrink < 1 || newton.knows_curvature())) break;
    for (double& value : step) value *= multiple;
    Square trial = chart.moved(top.factor, step);
    const Slope there = slope_at(trial);
    if (!(there.score > top.score)) {
      shrink *= 0.35;
      continue;
    }
    Chart::Vector fall = std::exchange(gradient, chart.coordinates(there.gradient));
    add_multiple(fall, -1, gradient);
    newton.learn(std::move(step), std::move(fall));
    top = {std::move(trial), there.score};
    shrink = 1;
  }
  return top;
}

/// A slope by central differences.
inline Slope numerical_slope(const std::function<double(const Square&)>& score, const Square& factor,
                             const Chart& chart) {
  constexpr double nudge = 0.01;
  Chart::Vector step(chart.size(), 0.0);
  std::size_t at = 0;
  const auto derivative = [&](std::size_t i, std::size_t j) {
    step[at] = nudge;
    const double above = score(chart.moved(factor, step));
    step[at] = -nudge;
    const double below = score(chart.moved(factor, step));
    step[at++] = 0;
    return (above - below) / (2 * nudge * (i == j ? 1 : std::numbers::sqrt2));
  };
  return {score(factor), Square::lower(factor.dims(), chart.is_dense(), derivative)};
}

/// Climbs without derivatives, for scores with corners or jumps: tries each coordinate both ways at shrinking steps.
inline Summit compass_search(const std::function<double(const Square&)>& score, Summit top, const Chart& chart,
                             int budget) {
  const auto improves = [&](Square trial) {
    const double value = budget-- > 0 ? score(trial) : -infinity;
    if (!(value > top.score + 1e-9)) return false;
    top = {std::move(trial), value};
    return true;
  };
  for (double length = 0.2; length > 5e-4 && budget > 0;) {
    bool moved = improves(top.factor.scaled(std::exp(-length))) || improves(top.factor.scaled(std::exp(length)));
    for (std::size_t at = 0; at < chart.size() && budget > 0; ++at) {
      for (const double sign : {1.0, -1.0}) {
        Chart::Vector step(chart.size(), 0.0);
        step[at] = sign * length;
        // A compact kernel must still reach the loneliest point, so one axis may only shrink as the others grow.
        const Square trial = chart.moved(top.factor, step);
        if (improves(trial) || improves(trial.scaled(std::exp(-sign * length / 2)))) {
          moved = true;
          break;
        }
      }
    }
    if (!moved) length /= 2;
  }
  return top;
}

}  // namespace parzen::detail
