// Density thresholds that hold a share of the data, and the regions above them.
#pragma once

#include <algorithm>
#include <cmath>
#include <numeric>
#include <span>
#include <stdexcept>
#include <utility>
#include <vector>

#include "parzen/cumulative.hpp"
#include "parzen/detail/columns.hpp"
#include "parzen/detail/distribution/stand_ins.hpp"
#include "parzen/detail/sort.hpp"
#include "parzen/sampler.hpp"

namespace parzen {

/// What a level holds a share of. An estimate's own contours hold more or less new data, as its bandwidth has it.
enum class ShareOf : unsigned char { data, estimate };

namespace detail {

/// Stands for the logarithm of zero, since a sample's values are finite.
inline constexpr double least_score = -1e300;

/// The leave-one-out log-densities of the rows, or of `enough` that stand for them.
inline Sample scores_of_data(const Kde& kde, double enough) {
  const Sample& sample = kde.sample();
  const auto scores = [&](Points points, std::span<const RowIndex> rows) {
    std::vector<double> logs = paced_zeros(rows.size());
    // A level is a density, so what underflows need not be found, and would take an outlier ever more images.
    kde.logpdf_without(points, rows, logs, kde.domain().is_limited() ? log_least_normal : -infinity);
    for (double& value : logs) value = std::max(value, least_score);
    return logs;
  };
  if (enough >= static_cast<double>(sample.size())) {
    Buffer<RowIndex> rows(sample.size());
    std::iota(rows.begin(), rows.end(), RowIndex{0});
    return with_values(sample, scores(sample.points(), rows));
  }
  const StandIns some = stand_ins(sample, kde.options().adaptation, static_cast<std::size_t>(enough));
  return Sample::owning(scores(sample.subset(some.rows).points(), some.rows), 1, some.weights, some.repeats);
}

/// Log-densities of points that stand for the estimate itself.
inline Sample scores_of_estimate(const Kde& kde) {
  std::vector<double> logs;
  if (kde.dims() == 1 && kde.kernel().custom() == nullptr) {
    std::vector<double> shares(32768);
    for (std::size_t i = 0; i < shares.size(); ++i) shares[i] = (static_cast<double>(i) + 0.5) / 32768;
    std::vector<double> points(shares.size());
    Cumulative(kde.with_rtol(std::max(kde.options().rtol, 1e-6))).ppf(shares, points);
    logs = kde.logpdf(Points(points));
  } else {
    const Sampler sampler(kde);
    for (std::uint64_t seed = 0; seed < 4; ++seed) {
      const std::vector<double> part = kde.logpdf(Points(sampler.draw(seed, 32768), kde.dims()));
      logs.insert(logs.end(), part.begin(), part.end());
    }
  }
  for (double& value : logs) value = std::max(value, least_score);
  return Sample::owning(std::move(logs), 1);
}

/// How many rows to score. Beyond three dimensions each costs a pass over the others, so no more are taken than keep
/// the standard error of each share under 0.002, and under 4% of it and of its complement.
inline double rows_to_score(const Kde& kde, std::span<const double> shares) {
  double rows = kde.dims() <= 3 ? infinity : 65536;
  for (const double share : shares) rows = std::max(rows, 625 / std::min(share, 1 - share));
  return rows;
}

/// A line's values in ascending order, less some that lie between two others at most `gap` apart.
inline std::vector<double> landmarks(const Sample& line, double gap) {
  const std::span<const double> values(line.points().data(), line.size());
  const double low = line.low()[0];
  const double cells = (line.high()[0] - low) / gap;
  std::vector<double> kept;
  if (cells < static_cast<double>(values.size()) / 2) {
    std::vector<std::pair<double, double>> ends(static_cast<std::size_t>(cells) + 1, {infinity, -infinity});
    for (const double value : values) {
      auto& [least, most] = ends[static_cast<std::size_t>((value - low) / gap)];
      least = std::min(least, value);
      most = std::max(most, value);
    }
    for (const auto& [least, most] : ends) {
      if (least <= most) kept.insert(kept.end(), {least, most});
    }
  } else {
    kept.resize(values.size());
    sort_into(values, std::span(kept));
  }
  return kept;
}

/// Ascending points, 16 to the narrowest kernel's spread near any centre, with one in the middle of each void.
inline std::vector<double> scan_points(const Kde& kde) {
  const Extent extent = kde.domain()[0];
  const double unit = kde.bandwidth().per_axis()[0] / kde.kernel().equivalent_scale(1);
  std::vector<double> points;
  Pacer pacer;
  for (const Layer& layer : kde.mixture().layers()) {
    const Geometry& geometry = layer.sum.geometry();
    const double spread = unit * geometry.bandwidth().per_axis()[0] / kde.bandwidth().per_axis()[0];
    const double step = std::min(spread, extent.width()) / 16;
    double covered = -infinity;
    for (const double centre : landmarks(geometry.sample(), 32 * step)) {
      pacer.step(16);
      double start = centre - 64 * step;
      if (start > covered && covered > -infinity) points.push_back(extent.fold(covered / 2 + start / 2));
      start = std::max(start, covered);
      for (int i = 1; i <= 129 && start + (i - 1) * step < centre + 64 * step; ++i) {
        points.push_back(extent.fold(covered = start + i * step));
      }
      if (centre > covered) points.push_back(extent.fold(covered = centre));  // the steps are lost in its rounding
    }
  }
  for (const double end : {extent.low, extent.high}) {
    if (std::isfinite(end)) points.push_back(end);
  }
  std::vector<double> sorted(points.size());
  sort_into<double>(points, sorted);
  return sorted;
}

}  // namespace detail

/// For each share, strictly between 0 and 1, the density above which that share falls.
/// That of the data comes from leave-one-out scores: beyond three dimensions, of a random part of over 65,536 rows.
/// Such a share, and that of the estimate, is right to about 0.005.
inline std::vector<double> levels(const Kde& kde, std::span<const double> shares, ShareOf share_of = ShareOf::data) {
  std::vector<double> below;
  for (const double share : shares) {
    if (!(share > 0 && share < 1)) {
      throw std::invalid_argument("shares must be between 0 and 1, such as 0.95, not " + detail::text(share));
    }
    below.push_back(1 - share);
  }
  std::sort(below.begin(), below.end());
  const Sample scores = share_of == ShareOf::data ? detail::scores_of_data(kde, detail::rows_to_score(kde, shares))
                                                  : detail::scores_of_estimate(kde);
  const std::vector<double> logs = detail::quantiles(scores, 0, below);
  std::vector<double> result;
  for (const double share : shares) {
    const auto place = std::lower_bound(below.begin(), below.end(), 1 - share) - below.begin();
    result.push_back(std::exp(logs[static_cast<std::size_t>(place)]));
  }
  return result;
}

/// The ascending intervals on which a one-dimensional density is positive and at least `level`. One that wraps around
/// a periodic axis comes last, with low > high. A piece or a gap under 1/16 of the kernel's spread may be missed.
inline std::vector<std::pair<double, double>> intervals_above(const Kde& kde, double level) {
  if (kde.dims() != 1) throw std::invalid_argument("intervals need an estimate of one column; take a marginal first");
  if (!(level >= 0)) throw std::invalid_argument("level must be a density, not " + detail::text(level));
  const Extent extent = kde.domain()[0];
  // The margin keeps a flat stretch that lies exactly at the level in one piece.
  const double log_level = std::log(std::max(level, 1e-300)) - std::clamp(2 * kde.options().rtol, 1e-11, 1e-5);
  const auto are_above = [&](std::span<const double> points) {
    std::vector<double> logs(points.size());
    kde.logpdf(Points(points), logs, log_level);
    for (double& value : logs) value = value >= log_level ? 1 : 0;
    return logs;
  };
  std::vector<double> points = detail::scan_points(kde);
  for (const double direction : {-1.0, 1.0}) {
    if (std::isfinite(direction < 0 ? extent.low : extent.high)) continue;
    double end = direction < 0 ? points.front() : points.back();
    for (double step = kde.bandwidth().per_axis()[0]; are_above({&end, 1})[0] != 0; step *= 2) end += direction * step;
    points.insert(direction < 0 ? points.begin() : points.end(), end);
  }
  const std::vector<double> above = are_above(points);
  std::vector<double> inner;
  std::vector<double> outer;
  for (std::size_t i = 0; i < points.size(); ++i) {
    for (const std::size_t next : {i - 1, i + 1}) {
      if (above[i] == 0 || (next < points.size() && above[next] != 0)) continue;
      inner.push_back(points[i]);
      outer.push_back(points[next < points.size() ? next : i]);
    }
  }
  std::vector<double> middles(inner.size());
  for (int halving = 0; halving < 60; ++halving) {
    for (std::size_t i = 0; i < inner.size(); ++i) middles[i] = inner[i] + (outer[i] - inner[i]) / 2;
    const std::vector<double> found = are_above(middles);
    for (std::size_t i = 0; i < inner.size(); ++i) (found[i] != 0 ? inner : outer)[i] = middles[i];
  }
  std::vector<std::pair<double, double>> result;
  for (std::size_t i = 0; i < inner.size(); i += 2) result.emplace_back(inner[i], inner[i + 1]);
  if (extent.periodic && result.size() > 1 && result.front().first == extent.low &&
      result.back().second == extent.high) {
    result.back().second = result.front().second;
    result.erase(result.begin());
  }
  return result;
}

}  // namespace parzen
