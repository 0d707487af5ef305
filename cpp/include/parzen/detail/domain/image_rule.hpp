// Gaussian sums over the images along one short, closed axis, in a single visit to each pair.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>

#include "parzen/detail/engine/mixture.hpp"
#include "parzen/detail/simd/image_factors.hpp"
#include "parzen/domain.hpp"

namespace parzen::detail {

/// In bandwidths from the middle of the axis, an image z of a query y multiplies the term of a source c by
/// exp((y^2 - z^2) / 2 + (z - y) c). Images a period apart so make a short series in exp(period * c), which the
/// queries of a block share. Of `tolerance`, a half is for sources passed over, and a quarter each for the terms,
/// their factors and the images beyond the series.
class ImageRule final : public Rule {
 public:
  /// On a long axis few queries need images. The factors also widen the search, which costs most where a tree prunes.
  static bool suits(const Mixture& mixture, const Extent& extent, std::size_t axis, std::size_t queries) {
    const Sample& centres = mixture.centres();
    const auto suits_layer = [&](const Layer& layer) {
      const Geometry& geometry = layer.sum.geometry();
      const double width = extent.width() * geometry.scale()[axis];
      if (geometry.kernel().shape() != Shape::gaussian || geometry.whitens() || width < 0.25 || width > max_width) {
        return false;
      }
      return width <= 8 || centres.dims() >= 8 ||
             layer.sum.pairs().cheapest(static_cast<double>(queries)) == Engine::tiles;
    };
    return centres.dims() > max_lattice_dims && extent.contains(centres.low()[axis]) &&
           extent.contains(centres.high()[axis]) && std::ranges::all_of(mixture.layers(), suits_layer);
  }

  /// Adds a layer's sums over every image, for queries within the extent.
  static void add_sums(const KernelSum& sum, const Extent& extent, std::size_t axis, const Queries& queries,
                       const Totals& totals) {
    sum.for_each_block(queries, totals, [&](QueryBlock& block) {
      ImageRule rule(sum, extent, axis);
      for (std::size_t slot = 0; slot < block.size(); ++slot) {
        const double log_floor = std::max(totals.logs[block.id(slot)], totals.log_floor) - totals.log_factor;
        rule.load(slot, block.frame_point(slot)[axis], log_floor);
      }
      block.visit(rule);
      for (std::size_t slot = 0; slot < block.size(); ++slot) {
        double& total = totals.logs[block.id(slot)];
        total = log_add(total, rule.slots_[slot].sum.log_value() + totals.log_factor);
      }
    });
  }

  void add(std::size_t slot, const Row& row) override {
    const double nearest = dispatch([&](auto isa) { return row_minimum(isa, row.r2, row.size); });
    if (nearest > cutoffs[slot]) return;
    if (row.tile != tile_) load(*row.tile);
    Slot& query = slots_[slot];
    dispatch([&](auto isa) {
      weigh_by_images(isa, {places_.data(), rising_.data(), falling_.data()}, query.series, row, tolerance_,
                      masses_.data());
    });
    query.sum.add({row.r2, masses_.data(), row.size}, nearest);
    cutoffs[slot] = std::min(cutoffs[slot], query.sum.cutoff(query.sum.log_lower_bound() + query.log_share));
  }

 private:
  /// In bandwidths. Up to 12, the series' terms stay in the range of doubles.
  static constexpr double max_width = 12;

  struct Slot {
    DecayingSum sum;
    ImageSeries series;
    double log_share;  ///< Of the sum, that a pair's term must reach to count with the largest factor.
  };

  ImageRule(const KernelSum& sum, const Extent& extent, std::size_t axis)
      : extent_(extent),
        axis_(axis),
        tolerance_(std::max(sum.tolerance(), 2e-17)),
        log_share_(std::log(tolerance_ / 2 / sum.geometry().sample().total_mass())),
        scale_(sum.geometry().scale()[axis]),
        width_(extent.width() * scale_),
        period_(extent.periodic ? width_ : 2 * width_),
        // An image beyond the series is farther from a source than a kept one, by `order_` periods.
        order_(static_cast<std::ptrdiff_t>(std::ceil(std::sqrt(-2 * std::log(tolerance_ / 32)) / period_))),
        terms_(block_queries * terms_per_query()) {}

  std::size_t terms_per_query() const {
    return static_cast<std::size_t>((extent_.periodic ? 1 : 2) * (2 * order_ + 1));
  }
  double place_of(double x) const { return (x - extent_.low) * scale_ - width_ / 2; }

  void load(std::size_t slot, double x, double log_floor) {
    const double y = place_of(x);
    double log_largest = 0;
    const auto fill = [&](double* terms, double image) {
      for (std::ptrdiff_t k = -order_; k <= order_; ++k) {
        const double z = image + static_cast<double>(k) * period_;
        const double exponent = (y - z) * (y + z) / 2;
        terms[k] = std::exp(std::max(exponent, -400.0));  // subnormal numbers are slow
        log_largest = std::max(log_largest, exponent + std::abs(z - y) * width_ / 2);
      }
      return terms;
    };
    double* terms = &terms_[slot * terms_per_query()] + order_;
    Slot& query = slots_[slot];
    query.sum = DecayingSum(Shape::gaussian, tolerance_);
    query.series = {fill(terms, y), extent_.periodic ? nullptr : fill(terms + 2 * order_ + 1, -width_ - y), order_,
                    -width_ - 2 * y};
    query.log_share = log_share_ - log_largest - std::log(static_cast<double>(terms_per_query()));
    cutoffs[slot] = query.sum.cutoff(log_floor + query.log_share);
  }

  void load(const Tile& tile) {
    tile_ = &tile;
    for (std::size_t j = 0; j < tile.padded_size(); ++j) places_[j] = place_of(tile.coordinate(j, axis_));
    dispatch([&](auto isa) {
      place_powers(isa, width_ / 2, period_, tile.padded_size(), places_.data(), rising_.data(), falling_.data());
    });
  }

  Extent extent_;
  std::size_t axis_;
  double tolerance_, log_share_, scale_, width_, period_;
  std::ptrdiff_t order_;
  Buffer<double> terms_;
  std::array<Slot, block_queries> slots_{};
  const Tile* tile_ = nullptr;
  alignas(64) std::array<double, tile_capacity> places_{}, rising_{}, falling_{}, masses_{};
};

}  // namespace parzen::detail
