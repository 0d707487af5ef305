// Counts rows into the cells of a grid.
#pragma once

#include <algorithm>
#include <cstdint>
#include <type_traits>
#include <utility>
#include <vector>

#include "parzen/detail/histogram/bin_counts.hpp"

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

  Scatter<Count> scatter(const std::uint32_t* keys, const double* masses) {
    Scatter<Count> result{{}, keys, masses};
    for (std::size_t copy = 0; copy < copies; ++copy) result.copies[copy] = counts_.data() + copy * copy_stride_;
    return result;
  }

  /// Adds the copies into the first.
  void fold() {
    for (std::size_t copy = 1; copy < copies; ++copy) {
      for (std::size_t i = 0; i < copy_stride_; ++i) counts_[i] += counts_[copy * copy_stride_ + i];
    }
  }

  Buffer<Count>& counts() { return counts_; }

 private:
  static constexpr std::size_t copies = Scatter<Count>::copy_count;
  std::size_t copy_stride_ = 0;
  Buffer<Count> counts_;
};

/// All columns as the loop on equal bins takes them, or none if it cannot take them together.
inline std::vector<EvenColumn> even_columns(const BinGrid& grid, const Columns& data) {
  std::vector<EvenColumn> columns;
  if (data.size() < 2 * bin_block) return columns;  // the first block is always located apart
  columns.reserve(grid.dims());
  for (std::size_t axis = 0; axis < grid.dims(); ++axis) {
    const Column& column = data[axis];
    const bool is_alike = column.kind() == data[0].kind() && column.item_size() == data[0].item_size() &&
                          column.stride() == data[0].stride();
    const bool suits = column.kind() == Column::Kind::floating ? grid[axis].is_even()
                                                               : is_wide_integer(column) && grid[axis].suits_integers();
    if (!is_alike || !suits) return {};
    const std::size_t item = column.item_size();
    const auto offset = [&](std::size_t k) { return reinterpret_cast<std::uintptr_t>(data[k].address(0)) - k * item; };
    const bool is_side_by_side = grid.dims() > 1 && offset(axis) == offset(0);
    if (column.stride() != static_cast<std::ptrdiff_t>(item) && !is_side_by_side) return {};
    columns.push_back(grid[axis].even_column(column, axis));
  }
  return columns;
}

/// Counts consecutive blocks of rows. Each is counted while the next is located, once its own keys are certain.
template <class Count>
class BlockCounter {
 public:
  BlockCounter(const BinGrid& grid, const BinRows& rows, std::span<const EvenColumn> even, Counters<Count>& counters)
      : grid_(&grid),
        rows_(&rows),
        counters_(&counters),
        even_{even.data(),
              even.size(),
              is_wide_integer(rows.data()[0]),
              rows.data()[0].item_size(),
              rows.data()[0].stride(),
              grid.words()[0].outside,
              0} {
    for (const EvenColumn& column : even) even_.margin = std::max(even_.margin, column.bins.margin);
  }

  void add(std::size_t begin, std::size_t count) {
    std::uint32_t* keys = keys_[current_ ^ 1].data();
    bool located = false;
    const bool is_wary = begin < wary_until_;
    if (even_.dims > 0 && count == bin_block && waiting_ == bin_block && (!is_wary || remedy_ != NearEdges::doubt)) {
      const Scatter<Count> earlier = waiting();
      const NearEdges near = is_wary ? remedy_ : NearEdges::doubt;
      located = dispatch([&](auto isa) { return locate_even(isa, even_, near, begin, count, keys, earlier); });
      if (!located) become_wary(begin, near);
    } else {
      flush();
    }
    if (!located) grid_->locate_data(grid_->words()[0], rows_->data(), begin, count, keys);
    if (rows_->is_weighted()) mass_.add(rows_->read_masses(begin, count, block_));
    current_ ^= 1;
    waiting_ = count;
  }

  /// Returns the sums of the weights and repeats, if there are any.
  Mass finish() {
    flush();
    return mass_;
  }

 private:
  /// Data on the edges tend to stay there, so the next blocks get the cheapest treatment that has not yet failed.
  void become_wary(std::size_t begin, NearEdges failed) {
    const bool is_first = !std::exchange(has_failed_, true);
    bool suits_whole = is_first;
    bool has_steps = true;
    for (std::size_t axis = 0; axis < even_.dims; ++axis) {
      suits_whole = suits_whole && (*grid_)[axis].suits_integers();
      has_steps = has_steps && even_.columns[axis].bins.step != 0;
    }
    if (is_first || failed != NearEdges::doubt) {
      remedy_ = suits_whole ? NearEdges::trust_if_whole : has_steps ? NearEdges::compare : NearEdges::doubt;
    }
    wary_until_ = begin + (remedy_ == NearEdges::doubt ? 16 : 64) * bin_block;
  }

  Scatter<Count> waiting() {
    static constexpr auto ones = [] {
      std::array<double, bin_block> values{};
      values.fill(1);
      return values;
    }();
    return counters_->scatter(keys_[current_].data(), block_.masses != nullptr ? block_.masses : ones.data());
  }

  void flush() {
    const Scatter<Count> scatter = waiting();
    const std::size_t count = std::exchange(waiting_, 0);
    for (std::size_t i = 0; i < count / 8; ++i) scatter.template add<8>(8 * i);
    for (std::size_t i = count / 8 * 8; i < count; ++i) scatter.template add<1>(i);
  }

  std::array<Block<std::uint32_t>, 2> keys_;
  MassBlock block_;
  const BinGrid* grid_;
  const BinRows* rows_;
  Counters<Count>* counters_;
  EvenColumns even_;
  Mass mass_;
  std::size_t current_ = 0;
  std::size_t waiting_ = 0;  // rows of keys_[current_] not yet counted
  std::size_t wary_until_ = 0;
  NearEdges remedy_ = NearEdges::doubt;  // while wary; doubt means that there is none
  bool has_failed_ = false;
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
  const std::vector<EvenColumn> even = even_columns(grid, rows.data());

  parallel_for(parts.count, parts.nanoseconds(), [&](std::size_t part, std::size_t thread) {
    Counters<Count>& own = counters[per_thread ? thread : part];
    if (own.is_unused()) own = Counters<Count>(cells, rows.size());
    BlockCounter<Count> counter(grid, rows, even, own);
    parts.for_each_block(part, [&](std::size_t begin, std::size_t count) { counter.add(begin, count); });
    masses[part] = counter.finish();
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
  } else {
    result.mass = Mass::of_rows(rows.size());
  }
  result.mass.check();
  return result;
}

}  // namespace parzen::detail::binning
