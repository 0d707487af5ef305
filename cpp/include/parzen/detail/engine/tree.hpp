// A k-d tree whose leaves are tiles. A node is split when a query first reaches it.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <span>
#include <vector>

#include "parzen/detail/engine/proxies.hpp"
#include "parzen/detail/engine/tile.hpp"
#include "parzen/detail/lazy.hpp"

namespace parzen::detail {

/// Splits depend on the data alone, so the tree is the same whichever queries and threads unfold it.
class Tree {
 public:
  struct Branch;

  struct Node {
    std::span<RowIndex> members;  ///< Splitting the node reorders these.
    std::vector<double> box;      ///< In the frame: d lows, then d highs.
    int depth = 0;
    bool ties_together = true;  ///< Whether every source that equals a member is a member.
    bool is_tied = false;       ///< Whether all members are equal.
    bool is_leaf = false;
    Lazy<Branch> branch;
    Lazy<Tile> tile;  ///< A leaf's sources.
    ProxyRange proxy_range;
    Lazy<Tile> proxies;  ///< Relative to low().

    const double* low() const { return box.data(); }
    const double* high() const { return box.data() + box.size() / 2; }
    bool encloses(const Node& other) const {
      return other.members.data() >= members.data() && other.members.data() < members.data() + members.size();
    }
    bool contains(const double* point) const {
      for (std::size_t k = 0; k < box.size() / 2; ++k) {
        if (point[k] < low()[k] || point[k] > high()[k]) return false;
      }
      return true;
    }
  };

  /// Side 0 is the points whose coordinate on one axis lies in [from, to).
  struct Cut {
    std::size_t axis = 0;
    double from = -infinity;
    double to = infinity;

    std::size_t side_of(const double* point) const {
      return static_cast<std::size_t>(point[axis] < from) | static_cast<std::size_t>(point[axis] >= to);
    }
  };

  struct Branch {
    Branch(const Tree& tree, const Node& parent) { tree.split(parent, *this); }

    Cut cut;
    std::array<Node, 2> children;
  };

  /// Small leaves prune better, but a row must be many vectors long to outweigh its bookkeeping.
  static std::size_t leaf_size(const Geometry& geometry) {
    return geometry.dims() <= 2 && panel_size() < 2 * max_lanes ? tile_capacity / 2 : tile_capacity;
  }

  Tree(const Geometry& geometry, const ProxyScheme& scheme)
      : geometry_(geometry), scheme_(scheme), sources_(geometry.sources()), rows_(geometry.sample().size()) {
    std::iota(rows_.begin(), rows_.end(), RowIndex{0});
    root_.members = rows_;
    root_.box.assign(geometry.low().begin(), geometry.low().end());
    root_.box.insert(root_.box.end(), geometry.high().begin(), geometry.high().end());
    classify(root_);
    if (!root_.is_leaf) branch(root_);  // here every thread can help, where later they would wait for one
  }

  const Node& root() const { return root_; }

  const Branch& branch(const Node& node) const {
    return node.branch.get([&] { return Branch(*this, node); });
  }

  const Tile& tile(const Node& leaf) const {
    return leaf.tile.get([&] {
      return leaf.is_tied ? Tile::of_ties(geometry_, leaf.members) : Tile::of_sources(geometry_, leaf.members);
    });
  }

  const Tile& proxies(const Node& node) const {  // NOLINT(misc-no-recursion)
    return node.proxies.get([&] {                // NOLINT(misc-no-recursion)
      Tile result = scheme_.blank(node.low(), node.high());
      absorb(node, node, result);
      return result;
    });
  }

  /// The leaf whose cell holds a point of the frame.
  const Node& home(const double* point) const {
    const Node* node = &root_;
    while (!node->is_leaf) {
      const Branch& below = branch(*node);
      node = &below.children[below.cut.side_of(point)];
    }
    return *node;
  }

  /// A leaf's place in the order of the leaves.
  std::size_t position(const Node& leaf) const { return static_cast<std::size_t>(leaf.members.data() - rows_.data()); }

 private:
  /// Past this depth, which only data such as one-hot rows reach, nodes are halved in any order.
  static constexpr int max_sorted_depth = 64;

  /// Interpolation reproduces its own polynomials, so a child's proxies stand in for its sources exactly.
  void absorb(const Node& part, const Node& whole, Tile& result) const {  // NOLINT(misc-no-recursion)
    if (&part != &whole && !part.is_tied && scheme_.is_worthwhile(part.members.size())) {
      scheme_.absorb(proxies(part), part.low(), whole.low(), whole.high(), result);
    } else if (part.is_leaf) {
      scheme_.absorb(tile(part), nullptr, whole.low(), whole.high(), result);
      checkpoint();
    } else {
      for (const Node& child : branch(part).children) absorb(child, whole, result);
    }
  }

  void classify(Node& node) const {
    const std::size_t d = sources_.dims();
    node.is_tied = node.ties_together && std::equal(node.low(), node.high(), node.high());
    if (node.is_tied && geometry_.whitens()) {  // whitening can round distinct points to one
      const Points raw = geometry_.sample().points();
      const double* first = raw[node.members[0]];
      const auto equals_first = [&](RowIndex row) { return std::equal(first, first + d, raw[row]); };
      node.is_tied = std::all_of(node.members.begin(), node.members.end(), equals_first);
    }
    node.is_leaf = node.is_tied || node.members.size() <= leaf_size(geometry_);
    if (!node.is_tied && scheme_.is_worthwhile(node.members.size()))
      node.proxy_range = scheme_.range(node.low(), node.high());
  }

  /// The queries that a 1-D lattice leaves over lie in the tails. Parting the outermost 3% of the sources from the core
  /// first lets them leave the core unsplit. Returns false where that does not apply.
  bool choose_core(const Node& node, Cut& cut) const {
    const bool follows_lattice = sources_.dims() == 1 && geometry_.kernel().shape() == Shape::gaussian;
    if (node.depth > 0 || !follows_lattice || sources_.size() < 20'000) return false;
    std::vector<double> keys;
    for (const RowIndex row : spread_rows(sources_.size(), 512)) keys.push_back(*sources_[row]);
    std::sort(keys.begin(), keys.end());
    cut = {0, keys[8], keys[keys.size() - 8]};
    return cut.from < cut.to;
  }

  /// Picks the axis on which a few members spread most, and their mean there: that tends to fall between clusters.
  /// Returns false if the node has no width.
  bool choose_plane(const Node& node, Cut& cut) const {
    std::size_t axis = 0;
    double threshold = 0;
    std::array<const double*, 32> probes{};
    for (std::size_t i = 0; i < probes.size(); ++i) {
      probes[i] = sources_[node.members[(2 * i + 1) * node.members.size() / (2 * probes.size())]];
    }
    const auto mean_of = [&](const auto& term) {
      double mean = 0;
      for (const double* probe : probes) mean += term(probe) / probes.size();
      return mean;
    };
    double widest = -1;
    for (std::size_t k = 0; k < sources_.dims(); ++k) {
      if (node.low()[k] == node.high()[k]) continue;
      const double mean = mean_of([&](const double* probe) { return probe[k]; });
      const double spread =
          mean_of([&](const double* probe) { return std::abs(probe[k] - mean); }) * geometry_.scale()[k];
      if (spread <= widest) continue;
      widest = spread;
      axis = k;
      threshold = mean;
    }
    if (widest < 0) return false;
    // At least a quarter of the probes stay on each side, so that heavy tails cannot make the tree deep.
    std::array<double, probes.size()> keys{};
    for (std::size_t i = 0; i < keys.size(); ++i) keys[i] = probes[i][axis];
    const auto below = std::count_if(keys.begin(), keys.end(), [&](double key) { return key < threshold; });
    if (below < 8 || below > 24) {
      const auto quartile = keys.begin() + (below < 8 ? 8 : 24);
      std::nth_element(keys.begin(), quartile, keys.end());
      threshold = *quartile;
    }
    threshold = std::clamp(threshold, std::nextafter(node.low()[axis], infinity), node.high()[axis]);
    cut = {axis, -infinity, threshold};
    return true;
  }

  /// Equal values go to the same side. Members keep their ascending order, so that later passes stream through the
  /// sources, and they move only once nothing can be cancelled, so that a retry builds the same tree.
  void split(const Node& parent, Branch& branch) const {
    const std::size_t d = sources_.dims();
    const std::span<RowIndex> members = parent.members;
    const bool sorted =
        parent.depth < max_sorted_depth && (choose_core(parent, branch.cut) || choose_plane(parent, branch.cut));
    const std::size_t chunk = std::max<std::size_t>(256, 16384 / d);
    const std::size_t chunks = ceil_div(members.size(), chunk);
    std::array<Buffer<RowIndex>, 2> sides{Buffer<RowIndex>(members.size()), Buffer<RowIndex>(members.size())};
    std::vector<std::array<std::size_t, 2>> counts(chunks);
    std::vector<double> boxes(chunks * 4 * d);
    parallel_ranges(members.size(), chunk, 2 + 0.5 * static_cast<double>(d), [&](std::size_t begin, std::size_t end) {
      const Cut cut = branch.cut;
      const Points sources = sources_;
      RowIndex* below = &sides[0][begin];
      RowIndex* above = &sides[1][begin];
      std::size_t count = 0;
      for (std::size_t i = 0; i < end - begin; ++i) {
        const RowIndex row = below[count] = above[i - count] = members[begin + i];
        count += sorted ? 1 - cut.side_of(sources[row]) : static_cast<std::size_t>(2 * (begin + i) < members.size());
      }
      counts[begin / chunk] = {count, end - begin - count};
      for (std::size_t side = 0; side < 2; ++side) {
        double* box = &boxes[(begin / chunk * 2 + side) * 2 * d];
        std::fill_n(std::fill_n(box, d, infinity), d, -infinity);
        dispatch([&](auto isa) {
          widen_box_at(isa, sources_.data(), &sides[side][begin], counts[begin / chunk][side], d, box, box + d);
        });
      }
    });
    checkpoint();
    for (std::size_t side = 0; side < 2; ++side) {
      Node& child = branch.children[side];
      child.box.assign(&boxes[side * 2 * d], &boxes[side * 2 * d] + 2 * d);
      for (std::size_t at = 2 + side; at < 2 * chunks; at += 2) {
        for (std::size_t k = 0; k < d; ++k) {
          child.box[k] = std::min(child.box[k], boxes[at * 2 * d + k]);
          child.box[d + k] = std::max(child.box[d + k], boxes[at * 2 * d + d + k]);
        }
      }
    }
    RowIndex* next = members.data();
    for (std::size_t side = 0; side < 2; ++side) {
      Node& child = branch.children[side];
      RowIndex* const first = next;
      for (std::size_t i = 0; i < chunks; ++i) next = std::copy_n(&sides[side][i * chunk], counts[i][side], next);
      child.members = {first, next};
      child.depth = parent.depth + 1;
      child.ties_together = parent.ties_together && sorted;
      classify(child);
    }
  }

  const Geometry& geometry_;
  const ProxyScheme& scheme_;
  Points sources_;
  Buffer<RowIndex> rows_;
  Node root_;
};

}  // namespace parzen::detail
