// One term of a cross-validation score: some points, scored under the estimate from others.
#pragma once

#include <algorithm>
#include <cmath>
#include <map>
#include <memory>
#include <mutex>
#include <numeric>
#include <utility>
#include <vector>

#include "parzen/detail/simd/scatter.hpp"
#include "parzen/kde.hpp"

namespace parzen::detail {

/// What a query adds to the score, given its density f.
enum class Link : unsigned char {
  log,      ///< log f
  guarded,  ///< log(f + guard), which no outlier can dominate
  density   ///< f / unit
};

struct Fold {
  Sample sources;
  Sample queries;
  /// Per query, the source of which one copy is left out. Empty where none is.
  std::vector<RowIndex> left_out = {};
  Link link = Link::log;
  double weight = 1;   ///< Of this term in the score.
  double stretch = 1;  ///< The multiple of the bandwidth that this term uses.
  std::vector<double> log_guards = {};
  double log_unit = 0;
  /// Densities far below this do not affect the score.
  double log_floor = -infinity;

  static Fold leave_one_out(const Sample& sample) {
    Fold fold{sample, sample, std::vector<RowIndex>(sample.size())};
    std::iota(fold.left_out.begin(), fold.left_out.end(), RowIndex{0});
    return fold;
  }

  double source_mass(std::size_t query) const {
    return left_out.empty() ? sources.total_mass() : sources.mass_without(left_out[query]);
  }
  double share(std::size_t query) const { return weight * queries.mass(query) / queries.total_mass(); }

  /// A query's part of the score.
  double value(std::size_t query, double log_density) const {
    if (link == Link::density) return share(query) * std::exp(log_density - log_unit);
    return share(query) * (link == Link::log ? log_density : log_add(log_density, log_guards[query]));
  }

  /// The derivative of `value` by the log-density.
  double slope(std::size_t query, double log_density) const {
    if (link == Link::density) return value(query, log_density);
    return share(query) / (link == Link::log ? 1 : 1 + std::exp(log_guards[query] - log_density));
  }

  /// The log-density at each query, from the cheapest engine.
  Buffer<double> log_densities(const Bandwidth& bandwidth, const KdeOptions& options) const {
    const Kde kde(sources, stretch == 1 ? bandwidth : bandwidth.scaled(stretch), options);
    Buffer<double> logs(queries.size());
    if (left_out.empty()) {
      kde.logpdf(queries.points(), logs, log_floor);
    } else {
      kde.logpdf_without(queries.points(), left_out, logs, log_floor);
    }
    return logs;
  }

  double score(const Bandwidth& bandwidth, const KdeOptions& options) const {
    const Buffer<double> logs = log_densities(bandwidth, options);
    constexpr std::size_t chunk = 4096;
    std::vector<double> parts(ceil_div(logs.size(), chunk), 0.0);
    parallel_ranges(logs.size(), chunk, link == Link::log ? 2 : 20, [&](std::size_t begin, std::size_t end) {
      double sum = 0;
      for (std::size_t i = begin; i < end; ++i) sum += value(i, logs[i]);
      parts[begin / chunk] = sum;
    });
    return std::accumulate(parts.begin(), parts.end(), 0.0);
  }

  /// Calls `body` on blocks of the queries, ready to visit the sources.
  void visit(const PairEngine& engine, double tolerance, const std::function<void(QueryBlock&)>& body) const {
    Buffer<RowIndex> ids(queries.size());
    std::iota(ids.begin(), ids.end(), RowIndex{0});
    engine.for_each_block(engine.cheapest(static_cast<double>(ids.size())), {queries.points(), left_out}, ids,
                          tolerance, body);
  }
};

/// Sums the kernel at many bandwidths from each row of distances. `Sum` is the rule for one bandwidth.
template <class Sum>
class CurveRule final : public Rule {
 public:
  /// `squares` ascend: each bandwidth's square over that of the distances' own.
  template <class... Arguments>
  CurveRule(std::span<const double> squares, const Arguments&... arguments) : squares_(squares) {
    for (std::size_t i = 0; i < squares.size(); ++i) sums_.push_back(std::make_unique<Sum>(arguments...));
    for (std::size_t slot = 0; slot < block_queries; ++slot)
      cutoffs[slot] = sums_.back()->cutoffs[slot] * squares.back();
  }

  void add(std::size_t slot, const Row& row) override {
    const double nearest = dispatch([&](auto isa) { return row_minimum(isa, row.r2, row.size); });
    Row scaled = row;
    scaled.r2 = scratch_.data();
    double reach = 0;
    for (std::size_t i = 0; i < squares_.size(); ++i) {
      Sum& sum = *sums_[i];
      if (nearest <= sum.cutoffs[slot] * squares_[i]) {
        dispatch([&](auto isa) { divide_row(isa, row.r2, row.size, squares_[i], scratch_.data()); });
        sum.add(slot, scaled);
      }
      reach = std::max(reach, sum.cutoffs[slot] * squares_[i]);
      if (i % 1024 == 1023) checkpoint();
    }
    cutoffs[slot] = reach;
  }

  double log_sum(std::size_t bandwidth, std::size_t slot) { return sums_[bandwidth]->log_sum(slot); }

 private:
  std::span<const double> squares_;
  std::vector<std::unique_ptr<Sum>> sums_;
  alignas(64) std::array<double, row_pitch> scratch_{};
};

/// A fold's score at each multiple of `shape`, from one pass over the pairs. The multiples ascend.
inline std::vector<double> score_curve(const Fold& fold, const Bandwidth& shape, std::span<const double> scales,
                                       const Kernel& kernel, double tolerance) {
  // Distances are measured at the smallest bandwidth, where their rounding matters most. A power of two, and no
  // shortcuts for a kernel with a rim, keep a point that lies exactly on the rim there.
  const double unit = std::ldexp(1.0, std::ilogb(scales[0] * fold.stretch));
  const PairEngine engine(fold.sources, shape.scaled(unit), kernel);
  std::vector<double> squares;
  std::vector<double> log_norms;
  const auto d = static_cast<double>(shape.dims());
  const double log_norm = shape.log_det() + kernel.log_volume(shape.dims());
  for (const double scale : scales) {
    squares.push_back(std::pow(scale * fold.stretch / unit, 2));
    log_norms.push_back(log_norm + d * std::log(scale * fold.stretch));
  }
  std::mutex mutex;
  std::map<RowIndex, std::vector<double>> parts;  // by a block's first query, which fixes the order of addition
  fold.visit(engine, kernel.shape() == Shape::gaussian ? tolerance : 0, [&](QueryBlock& block) {
    std::vector<double> part(scales.size(), 0.0);
    const auto add_with = [&](auto&& rule) {
      block.visit(rule);
      for (std::size_t slot = 0; slot < block.size(); ++slot) {
        const double log_mass = std::log(fold.source_mass(block.id(slot)));
        for (std::size_t i = 0; i < part.size(); ++i) {
          part[i] += fold.value(block.id(slot), rule.log_sum(i, slot) - log_mass - log_norms[i]);
        }
      }
    };
    if (kernel.custom() != nullptr) {
      add_with(CurveRule<CustomRule>(squares, *kernel.custom()));
    } else if (kernel.support() < infinity) {
      add_with(CurveRule<CompactRule>(squares, kernel.shape()));
    } else {
      add_with(CurveRule<DecayRule>(squares, engine.geometry(), tolerance, std::span<const double>{}));
    }
    const std::scoped_lock lock(mutex);
    parts.emplace(block.id(0), std::move(part));
  });
  std::vector<double> scores(scales.size(), 0.0);
  for (const auto& entry : parts)
    std::transform(scores.begin(), scores.end(), entry.second.begin(), scores.begin(), std::plus{});
  return scores;
}

class NearestRule final : public Rule {
 public:
  void add(std::size_t slot, const Row& row) override {
    double nearest = infinity;
    if (row.masses == nullptr) nearest = dispatch([&](auto isa) { return row_minimum(isa, row.r2, row.size); });
    for (std::size_t j = 0; row.masses != nullptr && j < row.size; ++j) {
      nearest = std::min(nearest, row.masses[j] > 0 ? row.r2[j] : infinity);
    }
    least_[slot] = std::min(least_[slot], nearest);
    cutoffs[slot] = least_[slot] > 0 ? least_[slot] : -1;
  }

  double squared_distance(std::size_t slot) const { return least_[slot]; }

 private:
  std::array<double, block_queries> least_ = cutoffs;
};

/// The distance from each query to its nearest source, in radii of the kernel at `shape`.
inline Buffer<double> nearest_distances(const Fold& fold, const Bandwidth& shape, const Kernel& kernel) {
  // Under this rule a tree prunes as it would at a tiny bandwidth. A rim kernel's distances are exact.
  constexpr double tiny = 0x1p-12;
  const bool can_shrink = *std::min_element(shape.per_axis().begin(), shape.per_axis().end()) > 1e-140;
  const PairEngine engine(fold.sources, can_shrink ? shape.scaled(tiny) : shape,
                          kernel.shape() == Shape::box ? Shape::box : Shape::tophat);
  Buffer<double> distances(fold.queries.size());
  fold.visit(engine, 0, [&](QueryBlock& block) {
    NearestRule rule;
    block.visit(rule);
    for (std::size_t slot = 0; slot < block.size(); ++slot) {
      distances[block.id(slot)] = std::sqrt(rule.squared_distance(slot)) * (can_shrink ? tiny : 1);
    }
  });
  return distances;
}

}  // namespace parzen::detail
