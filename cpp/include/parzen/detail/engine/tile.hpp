// A run of sources laid out for the vector loops.
#pragma once

#include <algorithm>
#include <numeric>
#include <span>
#include <vector>

#include "parzen/detail/buffer.hpp"
#include "parzen/detail/engine/geometry.hpp"

namespace parzen::detail {

inline std::size_t panel_size() {
  return dispatch([](auto isa) { return 2 * isa.lanes; });
}

class Tile {
 public:
  Tile() = default;

  /// Up to tile_capacity points, with zero coordinates and masses until they are set.
  Tile(std::size_t size, std::size_t dims, bool has_masses, bool has_norms)
      : size_(size), dims_(dims), panel_(panel_size()), padded_(round_up(size, panel_)) {
    norms_at_ = has_norms ? padded_ * dims : 0;
    masses_at_ = has_masses ? padded_ * (dims + (has_norms ? 1 : 0)) : 0;
    values_.assign(padded_ * (dims + (has_norms ? 1 : 0) + (has_masses ? 1 : 0)), 0.0);
  }

  /// Up to tile_capacity sources. `members` must outlive the tile.
  static Tile of_sources(const Geometry& geometry, std::span<const RowIndex> members, bool with_masses = false) {
    const Sample& sample = geometry.sample();
    const Points sources = geometry.sources();
    const std::size_t d = sample.dims();
    Tile tile(members.size(), d, with_masses || !sample.masses().empty(), geometry.allows_products());
    tile.members_ = members;
    for (std::size_t i = 0; i < members.size(); ++i) tile.set_point(i, sources[members[i]]);
    for (std::size_t i = 0; tile.masses_at_ != 0 && i < members.size(); ++i) tile.mass(i) = sample.mass(members[i]);
    for (std::size_t begin = 0; geometry.allows_products() && begin < tile.padded_; begin += tile.panel_) {
      for (std::size_t k = 0; k < d; ++k) {
        const double origin = geometry.origin(k);
        const double scale = geometry.scale()[k];
        const double* column = &tile.values_[begin * d + k * tile.panel_];
        double* norms = &tile.values_[tile.norms_at_ + begin];
        for (std::size_t i = 0; i < tile.panel_; ++i) norms[i] += square((column[i] - origin) * scale);
      }
    }
    return tile;
  }

  /// Any number of sources at one place, as one point of their total mass.
  static Tile of_ties(const Geometry& geometry, std::span<const RowIndex> members) {
    const Sample& sample = geometry.sample();
    Tile tile = of_sources(geometry, members.first(1), true);
    tile.members_ = members;
    tile.heaviest_ = *std::max_element(members.begin(), members.end(),
                                       [&](RowIndex a, RowIndex b) { return sample.weight(a) < sample.weight(b); });
    long double others = sample.mass(tile.heaviest_) - sample.weight(tile.heaviest_);
    for (const RowIndex member : members) others += member == tile.heaviest_ ? 0 : sample.mass(member);
    tile.mass_without_heaviest_ = static_cast<double>(others);
    tile.mass(0) = static_cast<double>(others + sample.weight(tile.heaviest_));
    return tile;
  }

  void set_point(std::size_t i, const double* point) {
    double* first = &values_[offset(i)];
    for (std::size_t k = 0; k < dims_; ++k) first[k * panel_] = point[k];
  }
  double& mass(std::size_t i) { return values_[masses_at_ + i]; }

  std::size_t size() const { return size_; }
  std::size_t padded_size() const { return padded_; }
  Panels panels() const { return {values_.data(), values_.data() + norms_at_, size_, dims_}; }
  double coordinate(std::size_t i, std::size_t axis) const { return values_[offset(i) + axis * panel_]; }
  /// Null where every mass is 1.
  const double* masses() const { return masses_at_ == 0 ? nullptr : &values_[masses_at_]; }
  /// The sources' rows: one per point, or all of the tied ones.
  std::span<const RowIndex> members() const { return members_; }
  bool is_tied() const { return members_.size() > size_; }

  /// What remains of a member's point once one copy of that member is left out.
  double mass_without(const Sample& sample, RowIndex member) const {
    if (is_tied() && member == heaviest_) return mass_without_heaviest_;
    return (is_tied() ? *masses() : sample.mass(member)) - sample.weight(member);
  }

 private:
  static double square(double x) { return x * x; }
  std::size_t offset(std::size_t i) const { return (i & ~(panel_ - 1)) * dims_ + (i & (panel_ - 1)); }

  std::size_t size_ = 0, dims_ = 0, panel_ = 0, padded_ = 0, norms_at_ = 0, masses_at_ = 0;
  Buffer<double> values_;
  std::span<const RowIndex> members_;
  RowIndex heaviest_ = 0;
  double mass_without_heaviest_ = 0;
};

/// Every source, in order: row i is point i % tile_capacity of tile i / tile_capacity.
class TileList {
 public:
  explicit TileList(const Geometry& geometry)
      : rows_(geometry.sample().size()), tiles_(ceil_div(rows_.size(), tile_capacity)) {
    geometry.sources();
    const auto each = static_cast<double>(1 + geometry.dims());
    parallel_ranges(tiles_.size(), chunk_for(each * tile_capacity), each * tile_capacity,
                    [&](std::size_t first, std::size_t last) {
                      for (std::size_t t = first; t < last; ++t) {
                        const std::size_t begin = t * tile_capacity;
                        const std::span members(&rows_[begin], std::min(tile_capacity, rows_.size() - begin));
                        std::iota(members.begin(), members.end(), static_cast<RowIndex>(begin));
                        tiles_[t] = Tile::of_sources(geometry, members);
                      }
                    });
  }

  std::span<const Tile> tiles() const { return tiles_; }

 private:
  Buffer<RowIndex> rows_;
  std::vector<Tile> tiles_;
};

}  // namespace parzen::detail
