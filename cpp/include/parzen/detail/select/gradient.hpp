// A fold's score under the Gaussian kernel and its gradient in the bandwidth, from one pass over all the pairs.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <vector>

#include "parzen/detail/select/fold.hpp"
#include "parzen/detail/select/matrix.hpp"

namespace parzen::detail {

/// A score, and the symmetric G by which it changes by tr(G A) when L becomes L (I + A) for a small A.
struct Slope {
  double score;
  Square gradient;
};

class GradientPass {
 public:
  /// Where `copies_end` is not empty, the sources from a left-out row up to copies_end[query] are its mirror images,
  /// and are left out with it. `dense` asks for the whole gradient and not only its diagonal.
  GradientPass(const Fold& fold, std::span<const RowIndex> copies_end, const Bandwidth& bandwidth, bool dense,
               bool precise)
      : fold_(fold),
        copies_end_(copies_end),
        d_(bandwidth.dims()),
        pitch_(round_up(fold.sources.size(), 2 * max_lanes) | 2 * max_lanes),  // odd in cache lines, against conflicts
        dense_(dense),
        precise_(precise),
        log_norm_(bandwidth.log_det() + Kernel().log_volume(d_)),
        sources_(whitened(fold.sources.points(), bandwidth)),
        columns_(pitch_ * d_, 0.0),
        masses_(pitch_, 0.0) {
    if (fold.left_out.empty()) queries_ = whitened(fold.queries.points(), bandwidth);
    for (std::size_t j = 0; j < fold.sources.size(); ++j) {
      for (std::size_t k = 0; k < d_; ++k) columns_[k * pitch_ + j] = sources_[j * d_ + k];
      masses_[j] = fold.sources.mass(j);
    }
  }

  /// With p the kernel weights of a query z, normalised to 1, G is the sum over queries of the link's slope times
  /// (sum of p (z - x)(z - x)^T) - I. Expanding that product leaves only O(d) work for each pair.
  Slope run() const {
    const std::size_t groups = ceil_div(fold_.queries.size(), scatter_queries);
    const double work = static_cast<double>(fold_.queries.size() * pitch_) * (0.5 + 0.15 * static_cast<double>(d_));
    const auto tasks = std::min(groups, static_cast<std::size_t>(std::clamp(work / 30e3, 1.0, 16.0)));
    std::vector<Totals> parts(tasks, {0, 0, Square(d_, dense_), {}});
    parallel_for(tasks, work, [&](std::size_t task, std::size_t) {
      parts[task] = run_groups(task * groups / tasks, (task + 1) * groups / tasks);
    });
    Totals& all = parts[0];
    for (std::size_t task = 1; task < tasks; ++task) {
      all.score += parts[task].score;
      all.slope += parts[task].slope;
      all.half.add(parts[task].half, 1);
      for (std::size_t j = 0; j < pitch_; ++j) all.column_sums[j] += parts[task].column_sums[j];
    }
    std::vector<double> weighted(d_);
    for (std::size_t j = 0; j < fold_.sources.size(); ++j) {
      for (std::size_t k = 0; k < d_; ++k) weighted[k] = all.column_sums[j] / 2 * sources_[j * d_ + k];
      all.half.add_outer(weighted.data(), &sources_[j * d_]);
    }
    Square gradient = all.half.transposed();
    gradient.add(all.half, 1);
    for (std::size_t k = 0; k < d_; ++k) gradient.at(k, k) -= all.slope;
    return {all.score, std::move(gradient)};
  }

 private:
  struct Totals {
    double score, slope;
    Square half;  ///< G is this plus its transpose, once the sources' part is in.
    Buffer<double> column_sums;
  };

  /// About a median of the sources, which no outlier moves.
  Buffer<double> whitened(Points points, const Bandwidth& bandwidth) const {
    const std::vector<RowIndex> rows = spread_rows(fold_.sources.size(), 9);
    std::vector<double> centre(d_);
    std::vector<double> values(rows.size());
    for (std::size_t k = 0; k < d_; ++k) {
      for (std::size_t i = 0; i < rows.size(); ++i) values[i] = fold_.sources.points()[rows[i]][k];
      centre[k] = order_statistic(values, values.size() / 2);
    }
    constexpr double far = 1e100;
    std::vector<double> limits(bandwidth.per_axis().begin(), bandwidth.per_axis().end());
    for (double& limit : limits) limit *= far;
    Buffer<double> result(points.size() * d_);
    if (bandwidth.is_diagonal()) {
      for (std::size_t at = 0, k = 0; at < result.size(); ++at, k = k + 1 == d_ ? 0 : k + 1) {
        result[at] = std::clamp((points.data()[at] - centre[k]) / bandwidth.per_axis()[k], -far, far);
      }
      return result;
    }
    Buffer<double> scratch(4 * max_lanes * d_);
    const Whitening map{centre.data(), limits.data(), bandwidth.inverse_factor().data(), d_};
    dispatch([&](auto isa) { whiten(isa, map, points.data(), nullptr, points.size(), scratch.data(), result.data()); });
    return result;
  }

  SourceColumns columns() const { return {columns_.data(), masses_.data(), pitch_, d_}; }

  Totals run_groups(std::size_t begin, std::size_t end) const {
    Totals totals{0, 0, Square(d_, dense_), Buffer<double>(pitch_, 0.0)};
    Buffer<double> rows(scatter_queries * pitch_);
    std::vector<double> points(scatter_queries * d_, 0.0);
    std::vector<double> moments(scatter_queries * d_);
    for (std::size_t first = begin * scatter_queries; first < end * scatter_queries; first += scatter_queries) {
      const std::size_t count = std::min(scatter_queries, fold_.queries.size() - first);
      for (std::size_t q = 0; q < count; ++q) {
        const double* point =
            queries_.empty() ? &sources_[fold_.left_out[first + q] * d_] : &queries_[(first + q) * d_];
        std::copy_n(point, d_, &points[q * d_]);
      }
      dispatch([&](auto isa) { scatter_distances(isa, columns(), points.data(), rows.data()); });
      std::array<double, scatter_queries> slopes{};
      std::array<double, scatter_queries> factors{};
      for (std::size_t q = 0; q < count; ++q) {
        const auto [sum, nearest] = weigh(first + q, &rows[q * pitch_]);
        const double log_density = std::log(sum / source_mass(first + q)) - nearest / 2 - log_norm_;
        totals.score += fold_.value(first + q, log_density);
        totals.slope += slopes[q] = fold_.slope(first + q, log_density);
        factors[q] = std::abs(slopes[q]) > 1e-200 ? slopes[q] / sum : 0;
      }
      dispatch([&](auto isa) {
        scatter_moments(isa, columns(), rows.data(), factors.data(), totals.column_sums.data(), moments.data());
      });
      for (std::size_t q = 0; q < count; ++q) {
        double* moment = &moments[q * d_];
        for (std::size_t k = 0; k < d_; ++k) moment[k] = slopes[q] / 2 * points[q * d_ + k] - factors[q] * moment[k];
        totals.half.add_outer(moment, &points[q * d_]);
      }
      if (pitch_ * d_ > 4096) checkpoint();
    }
    return totals;
  }

  double source_mass(std::size_t query) const {
    return copies_end_.empty() ? fold_.source_mass(query) : fold_.queries.mass_without(query);
  }

  /// Turns a row of squared distances into kernel weights. Returns their sum, and the distance whose weight is 1.
  std::pair<double, double> weigh(std::size_t query, double* row) const {
    std::fill(row + fold_.sources.size(), row + pitch_, infinity);
    const std::size_t own = fold_.left_out.empty() ? 0 : fold_.left_out[query];
    const std::size_t own_end = fold_.left_out.empty() ? 0 : (copies_end_.empty() ? own + 1 : copies_end_[query]);
    const double kept = own < own_end ? 1 - 1 / fold_.sources.repeat(own) : 0;
    if (kept == 0) std::fill(row + own, row + own_end, infinity);
    return dispatch([&](auto isa) {
      const double nearest = row_minimum(isa, row, pitch_);
      double sum = precise_ ? scatter_weights<8>(isa, columns(), nearest, row)
                            : scatter_weights<4>(isa, columns(), nearest, row);
      for (std::size_t j = own; j < own_end; ++j) {
        sum -= row[j] * (1 - kept);
        row[j] *= kept;
      }
      return std::pair(sum, nearest);
    });
  }

  const Fold& fold_;
  std::span<const RowIndex> copies_end_;
  std::size_t d_, pitch_;
  bool dense_, precise_;
  double log_norm_;
  Buffer<double> sources_, queries_, columns_, masses_;
};

}  // namespace parzen::detail
