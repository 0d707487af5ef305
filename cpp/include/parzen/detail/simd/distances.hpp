// Squared distances between queries and tiles or boxes.
#pragma once

#include <algorithm>

#include "parzen/detail/simd/vector.hpp"

namespace parzen::detail {

/// Queries that walk the sources together, one bit each in a mask.
inline constexpr std::size_t block_queries = 48;
/// The most sources in a tile, and the distance between two rows of distances, which leaves room for padding.
inline constexpr std::size_t tile_capacity = 256;
inline constexpr std::size_t row_pitch = tile_capacity + 2 * max_lanes;
/// Queries whose sums share the registers.
inline constexpr std::size_t group_queries = 6;

/// How a squared distance is formed from a query q, a source x and the per-axis scale s.
enum class Form : unsigned char {
  difference,  ///< sum of (s (q - x))^2
  largest,     ///< max of (s (q - x))^2
  product      ///< norm of x + q[d] + sum of q x, with a query prepared to match
};

/// Sources in panels of two vectors: all of a panel's first coordinates, then its second ones, and so on.
struct Panels {
  const double* coordinates;
  const double* norms;
  std::size_t size;
  std::size_t dims;
};

/// An affine map to whitened coordinates: L^-1 (x - centre), with each offset clamped to +-limit first.
struct Whitening {
  const double* centre;
  const double* limit;
  const double* inverse_factor;
  std::size_t dims;
};

}  // namespace parzen::detail

#define PARZEN_LOOPS "parzen/detail/simd/distances.inl"
#include "parzen/detail/simd/each_isa.inl"
