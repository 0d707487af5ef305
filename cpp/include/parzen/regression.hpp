// Nadaraya-Watson regression: at each point, the kernel-weighted mean of the outputs.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <deque>
#include <memory>
#include <numeric>
#include <span>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "parzen/bandwidth.hpp"
#include "parzen/detail/engine/kernel_sum.hpp"
#include "parzen/detail/regression/mean_rules.hpp"
#include "parzen/kernel.hpp"
#include "parzen/sample.hpp"

namespace parzen {

struct RegressionOptions {
  Kernel kernel = {};
  /// The error allowed in a prediction, over its output's range: from 0 (exact to rounding) to 0.1.
  double rtol = 1e-6;
  detail::Engine engine = detail::Engine::automatic;
};

/// An immutable regression that is cheap to copy and safe to share between threads. It views the sample's memory, and
/// copies the outputs. Where no source is within the kernel's reach, it predicts the mean of all the outputs.
class KernelRegression {
 public:
  /// `outputs` has one row of any number of values for each row of sample.input().
  KernelRegression(Sample sample, Points outputs, Bandwidth bandwidth, RegressionOptions options = {}) {
    if (bandwidth.dims() != sample.dims()) {
      throw std::invalid_argument("bandwidth needs one axis for each of the data's " + std::to_string(sample.dims()));
    }
    if (!(options.rtol >= 0 && options.rtol <= 0.1)) {
      throw std::invalid_argument("rtol must be from 0 to 0.1, not " + detail::text(options.rtol));
    }
    state_ = std::make_shared<const State>(std::move(sample), outputs, std::move(bandwidth), std::move(options));
  }

  const Sample& sample() const { return geometry().sample(); }
  const Bandwidth& bandwidth() const { return geometry().bandwidth(); }
  std::size_t outputs() const { return state_->outputs.count(); }

  /// Writes outputs() values for each point. A point that is not finite gives NaN.
  void predict(Points points, std::span<double> result) const {
    if (points.dims() != sample().dims()) {
      throw std::invalid_argument("points need the data's " + std::to_string(sample().dims()) + " column(s), not " +
                                  std::to_string(points.dims()));
    }
    check_size(points.size(), points.dims());
    evaluate({points}, result);
  }

  /// For each row as given, the prediction there without one copy of that row.
  void loo_predict(std::span<double> result) const {
    std::vector<RowIndex> rows(sample().input().size(), detail::no_row);
    for (RowIndex row = 0; row < sample().size(); ++row) rows[sample().input_row(row)] = row;
    evaluate({sample().input(), rows}, result);
  }

  std::vector<double> predict(Points points) const {
    std::vector<double> result(points.size() * outputs());
    predict(points, result);
    return result;
  }

  std::vector<double> loo_predict() const {
    std::vector<double> result(sample().input().size() * outputs());
    loo_predict(result);
    return result;
  }

 private:
  /// Lattices sum positive terms only. So each output is the difference of two positive parts, with a sum for each.
  struct Parts {
    std::vector<double> repeats;
    std::deque<detail::KernelSum> sums;
  };

  struct State {
    State(Sample sample, Points values, Bandwidth bandwidth, RegressionOptions options)
        : outputs(sample, values),
          rtol(options.rtol),
          engine(options.engine),
          pairs(sample, bandwidth, options.kernel),
          total(std::move(sample), std::move(bandwidth), std::move(options.kernel), rtol / 6, engine) {}

    detail::Outputs outputs;
    double rtol;
    detail::Engine engine;
    detail::PairEngine pairs;  ///< Not the total's, whose costs count on proxies. Those carry no outputs.
    detail::KernelSum total;
    detail::Lazy<std::unique_ptr<Parts>> parts;
  };

  const detail::PairEngine& pairs() const { return state_->pairs; }
  const detail::Geometry& geometry() const { return pairs().geometry(); }

  void evaluate(const detail::Queries& queries, std::span<double> result) const {
    const Points points = queries.points;
    if (result.size() != points.size() * outputs()) {
      throw std::invalid_argument("result needs room for exactly one value per point and output");
    }
    std::fill(result.begin(), result.end(), NAN);
    detail::Buffer<RowIndex> ids(points.size());
    std::iota(ids.begin(), ids.end(), RowIndex{0});
    if (prefers_lattices(static_cast<double>(points.size()))) {
      divide_sums(queries, result);
      std::erase_if(ids, [&](RowIndex id) { return !std::isnan(result[id * outputs()]); });
    }
    std::erase_if(ids, [&](RowIndex id) {
      return !std::all_of(points[id], points[id + 1], [](double x) { return std::isfinite(x); });
    });
    const bool forced = state_->engine == detail::Engine::tiles || state_->engine == detail::Engine::tree;
    const double priced = std::max(256.0, static_cast<double>(ids.size()));
    const auto average = [&](detail::QueryBlock& block) {
      detail::MeanRule rule(geometry(), state_->outputs, queries, block, state_->rtol);
      block.visit(rule);
      for (std::size_t slot = 0; slot < block.size(); ++slot) {
        for (std::size_t c = 0; c < outputs(); ++c) {
          result[block.id(slot) * outputs() + c] = state_->outputs.restored(rule.mean(slot, c), c);
        }
      }
    };
    if (ids.empty()) return;
    pairs().for_each_block(forced ? state_->engine : pairs().cheapest(priced), queries, ids, state_->rtol, average);
  }

  bool prefers_lattices(double queries) const {
    if (!detail::LatticePlanner::applies(geometry(), state_->rtol / 6)) return false;
    if (state_->engine != detail::Engine::automatic) return state_->engine == detail::Engine::lattice;
    constexpr std::array<double, 3> nanoseconds_per_point{13, 55, 900};
    constexpr std::array<double, 3> set_up_in_points{1000, 2500, 10'000};
    const double points = set_up_in_points[sample().dims() - 1] + queries + static_cast<double>(sample().size());
    const double cost = static_cast<double>(1 + 2 * outputs()) * points * nanoseconds_per_point[sample().dims() - 1];
    const double priced = std::max(256.0, queries);
    return cost < pairs().tile_cost().total(priced) && cost < 1.5 * pairs().cheapest_cost(priced);
  }

  /// Leaves out the queries so far from every source that the difference of two logarithms would be noise.
  void divide_sums(const detail::Queries& queries, std::span<double> result) const {
    const std::size_t count = queries.points.size();
    constexpr double log_floor = -200;
    const auto logs_of = [&](const detail::KernelSum& sum, double log_factor) {
      detail::Buffer<double> logs(count, -detail::infinity);
      sum.add(queries, {logs, log_factor, log_floor - 30});
      return logs;
    };
    const detail::Buffer<double> totals = logs_of(state_->total, 0);
    const Parts& parts = *state_->parts.get([&] { return split_outputs(); });
    const auto logs_of_part = [&](std::size_t part) {
      return logs_of(parts.sums[part], std::log(parts.sums[part].geometry().sample().weight_scale()));
    };
    for (std::size_t c = 0; c < outputs(); ++c) {
      const detail::Buffer<double> above = logs_of_part(2 * c);
      const detail::Buffer<double> below = logs_of_part(2 * c + 1);
      detail::parallel_ranges(count, 4096, 15, [&](std::size_t begin, std::size_t end) {
        for (std::size_t i = begin; i < end; ++i) {
          if (!(totals[i] > log_floor)) continue;
          const double mean = std::exp(above[i] - totals[i]) - std::exp(below[i] - totals[i]);
          result[i * outputs() + c] = state_->outputs.restored(mean, c);
        }
      });
    }
  }

  std::unique_ptr<Parts> split_outputs() const {
    auto parts = std::make_unique<Parts>();
    const std::size_t n = sample().size();
    parts->repeats.resize(sample().count() > static_cast<double>(n) ? n : 0);
    for (std::size_t row = 0; row < parts->repeats.size(); ++row) parts->repeats[row] = sample().repeat(row);
    detail::Buffer<double> weights(n);
    for (std::size_t part = 0; part < 2 * outputs(); ++part) {
      const double sign = part % 2 == 0 ? 1 : -1;
      for (std::size_t row = 0; row < n; ++row) {
        // The lift cancels in the difference. It keeps each part dense wherever the sources are, and every row present.
        const double lifted = std::max(0.0, sign * state_->outputs[row][part / 2]) + state_->outputs.typical(part / 2);
        weights[row] = std::max(sample().weight(row) * lifted, 1e-300);
      }
      parts->sums.emplace_back(Sample(sample().points(), weights, parts->repeats), bandwidth(), geometry().kernel(),
                               state_->rtol / 6, state_->engine);
    }
    return parts;
  }

  std::shared_ptr<const State> state_;
};

}  // namespace parzen
