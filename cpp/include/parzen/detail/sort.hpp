// Sorting by distribution, which puts data in an order that does not depend on how their rows were given.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <numeric>
#include <span>
#include <type_traits>
#include <vector>

#include "parzen/detail/pacer.hpp"
#include "parzen/detail/simd/arrays.hpp"
#include "parzen/sample.hpp"

namespace parzen::detail {

struct KeyedRow {
  double key;
  RowIndex row;
};

inline double sort_key(double value) { return value; }
inline double sort_key(const KeyedRow& entry) { return entry.key; }

template <class T>
void insertion_sort(std::span<T> items) {
  for (std::size_t i = 1; i < items.size(); ++i) {
    const T item = items[i];
    std::size_t at = i;
    for (; at > 0 && sort_key(item) < sort_key(items[at - 1]); --at) items[at] = items[at - 1];
    items[at] = item;
  }
}

/// Sorts finite keys from `from` into `to`: deals them into buckets of equal width, and each full bucket again.
template <class T>
void sort_into(std::span<const T> from, std::span<T> to, int depth = 0) {  // NOLINT(misc-no-recursion)
  constexpr std::size_t few = 24;
  constexpr std::size_t cached = 16384;
  const std::size_t n = from.size();
  double low = infinity;
  double high = -infinity;
  if constexpr (std::is_same_v<T, double>) {
    dispatch([&](auto isa) { widen_box(isa, from.data(), n, 1, &low, &high); });
  } else {
    for (const T& item : from) {
      low = std::min(low, sort_key(item));
      high = std::max(high, sort_key(item));
    }
  }
  const std::size_t buckets = n > cached ? 1024 : 2 * n;
  const double rate = (static_cast<double>(buckets) - 0.5) / (high - low);
  if (n <= few || depth == 6 || !(rate > 0 && rate < infinity)) {
    std::copy(from.begin(), from.end(), to.begin());
    Pacer pacer;
    const auto is_less = [&](const T& a, const T& b) { return pacer.step(), sort_key(a) < sort_key(b); };
    if (low < high) std::sort(to.begin(), to.end(), is_less);
    return;
  }
  const auto bucket = [=](const T& item) { return static_cast<std::uint32_t>((sort_key(item) - low) * rate); };
  // Each part of the input deals into places of its own, so that the parts can run at once.
  const std::size_t parts = n > cached ? 8 : 1;
  const auto part = [&](std::size_t p) { return from.subspan(p * n / parts, (p + 1) * n / parts - p * n / parts); };
  const auto work = static_cast<double>(n);
  std::vector<std::uint32_t> places(parts * buckets, 0);
  parallel_for(parts, work, [&](std::size_t p, std::size_t) {
    for (const T& item : part(p)) ++places[p * buckets + bucket(item)];
  });
  std::vector<std::span<T>> full;
  std::uint32_t end = 0;
  for (std::size_t b = 0; b < buckets; ++b) {
    const std::uint32_t begin = end;
    for (std::size_t p = 0; p < parts; ++p) end += std::exchange(places[p * buckets + b], end);
    if (end - begin > (n > cached ? 1 : few)) full.push_back(to.subspan(begin, end - begin));
  }
  if (n > 64 * cached) {  // dealing would fault in all of a fresh array between two checkpoints
    parallel_ranges(n, 4 * cached, 0.5, [&](std::size_t first, std::size_t last) {
      for (std::size_t i = first; i < last; i += 256) to[i] = from[i];
    });
  }
  parallel_for(parts, 2 * work, [&](std::size_t p, std::size_t) {
    for (const T& item : part(p)) to[places[p * buckets + bucket(item)]++] = item;
  });
  const auto sort_bucket = [&](std::span<T> items) {  // NOLINT(misc-no-recursion)
    const Buffer<T> dealt(items.begin(), items.end());
    sort_into<T>(dealt, items, depth + 1);
  };
  // A bucket that holds most of the items, as beside an outlier, takes all the threads itself.
  const auto is_most = [&](std::span<T> items) { return items.size() > n / 4; };
  for (const std::span<T> items : full) {
    if (is_most(items)) sort_bucket(items);
  }
  parallel_for(full.size(), n > cached ? 8 * work : 0, [&](std::size_t i, std::size_t) {
    if (!is_most(full[i])) sort_bucket(full[i]);
  });
  if (n <= cached) insertion_sort(to);
}

/// Moves the values that pass the test to the front, without a branch on it, and returns their number.
template <class Test>
std::size_t move_to_front(std::span<double> values, const Test& passes) {
  std::size_t count = 0;
  paced_ranges(values.size(), [&](std::size_t begin, std::size_t end) {
    std::size_t front = count;
    for (std::size_t i = begin; i < end; ++i) {
      const double value = values[i];
      values[i] = values[front];
      values[front] = value;
      front += static_cast<std::size_t>(passes(value));
    }
    count = front;
  });
  return count;
}

/// std::nth_element, several times quicker on unordered values and open to Ctrl-C. None may be NaN.
inline void select_in_place(std::span<double> values, std::size_t place) {
  for (int round = 0; round < 64 && values.size() > 32; ++round) {
    // The pivot lies a little past the place, towards the middle, so that the larger part usually goes.
    std::array<double, 15> probes{};
    const std::size_t n = values.size();
    for (std::size_t i = 0; i < probes.size(); ++i) probes[i] = values[(2 * i + 1) * n / (2 * probes.size())];
    insertion_sort<double>(probes);
    const double pivot = probes[2 + place * (probes.size() - 4) / n];
    std::size_t split = move_to_front(values, [pivot](double value) { return value < pivot; });
    if (split <= place && pivot == probes[0]) {  // ties with the pivot must go too, or nothing might
      split += move_to_front(values.subspan(split), [pivot](double value) { return value == pivot; });
      if (place < split) return;
    }
    values = place < split ? values.first(split) : values.subspan(split);
    if (place >= split) place -= split;
  }
  Pacer pacer;
  std::nth_element(values.begin(), values.begin() + static_cast<std::ptrdiff_t>(place), values.end(),
                   [&](double a, double b) { return pacer.step(), a < b; });
}

inline Buffer<double> sorted_values(const Sample& sample, std::size_t axis) {
  const Points points = sample.points();
  Buffer<double> gathered(points.dims() > 1 ? points.size() : 0);
  paced_for(gathered.size(), [&](std::size_t i) { gathered[i] = points[i][axis]; });
  Buffer<double> sorted(points.size());
  sort_into<double>({gathered.empty() ? points.data() : gathered.data(), points.size()}, sorted);
  return sorted;
}

/// Orders `entries` by the columns from `axis` on, and then by weight.
inline void sort_rows(const Sample& sample, std::span<KeyedRow> entries,
                      std::size_t axis) {  // NOLINT(misc-no-recursion)
  const Points points = sample.points();
  const std::size_t d = points.dims();
  if (axis == d && sample.masses().empty()) return;
  if (entries.size() <= 16 || axis == d || axis == 64) {
    Pacer pacer;
    std::sort(entries.begin(), entries.end(), [&](const KeyedRow& a, const KeyedRow& b) {
      pacer.step();
      const auto [x, y] = std::mismatch(points[a.row] + axis, points[a.row] + d, points[b.row] + axis);
      return x != points[a.row] + d ? *x < *y : sample.weight(a.row) < sample.weight(b.row);
    });
    return;
  }
  {
    Buffer<KeyedRow> keyed(entries.size());
    paced_for(keyed.size(), [&](std::size_t i) { keyed[i] = {points[entries[i].row][axis], entries[i].row}; });
    sort_into<KeyedRow>(keyed, entries);
  }
  Pacer pacer;
  for (std::size_t begin = 0, end = 0; begin < entries.size(); pacer.step(end - begin), begin = end) {
    while (end < entries.size() && entries[end].key == entries[begin].key) ++end;
    if (end - begin > 1) sort_rows(sample, entries.subspan(begin, end - begin), axis + 1);
  }
  if (entries.size() > 1024) checkpoint();
}

/// The sample's rows in lexicographic order, equal ones by weight. Equal rows have equal keys.
inline Buffer<KeyedRow> sorted_rows(const Sample& sample) {
  Buffer<KeyedRow> entries(sample.size());
  paced_for(entries.size(), [&](std::size_t row) { entries[row] = {0, static_cast<RowIndex>(row)}; });
  sort_rows(sample, entries, 0);
  return entries;
}

/// Calls body(run) for each run of `sorted` rows that are equal, in their weight too if `by_weight`.
template <class Body>
void for_each_run(const Sample& sample, std::span<const KeyedRow> sorted, bool by_weight, const Body& body) {
  const Points points = sample.points();
  std::size_t begin = 0;
  paced_for(sorted.size(), [&](std::size_t last) {
    const RowIndex first = sorted[begin].row;
    const std::size_t next = last + 1;
    if (next < sorted.size() && sorted[next].key == sorted[last].key &&
        std::equal(points[first], points[first + 1], points[sorted[next].row]) &&
        (!by_weight || sample.weight(sorted[next].row) == sample.weight(first))) {
      return;
    }
    body(sorted.subspan(begin, next - begin));
    begin = next;
  });
}

}  // namespace parzen::detail
