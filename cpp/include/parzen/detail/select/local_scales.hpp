// Adaptive smoothing in one or two dimensions: as wide a kernel as the detail around each row allows.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <numbers>
#include <utility>
#include <vector>

#include "parzen/detail/select/survey.hpp"

namespace parzen::detail {

/// The least and the greatest multiple of a bandwidth that a kernel may take.
class Ladder {
 public:
  /// None undoes the floors, or makes a kernel much wider than a closed axis.
  Ladder(const Bandwidth& bandwidth, const Domain& domain, std::span<const double> floors) {
    for (std::size_t k = 0; k < floors.size(); ++k) {
      least_ = std::max(least_, std::min(floors[k] / bandwidth.per_axis()[k], 1.0));
      most_ = std::min(most_, std::max(domain[k].width() / 2 / bandwidth.per_axis()[k], 1.0));
    }
  }

  double least() const { return least_; }
  double most() const { return most_; }

  double clamped(double scale) const { return std::clamp(scale, least_, most_); }

 private:
  double least_ = 0;
  double most_ = infinity;
};

/// Kernel-weighted means of values that belong to a sample's rows.
inline std::vector<double> local_means(const Sample& rows, std::span<const double> values, const Bandwidth& window,
                                       const Domain& domain, Points points) {
  std::vector<double> weights(rows.size());
  double total = 0;
  for (std::size_t i = 0; i < rows.size(); ++i)
    total += weights[i] = rows.mass(i) * (values[i] > 1e-6 ? std::min(values[i], 1e30) : 1e-6);
  const KdeOptions options{.rtol = 1e-3, .domain = domain};
  std::vector<double> means = Kde(Sample(rows.points(), weights), window, options).logpdf(points);
  const std::vector<double> plain = Kde(rows, window, options).logpdf(points);
  paced_for(means.size(), [&](std::size_t i) {
    const double ratio = std::exp(means[i] - plain[i]);
    means[i] = (ratio < infinity ? ratio : 1) * total / rows.total_mass();
  });
  return means;
}

/// Data sharpening (Choi and Hall 1999) for kernels of unlike size. Smoothing adds half the Laplacian of s^2 f to the
/// density f, and moving each point by the gradient of s^2 f over 2 f takes that away again.
/// The gradient is itself smoothed, so the step is a little over that half.
/// `rows` have `row_scales`; the result is the moved `points`, which have `scales`.
inline std::vector<double> sharpened(const Sample& rows, std::span<const double> row_scales, Points points,
                                     std::span<const double> scales, const Bandwidth& bandwidth, const Domain& domain,
                                     const Ladder& ladder, double strength) {
  const std::size_t d = points.dims();
  KdeOptions options{.rtol = 1e-4, .domain = domain};
  const auto narrowed = [&](std::size_t i) { return std::max(0.9 * row_scales[i], ladder.least()); };
  KdeOptions plain_options = options;
  plain_options.adaptation.scales = tabulated(rows.size(), narrowed);
  const std::vector<double> plain = Kde(rows, bandwidth, std::move(plain_options)).logpdf(points);
  options.adaptation.scales = tabulated(rows.size(), narrowed);
  double mean_square = 0;
  options.adaptation.factors = tabulated(rows.size(), [&](std::size_t i) {
    const double square = row_scales[i] * row_scales[i];
    mean_square += square * rows.mass(i) / rows.total_mass();
    return square;
  });
  const Kde weighted(rows, bandwidth, std::move(options));
  constexpr double nudge = 0.1;
  std::vector<double> centres = paced_copy({points.data(), points.size() * d});
  std::vector<double> probes = paced_zeros(centres.size());
  for (std::size_t axis = 0; axis < d; ++axis) {
    const auto logs_at = [&](double side) {
      paced_for(points.size(), [&](std::size_t i) {
        for (std::size_t k = 0; k < d; ++k)
          probes[i * d + k] = domain[k].fold(points[i][k] + side * scales[i] * bandwidth.factor(k, axis));
      });
      return weighted.logpdf(Points(probes, d));
    };
    const std::vector<double> above = logs_at(nudge);
    const std::vector<double> below = logs_at(-nudge);

    paced_for(points.size(), [&](std::size_t i) {
      const double slope = (above[i] - below[i]) / (2 * nudge * scales[i]);
      const double shift = 0.63 * strength * slope * mean_square * std::exp((above[i] + below[i]) / 2 - plain[i]);
      const double limited = std::isnan(shift) ? 0 : std::clamp(shift, -2 * scales[i], 2 * scales[i]);
      for (std::size_t k = 0; k < d; ++k) centres[i * d + k] += limited * bandwidth.factor(k, axis);
    });
  }
  return centres;
}

/// Leave-one-out estimates at bandwidths a factor sqrt(2) apart differ by noise alone until the wider one begins to
/// blur real detail. Around each row, their squared difference over its variance under noise says when that happens.
/// A level is such a factor; level 0 is the fixed bandwidth. The constants were fitted on simulated densities.
class LocalScales {
 public:
  /// `size` is the effective size of the data that `rows` stand for.
  LocalScales(Sample rows, double size, Bandwidth bandwidth, Domain domain, const Ladder& ladder)
      : rows_(std::move(rows)),
        bandwidth_(std::move(bandwidth)),
        domain_(std::move(domain)),
        ladder_(ladder),
        rungs_(rungs_per_level(size, rows_.dims())) {
    const std::size_t n = rows_.size();
    std::vector<Costs> costs(n, Costs{});
    std::vector<double> wide = estimate(lowest);
    for (std::size_t step = 1; step < levels; ++step) {
      const double level = lowest + static_cast<double>(step) - 1;
      const std::vector<double> narrow = std::exchange(wide, estimate(level + 1));
      const std::vector<double> detail = detail_at(level, narrow, wide);
      const double stake = std::pow(scale_of(level), -0.85);  // there is more variance to save at small bandwidths
      for (std::size_t i = 0; i < n; ++i) costs[i][step] = costs[i][step - 1] + stake * (detail[i] / significant - 1);
    }
    for (const Costs& cost : costs) levels_.push_back(soft_minimum(cost));
    usual_level_ = weighted_median(rows_, levels_);
    narrow_where_it_misfits();
    usual_level_ = weighted_median(rows_, levels_);
  }

  /// The scale for a kernel at each point. They are rungs of a ladder, and one of them is the median's, so that a
  /// density that wants one bandwidth gets no seams.
  std::vector<double> at(Points points) const {
    constexpr double below_all = lowest - 3;  // the means need positive values
    std::vector<double> scales = levels_;
    for (double& level : scales) level -= below_all;
    scales = local_means(rows_, scales, widened(1.3), domain_, points);

    for (double& level : scales) level = std::clamp(level + below_all, lowest - 2, lowest + double{levels});
    const auto [least, most] = std::ranges::minmax(scales);
    const double rungs = std::min(rungs_, std::floor((Adaptation::max_scales - 2) / (most - least)));
    paced_for(scales.size(), [&](std::size_t i) {
      const double level = usual_level_ + std::round(rungs * (scales[i] - usual_level_)) / rungs;
      scales[i] = ladder_.clamped(sharpened_gain * scale_of(level));
    });
    return scales;
  }

 private:
  static constexpr double lowest = -4;
  static constexpr std::size_t levels = 10;
  /// Detail is worth keeping at this multiple of the noise.
  static constexpr double significant = 2.9;
  /// A sharpened estimate has less bias, and so is best at a wider bandwidth.
  static constexpr double sharpened_gain = 1.8;
  using Costs = std::array<double, levels>;

  /// A change of rung leaves a ripple, which must stay below the noise. On a line that falls as n^(-2/5).
  static double rungs_per_level(double size, std::size_t dims) {
    return dims > 1 ? 3 : std::clamp(std::round(3 * std::pow(size / 2000, 0.4)), 3.0, 16.0);
  }

  static double scale_of(double level) { return std::exp2(level / 2); }
  Bandwidth widened(double scale) const { return bandwidth_.scaled(std::min(scale, ladder_.most())); }

  /// The leave-one-out density at each row, in units of the kernel's height at level 0.
  std::vector<double> estimate(double level) const {
    const double log_height = -bandwidth_.log_det() - Kernel().log_volume(rows_.dims());
    Fold fold = Fold::leave_one_out(rows_);
    fold.log_floor = log_height - std::log(rows_.effective_size());
    const Buffer<double> logs = fold.log_densities(widened(scale_of(level)), {.rtol = 1e-4, .domain = domain_});
    std::vector<double> densities(logs.size());
    for (std::size_t i = 0; i < logs.size(); ++i) densities[i] = std::exp(logs[i] - log_height);
    return densities;
  }

  /// The local mean square of what is lost from `level` to the next, over its value under noise.
  std::vector<double> detail_at(double level, std::span<const double> narrow, std::span<const double> wide) const {
    std::vector<double> squares(rows_.size(), 1.0);
    if (scale_of(level) < ladder_.least()) return squares;  // any detail would be the ties'
    const auto d = static_cast<double>(rows_.dims());
    const double own = std::pow(scale_of(level + 1), -d) / rows_.effective_size();
    const double noise = own * (1 - 2 * std::pow(1.5, -d / 2) + std::pow(2, -d / 2));
    for (std::size_t i = 0; i < squares.size(); ++i)
      squares[i] = std::pow(narrow[i] - wide[i], 2) / (noise * (wide[i] + own));
    return local_means(rows_, squares, widened(7.5 * scale_of(level)), domain_, rows_.points());
  }

  /// Narrows the kernels wherever the sharpened estimate departs from the data by more than noise would.
  void narrow_where_it_misfits() {
    const Points points = rows_.points();
    const auto d = static_cast<double>(points.dims());
    const std::vector<double> scales = at(points);
    KdeOptions data{.rtol = 1e-4, .domain = domain_};
    KdeOptions fit = data;
    fit.adaptation.centres = sharpened(rows_, scales, points, scales, bandwidth_, domain_, ladder_, 1);

    for (const double scale : scales) {
      const double blur = data.adaptation.scales.emplace_back(std::max(0.6 * scale, 1.3 * ladder_.least()));
      fit.adaptation.scales.push_back(std::hypot(scale, blur));
    }
    std::vector<double> squares = Kde(rows_, bandwidth_, data).logpdf(points);
    const std::vector<double> fitted = Kde(rows_, bandwidth_, fit).logpdf(points);
    const double log_size = std::log(rows_.effective_size()) + bandwidth_.log_det() - d * std::log(normal_roughness);
    std::map<double, std::vector<RowIndex>> by_window;
    for (RowIndex i = 0; i < squares.size(); ++i) {
      const double precision = std::exp(squares[i] + log_size) * std::pow(data.adaptation.scales[i], d);
      squares[i] = precision * std::pow(std::expm1(std::min(fitted[i] - squares[i], 5.0)), 2);
      by_window[scale_of(std::round(2 * std::log2(scales[i] / scale_of(usual_level_) / sharpened_gain)) + usual_level_)]
          .push_back(i);
    }
    // The estimate shares most of the data's noise, so a misfit shows well below the variance of either.
    const double tolerated = 0.1 + 0.24 * d;
    for (const auto& [window, members] : by_window) {
      const Sample part = rows_.subset(members);
      const std::vector<double> misfits = local_means(rows_, squares, widened(7.5 * window), domain_, part.points());
      for (std::size_t i = 0; i < members.size(); ++i) {
        levels_[members[i]] -= std::clamp(1.1 * std::log2(misfits[i] / tolerated), 0.0, 2.0);
      }
    }
  }

  /// The mean level under weights that favour low costs, and levels near 0.
  static double soft_minimum(Costs cost) {
    for (std::size_t step = 0; step < levels; ++step) {
      const double level = lowest + static_cast<double>(step);
      cost[step] += (level > 0 ? 0.12 : 0.07) * level * level;
    }
    const double least = *std::min_element(cost.begin(), cost.end());
    double total = 0;
    double mean = 0;
    for (std::size_t step = 0; step < levels; ++step) {
      const double weight = std::exp((least - cost[step]) / 0.45);
      total += weight;
      mean += weight * static_cast<double>(step);
    }
    return lowest + mean / total;
  }

  Sample rows_;
  Bandwidth bandwidth_;
  Domain domain_;
  Ladder ladder_;
  double rungs_;
  std::vector<double> levels_;  ///< Per row.
  double usual_level_ = 0;
};

}  // namespace parzen::detail
