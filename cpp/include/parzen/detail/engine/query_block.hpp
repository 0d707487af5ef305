// A few queries that visit the sources together. A Rule decides how far they look and what is done with the distances.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <limits>
#include <span>

#include "parzen/detail/engine/totals.hpp"
#include "parzen/detail/engine/tree.hpp"
#include "parzen/detail/simd/profiles.hpp"

namespace parzen::detail {

/// The engines' entry points are templates only so that a program of many files can compile them once:
/// it defines PARZEN_EXTERN_ENGINES everywhere and includes parzen/engines.inl in one file.
struct Compiled;

/// One query's squared distances, in bandwidths, to the points of a tile. What is left out is already taken off.
struct Row : RowValues {
  const Tile* tile;
  bool of_proxies = false;  ///< Whether the points stand in for sources, with masses of either sign.
};

/// The rows of a few queries to one tile, with its own masses.
struct RowGroup {
  const Tile* tile;
  bool of_proxies = false;
  std::size_t count = 0;
  std::array<std::size_t, group_queries> slots{};
  std::array<double*, group_queries> r2{};

  Row row(std::size_t i) const { return {{r2[i], tile->masses(), tile->padded_size()}, tile, of_proxies}; }
  RowSet rows() const { return {r2.data(), count, tile->masses(), tile->padded_size()}; }
  /// Keeps the rows for which `keeps(slot, i)` is true.
  template <class Test>
  void filter(const Test& keeps) {
    std::size_t kept = 0;
    for (std::size_t i = 0; i < count; ++i) {
      const bool stays = keeps(slots[i], i);
      slots[kept] = slots[i];
      r2[kept] = r2[i];
      kept += stays ? 1 : 0;
    }
    count = kept;
  }
};

class Rule {
 public:
  Rule() { cutoffs.fill(infinity); }
  Rule(const Rule&) = delete;
  Rule& operator=(const Rule&) = delete;
  virtual ~Rule() = default;

  /// Receives each tile that may hold a source within the query's cutoff, once.
  virtual void add(std::size_t slot, const Row& row) = 0;
  /// The same for several rows. Taking them together keeps one row's bookkeeping from stalling the next one's sum.
  virtual void add_group(RowGroup& group) {
    for (std::size_t i = 0; i < group.count; ++i) add(group.slots[i], group.row(i));
  }

  /// Per slot, the squared distance beyond which sources may be passed over. `add` may lower it.
  std::array<double, block_queries> cutoffs{};
  /// Whether the rule only sums the engine's own kernel, so that proxies may stand in for sources.
  bool takes_proxies = false;
};

/// Calls body(slot) for each set bit.
template <class Body>
void for_each_slot(std::uint64_t slots, const Body& body) {
  for (; slots != 0; slots &= slots - 1) body(static_cast<std::size_t>(std::countr_zero(slots)));
}

class QueryBlock {
 public:
  /// Visits `tree` unless it is null, and `tiles` otherwise. Distances keep kernel values well within `tolerance`.
  QueryBlock(const Geometry& geometry, const TileList* tiles, const Tree* tree, const Queries& queries,
             double tolerance, std::size_t capacity)
      : geometry_(geometry),
        tiles_(tiles),
        tree_(tree),
        queries_(queries),
        d_(geometry.dims()),
        budget_(std::max(tolerance / 64, 2.5e-13)),
        frame_(capacity * d_),
        left_out_frame_(tree != nullptr && !queries.left_out.empty() ? capacity * d_ : 0),
        shifted_(tree != nullptr ? capacity * d_ : 0),
        prepared_(geometry.allows_products() ? capacity * (d_ + 1) : 0),
        columns_(tree != nullptr ? block_queries * d_ : 0, 0.0),
        rows_((group_queries + 1) * row_pitch) {}

  /// Takes up to block_queries finite queries, by their numbers.
  void load(std::span<const RowIndex> ids) {
    ids_ = ids;
    geometry_.to_frame(queries_.points, ids.data(), size(), frame_.data());
    by_product_ = direct_ = sensitive_ = 0;
    for (std::size_t slot = 0; slot < size(); ++slot) choose_form(slot);
  }

  std::size_t size() const { return ids_.size(); }
  /// The number of the query in a slot, and its frame coordinates.
  RowIndex id(std::size_t slot) const { return ids_[slot]; }
  const double* frame_point(std::size_t slot) const { return &frame_[slot * d_]; }

  template <class = Compiled>
  [[gnu::noinline]] void visit(Rule& rule) {
    rule_ = &rule;
    const std::uint64_t all = (std::uint64_t{1} << size()) - 1;
    if (tree_ == nullptr) {
      for (const Tile& tile : tiles_->tiles()) visit_tile(tile, nullptr, all);
      return;
    }
    for (std::size_t slot = 0; slot < size(); ++slot) {
      for (std::size_t k = 0; k < d_; ++k) columns_[k * block_queries + slot] = frame_point(slot)[k];
      homes_[slot] = &tree_->home(frame_point(slot));
      if (left_out(slot) != no_row) {
        std::copy_n(geometry_.sources()[left_out(slot)], d_, &left_out_frame_[slot * d_]);
      }
    }
    // Each query starts in its own leaf, which gives it a sum to drop far nodes against.
    for (std::uint64_t waiting = all; waiting != 0;) {
      const Tree::Node& home = *homes_[static_cast<std::size_t>(std::countr_zero(waiting))];
      const std::uint64_t residents = at_home(home, waiting);
      visit_tile(tree_->tile(home), &home, within_cutoff(home, residents));
      waiting &= ~residents;
    }
    descend(tree_->root(), all);
  }

 private:
  RowIndex left_out(std::size_t slot) const { return queries_.left_out.empty() ? no_row : queries_.left_out[id(slot)]; }
  static std::uint64_t bit(std::size_t slot) { return std::uint64_t{1} << slot; }

  /// Picks the fastest form whose rounding the tolerance allows, and the band of r^2 where even that is too much.
  void choose_form(std::size_t slot) {
    const Kernel& kernel = geometry_.kernel();
    const bool smooth = kernel.shape() == Shape::gaussian;
    const bool cusped = kernel.shape() == Shape::exponential;
    // How much error in r^2 a form may have. Pairs at a rim or cusp are measured again, so those must stay rare.
    double allowed = 2 * budget_;
    if (!smooth) allowed = kernel.custom() != nullptr ? 1e-13 : std::max(1e-13, budget_ * (cusped ? 1e-2 : 1e-4));
    const double frame_error = geometry_.frame_error(queries_.points[id(slot)]);
    double error = frame_error * (smooth ? 8 : 2);
    slack_[slot] = 4 * frame_error;
    if (error > allowed) {
      direct_ |= bit(slot);
      error = 0;
    } else if (geometry_.allows_products() && kernel.shape() != Shape::triangular) {
      const double with_product = error + prepare_product(slot);
      if (with_product <= allowed && (smooth || budget_ > 1e-12)) {
        by_product_ |= bit(slot);
        error = with_product;
      }
    }
    if (smooth) return;
    const double band = error > 1e-13 || (by_product_ & bit(slot)) != 0 ? error / budget_ : error;
    rim2_ = cusped ? 0 : kernel.support() * kernel.support();
    band_[slot] = cusped ? band * band : rim2_ * (band + epsilon * static_cast<double>(8 + d_));
    if (band_[slot] > 1e-24 && rim2_ < infinity) sensitive_ |= bit(slot);
  }

  /// Writes the query in the form that Form::product takes, and returns the error that this leaves in r^2.
  double prepare_product(std::size_t slot) {
    double* prepared = &prepared_[slot * (d_ + 1)];
    double norm = 0;
    double cross = 0;
    double cross_size = 0;
    for (std::size_t k = 0; k < d_; ++k) {
      const double scale = geometry_.scale()[k];
      const double offset = (frame_point(slot)[k] - geometry_.origin(k)) * scale;
      prepared[k] = -2 * offset * scale;
      norm += offset * offset;
      cross -= prepared[k] * geometry_.origin(k);
      cross_size += std::abs(prepared[k] * geometry_.origin(k));
    }
    prepared[d_] = norm + cross;
    return epsilon * (1 + norm + cross_size / 2) * (1 + std::sqrt(static_cast<double>(d_)) / 2);
  }

  std::uint64_t at_home(const Tree::Node& leaf, std::uint64_t slots) const {
    std::uint64_t residents = 0;
    for_each_slot(slots, [&](std::size_t slot) { residents |= homes_[slot] == &leaf ? bit(slot) : 0; });
    return residents;
  }

  template <bool Farthest>
  void measure_box(const Tree::Node& node, std::uint64_t slots, double* result) const {
    dispatch([&](auto isa) {
      const double* scale = geometry_.scale();
      if (geometry_.form() == Form::largest) {
        box_distances<Form::largest, Farthest>(isa, columns_.data(), slots, d_, scale, node.low(), node.high(), result);
      } else {
        box_distances<Form::difference, Farthest>(isa, columns_.data(), slots, d_, scale, node.low(), node.high(),
                                                  result);
      }
    });
  }

  std::uint64_t within_cutoff(const Tree::Node& node, std::uint64_t slots) {
    measure_box<false>(node, slots, nearest_.data());
    for_each_slot(slots & direct_, [&](std::size_t slot) {
      nearest_[slot] = std::pow(std::max(0.0, std::sqrt(nearest_[slot]) - slack_[slot]), 2);
    });
    return dispatch([&](auto isa) { return at_most(isa, nearest_.data(), rule_->cutoffs.data(), slots); });
  }

  void descend(const Tree::Node& node, std::uint64_t slots) {  // NOLINT(misc-no-recursion)
    slots = within_cutoff(node, slots);
    if (slots != 0 && rule_->takes_proxies && node.proxy_range.most > 0)
      slots &= ~visit_proxies(node, slots & ~direct_);
    if (slots == 0) return;
    if (node.is_leaf) return visit_tile(tree_->tile(node), &node, slots & ~at_home(node, slots));
    const Tree::Branch& branch = tree_->branch(node);
    const auto first = static_cast<std::size_t>(std::countr_zero(slots));
    const std::size_t near = branch.cut.side_of(frame_point(first));
    descend(branch.children[near], slots);
    descend(branch.children[1 - near], slots);
  }

  /// Serves the queries that the node's proxies can, and returns them.
  std::uint64_t visit_proxies(const Tree::Node& node, std::uint64_t slots) {
    measure_box<true>(node, slots, farthest_.data());
    std::uint64_t served = 0;
    for_each_slot(slots, [&](std::size_t slot) {
      const bool in_range =
          nearest_[slot] >= node.proxy_range.least && farthest_[slot] + band_[slot] <= node.proxy_range.most;
      if (!in_range || node.encloses(*homes_[slot])) return;
      if (left_out(slot) != no_row && node.contains(&left_out_frame_[slot * d_])) return;
      served |= bit(slot);
      for (std::size_t k = 0; k < d_; ++k) shifted_[slot * d_ + k] = frame_point(slot)[k] - node.low()[k];
    });
    if (served == 0) return 0;
    const Tile& proxies = tree_->proxies(node);
    for_each_group(geometry_.form(), proxies, served, shifted_.data(), [&](RowGroup& group) {
      group.of_proxies = true;
      rule_->add_group(group);
    });
    return served;
  }

  void visit_tile(const Tile& tile, const Tree::Node* leaf, std::uint64_t slots) {
    const auto deliver_group = [&](RowGroup& group) { deliver(group, leaf); };
    for_each_group(Form::product, tile, slots & by_product_, prepared_.data(), deliver_group);
    for_each_group(geometry_.form(), tile, slots & ~by_product_ & ~direct_, frame_.data(), deliver_group);
    for_each_slot(slots & direct_, [&](std::size_t slot) {
      std::fill_n(rows_.data(), tile.padded_size(), infinity);
      geometry_.direct_distances(queries_.points[id(slot)], tile.members().data(), tile.size(), rows_.data());
      RowGroup alone{.tile = &tile, .count = 1, .slots = {slot}, .r2 = {rows_.data()}};
      deliver(alone, leaf);
      checkpoint();
    });
    work_ += static_cast<std::size_t>(std::popcount(slots)) * (d_ + 8);
    if (work_ < 20'000) return;
    work_ = 0;
    checkpoint();
  }

  /// Calls body(group) with the distances from the slots' points in `points` to the tile.
  template <class Body>
  void for_each_group(Form form, const Tile& tile, std::uint64_t slots, const double* points, const Body& body) {
    const std::size_t pitch = form == Form::product ? d_ + 1 : d_;
    while (slots != 0) {
      RowGroup group{&tile};
      std::array<const double*, group_queries> queries{};
      std::size_t count = 0;
      for (; slots != 0 && count < group_queries; slots &= slots - 1, ++count) {
        group.slots[count] = static_cast<std::size_t>(std::countr_zero(slots));
        group.r2[count] = &rows_[count * row_pitch];
        queries[count] = points + group.slots[count] * pitch;
      }
      group.count = count;
      dispatch([&](auto isa) {
        distances(isa, form, tile.panels(), geometry_.scale(), queries.data(), count, rows_.data());
      });
      body(group);
    }
  }

  void deliver(RowGroup& group, const Tree::Node* leaf) {
    if (sensitive_ != 0 || !queries_.left_out.empty()) {
      group.filter([&](std::size_t slot, std::size_t i) {
        Row row = group.row(i);
        if ((sensitive_ & bit(slot)) != 0) remeasure(slot, *group.tile, group.r2[i]);
        if (left_out(slot) != no_row) leave_out(slot, leaf, group.r2[i], row);
        const bool has_own_masses = row.masses != group.tile->masses();
        if (has_own_masses) rule_->add(slot, row);
        return !has_own_masses;
      });
    }
    rule_->add_group(group);
  }

  void remeasure(std::size_t slot, const Tile& tile, double* r2) const {
    if (dispatch([&](auto isa) { return row_gap(isa, r2, tile.padded_size(), rim2_); }) > band_[slot]) return;
    for (std::size_t j = 0; j < tile.size(); ++j) {
      if (std::abs(r2[j] - rim2_) > band_[slot]) continue;
      r2[j] = geometry_.exact_distance(queries_.points[id(slot)], tile.members()[j]);
    }
  }

  void leave_out(std::size_t slot, const Tree::Node* leaf, double* r2, Row& row) {
    const Tile& tile = *row.tile;
    const RowIndex source = left_out(slot);
    const std::span<const RowIndex> members = tile.members();
    if (source < members.front() || source > members.back()) return;
    if (leaf != nullptr && !leaf->contains(&left_out_frame_[slot * d_])) return;
    const auto found = std::lower_bound(members.begin(), members.end(), source);
    if (*found != source) return;
    const auto j = static_cast<std::size_t>(tile.is_tied() ? 0 : found - members.begin());
    const double remaining = tile.mass_without(geometry_.sample(), source);
    if (remaining == 0) {
      r2[j] = infinity;
      return;
    }
    double* masses = &rows_[group_queries * row_pitch];
    std::copy_n(row.masses, row.size, masses);
    masses[j] = remaining;
    row.masses = masses;
  }

  const Geometry& geometry_;
  const TileList* tiles_;
  const Tree* tree_;
  Queries queries_;
  std::size_t d_;
  double budget_;  ///< The relative error that rounding in a distance may cause in a kernel value.
  Buffer<double> frame_, left_out_frame_, shifted_, prepared_, columns_, rows_;
  std::span<const RowIndex> ids_;
  Rule* rule_ = nullptr;
  std::uint64_t by_product_ = 0, direct_ = 0, sensitive_ = 0;
  double rim2_ = 0;
  std::array<double, block_queries> band_{}, slack_{}, nearest_{}, farthest_{};
  std::array<const Tree::Node*, block_queries> homes_{};
  std::size_t work_ = 0;
};

#ifdef PARZEN_EXTERN_ENGINES
extern template void QueryBlock::visit<>(Rule&);
#endif

}  // namespace parzen::detail
