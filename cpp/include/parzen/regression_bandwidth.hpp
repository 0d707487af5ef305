// The bandwidth of a regression, one per axis, by leave-one-out squared error.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <numeric>
#include <stdexcept>
#include <string>
#include <vector>

#include "parzen/column_error.hpp"
#include "parzen/detail/select/ascent.hpp"
#include "parzen/detail/select/curve.hpp"
#include "parzen/detail/select/rows.hpp"
#include "parzen/regression.hpp"

namespace parzen {
namespace detail {

/// Pulls in values that lie so far out, as codes for "missing" do, that rounding would hide which row is nearest.
inline Sample without_wild_values(const Sample& sample) {
  const std::size_t d = sample.dims();
  std::vector<double> limits;
  for (std::size_t k = 0; k < d; ++k) {
    const std::vector<double> ends = quantiles(sample, k, std::array{0.05, 0.95});
    const double reach = ends[1] > ends[0] ? 1e6 * (ends[1] - ends[0]) : infinity;
    limits.insert(limits.end(), {ends[0] - reach, ends[1] + reach});
  }
  RowList rows(d);
  std::vector<double> point(d);
  for (std::size_t row = 0; row < sample.size(); ++row) {
    for (std::size_t k = 0; k < d; ++k)
      point[k] = std::clamp(sample.points()[row][k], limits[2 * k], limits[2 * k + 1]);
    rows.add(point.data(), sample.weight(row), sample.repeat(row));
  }
  return std::move(rows).sample();
}

/// The leave-one-out error of a regression on at most `limit` rows, with each output in its own standard deviations.
class RegressionError {
 public:
  static constexpr double tolerance = 1e-5;

  RegressionError(const Sample& whole, Points values, std::size_t limit)
      : RegressionError(whole, values, spread_rows(whole.size(), limit)) {}

  const Sample& sample() const { return sample_; }

  /// The logarithm of the mean squared error.
  double operator()(const Bandwidth& bandwidth, const Kernel& kernel) const {
    const std::vector<double> means =
        KernelRegression(sample_, values(), bandwidth, {.kernel = kernel, .rtol = tolerance}).loo_predict();
    double error = least_error;
    for (std::size_t row = 0; row < sample_.size(); ++row) {
      for (std::size_t c = 0; c < count_; ++c) {
        error += share(row, c) * std::pow(means[row * count_ + c] - values_[row * count_ + c], 2);
      }
    }
    return std::log(error);
  }

  /// The same for the Gaussian kernel, with its slope in each log h.
  double with_slopes(const Bandwidth& bandwidth, std::span<double> slopes) const {
    const std::size_t d = sample_.dims();
    const PairEngine pairs(sample_, bandwidth, {});
    const Outputs outputs(sample_, values());
    std::vector<RowIndex> rows(sample_.size());
    std::iota(rows.begin(), rows.end(), RowIndex{0});
    const Queries queries{sample_.points(), rows};
    std::vector<std::vector<double>> parts(rows.size());  // a block's slopes and error, at its first row
    pairs.for_each_block(Engine::tiles, queries, rows, tolerance, [&](QueryBlock& block) {
      std::vector<double>& part = parts[block.id(0)];
      part.resize(d + 1);
      MeanSlopeRule rule(pairs.geometry(), outputs, queries, block, tolerance);
      block.visit(rule);
      const auto factor = [&](std::size_t slot, std::size_t c) {
        const RowIndex row = block.id(slot);
        const double residual = (rule.mean(slot, c) - outputs[row][c]) * outputs.unit(c);
        part[d] += share(row, c) * residual * residual;
        return 2 * share(row, c) * residual * outputs.unit(c);
      };
      rule.turn(block, factor, part);
      block.visit(rule);
    });
    std::vector<double> total(d + 1);
    for (const std::vector<double>& part : parts) {
      for (std::size_t k = 0; k < part.size(); ++k) total[k] += part[k];
    }
    for (std::size_t k = 0; k < d; ++k) slopes[k] = total[k] / (total[d] + least_error);
    return std::log(total[d] + least_error);
  }

 private:
  /// Smaller errors are lost in the sums' own.
  static constexpr double least_error = 1e-12;

  RegressionError(const Sample& whole, Points given, const std::vector<RowIndex>& rows)
      : sample_(without_wild_values(whole.subset(rows))), count_(given.dims()) {
    for (const RowIndex row : rows) {
      values_.insert(values_.end(), given[whole.input_row(row)], given[whole.input_row(row) + 1]);
    }
    const Outputs mapped(sample_, values());
    values_.assign(mapped[0], mapped[0] + values_.size());
    const std::vector<double> deviations = moments(Sample(values(), sample_.masses())).deviation;
    for (const double deviation : deviations) precisions_.push_back(deviation > 1e-100 ? std::pow(deviation, -2) : 0);
  }

  Points values() const { return Points(values_, count_); }
  double share(std::size_t row, std::size_t c) const {
    return sample_.mass(row) / sample_.total_mass() * precisions_[c];
  }

  Sample sample_;
  std::size_t count_;
  std::vector<double> values_, precisions_;
};

/// The search works on each axis's log h, which is infinite where the axis is constant.
class RegressionSearch {
 public:
  RegressionSearch(const Sample& sample, Points outputs, const Kernel& kernel)
      : sample_(sample), outputs_(outputs), kernel_(kernel), dims_(static_cast<double>(sample.dims())) {}

  Bandwidth run() {
    const double width = dims_ + static_cast<double>(outputs_.dims());
    const RegressionError few(sample_, outputs_, rows_for(std::clamp(std::sqrt(2.5e8 / (10 + width)), 256.0, 2500.0)));
    start_from_spreads(few.sample());
    const double common = scan(few, sample_.dims() == 1 ? 0.01 : 0.1);
    if (sample_.dims() > 1) tune_axes(few, common);
    const bool is_whole = few.sample().size() == sample_.size();
    if (is_whole && kernel_.shape() == Shape::gaussian) return bandwidth(0);

    // The shape is settled. Its size is tuned for the kernel itself, on as many rows as a pass can afford.
    double affordable = std::sqrt(1e9 / (10 + width)) / (kernel_.custom() != nullptr ? 5 : 1);
    if (kernel_.shape() == Shape::gaussian && sample_.dims() <= 2) {
      affordable = std::max(affordable, (sample_.dims() == 1 ? 2e5 : 5e4) / static_cast<double>(outputs_.dims()));
    }
    const RegressionError many(sample_, outputs_, std::max(few.sample().size(), rows_for(affordable)));
    double guess = narrowing(few.sample(), many.sample());
    // A faint or rare signal may not show in the few rows at all, and their shape is then noise.
    if (!is_whole && gain(few, bandwidth(infinity), bandwidth(0)) < 5 + dims_) {
      scan(many, 0.1);
      guess = 0;
    }
    const double conversion = std::log(kernel_.equivalent_scale(sample_.dims()));
    Curve curve = curve_of(many, kernel_);
    curve.scan(guess + conversion - 0.3, guess + conversion + 0.3, 0.3);
    curve.extend(0.3, guess + conversion - 2, guess + conversion + 2);
    return bandwidth(summit(curve, 0.05) + narrowing(many.sample(), sample_));
  }

 private:
  /// The standard deviation of a weak prior on each log h, about their best common size. It keeps few rows in many
  /// dimensions from fitting their noise, and an axis that does not matter at a finite bandwidth.
  static constexpr double prior_deviation = 1;

  static std::size_t rows_for(double count) { return static_cast<std::size_t>(count); }

  Bandwidth bandwidth(double shift) const { return bandwidth(logs_, shift); }

  static Bandwidth bandwidth(std::vector<double> logs, double shift) {
    for (double& h : logs) h = std::clamp(std::exp(h + shift), Bandwidth::smallest, Bandwidth::largest);
    return Bandwidth::diagonal(logs);
  }

  /// In log-likelihood, for Gaussian residuals.
  static double gain(const RegressionError& error, const Bandwidth& from, const Bandwidth& to) {
    return (error(from, {}) - error(to, {})) * error.sample().effective_size() / 2;
  }

  /// Scores of the present shape at each size. Of equal errors, the wider kernel's scores higher.
  Curve curve_of(const RegressionError& error, const Kernel& kernel) const {
    return Curve(each_scale([this, &error, kernel](double scale) {
      return 1e-9 * std::log(scale) - error(bandwidth(std::log(scale)), kernel);
    }));
  }

  static double summit(Curve& curve, double tolerance) {
    return (curve.is_end(curve.best()) ? curve.best() : curve.refine(curve.best(), tolerance))->first;
  }

  /// The change in log h that suits `larger`, counting the axes that are smoothed over less than their spread.
  double narrowing(const Sample& smaller, const Sample& larger) const {
    double axes = 0;
    for (std::size_t k = 0; k < logs_.size(); ++k) axes += logs_[k] < log_spreads_[k] ? 1 : 0;
    return std::log(smaller.effective_size() / larger.effective_size()) / (4 + axes);
  }

  void start_from_spreads(const Sample& few) {
    const std::vector<double> deviations = moments(few).deviation;
    for (std::size_t k = 0; k < sample_.dims(); ++k) {
      const std::vector<double> ends = quantiles(few, k, std::array{0.05, 0.95});
      const double robust = (ends[1] / 2 - ends[0] / 2) / 1.645;
      double spread = robust > 0 ? std::min(deviations[k], 2 * robust) : deviations[k];
      if (spread == 0) spread = sample_.high()[k] / 2 - sample_.low()[k] / 2;
      if (spread > 0 && (spread < 1e-140 || spread > 1e140)) {
        throw ColumnError("data ", {k}, " has a spread of " + text(spread) + ", outside 1e-140 to 1e140; rescale it");
      }
      log_spreads_.push_back(spread > 0 ? std::log(spread) : infinity);
    }
  }

  /// Takes the spreads at their best common size, from a nearly flat fit to one that follows the nearest row.
  double scan(const RegressionError& error, double tolerance) {
    constexpr double step = std::numbers::ln2;
    const double spacing = -std::log(static_cast<double>(std::min<std::size_t>(error.sample().size(), 2500))) / dims_;
    logs_ = log_spreads_;
    Curve curve = curve_of(error, {});
    curve.scan(3 * step, spacing - step, -step);
    curve.extend(step, spacing - 8 * step, 8 * step);
    const double common = summit(curve, tolerance);
    for (double& value : logs_) value += common;
    return common;
  }

  void tune_axes(const RegressionError& few, double common) {
    const std::vector<double> tuned = climb_from(few, 0);
    // A nearly flat fit has no slope towards the few axes that matter, so a narrow start is tried too. That is apt to
    // fit noise, and must gain more than its parameters would by chance.
    const double shift = std::log(0.2 * std::sqrt(2 + dims_)) - common;
    const std::vector<double> narrow = shift < -0.2 ? climb_from(few, shift) : tuned;
    logs_ = narrow != tuned && gain(few, bandwidth(tuned, 0), bandwidth(narrow, 0)) > dims_ ? narrow : tuned;
  }

  std::vector<double> climb_from(const RegressionError& few, double shift) const {
    const std::size_t d = sample_.dims();
    const double weight = few.sample().effective_size() / 2;
    const auto moved = [&](const Square& factor) {
      std::vector<double> logs = logs_;
      for (std::size_t k = 0; k < d; ++k) logs[k] += shift + std::log(factor(k, k));
      return logs;
    };
    const auto log_posterior = [&](const Square& factor) {
      std::vector<double> slopes(d);
      double score = -weight * few.with_slopes(bandwidth(moved(factor), 0), slopes);
      for (std::size_t k = 0; k < d; ++k) {
        const double z = std::log(factor(k, k)) / prior_deviation;
        score -= z * z / 2;
        slopes[k] = -weight * slopes[k] - z / prior_deviation;
      }
      return Slope{score, Square::diagonal(slopes)};
    };
    const Square unit = Square::diagonal(std::vector<double>(d, 1.0));
    return moved(ascend(log_posterior, unit, Chart(Freedom::diagonal, d), 0.04, 25).factor);
  }

  const Sample& sample_;
  Points outputs_;
  const Kernel& kernel_;
  double dims_;
  std::vector<double> log_spreads_, logs_;
};

}  // namespace detail

/// The per-axis bandwidth with the least leave-one-out squared error, each output counted in its own standard
/// deviations. It follows each column's units. A constant column gets Bandwidth::largest, and so is ignored.
/// Large samples are searched on evenly spread subsets, so the cost is bounded.
inline Bandwidth select_regression_bandwidth(const Sample& sample, Points outputs, const Kernel& kernel = {}) {
  detail::Outputs::check(sample, outputs);
  return detail::RegressionSearch(sample, outputs, kernel).run();
}

}  // namespace parzen
