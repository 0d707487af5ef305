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

/// Adding this to a position in [0, 2^20) leaves the bin in the high word of the double and the fraction in the low.
inline constexpr double fixed_point_shift = 0x1p20;

/// Equal bins: x lies at (x - low) * scale. No edge is further than `margin` / 2^32 from its whole number.
struct EvenBins {
  double low = 0;
  double scale = 0;
  double shift = 0;  ///< fixed_point_shift + margin / 2^32
  std::uint32_t count = 0;
  std::uint32_t margin = 0;
};

/// A column with equal bins. It fetches memory `ahead` bytes before use. The columns of a row-major table share
/// that memory, and each fetches the part that its `place` numbers.
struct EvenColumn {
  EvenBins bins;
  const char* values;
  std::size_t ahead;
  std::size_t place;
};

/// Contiguous columns; two or more columns side by side in each row; just two, packed; or one column with any stride.
enum class EvenLayout : unsigned char { columns, rows, pairs, strided };

/// Columns of floats, or of doubles, that all have one stride.
struct EvenColumns {
  const EvenColumn* columns;
  std::size_t dims;
  std::size_t item_size;
  std::ptrdiff_t stride;
  std::uint32_t cells;
  std::uint32_t margin;  ///< The largest of the columns'.
};

/// Adds 1 (whole counts) or masses[i] to the counter keys[i], using four copies of the counters by turns.
template <class Count>
struct Scatter {
  std::array<Count*, 4> copies;
  const std::uint32_t* keys;
  const double* masses;

  template <std::size_t Rows>
  PARZEN_INLINE void add(std::size_t first) const {
    if constexpr (!std::is_integral_v<Count>) {
      prefetch_address(reinterpret_cast<std::uintptr_t>(masses + first) + 2 * bin_block * sizeof(double));
    }
#pragma GCC unroll 16
    for (std::size_t j = 0; j < Rows; ++j) {
      copies[j % 4][keys[first + j]] += std::is_integral_v<Count> ? Count{1} : static_cast<Count>(masses[first + j]);
    }
  }
};

struct NoScatter {
  template <std::size_t Rows>
  void add(std::size_t /*first*/) const {}
};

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
