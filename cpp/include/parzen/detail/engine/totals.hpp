// What a kernel sum is asked for, and where it goes.
#pragma once

#include <cmath>
#include <limits>
#include <numbers>
#include <span>
#include <utility>
#include <vector>

#include "parzen/sample.hpp"

namespace parzen::detail {

inline constexpr RowIndex no_row = std::numeric_limits<RowIndex>::max();

/// log of the least normal double.
inline constexpr double log_least_normal = -1022 * std::numbers::ln2;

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

/// Calls body(queries, totals) for the distinct queries `ids` alone.
template <class Body>
void with_some(const Queries& queries, std::span<const RowIndex> ids, const Totals& totals, const Body& body) {
  if (ids.empty()) return;
  if (ids.size() == totals.logs.size()) return body(queries, totals);
  const std::size_t d = queries.points.dims();
  Buffer<double> points(ids.size() * d);
  Buffer<double> logs(ids.size());
  Buffer<RowIndex> left_out(queries.left_out.empty() ? 0 : ids.size());
  for (std::size_t i = 0; i < ids.size(); ++i) {
    for (std::size_t k = 0; k < d; ++k) points[i * d + k] = queries.points[ids[i]][k];
    logs[i] = totals.logs[ids[i]];
    if (!left_out.empty()) left_out[i] = queries.left_out[ids[i]];
  }
  body(Queries{Points(points, d), left_out}, Totals{logs, totals.log_factor, totals.log_floor});
  for (std::size_t i = 0; i < ids.size(); ++i) totals.logs[ids[i]] = logs[i];
}

/// Of values that are not negative.
inline double largest_of(std::span<const double> values) {
  constexpr std::size_t chunk = 65536;
  std::vector<double> parts(ceil_div(values.size(), chunk), 0.0);
  parallel_ranges(values.size(), chunk, 0.3, [&](std::size_t begin, std::size_t end) {
    double least = 0;
    dispatch([&](auto isa) { widen_box(isa, &values[begin], end - begin, 1, &least, &parts[begin / chunk]); });
  });
  return *std::max_element(parts.begin(), parts.end());
}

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
