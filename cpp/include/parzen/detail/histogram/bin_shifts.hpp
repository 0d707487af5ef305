// The average of m shifted histograms per axis is the histogram on bins m times finer, smoothed by a triangle.
#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "parzen/detail/histogram/bin_counts.hpp"
#include "parzen/detail/simd/arrays.hpp"

namespace parzen::detail::binning {

struct Smoothed {
  BinCounts counts;
  double lost = 0;  ///< What the triangle carried past the ends.
};

/// Spreads each count over its neighbours, (m - |i|) / m^2 of it at a distance of i, on every axis in turn.
/// With `squared`, those shares are squared. Every term is positive, so small counts survive beside large ones.
inline Smoothed smooth_counts(const BinGrid& grid, const BinCounts& counts, std::size_t shifts, bool squared) {
  const auto m = static_cast<double>(shifts);
  std::vector<double> shares(2 * shifts - 1);
  for (std::size_t i = 0; i < shifts; ++i) {
    const double share = static_cast<double>(i + 1) / (m * m);
    shares[i] = shares[2 * shifts - 2 - i] = squared ? share * share : share;
  }
  Buffer<double> from = zeros<double>(grid.cells());
  counts.for_each([&](const std::uint32_t* key, double count) { from[*key] = count; });
  double lost = 0;
  Pacer pacer;
  for (std::size_t axis = 0, inner = grid.cells(); axis < grid.dims(); ++axis) {
    const std::size_t bins = grid[axis].size();
    inner /= bins;
    Buffer<double> to = zeros<double>(grid.cells());
    for (std::size_t line = 0; line < grid.cells() / inner; ++line) {
      const double* source = &from[line * inner];
      pacer.step(inner);
      if (std::all_of(source, source + inner, [](double count) { return count == 0; })) continue;
      const std::size_t bin = line % bins;
      for (std::size_t k = 0; k < shares.size(); ++k, pacer.step(inner)) {
        if (bin + k + 1 < shifts || bin + k + 1 - shifts >= bins) {
          for (std::size_t i = 0; i < inner; ++i) lost += shares[k] * source[i];
        } else {
          double* target = &to[(line + k + 1 - shifts) * inner];
          if (inner == 1) {
            *target += shares[k] * *source;
          } else {
            dispatch([&](auto isa) { add_multiple(isa, shares[k], source, inner, target); });
          }
        }
      }
    }
    from = std::move(to);
  }
  return {BinCounts(std::move(from)), lost};
}

}  // namespace parzen::detail::binning
