// The loops that turn a block of numbers into a block of bin indices.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "parzen/detail/simd/prefetch.hpp"
#include "parzen/detail/simd/vector.hpp"

namespace parzen::detail {

/// Rows that are binned at a time, and the number of rows that the index loops take in one step, at most.
inline constexpr std::size_t bin_block = 256;
inline constexpr std::size_t bin_step = 2 * max_lanes;

/// A map from numbers to the slots of a table that never decreases, and rounds alike on every instruction set.
struct SlotMap {
  double low = 0;
  double high = 0;
  double origin = 0;
  double scale = 0;

  std::size_t operator()(double x) const {
    return static_cast<std::size_t>(static_cast<std::int32_t>((std::clamp(x, low, high) - origin) * scale));
  }
};

/// A number that is not finite makes `sum` not finite.
struct BlockSums {
  double low;
  double high;
  double sum;
  double squares;
};

}  // namespace parzen::detail

#define PARZEN_LOOPS "parzen/detail/simd/binning.inl"
#include "parzen/detail/simd/each_isa.inl"
