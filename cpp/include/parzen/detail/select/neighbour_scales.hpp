// Adaptive smoothing in three or more dimensions: kernels that widen with the distance to their neighbours.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>
#include <vector>

#include "parzen/detail/random.hpp"
#include "parzen/detail/select/local_scales.hpp"

namespace parzen::detail {

/// Keeps the few least distances that are not zero, so that a row is never its own neighbour.
class NeighbourRule final : public Rule {
 public:
  NeighbourRule() {
    for (auto& least : least_) least.fill(infinity);
  }

  void add(std::size_t slot, const Row& row) override {
    auto& least = least_[slot];
    if (dispatch([&](auto isa) { return row_minimum(isa, row.r2, row.size); }) >= least.back()) return;
    for (std::size_t j = 0; j < row.size; ++j) {
      if (row.r2[j] >= least.back() || row.r2[j] < 1e-8) continue;
      std::size_t at = least.size() - 1;
      for (; at > 0 && least[at - 1] > row.r2[j]; --at) least[at] = least[at - 1];
      least[at] = row.r2[j];
    }
    cutoffs[slot] = least.back();
  }

  /// log of their root mean square.
  double log_radius(std::size_t slot) const {
    double sum = 0;
    double count = 0;
    for (const double r2 : least_[slot]) {
      sum += r2 < infinity ? r2 : 0;
      count += r2 < infinity ? 1 : 0;
    }
    return count > 0 ? std::min(std::log(sum / count) / 2, 300.0) : 0;
  }

 private:
  std::array<std::array<double, 8>, block_queries> least_{};
};

inline std::vector<double> log_radii(const Sample& rows, const Sample& points, const Bandwidth& bandwidth) {
  const PairEngine engine(rows, bandwidth, {});
  std::vector<double> radii = paced_zeros(points.size());
  Fold{rows, points}.visit(engine, 1e-8, [&](QueryBlock& block) {
    NeighbourRule rule;
    block.visit(rule);
    for (std::size_t slot = 0; slot < block.size(); ++slot) radii[block.id(slot)] = rule.log_radius(slot);
  });
  return radii;
}

/// A kernel's scale is a multiple of a power of its neighbours' distance (Breiman, Meisel and Purcell 1977). Both are
/// chosen on folds that had no part in the distances, and a power of 0 is the fixed bandwidth.
class NeighbourScales {
 public:
  /// `bandwidth` suits the survey's whole data.
  NeighbourScales(const Survey& survey, const Bandwidth& bandwidth, const Domain& domain, const Ladder& ladder)
      : rows_(thinned(survey.rows(), 2048, 2)), ladder_(ladder), bandwidth_(bandwidth) {
    const auto d = static_cast<double>(rows_.dims());
    const double growth = survey.growth() * survey.rows().effective_size() / rows_.effective_size();
    const Bandwidth wide = bandwidth.scaled(std::pow(growth * folds / (folds - 1), 1 / (d + 4)));
    centre_ = weighted_median(rows_, log_radii(rows_, rows_, bandwidth));
    if (rows_.size() < 4 * folds) return;
    split(Guard(survey, spot_check(rows_, 256), wide));
    KdeOptions options{.rtol = 1e-3, .domain = limited_axes(domain, rows_.dims()) <= 3 ? domain : Domain()};
    double best = -infinity;
    for (const double power : {0.0, 0.35, 0.7, 1.05}) {
      Curve curve(each_scale([&](double scale) { return score(wide.scaled(scale), power, options); }));
      const double step = 0.35 / std::sqrt(d);
      curve.scan(log_multiple_ - step, log_multiple_ + step, step);
      curve.extend(step, -1, 1);
      if (!(curve.best()->second > best)) break;
      best = curve.best()->second;
      power_ = power;
      log_multiple_ = curve.vertex(curve.best());
    }
  }

  /// The scale for a kernel at each row.
  std::vector<double> at(const Sample& sample) const {
    std::vector<double> scales = power_ == 0 ? paced_zeros(sample.size()) : log_radii(rows_, sample, bandwidth_);
    paced_for(scales.size(), [&](std::size_t i) {
      scales[i] = ladder_.clamped(std::exp(log_multiple_) * rung(scales[i] - centre_, power_));
    });
    return scales;
  }

 private:
  static constexpr std::size_t folds = 4;

  struct Part {
    Fold fold;
    std::vector<double> radii;  ///< Of its sources, in logs and about their median.
  };

  /// Near 1 the rungs are closer: in many dimensions a small change of scale is a large change of height.
  double rung(double log_radius, double power) const {
    const double place = std::round(std::asinh(8 * power * log_radius) * 2.5);
    return std::exp(std::sinh(std::clamp(place, -7.0, 9.0) / 2.5) / 8);
  }

  void split(const Guard& guard) {
    for (std::size_t part = 0; part < folds; ++part) {
      std::array<std::vector<RowIndex>, 2> sides;
      Random random(4);
      std::size_t first = 0;
      for (RowIndex row = 0; row < rows_.size(); ++row) {
        if (row % folds == 0) first = random.bits() % folds;
        sides[(first + row) % folds == part ? 1 : 0].push_back(row);
      }
      const Sample sources = rows_.subset(sides[0]);
      std::vector<double> radii = log_radii(sources, sources, bandwidth_);
      const double centre = weighted_median(sources, radii);
      for (double& radius : radii) radius -= centre;
      parts_.push_back({guard.applied_to({sources, rows_.subset(sides[1])}), std::move(radii)});
    }
  }

  double score(const Bandwidth& bandwidth, double power, const KdeOptions& plain) const {
    std::array<double, folds> scores{};
    parallel_for(folds, 100e3, [&](std::size_t part, std::size_t) {
      KdeOptions options = plain;
      const double least = ladder_.least() * bandwidth_.per_axis()[0] / bandwidth.per_axis()[0];
      for (const double radius : parts_[part].radii)
        options.adaptation.scales.push_back(std::clamp(rung(radius, power), std::min(least, 1.0), ladder_.most()));
      scores[part] = parts_[part].fold.score(bandwidth, options);
    });
    return std::accumulate(scores.begin(), scores.end(), 0.0);
  }

  Sample rows_;
  Ladder ladder_;
  Bandwidth bandwidth_;
  std::vector<Part> parts_;
  double centre_ = 0, power_ = 0, log_multiple_ = 0;
};

}  // namespace parzen::detail
