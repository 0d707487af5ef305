// Passes over densities that are held as logarithms.
#pragma once

#include "parzen/detail/simd/vector.hpp"

#define PARZEN_LOOPS "parzen/detail/simd/log_totals.inl"
#include "parzen/detail/simd/each_isa.inl"
