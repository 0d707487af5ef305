// Kernel values kept for each source of a row, and the sums that a weighted mean and its slopes take over them.
#pragma once

#include "parzen/detail/simd/distances.hpp"
#include "parzen/detail/simd/profiles.hpp"

#define PARZEN_LOOPS "parzen/detail/simd/weighted_means.inl"
#include "parzen/detail/simd/each_isa.inl"
