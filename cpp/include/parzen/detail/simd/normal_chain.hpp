// Genz's integrand for the mass of a box under a correlated normal law.
#pragma once

#include <algorithm>
#include <cstddef>

#include "parzen/detail/simd/normal_tail.hpp"

namespace parzen::detail {

/// The points at which the integrand is taken together.
inline constexpr std::size_t chain_points = 32;

/// A standard normal z lies in the box where low[i] <= z[i] + the sum of slopes[i * dims + j] z[j] over j < i <=
/// high[i].
struct Chain {
  std::size_t dims;
  const double* low;
  const double* high;
  const double* slopes;
  const double* tail_powers;
  const double* quantile_powers;
};

}  // namespace parzen::detail

#define PARZEN_LOOPS "parzen/detail/simd/normal_chain.inl"
#include "parzen/detail/simd/each_isa.inl"
