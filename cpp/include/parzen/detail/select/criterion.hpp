// The scores that "loo", "holdout" and "lscv" maximise, as sums of folds.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <functional>
#include <memory>
#include <numbers>
#include <numeric>
#include <stdexcept>
#include <utility>
#include <vector>

#include "parzen/detail/random.hpp"
#include "parzen/detail/select/gradient.hpp"
#include "parzen/detail/select/rows.hpp"

namespace parzen::detail {

/// Random splits of a sample. They depend on the observations and the seed, and not on how the rows were given.
class Splitter {
 public:
  Splitter(const Sample& sample, double share, std::uint64_t seed)
      : rows_(merge_equal_rows(sample)),
        seed_(seed),
        held_(std::clamp(std::round(share * rows_.count()), 1.0, rows_.count() - 1)) {}

  Fold fold(std::size_t split) const {
    Random random(Random(seed_).bits() + split);
    RowList sources(rows_.dims());
    RowList queries(rows_.dims());
    sources.reserve(rows_.size());
    queries.reserve(static_cast<std::size_t>(std::min(held_, static_cast<double>(rows_.size()))));
    double remaining = rows_.count();
    double wanted = held_;
    for (std::size_t row = 0; row < rows_.size(); ++row) {
      const double held = hypergeometric(random, rows_.repeat(row), wanted, remaining);
      queries.add(rows_.points()[row], rows_.weight(row), held);
      sources.add(rows_.points()[row], rows_.weight(row), rows_.repeat(row) - held);
      wanted -= held;
      remaining -= rows_.repeat(row);
    }
    return {std::move(sources).sample(), std::move(queries).sample()};
  }

 private:
  /// How many of `copies` are among the `wanted` that are drawn from `remaining`. Many copies get a normal variate.
  static double hypergeometric(Random& random, double copies, double wanted, double remaining) {
    double held = 0;
    if (copies <= 256) {
      for (int i = 0; i < copies; ++i) held += random.uniform() * (remaining - i) < wanted - held ? 1 : 0;
      return held;
    }
    const double share = wanted / remaining;
    const double radius =
        std::sqrt(-2 * std::log(1 - random.uniform()) * copies * share * (1 - share) * (1 - copies / remaining));
    held = std::round(copies * share + radius * std::cos(2 * std::numbers::pi * random.uniform()));
    return std::min(std::max({held, 0.0, wanted - (remaining - copies)}), std::min(copies, wanted));
  }

  Sample rows_;
  std::uint64_t seed_;
  double held_;
};

class Criterion {
 public:
  using Visitor = std::function<void(const Fold&)>;

  static Criterion leave_one_out(const Sample& sample, const Kernel& kernel, const Domain& domain) {
    const auto fold = std::make_shared<const Fold>(Fold::leave_one_out(sample));
    return {sample, kernel, domain, [fold](const Visitor& visit) { visit(*fold); }};
  }

  static Criterion holdout(const Sample& sample, const Kernel& kernel, const Domain& domain, const Splitter& splitter,
                           std::size_t splits) {
    const auto make = [splitter, splits](std::size_t split) {
      Fold fold = splitter.fold(split);
      fold.weight = 1 / static_cast<double>(splits);
      return fold;
    };
    const auto kept = std::make_shared<std::vector<Fold>>();  // the rest are drawn again on every pass
    while (kept->size() < splits && kept->size() * (sample.size() * (sample.dims() + 3) + 200) < 4'000'000) {
      kept->push_back(make(kept->size()));
    }
    return {sample, kernel, domain, [=](const Visitor& visit) {
              for (std::size_t split = 0; split < splits; ++split) {
                split < kept->size() ? visit((*kept)[split]) : visit(make(split));
                checkpoint();
              }
            }};
  }

  /// Twice the mean leave-one-out density less the integral of the estimate's square, over exp(log_unit).
  /// For the Gaussian kernel that integral is the mean density at the data, at sqrt(2) times the bandwidth.
  static Criterion least_squares(const Sample& sample, const Domain& domain, double log_unit) {
    const auto folds = std::make_shared<std::vector<Fold>>();
    folds->push_back(Fold::leave_one_out(sample));
    folds->push_back({.sources = sample, .queries = sample, .weight = -1, .stretch = std::numbers::sqrt2});
    folds->front().weight = 2;
    for (Fold& fold : *folds) {
      fold.link = Link::density;
      fold.log_unit = log_unit;
    }
    return {sample, {}, domain, [folds](const Visitor& visit) { std::for_each(folds->begin(), folds->end(), visit); }};
  }

  const Sample& sample() const { return sample_; }
  const Kernel& kernel() const { return options_.kernel; }
  const Domain& domain() const { return options_.domain; }
  void for_each_fold(const Visitor& visit) const { folds_(visit); }

  Criterion with_kernel(const Kernel& kernel) const { return {sample_, kernel, domain(), folds_}; }

  double score(const Bandwidth& bandwidth) const {
    double total = 0;
    for_each_fold([&](const Fold& fold) { total += fold.score(bandwidth, options_); });
    return total;
  }

  /// The score at each multiple of `shape`: from one pass over the pairs, unless a lattice for each is cheaper.
  std::vector<double> curve(const Bandwidth& shape, std::span<const double> scales) const {
    std::vector<double> scores(scales.size(), 0.0);
    if (scales.size() == 1 || domain().is_limited() || suits_lattice()) {
      for (std::size_t i = 0; i < scales.size(); ++i) scores[i] = score(shape.scaled(scales[i]));
      return scores;
    }
    std::vector<std::size_t> order(scales.size());
    std::iota(order.begin(), order.end(), std::size_t{0});
    std::sort(order.begin(), order.end(), [&](std::size_t a, std::size_t b) { return scales[a] < scales[b]; });
    // Only very long or very wide lists take more than one pass. That bounds the memory and the squares.
    const std::size_t most =
        std::clamp<std::size_t>(400'000'000 / sample_.size(), 16, kernel().custom() != nullptr ? 256 : 2048);
    for (std::size_t begin = 0; begin < order.size();) {
      std::vector<double> batch;
      for (std::size_t i = begin; i < std::min(order.size(), begin + most); ++i) {
        if (scales[order[i]] / scales[order[begin]] < 1e30) batch.push_back(scales[order[i]]);
      }
      for_each_fold([&](const Fold& fold) {
        const std::vector<double> part = score_curve(fold, shape, batch, kernel(), options_.rtol);
        for (std::size_t i = 0; i < part.size(); ++i) scores[order[begin + i]] += part[i];
      });
      begin += batch.size();
    }
    return scores;
  }

  /// Whether a gradient from all the pairs is possible, and cheaper than one from differences of scores.
  bool has_slope() const {
    return !domain().is_limited() && (!suits_lattice() || sample_.size() < (sample_.dims() == 3 ? 30'000 : 3000));
  }

  /// For the Gaussian kernel.
  Slope slope(const Bandwidth& bandwidth, bool dense) const {
    Slope total{0, Square(bandwidth.dims(), dense)};
    for_each_fold([&](const Fold& fold) {
      const Slope part = GradientPass(fold, {}, bandwidth.scaled(fold.stretch), dense, true).run();
      total.score += part.score;
      total.gradient.add(part.gradient, 1);
    });
    return total;
  }

 private:
  Criterion(Sample sample, const Kernel& kernel, const Domain& domain, std::function<void(const Visitor&)> folds)
      : sample_(std::move(sample)), folds_(std::move(folds)) {
    options_.kernel = kernel;
    options_.domain = domain;
    options_.rtol = sample_.size() > 1000 || (domain.is_limited() && kernel.custom() != nullptr) ? 1e-6 : 1e-9;
  }

  bool suits_lattice() const {
    const std::size_t d = sample_.dims();
    return kernel().shape() == Shape::gaussian && d <= 3 && sample_.size() > (d == 1 ? 300 : (d == 2 ? 1000 : 10'000));
  }

  Sample sample_;
  KdeOptions options_;
  std::function<void(const Visitor&)> folds_;
};

}  // namespace parzen::detail
