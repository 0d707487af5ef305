// Counts the ones among numbers that should all be 0 or 1, in their own type.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "parzen/detail/simd/binning.hpp"

namespace parzen::detail {

/// A stripe of count_ones is a whole number of these.
inline constexpr std::size_t outcome_bytes = 8 * max_lanes;

}  // namespace parzen::detail

#define PARZEN_LOOPS "parzen/detail/simd/outcomes.inl"
#include "parzen/detail/simd/each_isa.inl"
