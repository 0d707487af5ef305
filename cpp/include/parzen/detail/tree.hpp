// A k-d tree whose leaves are tiles. A node is split when a query first reaches it.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <span>
#include <vector>

#include "parzen/detail/lazy.hpp"
#include "parzen/detail/proxies.hpp"
#include "parzen/detail/tile.hpp"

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

  struct Branch {
    Branch(const Tree& tree, const Node& parent) { tree.split(parent, *this); }
    std::size_t side_of(const double* point) const { return point[axis] < threshold ? 0 : 1; }

    std::size_t axis = 0;
    double threshold = 0;
    std::array<Node, 2> children;
  };

  static std::size_t leaf_size(const Geometry& geometry) { return geometry.dims() <= 2 ? 128 : tile_capacity; }

  Tree(const Geometry& geometry, const ProxyScheme& scheme) : geometry_(geometry), scheme_(scheme), sources_(geometry.sources()), rows_(geometry.sample().size()) {
    std::iota(rows_.begin(), rows_.end(), RowIndex{0});
    root_.members = rows_;
    root_.box.assign(geometry.low().begin(), geometry.low().end());
    root_.box.insert(root_.box.end(), geometry.high().begin(), geometry.high().end());
    classify(root_);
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
      node = &below.children[below.side_of(point)];
    }
    return *node;
  }

  /// A leaf's place in the order of the leaves.
  std::size_t position(const Node& leaf) const { return static_cast<std::size_t>(leaf.members.data() - rows_.data()); }

 private:
  /// Past this depth, which only data such as one-hot rows reach, nodes are halved in any order.
  static constexpr int max_sorted_depth = 48;
  static constexpr std::size_t run = 1024;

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

  void measure(Node& node) const {
    const std::size_t d = sources_.dims();
    node.box.assign(d, infinity);
    node.box.resize(2 * d, -infinity);
    for (std::size_t begin = 0; begin < node.members.size(); begin += run) {
      const std::size_t count = std::min(run, node.members.size() - begin);
      dispatch([&](auto isa) {
        widen_box_at(isa, sources_.data(), &node.members[begin], count, d, node.box.data(), node.box.data() + d);
      });
      if (count == run) checkpoint();
    }
    classify(node);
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
 if (!node.is_tied && scheme_.is_worthwhile(node.members.size())) node.proxy_range = scheme_.range(node.low(), node.high());
  }

  /// Cuts the widest axis near its median, with equal values on one side.
  void split(const Node& parent, Branch& branch) const {
    double widest = 0;
    for (std::size_t k = 0; k < sources_.dims(); ++k) {
      const double width = (parent.high()[k] - parent.low()[k]) * geometry_.scale()[k];
      if (width > widest) branch.axis = k;
      widest = std::max(widest, width);
    }
    const std::span<RowIndex> members = parent.members;
    const bool sorted = widest > 0 && parent.depth < max_sorted_depth;
    std::size_t cut = members.size() / 2;
    if (sorted) {
      std::array<double, 31> keys{};
      for (std::size_t i = 0; i < keys.size(); ++i) {
        keys[i] = sources_[members[(2 * i + 1) * members.size() / (2 * keys.size())]][branch.axis];
      }
      std::nth_element(keys.begin(), keys.begin() + keys.size() / 2, keys.end());
      branch.threshold = std::max(keys[keys.size() / 2], std::nextafter(parent.low()[branch.axis], infinity));
      cut = partition(members, branch.axis, branch.threshold);
    }
    const std::array<std::span<RowIndex>, 2> sides{members.first(cut), members.subspan(cut)};
    try {
      for (std::size_t side = 0; side < 2; ++side) {
        Node& child = branch.children[side];
        child.members = sides[side];
        child.depth = parent.depth + 1;
        child.ties_together = parent.ties_together && sorted;
        measure(child);
      }
    } catch (...) {  // a cancelled split leaves the members as it found them, so that a retry builds the same tree
      std::inplace_merge(members.begin(), members.begin() + static_cast<std::ptrdiff_t>(cut), members.end());
      throw;
    }
  }

  /// Stable, so that members stay in ascending order and later passes stream through the sources.
  std::size_t partition(std::span<RowIndex> members, std::size_t axis, double threshold) const {
    Buffer<RowIndex> above(members.size());
    const double* keys = sources_.data() + axis;
    const std::size_t d = sources_.dims();
    std::size_t below = 0;
    for (std::size_t i = 0; i < members.size(); ++i) {
      const RowIndex row = members[i];
      members[below] = above[i - below] = row;
      below += keys[row * d] < threshold ? 1 : 0;
    }
    std::copy_n(above.begin(), members.size() - below, members.begin() + static_cast<std::ptrdiff_t>(below));
    return below;
  }

  const Geometry& geometry_;
 const ProxyScheme& scheme_;
  Points sources_;
  Buffer<RowIndex> rows_;
  Node root_;
};

}  // namespace parzen::detail
