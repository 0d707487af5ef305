// The two engines that visit pairs: every tile in turn, or a tree that passes over the far ones.
#pragma once

#include <algorithm>
#include <cmath>
#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "parzen/detail/engine/query_block.hpp"
#include "parzen/detail/scatter.hpp"

namespace parzen::detail {

/// `automatic` is the only one for users. The others serve tests and benchmarks; `lattice` takes a lattice
/// or a sweep where one applies.
/// `once` is automatic too, for an estimate that serves one call: it builds only what that call pays for.
enum class Engine : unsigned char { automatic, tiles, tree, lattice, once };

/// Estimated nanoseconds on one core. They depend on the data and the vector width, never on timing, threads or earlier
/// calls, so that a call always takes the same route and gives the same bits.
struct Cost {
  double build = 0;
  double per_query = 0;
  double total(double queries) const { return build + queries * per_query; }
};

class PairEngine {
 public:
  /// `tolerance` is for the proxies, which only rules that ask for them receive.
  PairEngine(Sample sample, Bandwidth bandwidth, Kernel kernel, double tolerance = 0)
      : geometry_(std::move(sample), std::move(bandwidth), std::move(kernel)), scheme_(geometry_, tolerance) {}

  const Geometry& geometry() const { return geometry_; }

  Cost tile_cost() const { return {size() * (1 + 1.5 * dims()), 40 + size() * pair_cost()}; }

  /// For queries that are spread like the sources.
  Cost tree_cost() const {
    // Rows that do not fit the cache are fetched anew on every level.
    const double per_level = (2 + 0.4 * dims()) * (fits_cache() ? 1.3 : 2.5);
    return {size() * (3 + 2 * dims() + levels() * per_level), tree_query_cost(crowding().within_reach * size())};
  }

  /// For one query with this many sources within the kernel's reach.
  double tree_query_cost(double neighbours) const {
    const double axes = std::min(dims(), levels());
    const auto leaf = static_cast<double>(Tree::leaf_size(geometry_));
    const double side = std::pow(neighbours, 1 / axes);
    const double leaf_side = std::pow(0.7 * leaf, 1 / axes);
    double pairs = std::min(size(), std::pow(side + leaf_side, axes));
    if (scheme_.count() > 0) {  // proxies take the inside, at a price per node
      const double inside = std::pow(std::max(0.0, side - 2 * leaf_side), axes);
      const double rim_nodes = 3 * std::log2(2 + inside / leaf) + std::pow(inside / leaf, 1 - 1 / axes);
      pairs = std::min(pairs, pairs - inside + rim_nodes * static_cast<double>(60 + 2 * scheme_.count()));
    }
    return 100 + 12 * levels() + 1.15 * pairs * pair_cost();
  }

  /// Roughly how far from a query, in bandwidths, sources still matter.
  double reach() const {
    if (geometry_.kernel().shape() == Shape::gaussian) return 6;
    return geometry_.kernel().shape() == Shape::exponential ? 20 : geometry_.kernel().support();
  }

  /// For a call of `count` queries that is priced as `queries`. A few queries unfold only the top of the tree.
  Engine cheapest(double queries, double count = infinity) const {
    const Cost tiles = tile_cost();
    if (size() <= 2 * tile_capacity || tiles.total(queries) < 20e3) return Engine::tiles;
    Cost tree = tree_cost();
    tree.build *= std::min(1.0, (3 + std::log2(std::min(count, queries))) / levels());
    // Processors with the widest vectors sum pairs about four times as fast, but fetch rows from memory no faster.
    if (panel_size() == 2 * max_lanes && !fits_cache()) tree.build *= 4;
    // The estimate cannot see clusters in many dimensions. A tree that turns out to prune nothing loses little, so it
    // wins once building it is a small part of the call.
    const bool is_cheap_to_try = size() > 16 * tile_capacity && tree.build < 0.1 * tiles.total(queries);
    return is_cheap_to_try || tree.total(queries) < tiles.total(queries) ? Engine::tree : Engine::tiles;
  }

  double cheapest_cost(double queries) const {
    return (cheapest(queries) == Engine::tree ? tree_cost() : tile_cost()).total(queries);
  }

  /// For a query in the tails, which sees only the edge of the sources.
  double far_query_cost() const {
    return std::min(tile_cost().per_query, tree_query_cost(0) + tree_cost().per_query / 30);
  }

  /// A guess, on the low side, at the largest sum of a Gaussian or exponential kernel.
  double peak_guess() const {
    return geometry_.sample().total_mass() * std::max(crowding().within_core, 1 / size()) / 2;
  }

  /// Calls `body` in parallel on blocks that together hold the finite queries `ids`, which it may reorder.
  /// `engine` is tiles or tree. The body makes a Rule, passes it to QueryBlock::visit and stores the results.
  template <class = Compiled>
  [[gnu::noinline]] void for_each_block(Engine engine, const Queries& queries, std::span<RowIndex> ids,
                                        double tolerance, const std::function<void(QueryBlock&)>& body) const {
    if (ids.empty()) return;
    const bool by_tree = engine == Engine::tree;
    const Tree* tree = by_tree ? &tree_.get([&] { return Tree(geometry_, scheme_); }) : nullptr;
    const TileList* tiles = by_tree ? nullptr : &tiles_.get([&] { return TileList(geometry_); });
    if (by_tree && ids.size() > group_queries) sort_by_leaf(*tree, queries.points, ids);
    const std::size_t capacity = std::min(block_queries, round_up(ceil_div(ids.size(), 4), ids.size() < 12 ? 1 : 6));
    const std::size_t blocks = ceil_div(ids.size(), capacity);
    const RadialProfile* custom = geometry_.kernel().custom();
    const bool serial = custom != nullptr && !custom->thread_safe();
    const double work = serial ? 0 : static_cast<double>(ids.size()) * (by_tree ? tree_cost() : tile_cost()).per_query;
    std::vector<std::optional<QueryBlock>> scratch(team_size(blocks, work));
    parallel_for(blocks, work, [&](std::size_t task, std::size_t thread) {
      std::optional<QueryBlock>& block = scratch[thread];
      if (!block) block.emplace(geometry_, tiles, tree, queries, tolerance, capacity);
      block->load(ids.subspan(task * capacity, std::min(capacity, ids.size() - task * capacity)));
      body(*block);
    });
  }

 private:
  double size() const { return static_cast<double>(geometry_.sample().size()); }
  double dims() const { return static_cast<double>(geometry_.dims()); }
  bool fits_cache() const { return size() * dims() <= 1e6; }
  double levels() const {
    return std::max(1.0, 0.5 + std::log2(size() / static_cast<double>(Tree::leaf_size(geometry_))));
  }

  double pair_cost() const {
    const Kernel& kernel = geometry_.kernel();
    if (kernel.custom() != nullptr) return 10 + 0.1 * dims();
    return (kernel.support() < infinity ? 0.15 : 0.5) + (geometry_.allows_products() ? 0.05 : 0.1) * dims();
  }

  /// Shares of all pairs, among a few rows and on as many axes as the tree can split.
  struct Crowding {
    double within_reach = 0;
    double within_core = 0;  ///< Where r^2 <= 2, a ball of about the Gaussian's volume.
  };

  const Crowding& crowding() const {
    return crowding_.get([&] { return estimate_crowding(); });
  }

  Crowding estimate_crowding() const {
    const std::size_t d = geometry_.dims();
    const auto count = static_cast<std::size_t>(std::clamp(std::sqrt(size()) / 2, 24.0, 160.0));
    const std::vector<RowIndex> rows = spread_rows(geometry_.sample().size(), count);
    std::vector<double> points(rows.size() * d);
    geometry_.to_frame(geometry_.sample().points(), rows.data(), rows.size(), points.data());
    const auto axes = static_cast<std::size_t>(std::min(dims(), levels() / 2 + 3));
    const double reach2 = reach() * reach();
    std::size_t near = 0;
    std::size_t nearer = 0;
    for (std::size_t i = 0; i < rows.size(); ++i) {
      for (std::size_t j = 0; j < i; ++j) {
        double r2 = 0;
        for (std::size_t k = 0; k < axes; ++k)
          r2 += std::pow((points[i * d + k] - points[j * d + k]) * geometry_.scale()[k], 2);
        near += r2 <= reach2 ? 1 : 0;
        nearer += r2 <= 2 ? 1 : 0;
      }
    }
    const double pairs = std::max(1.0, static_cast<double>(rows.size() * (rows.size() - 1)) / 2);
    return {static_cast<double>(near) / pairs, static_cast<double>(nearer) / pairs};
  }

  /// Brings queries that share a leaf together, by a counting sort, so that a block wants the same nodes.
  void sort_by_leaf(const Tree& tree, Points points, std::span<RowIndex> ids) const {
    const std::size_t d = geometry_.dims();
    const std::size_t grain = std::max<std::size_t>(16, geometry_.sample().size() / ids.size() / 4);
    Buffer<RowIndex> keys(ids.size());
    const double each = 10 * levels() + tree_cost().build / static_cast<double>(ids.size());
    parallel_ranges(ids.size(), std::min<std::size_t>(256, chunk_for(each)), each,
                    [&](std::size_t begin, std::size_t end) {
                      Buffer<double> frame((end - begin) * d);
                      geometry_.to_frame(points, &ids[begin], end - begin, frame.data());
                      for (std::size_t i = begin; i < end; ++i) {
                        keys[i] = static_cast<RowIndex>(tree.position(tree.home(&frame[(i - begin) * d])) / grain);
                      }
                    });
    const Buffer<RowIndex> unsorted(ids.begin(), ids.end());
    counting_sort(keys, geometry_.sample().size() / grain + 1, unsorted.data(), ids);
  }

  Geometry geometry_;
  ProxyScheme scheme_;
  Lazy<TileList> tiles_;
  Lazy<Tree> tree_;
  Lazy<Crowding> crowding_;
};

#ifdef PARZEN_EXTERN_ENGINES
extern template void PairEngine::for_each_block<>(Engine, const Queries&, std::span<RowIndex>, double,
                                                  const std::function<void(QueryBlock&)>&) const;
#endif

}  // namespace parzen::detail
