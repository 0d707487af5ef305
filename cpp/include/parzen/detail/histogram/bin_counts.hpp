// The count of each cell: in an array where that is small beside the data, else in a hash table of the occupied cells.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <numeric>
#include <span>
#include <stdexcept>

#include "parzen/detail/buffer.hpp"
#include "parzen/detail/histogram/bin_grid.hpp"
#include "parzen/detail/pacer.hpp"

namespace parzen::detail::binning {

class BinCounts {
 public:
  /// Whether an array suits at most `occupied` cells of `grid`. Memory is then proportional to `occupied` either way.
  static bool suits_array(const BinGrid& grid, std::size_t occupied) {
    return grid.fits_dense() && grid.cells() <= std::max(std::size_t{1} << 17, 8 * occupied);
  }

  BinCounts() = default;

  /// Takes over a row-major array.
  explicit BinCounts(Buffer<double> counts) : counts_(std::move(counts)) {}

  /// Empty, and stored as suits at most `occupied` cells.
  BinCounts(const BinGrid& grid, std::size_t occupied) {
    if (suits_array(grid, occupied)) {
      counts_ = zeros<double>(grid.cells());
    } else {
      words_ = grid.words().size();
      reserve(std::clamp<std::size_t>(occupied, 1, 1 << 16));
    }
  }

  bool is_array() const { return words_ == 0; }
  /// Every cell's count if is_array(), else the occupied cells'.
  std::span<const double> values() const { return counts_; }

  double at(const std::uint32_t* key) const {
    if (is_array()) return counts_[*key];
    const std::uint32_t entry = table_[find(key, hash(key))].entry;
    return entry == 0 ? 0 : counts_[entry - 1];
  }

  void prefetch(const std::uint32_t* key) const { __builtin_prefetch(&table_[hash(key) & (table_.size() - 1)]); }

  void add(const std::uint32_t* key, double count) {
    if (is_array()) {
      counts_[*key] += count;
    } else if (count > 0) {
      if (2 * counts_.size() == table_.size()) reserve(4 * counts_.size());
      const std::uint32_t code = hash(key);
      Slot& slot = table_[find(key, code)];
      if (slot.entry == 0) {
        for (std::size_t w = 0; w < words_; ++w) keys_.push_back(key[w]);
        counts_.push_back(0);
        slot = {code, static_cast<std::uint32_t>(counts_.size())};
      }
      counts_[slot.entry - 1] += count;
    }
  }

  /// Calls visit(key, count) for each occupied cell.
  template <class Visit>
  void for_each(const Visit& visit) const {
    Pacer pacer;
    for (std::uint32_t i = 0; i < counts_.size(); ++i) {
      if (counts_[i] > 0) visit(is_array() ? &i : key_of(i), counts_[i]);
      pacer.step(1 + 4 * words_);
    }
  }

  /// The same in row-major order, which does not depend on the order of the data.
  template <class Visit>
  void for_each_in_order(const Visit& visit) const {
    if (is_array()) return for_each(visit);
    Pacer pacer;
    Buffer<Slot> order(counts_.size());  // with the first word at hand, most comparisons look no further
    for (std::uint32_t i = 0; i < order.size(); ++i, pacer.step()) order[i] = {*key_of(i), i};
    std::sort(order.begin(), order.end(), [&](Slot a, Slot b) {
      pacer.step();
      if (a.code != b.code) return a.code < b.code;
      return std::lexicographical_compare(key_of(a.entry), key_of(a.entry + 1), key_of(b.entry), key_of(b.entry + 1));
    });
    for (const Slot slot : order) {
      visit(key_of(slot.entry), counts_[slot.entry]);
      pacer.step(4 * words_);
    }
  }

 private:
  struct Slot {
    std::uint32_t code;
    std::uint32_t entry;  // 0 if free, else 1 + the index into counts_
  };

  const std::uint32_t* key_of(std::size_t entry) const { return keys_.data() + entry * words_; }

  std::uint32_t hash(const std::uint32_t* key) const {
    constexpr std::uint64_t golden = 0x9E3779B97F4A7C15;
    std::uint64_t mixed = 0;
    for (std::size_t w = 0; w < words_; ++w) {
      mixed = (mixed + key[w]) * golden;
      mixed ^= mixed >> 29;
    }
    return static_cast<std::uint32_t>(mixed * golden >> 32);
  }

  /// The slot that holds `key`, or the free one that would.
  std::size_t find(const std::uint32_t* key, std::uint32_t code) const {
    const std::size_t mask = table_.size() - 1;
    for (std::size_t i = code & mask;; i = (i + 1) & mask) {
      const Slot slot = table_[i];
      if (slot.entry == 0 || (slot.code == code && std::equal(key, key + words_, key_of(slot.entry - 1)))) return i;
    }
  }

  template <class T>
  static void grow(Buffer<T>& values, std::size_t capacity) {
    Buffer<T> larger;
    larger.reserve(capacity);
    Pacer pacer;
    for (const T value : values) {
      larger.push_back(value);
      pacer.step();
    }
    values = std::move(larger);
  }

  void reserve(std::size_t entries) {
    if (entries > std::size_t{1} << 31) throw std::invalid_argument("over 2^31 cells are occupied; use fewer bins");
    entries = std::bit_ceil(entries);
    grow(keys_, entries * words_);
    grow(counts_, entries);
    Buffer<Slot> table = zeros<Slot>(2 * entries);
    const std::size_t mask = table.size() - 1;
    Pacer pacer;
    for (const Slot slot : table_) {
      pacer.step();
      if (slot.entry == 0) continue;
      std::size_t i = slot.code & mask;
      while (table[i].entry != 0) i = (i + 1) & mask;
      table[i] = slot;
    }
    table_ = std::move(table);
  }

  std::size_t words_ = 0;
  Buffer<double> counts_;
  Buffer<std::uint32_t> keys_;
  Buffer<Slot> table_;
};

}  // namespace parzen::detail::binning
