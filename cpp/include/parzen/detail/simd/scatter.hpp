// Rows of Gaussian kernel weights, and their first moments.
#pragma once

#include "parzen/detail/simd/vector.hpp"

namespace parzen::detail {

/// Queries that share one sweep of the sources.
inline constexpr std::size_t scatter_queries = 4;

/// Whitened sources, one array per axis. `pitch` is a multiple of 2 max_lanes, and the padding has no mass.
struct SourceColumns {
  const double* coordinates;
  const double* masses;
  std::size_t pitch;
  std::size_t dims;
};

}  // namespace parzen::detail

#define PARZEN_LOOPS "parzen/detail/simd/scatter.inl"
#include "parzen/detail/simd/each_isa.inl"
