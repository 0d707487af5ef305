// The one loop that reads, locates and counts rows in equal bins.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "parzen/detail/simd/binning.hpp"

namespace parzen::detail {

/// Adding this to a position in [0, 2^20) leaves the bin in the high word of the double and the fraction in the low.
inline constexpr double fixed_point_shift = 0x1p20;

/// Equal bins: x lies at (x - low) * scale. No edge is further than `margin` / 2^32 from its whole number.
struct EvenBins {
  double low = 0;
  double scale = 0;
  double shift = 0;  ///< fixed_point_shift + margin / 2^32
  std::uint32_t count = 0;
  std::uint32_t margin = 0;
  /// Unless this is 0, edge k, all but the top one, is exactly k * step + low, with the product and sum rounded apart.
  double step = 0;
  double top = 0;       ///< The top edge.
  double past_top = 0;  ///< The least number above it.
};

/// What becomes of a number too near an edge for its position to tell.
enum class NearEdges : unsigned char {
  doubt,    ///< The block is given up.
  compare,  ///< The edge is computed from the bins' step.
  trust,    ///< The number is known not to lie below the edge, as a whole one cannot lie just below a whole edge.
  trust_if_whole,  ///< The same, but the block is given up if any number is not whole.
};

/// A column with equal bins. It fetches memory `ahead` bytes before use. The columns of a row-major table share
/// that memory, and each fetches the part that its `place` numbers.
struct EvenColumn {
  EvenBins bins;
  const char* values;
  std::size_t ahead;
  std::size_t place;
};

/// Contiguous columns; two or more columns side by side in each row; or just two, packed.
enum class EvenLayout : unsigned char { columns, rows, pairs };

/// Columns of one stride and one type: floating point or signed integers, of 4 or 8 bytes.
struct EvenColumns {
  const EvenColumn* columns;
  std::size_t dims;
  bool is_integer;
  std::size_t item_size;
  std::ptrdiff_t stride;
  std::uint32_t cells;
  std::uint32_t margin;  ///< The largest of the columns'.
};

/// Adds 1 (whole counts) or masses[i] to the counter keys[i], using copies of the counters by turns.
template <class Count>
struct Scatter {
  static constexpr std::size_t copy_count = 16 / sizeof(Count);
  std::array<Count*, copy_count> copies;
  const std::uint32_t* keys;
  const double* masses;

  template <std::size_t Rows>
  PARZEN_INLINE void add(std::size_t first) const {
    if constexpr (!std::is_integral_v<Count>) {
      prefetch_address(reinterpret_cast<std::uintptr_t>(masses + first) + 2 * bin_block * sizeof(double));
    }
#pragma GCC unroll 16
    for (std::size_t j = 0; j < Rows; ++j) {
      copies[j % copy_count][keys[first + j]] +=
          std::is_integral_v<Count> ? Count{1} : static_cast<Count>(masses[first + j]);
    }
  }
};

}  // namespace parzen::detail

#define PARZEN_LOOPS "parzen/detail/simd/bin_even.inl"
#include "parzen/detail/simd/each_isa.inl"
