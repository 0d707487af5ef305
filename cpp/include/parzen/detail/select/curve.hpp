// Searching for the best scale of a bandwidth.
#pragma once

#include <algorithm>
#include <cmath>
#include <functional>
#include <iterator>
#include <map>
#include <numbers>
#include <span>
#include <utility>
#include <vector>

#include "parzen/detail/simd/vector.hpp"

namespace parzen::detail {

/// Scores, of which higher is better, against the logarithm of a scale. Every score that is computed is kept.
class Curve {
 public:
  using Scorer = std::function<std::vector<double>(std::span<const double> scales)>;
  using Scores = std::map<double, double>;
  using Point = Scores::const_iterator;

  explicit Curve(Scorer scorer) : scorer_(std::move(scorer)) {}

  const Scores& scores() const { return scores_; }
  Point best() const {
    return std::max_element(scores_.begin(), scores_.end(),
                            [](const auto& a, const auto& b) { return a.second < b.second; });
  }
  bool is_end(Point point) const { return point == scores_.begin() || std::next(point) == scores_.end(); }

  void add(std::span<const double> places) {
    std::vector<double> scales(places.size());
    std::transform(places.begin(), places.end(), scales.begin(), [](double place) { return std::exp(place); });
    const std::vector<double> scores = scorer_(scales);
    for (std::size_t i = 0; i < places.size(); ++i) scores_[places[i]] = std::isnan(scores[i]) ? -infinity : scores[i];
  }

  double add(double place) {
    add(std::span(&place, 1));
    return scores_[place];
  }

  /// Scores `first`, and then every `step` until `last` is passed.
  void scan(double first, double last, double step) {
    std::vector<double> places{first};
    while ((last - places.back()) / step > 1e-6) places.push_back(first + step * static_cast<double>(places.size()));
    add(places);
  }

  /// Adds points past an end for as long as it is the best, within the limits.
  void extend(double step, double lowest, double highest) {
    for (Point top = best(); is_end(top) && top->second > -infinity; top = best()) {
      const double place = top->first + (top == scores_.begin() ? -step : step);
      if (place < lowest || place > highest) return;
      add(place);
    }
  }

  /// The interior local maxima, best first.
  std::vector<Point> peaks() const {
    std::vector<Point> found;
    for (auto point = scores_.begin(); point != scores_.end(); ++point) {
      if (is_end(point)) continue;
      if (point->second > std::prev(point)->second && point->second >= std::next(point)->second) found.push_back(point);
    }
    std::stable_sort(found.begin(), found.end(), [](Point a, Point b) { return a->second > b->second; });
    return found;
  }

  /// The top of the parabola through a peak and its neighbours. At an end, the end.
  double vertex(Point peak) const {
    if (is_end(peak)) return peak->first;
    const double left = peak->first - std::prev(peak)->first;
    const double right = std::next(peak)->first - peak->first;
    const double rise = (peak->second - std::prev(peak)->second) / left;
    const double fall = (peak->second - std::next(peak)->second) / right;
    const double shift = (rise * right - fall * left) / (2 * (rise + fall));
    return std::isfinite(shift) ? peak->first + shift : peak->first;
  }

  /// Climbs an interior peak by parabolas, until it is bracketed closely enough for them to be within `tolerance`.
  Point refine(Point peak, double tolerance) {
    for (int round = 0; round < 60; ++round) {
      const double left = peak->first - std::prev(peak)->first;
      const double right = std::next(peak)->first - peak->first;
      const bool is_cliff = std::prev(peak)->second == -infinity;
      double shift = vertex(peak) - peak->first;
      if (is_cliff ? left + right < tolerance : std::abs(shift) < tolerance && left * right < tolerance) break;
      // Parabolas alone can creep up from one side.
      const double wider = right > left ? right : -left;
      if (is_cliff || round % 4 == 3) {
        shift = 0.382 * wider;
      } else if (std::abs(shift) < tolerance) {
        shift = std::copysign(std::min(std::abs(wider) / 2, std::max(tolerance, std::min(left, right))), wider);
      }
      if (add(peak->first + shift) > peak->second) peak = scores_.find(peak->first + shift);
    }
    return peak;
  }

  /// For a score that falls no faster than `slope` towards larger scales, however rough it is: halves the intervals
  /// that could hold the best score, most promising first, until none is left or `budget` scores are spent.
  void branch_and_bound(double slope, std::size_t budget) {
    for (std::size_t spent = 0; spent < budget;) {
      std::vector<std::pair<double, double>> open;
      const double to_beat = best()->second + 1e-7;
      for (auto point = std::next(scores_.begin()); point != scores_.end(); ++point) {
        const double width = point->first - std::prev(point)->first;
        const double bound = point->second + slope * width;
        if (bound > to_beat) open.emplace_back(-bound, point->first - width / 2);
      }
      if (open.empty()) return;
      std::sort(open.begin(), open.end());
      std::vector<double> places(std::min(open.size(), std::max<std::size_t>(4, budget / 24)));
      for (std::size_t i = 0; i < places.size(); ++i) places[i] = open[i].second;
      add(places);
      spent += places.size();
    }
  }

 private:
  Scorer scorer_;
  Scores scores_;
};

/// A Scorer from a function of one scale.
template <class Score>
Curve::Scorer each_scale(const Score& score) {
  return [score](std::span<const double> scales) {
    std::vector<double> scores(scales.size());
    std::transform(scales.begin(), scales.end(), scores.begin(), score);
    return scores;
  };
}

}  // namespace parzen::detail
