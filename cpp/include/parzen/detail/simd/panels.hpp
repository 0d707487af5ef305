// Loops on a panel: a few rows of a table, stored column after column so that a vector spans rows.
#pragma once

#include <algorithm>
#include <cstddef>

#include "parzen/detail/simd/prefetch.hpp"
#include "parzen/detail/simd/vector.hpp"

namespace parzen::detail {

/// A multiple of two vectors, and no power of two, so that the columns fall in different cache sets.
inline constexpr std::size_t panel_rows = 80;

/// Columns that the matrix loops take at a time.
inline constexpr std::size_t panel_group = 4;

}  // namespace parzen::detail

#define PARZEN_LOOPS "parzen/detail/simd/panels.inl"
#include "parzen/detail/simd/each_isa.inl"
