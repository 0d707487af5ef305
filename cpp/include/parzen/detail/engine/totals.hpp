// What a kernel sum is asked for, and where it goes.
#pragma once

#include <cmath>
#include <limits>
#include <span>
#include <utility>

#include "parzen/sample.hpp"

namespace parzen::detail {

inline constexpr RowIndex no_row = std::numeric_limits<RowIndex>::max();

struct Queries {
  Points points;
  /// Per point, the source of which one copy is left out, or no_row. Empty where nothing is left out.
  std::span<const RowIndex> left_out = {};
  /// The size of the call that these belong to, if that is larger. They then share what is built for it.
  std::size_t priced_as = 0;
};

/// Each sum is added, times exp(log_factor), to a running total that is held as its logarithm.
struct Totals {
  std::span<double> logs;
  double log_factor = 0;
  /// Errors may be as large as they could be on a total of this size.
  double log_floor = -infinity;
};

inline void clear_totals(std::span<double> logs) {
  parallel_ranges(logs.size(), 65536, 0.5,
                  [&](std::size_t begin, std::size_t end) { std::fill_n(&logs[begin], end - begin, -infinity); });
}

inline void exponentiate_totals(std::span<double> logs) {
  parallel_ranges(logs.size(), 16384, 1, [&](std::size_t begin, std::size_t end) {
    dispatch([&](auto isa) { exponentiate(isa, &logs[begin], end - begin); });
  });
}

inline double log_add(double a, double b) {
  if (a < b) std::swap(a, b);
  return b == -infinity ? a : a + std::log1p(std::exp(b - a));
}

}  // namespace parzen::detail
