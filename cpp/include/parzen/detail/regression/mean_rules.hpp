// Rules that average outputs with kernel weights.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <span>
#include <vector>

#include "parzen/detail/engine/density_rules.hpp"
#include "parzen/detail/regression/outputs.hpp"
#include "parzen/detail/simd/weighted_means.hpp"

namespace parzen::detail {

/// The kernel-weighted mean of each output at each query of a block, for any kernel.
class MeanRule : public Rule {
 public:
  MeanRule(const Geometry& geometry, const Outputs& outputs, const Queries& queries, const QueryBlock& block,
           double tolerance)
      : geometry_(geometry),
        outputs_(outputs),
        columns_(outputs.count() * row_pitch),
        sums_(block.size() * outputs.count()),
        decays_(geometry.kernel().custom() == nullptr && geometry.kernel().support() == infinity),
        root_(geometry.kernel().shape() == Shape::exponential),
        rate_(root_ ? 1 : 0.5),
        exact_(tolerance < 5e-7) {
    shifts_.fill(infinity);
    left_out_.fill(no_row);
    for (std::size_t slot = 0; slot < block.size() && !queries.left_out.empty(); ++slot) {
      left_out_[slot] = queries.left_out[block.id(slot)];
    }
    if (!decays_) cutoffs.fill(rim_cutoff(geometry.kernel().support()));
    // What is passed over may hold the most extreme output, so it must be negligible beside a typical one.
    double typical = 1;
    for (std::size_t c = 0; c < outputs.count(); ++c) typical = std::min(typical, outputs.typical(c));
    log_share_ = std::log(std::max(tolerance / 2, 1e-17) * typical / geometry.sample().total_mass()) - log_boost;
  }

  void add(std::size_t slot, const Row& row) override {
    if (decays_ && !anchor(slot, row)) return;
    weigh(slot, row);
    double* sums = &sums_[slot * outputs_.count()];
    totals_[slot] += dispatch([&](auto isa) {
      return add_weighted(isa, weights_.data(), row.size, columns_.data(), outputs_.count(), sums);
    });
    if (row.tile->is_tied() && row.masses != row.tile->masses()) {
      // The tile's mean still holds the copy that is left out.
      const double copy = weights_[0] * (geometry_.sample().weight(left_out_[slot]) / row.masses[0]);
      for (std::size_t c = 0; c < outputs_.count(); ++c) {
        sums[c] += copy * (columns_[c * row_pitch] - outputs_[left_out_[slot]][c]);
      }
    }
    if (!decays_) return;
    const double t = shifts_[slot] - (std::log(totals_[slot]) + log_share_) / rate_;
    cutoffs[slot] = std::min(cutoffs[slot], (root_ ? t * t : t) * (1 + 1e-12));
  }

  /// The mapped mean. Where no source is in reach, it is the mean of them all.
  double mean(std::size_t slot, std::size_t column) const {
    return totals_[slot] > 0 ? sums_[slot * outputs_.count() + column] / totals_[slot] : outputs_.mean(column);
  }

 protected:
  /// Fills weights_ for the row, in the units of totals_, and columns_ for its tile.
  void weigh(std::size_t slot, const Row& row) {
    if (row.tile != gathered_) outputs_.gather(geometry_.sample(), *row.tile, columns_.data());
    gathered_ = row.tile;
    if (geometry_.kernel().custom() != nullptr) return weigh_custom(row);
    dispatch([&](auto isa) {
      double* weights = weights_.data();
      if (!decays_) return weigh_compact(isa, geometry_.kernel().shape(), row, weights);
      const double rate = rate_ * std::numbers::log2e;
      if (root_) return weigh_decay<10, true>(isa, row, shifts_[slot], rate, weights);
      if (exact_) return weigh_decay<10, false>(isa, row, shifts_[slot], rate, weights);
      return weigh_decay<5, false>(isa, row, shifts_[slot], rate, weights);
    });
  }

  const Geometry& geometry_;
  const Outputs& outputs_;
  alignas(64) std::array<double, row_pitch> weights_{};
  Buffer<double> columns_;
  std::array<double, block_queries> totals_{};

 private:
  static constexpr double log_boost = decay_boost * std::numbers::ln2;

  /// Keeps the sums relative to the nearest source so far. Returns whether the row matters.
  bool anchor(std::size_t slot, const Row& row) {
    const double nearest = dispatch([&](auto isa) { return row_minimum(isa, row.r2, row.size); });
    if (nearest > cutoffs[slot] || nearest == infinity) return false;
    const double t = root_ ? std::sqrt(std::max(nearest, 0.0)) : nearest;
    if (t >= shifts_[slot]) return true;
    const double half = std::exp((t - shifts_[slot]) * rate_ / 2);
    totals_[slot] = totals_[slot] * half * half;
    for (double& sum : std::span(sums_).subspan(slot * outputs_.count(), outputs_.count())) sum = sum * half * half;
    shifts_[slot] = t;
    return true;
  }

  void weigh_custom(const Row& row) {
    const auto is_near = [&](std::size_t j) { return row.r2[j] < cutoffs[0]; };
    for (std::size_t j = 0; j < row.size; ++j) weights_[j] = is_near(j) ? std::sqrt(row.r2[j]) : infinity;
    const auto end = std::remove(weights_.begin(), weights_.begin() + row.size, infinity);
    auto near = static_cast<std::size_t>(end - weights_.begin());
    if (near > 0) geometry_.kernel().custom()->evaluate(std::span(weights_).first(near));
    for (std::size_t j = row.size; j-- > 0;) {
      weights_[j] = is_near(j) ? weights_[--near] * (row.masses != nullptr ? row.masses[j] : 1) : 0;
    }
  }

  std::vector<double> sums_;
  bool decays_, root_;
  double rate_;
  bool exact_;
  double log_share_ = 0;
  std::array<double, block_queries> shifts_{};
  std::array<RowIndex, block_queries> left_out_{};
  const Tile* gathered_ = nullptr;
};

/// For the Gaussian kernel with a diagonal bandwidth, on the tile engine. A second visit, after `turn`, gives the slope
/// of a weighted sum of the means in each log h.
class MeanSlopeRule final : public MeanRule {
 public:
  using MeanRule::MeanRule;

  /// `factor(slot, column)` is that mean's weight. The slopes are added to `slopes`.
  template <class Factor>
  void turn(const QueryBlock& block, const Factor& factor, std::span<double> slopes) {
    block_ = &block;
    slopes_ = slopes;
    const std::size_t count = outputs_.count();
    factors_.assign(block.size() * (count + 1), 0.0);
    for (std::size_t slot = 0; slot < block.size(); ++slot) {
      double* factors = &factors_[slot * (count + 1)];
      for (std::size_t c = 0; c < count; ++c) {
        factors[c] = factor(slot, c) / (totals_[slot] > 0 ? totals_[slot] : infinity);
        factors[count] -= factors[c] * mean(slot, c);
      }
    }
  }

  void add(std::size_t slot, const Row& row) override {
    if (block_ == nullptr) return MeanRule::add(slot, row);
    if (totals_[slot] == 0) return;
    weigh(slot, row);
    const std::size_t count = outputs_.count();
    dispatch([&](auto isa) {
      scale_by_columns(isa, weights_.data(), row.size, columns_.data(), count, &factors_[slot * (count + 1)]);
      add_squared_offsets(isa, weights_.data(), row.size, row.tile->panels(), block_->frame_point(slot),
                          geometry_.scale(), slopes_.data());
    });
  }

 private:
  const QueryBlock* block_ = nullptr;
  std::span<double> slopes_;
  std::vector<double> factors_;
};

}  // namespace parzen::detail
