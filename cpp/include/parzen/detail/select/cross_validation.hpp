// The search for the best bandwidth under a criterion.
#pragma once

#include <algorithm>
#include <cmath>
#include <numbers>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "parzen/detail/select/ascent.hpp"
#include "parzen/detail/select/criterion.hpp"
#include "parzen/detail/select/curve.hpp"
#include "parzen/selection.hpp"

namespace parzen::detail {

/// The geometric mean of the per-axis values, by which a curve names a bandwidth.
inline double typical_h(const Bandwidth& bandwidth) {
  const std::span<const double> h = bandwidth.per_axis();
  double log_ratio = 0;
  for (const double value : h) log_ratio += std::log(value) - std::log(h[0]);
  return h[0] * std::exp(log_ratio / static_cast<double>(h.size()));
}

/// `scores` are against the logarithm of h over `unit`.
inline Selection with_curve(Bandwidth bandwidth, const Curve::Scores& scores, double unit) {
  Selection selection{std::move(bandwidth)};
  for (const auto& [place, score] : scores) {
    selection.candidates.push_back(unit * std::exp(place));
    selection.scores.push_back(score);
  }
  return selection;
}

/// The multiples of a chosen bandwidth that its curve shows.
inline void scan_around(Curve& curve) { curve.scan(-1.25, 1.25, 0.25); }

class CrossValidation {
 public:
  CrossValidation(Criterion criterion, std::string method)
      : criterion_(std::move(criterion)), method_(std::move(method)), d_(criterion_.sample().dims()) {}

  /// The best of some isotropic bandwidths, each of which is scored at `unit` times its size.
  Selection among(std::span<const double> candidates, double unit) const {
    for (const double h : candidates) {
      if (h >= Bandwidth::smallest && h <= Bandwidth::largest) continue;
      throw std::invalid_argument("candidates must be positive, from 1e-150 to 1e150, not " + text(h));
    }
    std::vector<double> scores = criterion_.curve(Bandwidth::isotropic(unit, d_), candidates);
    const auto best = static_cast<std::size_t>(std::max_element(scores.begin(), scores.end()) - scores.begin());
    if (scores[best] == -infinity) {
      refuse(
          "scores -inf at every candidate, as the kernel reaches no other point from some row; "
          "give larger candidates or use the Gaussian kernel");
    }
    return {Bandwidth::isotropic(candidates[best], d_), {candidates.begin(), candidates.end()}, std::move(scores)};
  }

  Selection search(MatrixShape shape, bool wants_curve) const {
    const std::vector<double> spreads = starting_spreads(shape);
    if (shape == MatrixShape::isotropic || d_ == 1) {
      const Bandwidth unit = Bandwidth::diagonal(spreads);
      Curve curve = curve_of(unit);
      const double best = std::exp(best_scale(curve, unit, true)->first);
      return with_curve(unit.scaled(best), curve.scores(), spreads[0]);
    }
    // The shape comes from the Gaussian kernel, whose score is smooth, and is then polished for the real one.
    const bool is_gaussian = kernel().shape() == Shape::gaussian;
    Summit top = CrossValidation(criterion_.with_kernel({}), method_).best_shape(spreads, shape == MatrixShape::full);
    if (!is_gaussian) top = polished(top.factor, shape);
    const Bandwidth best = bandwidth_from(top.factor);
    Curve curve = curve_of(best);
    if (wants_curve) scan_around(curve);
    return with_curve(best, curve.scores(), typical_h(best));
  }

 private:
  /// How far the search goes from the data's spread, in log h, before it calls the score unbounded.
  static constexpr double farthest = 60;

  const Sample& sample() const { return criterion_.sample(); }
  const Kernel& kernel() const { return criterion_.kernel(); }
  double dims() const { return static_cast<double>(d_); }
  double pairs() const { return std::pow(static_cast<double>(sample().size()), 2); }
  bool is_likelihood() const { return method_ != "lscv"; }
  double tolerance() const { return sample().size() > 100'000 ? 4e-3 : 2e-4; }
  double score(const Square& factor) const { return criterion_.score(bandwidth_from(factor)); }

  [[noreturn]] void refuse(const std::string& cause) const {
    throw std::invalid_argument("bandwidth '" + method_ + "' " + cause);
  }

  static constexpr const char* unbounded = " and the score grows without limit as the bandwidth shrinks; use 'auto'";

  [[noreturn]] void refuse_unbounded(const std::string& cause) const {
    refuse("has no optimum, as " + cause + unbounded);
  }

  [[noreturn]] void refuse_tied(std::size_t column, const char* which = "many values",
                                const char* how = " are tied") const {
    throw ColumnError("bandwidth '" + method_ + "' has no optimum, as " + which + " in ", {column},
                      std::string(how) + unbounded);
  }

  Curve curve_of(const Bandwidth& shape) const {
    return Curve([this, shape](std::span<const double> scales) { return criterion_.curve(shape, scales); });
  }

  /// Each column's deviation, or for an isotropic search their root mean square, which allows some to be constant.
  std::vector<double> starting_spreads(MatrixShape shape) const {
    if (shape != MatrixShape::isotropic) return deviations(sample());
    const std::vector<double> spreads = moments(sample()).deviation;
    double length = 0;
    for (std::size_t k = 0; k < d_; ++k) {
      if (!is_rounding_gap(sample().low()[k], sample().high()[k])) length = std::hypot(length, spreads[k]);
    }
    if (length == 0) throw ConstantColumn(0);
    return std::vector<double>(d_, length / std::sqrt(dims()));
  }

  struct Gaps {
    double mean = 0, mean_square = 0, largest = 0;
  };

  /// The distances from the queries to their nearest sources.
  Gaps gaps(const Bandwidth& shape) const {
    Gaps result;
    criterion_.for_each_fold([&](const Fold& fold) {
      const Buffer<double> distances = nearest_distances(fold, shape, kernel());
      for (std::size_t i = 0; i < distances.size(); ++i) {
        result.mean += fold.share(i) * distances[i];
        result.mean_square += fold.share(i) * distances[i] * distances[i];
        result.largest = std::max(result.largest, distances[i]);
      }
    });
    return result;
  }

  /// The best multiple of `shape`. Unless `precisely`, the best of a scan.
  Curve::Point best_scale(Curve& curve, const Bandwidth& shape, bool precisely) const {
    const std::vector<double> spreads = moments(sample()).deviation;
    double spread = 0;
    for (std::size_t k = 0; k < d_; ++k)
      spread = std::hypot(spread, spreads[k] / shape.per_axis()[k] / std::sqrt(dims()));
    const double highest = std::log(1.5 * spread * kernel().equivalent_scale(d_));
    const double octaves = !precisely || pairs() > 1e9 ? 1 : (pairs() > 1e5 ? 0.5 : 0.125);
    const double step = octaves * std::numbers::ln2;
    return is_likelihood() ? most_likely_scale(curve, shape, highest, step, precisely)
                           : least_squares_scale(curve, highest, step, precisely);
  }

  /// At any optimum d h^2 is a weighted mean of squared distances, so it lies between the mean square of the nearest
  /// ones and that of all. A compact kernel must reach every query's nearest source.
  Curve::Point most_likely_scale(Curve& curve, const Bandwidth& shape, double highest, double step,
                                 bool precisely) const {
    const Gaps nearest = gaps(shape);
    if (nearest.largest == 0) refuse_unbounded("every point is tied with another");
    const bool is_compact = kernel().support() < (kernel().custom() != nullptr ? 16 : infinity);
    double lowest = std::sqrt(nearest.mean_square / dims());
    if (kernel().shape() != Shape::gaussian)
      lowest = nearest.mean / std::sqrt(dims()) * kernel().equivalent_scale(d_) / 4;
    if (is_compact) lowest = nearest.largest / kernel().support() * (1 + 1e-9);
    curve.scan(std::log(lowest), std::max(highest, std::log(lowest) + step), step);
    const bool is_walled = is_compact && !criterion_.domain().is_limited();
    curve.extend(step, is_walled ? std::log(lowest) : std::log(lowest) - farthest,
                 std::max(highest, std::log(lowest)) + 2);
    if (curve.best()->second == -infinity) refuse("scores -inf at every bandwidth; use the Gaussian kernel");
    if (curve.best()->first < std::log(lowest) - farthest + 1) refuse_unbounded("many points are tied");
    if (!precisely) return curve.best();
    if (is_compact) curve.branch_and_bound(dims(), static_cast<std::size_t>(std::clamp(1e9 / pairs(), 32.0, 2400.0)));
    // Less d log h, the Gaussian score is convex in 1 / h^2, which limits how far it can rise between two points.
    const double worth_climbing = curve.best()->second - dims() * step * step / 4;
    const std::vector<Curve::Point> peaks = curve.peaks();
    for (std::size_t i = 0; i < std::min<std::size_t>(peaks.size(), 4) && peaks[i]->second > worth_climbing; ++i) {
      curve.refine(peaks[i], tolerance());
    }
    return curve.best();
  }

  /// Ties can make this score grow without limit towards h = 0, so only its peaks count.
  Curve::Point least_squares_scale(Curve& curve, double highest, double step, bool precisely) const {
    const double rule = highest - std::log(sample().effective_size()) / (dims() + 4);
    curve.scan(rule - 4 / std::sqrt(dims()), rule + 0.3, step);
    curve.extend(std::numbers::ln2, rule - std::min(farthest / 2, 300 / dims()), highest + 2);
    const std::vector<Curve::Point> peaks = curve.peaks();
    if (std::next(curve.best()) == curve.scores().end()) return curve.best();
    if (peaks.empty()) refuse_unbounded("many points are tied");
    return precisely ? curve.refine(peaks[0], tolerance()) : peaks[0];
  }

  Summit rescaled(const Square& factor, bool precisely) const {
    const Bandwidth shape = bandwidth_from(factor);
    Curve curve = curve_of(shape);
    const auto best = best_scale(curve, shape, precisely);
    return {factor.scaled(std::exp(best->first)), best->second};
  }

  /// Climbs a rough score from `guess`, and from the next simpler shape's result if that is still higher.
  Summit polished(const Square& guess, MatrixShape shape) const {
    const bool is_full = shape == MatrixShape::full;
    const auto from = [&](Summit start) {
      return compass_search([&](const Square& factor) { return score(factor); }, std::move(start),
                            Chart(is_full ? Freedom::full : Freedom::diagonal, d_),
                            static_cast<int>(std::clamp(1e10 / pairs(), 40.0, 2000.0)));
    };
    Summit top = from(rescaled(guess, true));
    const Selection simpler = search(is_full ? MatrixShape::diagonal : MatrixShape::isotropic, false);
    Summit other{Square::diagonal(simpler.bandwidth.per_axis()), criterion_.score(simpler.bandwidth)};
    return other.score > top.score ? from(std::move(other)) : top;
  }

  /// The climb of a least-squares score can stall on its way to h = 0, where the score grows as 1 / h.
  void check_is_peak(const Summit& top) const {
    for (std::size_t k = 0; k < d_ && top.score > 0; ++k) {
      Square narrower = top.factor;
      narrower.at(k, k) /= 2;
      if (score(narrower) > 1.9 * top.score) refuse_tied(k);
    }
  }

  /// For each column, the least h at which the likelihood can have an optimum.
  std::vector<double> least_per_axis(std::span<const double> spreads) const {
    std::vector<double> least(d_, 0.0);
    criterion_.for_each_fold([&](const Fold& fold) {
      for (std::size_t k = 0; k < d_; ++k) {
        const Buffer<double> sources = sorted_values(fold.sources, k);
        // Leaving one out, the queries are the sources. Masses are ignored: this only sets how far to look.
        const Buffer<double> queries = fold.left_out.empty() ? sorted_values(fold.queries, k) : Buffer<double>();
        least[k] += fold.left_out.empty() ? mean_square_gap(queries, sources, spreads[k]) * fold.weight
                                          : mean_square_gap(sorted_column(fold.sources, k), spreads[k]);
      }
    });
    for (std::size_t k = 0; k < d_; ++k) {
      if (least[k] == 0) refuse_tied(k, "every value", " is tied with another");
      least[k] = std::sqrt(least[k]) * spreads[k];
    }
    return least;
  }

  static double mean_square_gap(std::span<const double> queries, std::span<const double> sources, double unit) {
    double sum = 0;
    std::size_t j = 0;
    for (const double x : queries) {
      while (j + 1 < sources.size() && sources[j + 1] - x <= x - sources[j]) ++j;
      sum += std::pow((x - sources[j]) / unit, 2);
    }
    return sum / static_cast<double>(queries.size());
  }

  static double mean_square_gap(const SortedColumn& column, double unit) {
    double sum = 0;
    for (std::size_t i = 0; i < column.size(); ++i) {
      if (column.tally(i).count == 1) sum += column.tally(i).mass * std::pow(column.nearest_gap(i) / unit, 2);
    }
    return sum / column.total().mass;
  }

  Summit climb(const Square& start, Freedom freedom, std::span<const double> spreads) const {
    const Chart chart(freedom, d_);
    const auto slope_at = [&](const Square& factor) {
      for (std::size_t k = 0; k < d_; ++k) {
        double length = 0;
        for (std::size_t j = 0; factor.is_dense() && j < k; ++j) length = std::hypot(length, factor(k, j));
        if (factor(k, k) < 1e-6 * length) refuse_unbounded("the points lie in fewer dimensions than there are columns");
        if (factor(k, k) < 1e-12 * spreads[k]) refuse_tied(k);
        // On a closed axis the score may keep rising towards a flat density.
        if (factor(k, k) > 2 * criterion_.domain()[k].width()) return Slope{-infinity, Square(d_, false)};
      }
      if (criterion_.has_slope()) return criterion_.slope(bandwidth_from(factor), chart.is_dense());
      return numerical_slope([&](const Square& nearby) { return score(nearby); }, factor, chart);
    };
    return ascend(slope_at, start, chart, tolerance(), 400);
  }

  /// Climbs from the best multiple of the columns' spreads. Near ties in a column can hide a higher summit at a much
  /// smaller h on that axis, so each is then scanned downwards.
  Summit best_shape(std::span<const double> spreads, bool full) const {
    const std::vector<double> least = is_likelihood() ? least_per_axis(spreads) : std::vector<double>();
    Summit top = climb(rescaled(Square::diagonal(spreads), false).factor, Freedom::diagonal, spreads);
    for (std::size_t k = 0; k < least.size(); ++k) {
      Square trial = top.factor;
      const double lowest = std::max(least[k], pairs() > 1e9 ? trial(k, k) / 100 : 0);
      while ((trial.at(k, k) /= 3) > lowest / 2) {
        if (score(trial) <= top.score) continue;
        top = climb(trial, Freedom::diagonal, spreads);
        break;
      }
    }
    if (!is_likelihood()) check_is_peak(top);
    return full ? climb(top.factor, Freedom::full, spreads) : top;
  }

  Criterion criterion_;
  std::string method_;
  std::size_t d_;
};

}  // namespace parzen::detail
