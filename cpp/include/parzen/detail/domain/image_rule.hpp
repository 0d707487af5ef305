// Gaussian sums over the images along one short, closed axis, in a single visit to each pair.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <span>

#include "parzen/detail/domain/short_axis.hpp"
#include "parzen/detail/simd/image_factors.hpp"

namespace parzen::detail {

/// An image at the place z of a query at y multiplies the term of a source at c by exp((y^2 - z^2) / 2 + (z - y) c).
/// Images a period apart so make a short series in exp(period * c), which the queries of a block share. Of `tolerance`,
/// a half is for sources passed over, and a quarter each for the terms, their factors and the images beyond the series.
class ImageRule final : public Rule {
 public:
  /// Adds the sums over every image for those of the queries `ids` that it suits, and returns the others.
  /// With `squares`, each source's sum over its images is squared before it is weighed, and a total may overflow.
  static std::span<RowIndex> add_sums(const KernelSum& sum, const ShortAxis& axis, const Queries& queries,
                                      std::span<RowIndex> ids, double priced_queries, const Totals& totals,
                                      bool squares = false) {
    // The factors widen the search, which costs most where a tree prunes.
    const bool spoils_tree = axis.half_range() > 4 && axis.period() > 8 && sum.geometry().dims() < 8 &&
                             sum.pairs().cheapest(priced_queries) == Engine::tree;
    if (!(axis.half_range() <= ShortAxis::max_place) || spoils_tree) return ids;
    const auto is_near = [&](RowIndex id) {
      return std::abs(axis.place_of(queries.points[id])) <= ShortAxis::max_place;
    };
    const auto near = static_cast<std::size_t>(std::partition(ids.begin(), ids.end(), is_near) - ids.begin());
    sum.visit_pairs(queries, ids.first(near), priced_queries, [&](QueryBlock& block) {
      ImageRule rule(sum, axis, squares);
      for (std::size_t slot = 0; slot < block.size(); ++slot) {
        const double log_floor = std::max(totals.logs[block.id(slot)], totals.log_floor) - totals.log_factor;
        rule.load(slot, queries.points[block.id(slot)], log_floor);
      }
      block.visit(rule);
      for (std::size_t slot = 0; slot < block.size(); ++slot) {
        double& total = totals.logs[block.id(slot)];
        total = log_add(total, rule.slots_[slot].sum.log_value() + totals.log_factor);
      }
    });
    return ids.subspan(near);
  }

  void add(std::size_t slot, const Row& row) override {
    add_terms(slot, row, lookout_.pays());
    tighten(slot);
  }

  void add_group(RowGroup& group) override {
    const bool looks = lookout_.pays();
    for (std::size_t i = 0; i < group.count; ++i) add_terms(group.slots[i], group.row(i), looks);
    for (std::size_t i = 0; i < group.count; ++i) tighten(group.slots[i]);
  }

 private:
  struct Slot {
    DecayingSum sum;
    ImageSeries series;
    double log_share;  ///< Of the sum, that a pair's term must reach to count with the largest factor.
  };

  ImageRule(const KernelSum& sum, const ShortAxis& axis, bool squares)
      : axis_(axis),
        power_(squares ? 2 : 1),
        tolerance_(std::max(sum.tolerance(), 2e-17)),
        log_share_(std::log(tolerance_ / 2 / sum.geometry().sample().total_mass())),
        reach2_(-2 * std::log(tolerance_ / 32)),
        max_order_(2 + static_cast<std::ptrdiff_t>((2 * ShortAxis::max_place + std::sqrt(reach2_)) / axis.period())),
        terms_(2 * block_queries * series_size(), 0.0) {}

  void add_terms(std::size_t slot, const Row& row, bool looks) {
    Slot& query = slots_[slot];
    looks = looks || !query.sum.is_anchored();
    const double nearest = looks ? Lookout::least_of(row) : 0;
    if (looks && !lookout_.counts(row, nearest, cutoffs[slot])) return;
    if (row.tile != tile_) load(*row.tile);
    dispatch([&](auto isa) {
      weigh_by_images(isa, {places_.data(), rising_.data(), falling_.data()}, query.series,
                      {row.r2, power_ == 1 ? row.masses : nullptr, row.size}, tolerance_, masses_.data());
      if (power_ == 2) square_factors(isa, row, masses_.data());
    });
    query.sum.add({row.r2, masses_.data(), row.size}, nearest);
  }

  void tighten(std::size_t slot) {
    const Slot& query = slots_[slot];
    cutoffs[slot] = std::min(cutoffs[slot], query.sum.cutoff(query.sum.log_lower_bound() + query.log_share));
  }

  std::size_t series_size() const { return static_cast<std::size_t>(2 * max_order_ + 1); }

  /// An image beyond all the sources counts least beside the one that is nearest to the last of them.
  bool matters(double z) const {
    const double gap = std::abs(z) - axis_.half_range();
    return gap <= 0 || gap * gap - std::pow(std::remainder(gap, axis_.period()), 2) <= reach2_;
  }

  void load(std::size_t slot, const double* point, double log_floor) {
    const double y = axis_.place_of(point);
    double log_largest = 0;
    double count = 1;
    Slot& query = slots_[slot];
    query.series = {};
    const auto fill = [&](std::size_t series, double base) {
      double* terms = &terms_[series * series_size()] + max_order_;
      for (const std::ptrdiff_t step : {1, -1}) {
        for (std::ptrdiff_t k = std::min<std::ptrdiff_t>(step, 0);; k += step) {
          const double z = base + static_cast<double>(k) * axis_.period();
          if (!matters(z) && (z > 0) == (step > 0)) break;
          if (!matters(z)) continue;
          const double exponent = (y - z) * (y + z) / 2;
          terms[k] = std::exp(exponent);
          log_largest = std::max(log_largest, exponent + std::abs(z - y) * axis_.half_range());
          query.series.order = std::max(query.series.order, std::abs(k));
          ++count;
        }
      }
      return terms;
    };
    query.series.shifted = fill(2 * slot, y);
    if (!axis_.is_periodic()) {
      const double mirror = std::remainder(y + axis_.mirror_shift(point), axis_.period());
      query.series.mirrored = fill(2 * slot + 1, mirror);
      query.series.rate = mirror - y;
    }
    query.sum = DecayingSum(Shape::gaussian, tolerance_, power_);
    query.log_share = log_share_ - power_ * (log_largest + std::log(count));
    cutoffs[slot] = query.sum.cutoff(log_floor + query.log_share);
  }

  void load(const Tile& tile) {
    tile_ = &tile;
    for (std::size_t j = 0; j < tile.padded_size(); ++j) {
      places_[j] = j < tile.size() ? axis_.source_place(tile.members()[j]) : 0;
    }
    dispatch([&](auto isa) {
      place_powers(isa, axis_.period(), tile.padded_size(), places_.data(), rising_.data(), falling_.data());
    });
  }

  const ShortAxis& axis_;
  double power_, tolerance_, log_share_, reach2_;
  std::ptrdiff_t max_order_;
  Buffer<double> terms_;
  std::array<Slot, block_queries> slots_{};
  Lookout lookout_;
  const Tile* tile_ = nullptr;
  alignas(64) std::array<double, tile_capacity> places_{}, rising_{}, falling_{}, masses_{};
};

}  // namespace parzen::detail
