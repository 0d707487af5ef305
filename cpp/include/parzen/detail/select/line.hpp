// Selectors for one column, which aim at the integrated squared error.
#pragma once

#include <algorithm>
#include <cmath>
#include <numbers>
#include <optional>
#include <stdexcept>
#include <utility>

#include "parzen/bandwidth.hpp"
#include "parzen/detail/select/curve.hpp"
#include "parzen/detail/select/pair_sums.hpp"

namespace parzen::detail {

/// The integral of the square of the standard normal density.
inline constexpr double normal_roughness = std::numbers::inv_sqrtpi / 2;

/// Refuses data whose spread no bandwidth can have.
inline void check_scale(double spread) { Bandwidth::isotropic(spread, 1); }

/// Smoothed cross-validation (Hall, Marron and Park 1992) with a pilot bandwidth that is a fixed multiple of h. Its
/// condition for a minimum integrates to a score, by which several roots can be compared: two terms, each a weight
/// times the mean kernel over all pairs at a stretched bandwidth, less the estimate's variance.
/// With a pilot of zero it would be least-squares cross-validation.
struct SmoothedTerm {
  double weight, stretch;

  static constexpr double pilot = 0.84;
  static SmoothedTerm cross() { return {2 / (1 + 2 * pilot * pilot), std::sqrt(1 + 2 * pilot * pilot)}; }
  static SmoothedTerm square() { return {-1 / (1 + pilot * pilot), std::sqrt(2 + 2 * pilot * pilot)}; }
};

/// A Gaussian kernel's h, and the scores against log h that led to it.
struct LineChoice {
  double h;
  Curve::Scores scores;
};

/// What heaps add to the integrated squared error, taking the rest of the data for the truth.
class HeapError {
 public:
  /// Views `heaps`.
  HeapError(const SortedColumn& rest, const SortedColumn& heaps, const Extent& extent, double widest)
      : all_(joined(rest, heaps)),
        all_means_(all_, extent, widest),
        heap_means_(heaps, extent, widest),
        share_(heaps.total().mass / all_.total().mass) {}

  /// With the whole estimate e, the truth f and its estimate g, this is the integral of e^2 - g^2 - 2 (e - g) f.
  double operator()(double h, PairMeans& rest_means) {
    const double wide = std::numbers::sqrt2 * h;
    const double squares = (all_means_(wide, 0, wide) - rest_means(wide, 0, wide)) / wide;
    const double rest = rest_means(h, 0, wide);
    const double across =
        (all_means_(h, 0, wide) - std::pow(1 - share_, 2) * rest - share_ * share_ * heap_means_(h, 0, wide)) /
        (1 - share_);
    return squares - (across - 2 * share_ * rest) / h;
  }

 private:
  static SortedColumn joined(SortedColumn rest, const SortedColumn& heaps) {
    for (std::size_t i = 0; i < heaps.size(); ++i) {
      const auto place =
          std::lower_bound(rest.values.begin(), rest.values.end(), heaps.values[i]) - rest.values.begin();
      rest.tallies[static_cast<std::size_t>(place)].add(heaps.tallies[i]);
    }
    return rest;
  }

  SortedColumn all_;
  PairMeans all_means_, heap_means_;
  double share_;
};

/// One column with its ties resolved.
class Line {
 public:
  /// `deviation` is the column's standard deviation.
  Line(const Sample& sample, std::size_t axis, double deviation, const Extent& extent)
      : column_(sorted_column(sample, axis)), extent_(extent), deviation_(deviation) {
    if (column_.size() < 2) throw ConstantColumn(axis);
    ties_ = resolve_ties(column_);
    const Tally total = column_.total();
    size_ = total.mass * (total.mass / total.square) / ties_.dispersion;
    centre_ = column_.quantile(0.5);
    spread_ = deviation;
    for (const double tail : {0.25, 0.1, 0.025}) {  // the first pair of quantiles that differ
      const double width = column_.quantile(1 - tail) - column_.quantile(tail);
      if (width == 0 || size_ < 4) continue;
      spread_ = std::min(deviation, width / 1.349);
      break;
    }
    check_scale(spread_);
  }

  const Ties& ties() const { return ties_; }
  std::size_t distinct_values() const { return column_.size(); }
  /// A centre and a deviation that outliers and spikes do not move.
  double centre() const { return centre_; }
  double spread() const { return spread_; }

  /// The least h that hides the rounding. It never exceeds half the deviation, as on a column of two values.
  double rounding_floor() const { return std::min(ties_.step, deviation_) / 2; }

  /// The best h for `growth` times as much data.
  LineChoice choose(double growth) const {
    const double wide = SmoothedTerm::square().stretch;
    const double highest = upper_limit();
    const double least = std::max(0.7 * rounding_floor(), 1e-12 * highest);
    PairMeans means(column_, extent_, wide * highest);
    std::optional<HeapError> heap_error;
    if (ties_.heap_step > 0) heap_error.emplace(column_, ties_.heaps, extent_, wide * highest);
    const auto score = [&](double h) {
      double fit = 0;
      for (const SmoothedTerm term : {SmoothedTerm::cross(), SmoothedTerm::square()}) {
        fit += term.weight * means(term.stretch * h, 0, wide * h) / term.stretch;
      }
      // Rounding leaves a ripple whose energy is this share of the density's own.
      const double ripple = ties_.step > 0 ? 2 * std::exp(-std::pow(2 * std::numbers::pi * h / ties_.step, 2)) : 0;
      const double error = normal_roughness / size_ + ripple * means(wide * h, 0, wide * h) / wide;
      return (fit - error) / h - (heap_error ? (*heap_error)(h, means) : 0);
    };
    Curve curve(each_scale(score));
    constexpr double step = std::numbers::ln2 / 4;
    const double top = std::log(highest);
    // Downwards, until the variance alone outweighs the best score or a few octaves have brought nothing. A large
    // sample starts lower, and its fine lattices cost more.
    const int patience = column_.size() < 100'000 ? 16 : 9;
    double best = curve.add(top);
    for (int i = 1, since_best = 0; since_best < patience; ++i) {
      const double place = top - i * step;
      const double value = curve.add(place);
      since_best = value > best ? 0 : since_best + 1;
      best = std::max(best, value);
      if (place < std::log(least) || (since_best > 4 && value < -best)) break;
    }
    double h = std::exp(curve.vertex(curve.best()));
    h *= std::pow(ties_.heap_step > 0 ? std::min(growth, 1.0) : growth, -0.2);
    return {std::max(h, growth > 1 ? rounding_floor() : least), curve.scores()};
  }

 private:
  /// No density of this deviation wants more (Terrell 1990), except between bounds or to hide heaps.
  double upper_limit() const {
    const bool enclosed = extent_.width() < infinity;
    const double oversmoothed = std::min((enclosed ? 2.4 : 1.144) * deviation_, 2.5 * spread_) * std::pow(size_, -0.2);
    const double limit = std::max(oversmoothed, std::min(0.6 * ties_.heap_step, deviation_ / 2));
    return std::max(std::min(limit, extent_.width() / 8), 1.3 * rounding_floor());
  }

  SortedColumn column_;
  Extent extent_;
  Ties ties_;
  double deviation_, size_ = 0, centre_ = 0, spread_ = 0;
};

/// The solve-the-equation plug-in of Sheather and Jones (1991), with the constants of R's bw.SJ. Of several roots it
/// takes the largest. The scores are minus the size of log(h / the equation's other side).
inline LineChoice sheather_jones(const Sample& sample, const Extent& extent) {
  const double deviation = deviations(sample)[0];
  SortedColumn column = unmerged_column(sample, 0);
  const std::vector<double> quartiles =
      sample.masses().empty() ? std::vector{sorted_quantile(column.values, 0.25), sorted_quantile(column.values, 0.75)}
                              : quantiles(sample, 0, std::array{0.25, 0.75});
  const double spread = robust_spread(quartiles, deviation, 1.349);
  check_scale(spread);
  merge_ties(column);
  const double n = sample.effective_size();
  PairMeans means(column, extent, 2.5 * spread * std::pow(n, -1.0 / 9));
  // The integrated square of a derivative of the density, in units of the spread.
  const auto roughness = [&](double pilot, int order) {
    const double mean = means(pilot * spread, order, pilot * spread) * n / std::max(n - 1, 1.0);
    return std::max(std::abs(mean), 1e-12) / std::pow(pilot, order + 1);
  };
  const double ratio = roughness(1.24 * std::pow(n, -1.0 / 7), 4) / roughness(1.23 * std::pow(n, -1.0 / 9), 6);
  Curve::Scores scores;
  const auto excess = [&](double log_h) {
    const double pilot = 1.357 * std::pow(ratio, 1.0 / 7) * std::exp(log_h * 5 / 7);
    const double value = log_h - std::log(normal_roughness / (n * roughness(pilot, 4))) / 5;
    scores[log_h + std::log(spread)] = -std::abs(value);
    return value;
  };
  const double start = std::log(1.144 * std::pow(n, -0.2));
  const double widest = std::log(extent.width() / 8 / spread);
  double high = std::min(start, widest);
  while (excess(high) < 0) {
    if (high >= std::min(widest, start + 5)) return {std::exp(high) * spread, scores};
    high = std::min(high + 0.2, widest);
  }
  double low = high - 0.2;
  for (; excess(low) > 0; low -= 0.2) {
    high = low;
    if (low < start - 30) {
      throw std::invalid_argument("bandwidth 'sheather-jones' has no solution on data with this many ties; use 'auto'");
    }
  }
  while (high - low > 1e-6) (excess((low + high) / 2) > 0 ? high : low) = (low + high) / 2;
  return {std::exp((low + high) / 2) * spread, scores};
}

}  // namespace parzen::detail
