// The mass that one layer of a one-dimensional estimate puts in an interval.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>
#include <span>
#include <vector>

#include "parzen/detail/distribution/interval.hpp"
#include "parzen/detail/sort.hpp"

namespace parzen::detail {

/// A few calls scan the sources. Many share a binary tree over the sorted sources, in which masses at a node's
/// Chebyshev points stand in for its sources wherever a kernel's mass in the interval is smooth across the node.
class LineSum {
 public:
  /// No end of any interval may be within a kernel's reach of `hollow`. The tree holds the sources there as one.
  LineSum(const Layer& layer, const RadialLaw& law, double tolerance, Interval hollow)
      : sample_(layer.sum.geometry().sample()),
        law_(law),
        hollow_(hollow),
        shape_(layer.sum.geometry().kernel().shape()),
        radius_(axis_reach(layer.sum.geometry().kernel(), layer.sum.geometry().bandwidth(), 0)),
        share_(layer.share / sample_.total_mass()),
        tolerance_(tolerance),
        plateau_(law.radius_beyond(tolerance) * radius_),
        smoothness_(tolerance >= 1e-11 ? 1.25 : (tolerance >= 1e-14 ? 0.8 : 0.4)) {}

  double radius() const { return radius_; }

  /// The layer's part of the interval's probability, within a few tolerances of itself plus `known`.
  double mass(const Interval& interval, double known, bool by_tree) const {
    const double gap = interval.gap(sample_.low()[0], sample_.high()[0]);
    if (is_negligible(gap, known / share_)) return 0;
    if (!by_tree) return share_ * scan(interval, known / share_);
    double sum = 0;
    descend(tree(), 1, interval, known / share_, sum);
    return share_ * sum;
  }

  void build_tree() const { tree(); }

 private:
  struct Source {
    double at, mass;

    friend double sort_key(const Source& source) { return source.at; }
  };
  struct Node {
    double first = infinity, last = -infinity, mass = 0;
  };
  /// Node i has children 2 i and 2 i + 1, and the second half of the nodes are the leaves.
  struct Tree {
    Buffer<Source> sources;
    std::vector<Node> nodes;
    Buffer<Chebyshev::Values> proxies;

    std::size_t leaves() const { return nodes.size() / 2; }
    std::span<const Source> leaf(std::size_t node) const {
      const auto start = [&](std::size_t i) { return (i - leaves()) * sources.size() / leaves(); };
      return std::span(sources).subspan(start(node), start(node + 1) - start(node));
    }
  };

  static constexpr std::size_t leaf_size = 32;

  bool is_negligible(double gap, double sum) const {
    return gap > 0 && law_.tail(gap / radius_) * sample_.total_mass() <= tolerance_ * sum;
  }

  double scan(const Interval& interval, double known) const {
    const double* x = sample_.points().data();
    constexpr std::size_t chunk = 8192;
    std::vector<double> sums(ceil_div(sample_.size(), chunk));
    // The nearest source of each chunk gives a lower bound to measure the far ones against.
    parallel_ranges(sample_.size(), chunk, 1, [&](std::size_t begin, std::size_t end) {
      std::size_t nearest = begin;
      double least = infinity;
      for (std::size_t i = begin; i < end && least > 0; ++i) {
        if (interval.gap(x[i], x[i]) < least) [[unlikely]]
          least = interval.gap(x[i], x[nearest = i]);
      }
      sums[begin / chunk] = sample_.mass(nearest) * interval.mass(law_, 1 / radius_, x[nearest]);
    });
    const double least = std::accumulate(sums.begin(), sums.end(), known);
    const double reach =
        law_.radius_beyond(std::clamp(tolerance_ * least / sample_.total_mass(), 1e-322, 0.1)) * radius_;
    parallel_ranges(sample_.size(), chunk, 3, [&](std::size_t begin, std::size_t end) {
      std::array<double, Interval::batch> rates;
      rates.fill(1 / radius_);
      double sum = 0;
      for (std::size_t first = begin; first < end; first += Interval::batch) {
        const std::size_t size = std::min(Interval::batch, end - first);
        std::array<double, Interval::batch> shares;
        std::array<RowIndex, Interval::batch> cut;
        std::size_t count = 0;
        for (RowIndex i = 0; i < size; ++i) {
          const double gap = interval.gap(x[first + i], x[first + i]);
          shares[i] = static_cast<double>(-gap > plateau_);
          cut[count] = i;
          count += static_cast<std::size_t>(gap < reach) & static_cast<std::size_t>(-gap <= plateau_);
        }
        interval.add_masses(law_, x + first, rates.data(), {cut.data(), count}, shares.data());
        for (std::size_t i = 0; i < size; ++i) sum += sample_.mass(first + i) * shares[i];
      }
      sums[begin / chunk] = sum;
    });
    return std::accumulate(sums.begin(), sums.end(), 0.0);
  }

  // NOLINTNEXTLINE(misc-no-recursion)
  void descend(const Tree& tree, std::size_t i, const Interval& interval, double known, double& sum) const {
    const Node& node = tree.nodes[i];
    const double gap = interval.gap(node.first, node.last);
    if (is_negligible(gap, known + sum)) return;
    if (std::min(node.first - interval.low, interval.high - node.last) > plateau_) {
      sum += node.mass;
    } else if (node.first == node.last) {
      sum += node.mass * interval.mass(law_, 1 / radius_, node.first);
    } else if (is_smooth(node, interval, gap) && add_proxies(node, tree.proxies[i], interval, sum)) {
      return;
    } else if (i >= tree.leaves()) {
      for (const Source& source : tree.leaf(i)) sum += source.mass * interval.mass(law_, 1 / radius_, source.at);
      if (shape_ == Shape::custom && i % 1024 == 0) checkpoint();
    } else {
      const std::size_t near = interval.low > tree.nodes[2 * i].last ? 1 : 0;
      descend(tree, 2 * i + near, interval, known, sum);
      descend(tree, 2 * i + 1 - near, interval, known, sum);
    }
  }

  bool is_smooth(const Node& node, const Interval& interval, double gap) const {
    const double half = (node.last - node.first) / (2 * radius_);
    const auto holds = [&](double shift) {
      const auto at = [&](double end) { return node.first - end <= shift && node.last - end >= shift; };
      return at(interval.low) || at(interval.high);
    };
    if (shape_ == Shape::gaussian) return half * (std::max(gap, 0.0) / radius_ + 3) <= smoothness_;
    if (shape_ == Shape::exponential) return half <= smoothness_ && !holds(0);
    if (shape_ == Shape::custom || (shape_ == Shape::cosine && 2 * half > smoothness_)) return false;
    return !holds(-radius_) && !holds(radius_) && !(shape_ == Shape::triangular && holds(0));
  }

  /// Declines where the masses lie so near a kernel's rim that the proxies, which have both signs, would cancel.
  bool add_proxies(const Node& node, const Chebyshev::Values& masses, const Interval& interval, double& sum) const {
    const Chebyshev& rule = Chebyshev::rule();
    double part = 0;
    double largest = 0;
    for (std::size_t j = 0; j < Chebyshev::size; ++j) {
      const double value = interval.mass(law_, 1 / radius_, node.first, rule.position(j) * (node.last - node.first));
      part += masses[j] * value;
      largest = std::max(largest, value);
    }
    if (part < 1e-3 * node.mass * largest) return false;
    sum += part;
    return true;
  }

  Buffer<Source> sorted_sources() const {
    const double* x = sample_.points().data();
    Buffer<Source> sources;
    sources.reserve(sample_.size());
    double merged = 0;
    paced_for(sample_.size(), [&](std::size_t i) {
      if (x[i] > hollow_.low && x[i] < hollow_.high) {
        merged += sample_.mass(i);
      } else {
        sources.push_back({x[i], sample_.mass(i)});
      }
    });
    if (merged > 0) sources.push_back({hollow_.low, merged});
    Buffer<Source> sorted(sources.size());
    sort_into<Source>(sources, sorted);
    return sorted;
  }

  static void summarise(Tree& tree, std::size_t i) {
    const Chebyshev& rule = Chebyshev::rule();
    Node& node = tree.nodes[i];
    Chebyshev::Values moments{};
    const auto add = [&](double offset, double mass) {
      if (node.last > node.first) Chebyshev::add_moments(moments, 2 * offset / (node.last - node.first) - 1, mass);
    };
    if (i >= tree.leaves()) {
      node = {tree.leaf(i).front().at, tree.leaf(i).back().at};
      for (const Source& source : tree.leaf(i)) {
        node.mass += source.mass;
        add(source.at - node.first, source.mass);
      }
    } else {
      node = {tree.nodes[2 * i].first, tree.nodes[2 * i + 1].last};
      for (const std::size_t index : {2 * i, 2 * i + 1}) {
        const Node& child = tree.nodes[index];
        node.mass += child.mass;
        if (child.first == child.last) add(child.first - node.first, child.mass);
        for (std::size_t j = 0; j < Chebyshev::size; ++j) {
          add(child.first - node.first + rule.position(j) * (child.last - child.first), tree.proxies[index][j]);
        }
      }
    }
    tree.proxies[i] = rule.node_masses(moments);
  }

  const Tree& tree() const {
    return tree_.get([&] {
      Buffer<Source> sources = sorted_sources();
      const std::size_t leaves = std::bit_ceil(ceil_div(sources.size(), leaf_size));
      Tree tree{std::move(sources), std::vector<Node>(2 * leaves), Buffer<Chebyshev::Values>(2 * leaves)};
      for (std::size_t level = leaves; level > 0; level /= 2) {
        parallel_ranges(level, 128, 400, [&](std::size_t begin, std::size_t end) {
          for (std::size_t i = begin; i < end; ++i) summarise(tree, level + i);
        });
      }
      return tree;
    });
  }

  const Sample& sample_;
  const RadialLaw& law_;
  Interval hollow_;
  Shape shape_;
  double radius_, share_, tolerance_;
  double plateau_;     ///< A source this far inside the interval has all its mass there.
  double smoothness_;  ///< How far the logarithm of a kernel's mass may change over half a node.
  Lazy<Tree> tree_;
};

}  // namespace parzen::detail
