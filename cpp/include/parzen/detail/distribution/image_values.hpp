// Each source's kernel summed over the images of one point, and the sum of the squares of those values.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <span>
#include <vector>

#include "parzen/detail/engine/density_rules.hpp"

namespace parzen::detail {

class ImageValues {
 public:
  /// Each source's sum starts at `base`. Values are in units of exp(log_unit).
  ImageValues(const Geometry& geometry, Points images, double base, double log_unit)
      : geometry_(geometry),
        images_(images),
        frame_(images.size() * images.dims()),
        log_unit_(log_unit),
        base_(base > 0 ? base * std::exp(-log_unit) : 0) {
    geometry.to_frame(images, nullptr, images.size(), frame_.data());
  }

  std::size_t size() const { return images_.size(); }
  const double* frame_point(std::size_t image) const { return &frame_[image * images_.dims()]; }

  /// The values at a tile's points, from the images listed. Its coordinates are relative to `origin` unless that is
  /// null. The result holds until the next call.
  const double* at(const Tile& tile, std::span<const std::size_t> listed, const double* origin = nullptr) {
    std::fill_n(std::fill_n(values_.begin(), tile.size(), base_), tile.padded_size() - tile.size(), 0.0);
    for (const std::size_t image : listed) {
      const double* point = frame_point(image);
      if (origin != nullptr) {
        shifted_.resize(images_.dims());
        std::transform(point, point + images_.dims(), origin, shifted_.begin(), std::minus());
        point = shifted_.data();
      }
      dispatch(
          [&](auto isa) { distances(isa, geometry_.form(), tile.panels(), geometry_.scale(), &point, 1, r2_.data()); });
      if (origin == nullptr) settle_jumps(tile, image);
      add_row(tile);
    }
    return values_.data();
  }

 private:
  /// A source on the rim of a flat kernel counts as it does in the density.
  void settle_jumps(const Tile& tile, std::size_t image) {
    constexpr double band = 1e-9;
    if (geometry_.kernel().rim_order() != 0) return;
    if (dispatch([&](auto isa) { return row_gap(isa, r2_.data(), tile.padded_size(), 1); }) > band) return;
    for (std::size_t j = 0; j < tile.size(); ++j) {
      if (std::abs(r2_[j] - 1) <= band) r2_[j] = geometry_.exact_distance(images_[image], tile.members()[j]);
    }
  }

  void add_row(const Tile& tile) {
    const Kernel& kernel = geometry_.kernel();
    if (kernel.custom() == nullptr) {
      const RowValues row{r2_.data(), nullptr, tile.padded_size()};
      return dispatch([&](auto isa) { add_profile(isa, kernel.shape(), row, log_unit_, values_.data()); });
    }
    const std::span radii(r2_.data(), tile.size());
    for (double& r : radii) r = std::sqrt(r);
    kernel.custom()->evaluate(radii);
    const double root = std::exp(-log_unit_ / 2);  // the unit itself may be out of range
    for (std::size_t j = 0; j < radii.size(); ++j) values_[j] += radii[j] * root * root;
  }

  const Geometry& geometry_;
  Points images_;
  std::vector<double> frame_, shifted_;
  double log_unit_, base_;
  alignas(64) std::array<double, row_pitch> r2_, values_;
};

/// Sums mass * value^2 over the sources by a tree, whose proxies suit the product of two kernels.
class SquareSum {
 public:
  SquareSum(Sample sample, Bandwidth bandwidth, Kernel kernel, double tolerance)
      : geometry_(std::move(sample), std::move(bandwidth), std::move(kernel)),
        scheme_(geometry_, tolerance, 2),
        tree_(geometry_, scheme_) {}

  /// In units of exp(2 log_unit). An image is passed over where its value is under exp(log_least) units.
  double at(Points images, double base, double log_unit, double log_least) const {
    const Kernel& kernel = geometry_.kernel();
    const bool decays = kernel.custom() == nullptr && kernel.support() == infinity;
    Walk walk{ImageValues(geometry_, images, base, log_unit),
              decays ? DecayingSum(kernel.shape(), 1).cutoff(log_least + log_unit) : rim_cutoff(kernel.support()),
              std::vector<std::size_t>(images.size())};
    std::iota(walk.stack.begin(), walk.stack.end(), std::size_t{0});
    return descend(walk, tree_.root(), 0);
  }

 private:
  struct Walk {
    ImageValues values;
    double cutoff;
    std::vector<std::size_t> stack;  ///< The images within reach of each node on the path, in turn.
    std::size_t tiles = 0;
  };

  /// The least and the greatest squared distance from a point to a node's box.
  std::pair<double, double> distances_to(const Tree::Node& node, const double* point) const {
    const bool takes_largest = geometry_.form() == Form::largest;
    const auto widen = [&](double total, double gap) {
      return takes_largest ? std::max(total, gap * gap) : total + gap * gap;
    };
    double least = 0;
    double most = 0;
    for (std::size_t k = 0; k < geometry_.dims(); ++k) {
      const double above = (point[k] - node.low()[k]) * geometry_.scale()[k];
      const double below = (node.high()[k] - point[k]) * geometry_.scale()[k];
      least = widen(least, std::min({above, below, 0.0}));
      most = widen(most, std::max(above, below));
    }
    return {least, most};
  }

  /// The images that reach the node's parent are on the stack from `first` on.
  double descend(Walk& walk, const Tree::Node& node, std::size_t first) const {  // NOLINT(misc-no-recursion)
    const std::size_t end = walk.stack.size();
    bool takes_proxies = true;
    for (std::size_t i = first; i < end; ++i) {
      const std::size_t image = walk.stack[i];
      const auto [least, most] = distances_to(node, walk.values.frame_point(image));
      if (least > walk.cutoff) continue;
      walk.stack.push_back(image);
      takes_proxies = takes_proxies && least >= node.proxy_range.least && most <= node.proxy_range.most;
    }
    if (walk.stack.size() == end) return 0;
    double sum = 0;
    if (takes_proxies || node.is_leaf) {
      const Tile& tile = takes_proxies ? tree_.proxies(node) : tree_.tile(node);
      const double* values =
          walk.values.at(tile, std::span(walk.stack).subspan(end), takes_proxies ? node.low() : nullptr);
      sum = dispatch([&](auto isa) { return sum_squares(isa, {values, tile.masses(), tile.padded_size()}); });
      if (++walk.tiles % 64 == 0) checkpoint();
    } else {
      for (const Tree::Node& child : tree_.branch(node).children) sum += descend(walk, child, end);
    }
    walk.stack.resize(end);
    return sum;
  }

  Geometry geometry_;
  ProxyScheme scheme_;
  Tree tree_;
};

}  // namespace parzen::detail
