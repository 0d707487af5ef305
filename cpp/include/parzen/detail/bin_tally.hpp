// Counts rows into the cells of a grid.
#pragma once

#include <algorithm>
#include <cstdint>
#include <type_traits>
#include <utility>
#include <vector>

#include "parzen/detail/bin_counts.hpp"

namespace parzen::detail::binning {

struct Tally {
  BinCounts counts;
  double outside = 0;
  Mass mass;
};

/// One thread's or one part's counters, with one more for the rows outside.
template <class Count>
class Counters {
 public:
  Counters() = default;

  /// A small grid is kept in several copies, so that a run of rows in one cell does not wait on a single counter.
  Counters(std::size_t cells, std::size_t rows)
      : copy_stride_((cells + 1) * sizeof(Count) <= 4096 && rows >= 8 * cells ? (cells + 1) | 8 : 0),
        counts_(zeros<Count>(std::max(cells + 1, copies * copy_stride_))) {}

  bool is_unused() const { return counts_.empty(); }

  /// Adds mass(i) to the cell keys[i].
  template <class MassOf>
  void add(const std::uint32_t* keys, std::size_t count, const MassOf& mass) {
    Count* const a = counts_.data();
    Count* const b = a + copy_stride_;
    Count* const c = b + copy_stride_;
    Count* const d = c + copy_stride_;
    std::size_t i = 0;
#pragma GCC unroll 2
    for (; i + copies <= count; i += copies) {
      std::array<std::uint32_t, copies> key;  // read together, as a store to a counter could alias them
      std::copy_n(keys + i, copies, key.data());
      a[key[0]] += mass(i);
      b[key[1]] += mass(i + 1);
      c[key[2]] += mass(i + 2);
      d[key[3]] += mass(i + 3);
    }
    for (; i < count; ++i) a[keys[i]] += mass(i);
  }

  /// Adds the copies into the first.
  void fold() {
    for (std::size_t copy = 1; copy < copies; ++copy) {
      for (std::size_t i = 0; i < copy_stride_; ++i) counts_[i] += counts_[copy * copy_stride_ + i];
    }
  }

  Buffer<Count>& counts() { return counts_; }

 private:
  static constexpr std::size_t copies = 4;
  std::size_t copy_stride_ = 0;
  Buffer<Count> counts_;
};

/// Whole counts add exactly in any order, so they are kept per thread, in half the space. Sums of weights are
/// kept per part and added in the parts' order.
template <class Count>
Tally tally_array(const BinGrid& grid, const BinRows& rows) {
  constexpr bool is_whole = std::is_integral_v<Count>;
  const std::size_t cells = grid.cells();
  RowParts parts(rows.size(), rows.dims(), is_whole ? cells : 32 * cells);
  if (parts.count == 1 && rows.size() >= std::max<std::size_t>(4 * cells, 1 << 16)) parts.count = 2;
  const bool per_thread = is_whole && rows.size() <= std::numeric_limits<std::uint32_t>::max();
  std::vector<Counters<Count>> counters(per_thread ? team_size(parts.count, parts.nanoseconds()) : parts.count);
  std::vector<Mass> masses(parts.count);

  parallel_for(parts.count, parts.nanoseconds(), [&](std::size_t part, std::size_t thread) {
    Counters<Count>& own = counters[per_thread ? thread : part];
    if (own.is_unused()) own = Counters<Count>(cells, rows.size());
    Block<std::uint32_t> keys;
    MassBlock block;
    Mass mass;
    parts.for_each_block(part, [&](std::size_t begin, std::size_t count) {
      grid.locate_data(grid.words()[0], rows.data(), begin, count, keys.data());
      mass.add(rows.read_masses(begin, count, block));
      if (is_whole || block.masses == nullptr) {
        own.add(keys.data(), count, [](std::size_t) { return Count{1}; });
      } else if constexpr (!is_whole) {
        own.add(keys.data(), count, [from = block.masses](std::size_t i) { return from[i]; });
      }
    });
    masses[part] = mass;
  });

  std::erase_if(counters, [](const Counters<Count>& own) { return own.is_unused(); });
  for (Counters<Count>& own : counters) own.fold();
  Buffer<double> sums;
  if constexpr (is_whole) {
    sums = zeros<double>(cells + 1);
  } else {
    sums = std::move(counters[0].counts());
  }
  const std::size_t first = is_whole ? 0 : 1;
  if (counters.size() > first) {
    parallel_ranges(cells + 1, 1 << 14, 0.3 * static_cast<double>(counters.size()), [&](auto begin, auto end) {
      for (std::size_t k = first; k < counters.size(); ++k) {
        const Count* from = counters[k].counts().data();
        for (std::size_t i = begin; i < end; ++i) sums[i] += from[i];
      }
    });
  }
  const double outside = sums[cells];
  sums.resize(cells);
  Tally tally{BinCounts(std::move(sums)), outside, {}};
  for (const Mass& mass : masses) tally.mass.add(mass);
  return tally;
}

/// Threads find the keys of a batch of rows; one thread enters them, in order.
inline Tally tally_table(const BinGrid& grid, const BinRows& rows) {
  const std::size_t words = grid.words().size();
  const std::size_t batch =
      std::min(round_up(rows.size(), bin_block), round_up((1 << 19) / rows.dims() + 1, bin_block));
  Tally tally{BinCounts(grid, rows.size()), 0, {}};
  Buffer<std::uint32_t> keys(batch * words);
  Buffer<unsigned char> inside(batch);
  MassBlock block;
  for (std::size_t first = 0; first < rows.size(); first += batch) {
    const std::size_t size = std::min(batch, rows.size() - first);
    const RowParts parts(size, rows.dims());
    parallel_for(parts.count, parts.nanoseconds(), [&](std::size_t part, std::size_t /*thread*/) {
      std::vector<Block<std::uint32_t>> blocks(words);
      parts.for_each_block(part, [&](std::size_t begin, std::size_t count) {
        for (std::size_t w = 0; w < words; ++w) {
          grid.locate_data(grid.words()[w], rows.data(), first + begin, count, blocks[w].data());
        }
        for (std::size_t i = 0; i < count; ++i) {
          inside[begin + i] = grid.gather_key(blocks.data(), i, &keys[(begin + i) * words]) ? 1 : 0;
        }
      });
    });
    RowParts(size, 1, size).for_each_block(0, [&](std::size_t begin, std::size_t count) {
      constexpr std::size_t ahead = 16;
      tally.mass.add(rows.read_masses(first + begin, count, block));
      for (std::size_t row = begin; row < begin + count; ++row) {
        if (row + ahead < size) tally.counts.prefetch(&keys[(row + ahead) * words]);
        const double mass = block.masses != nullptr ? block.masses[row - begin] : 1;
        if (inside[row] != 0) {
          tally.counts.add(&keys[row * words], mass);
        } else {
          tally.outside += mass;
        }
      }
    });
    checkpoint();
  }
  return tally;
}

inline Tally tally(const BinGrid& grid, const BinRows& rows) {
  // Whole counters pay for their conversion to doubles only where the rows outnumber the cells.
  Tally result = !BinCounts::suits_array(grid, rows.size())             ? tally_table(grid, rows)
                 : rows.is_weighted() || rows.size() < 8 * grid.cells() ? tally_array<double>(grid, rows)
                                                                        : tally_array<std::uint32_t>(grid, rows);
  if (rows.is_weighted()) {  // the total is taken from the cells themselves, so that no share exceeds 1
    const std::span<const double> counts = result.counts.values();
    const double total = block_sums(counts.data(), counts.size()).sum + result.outside;
    result.mass.total = total;
  }
  result.mass.check();
  return result;
}

}  // namespace parzen::detail::binning
