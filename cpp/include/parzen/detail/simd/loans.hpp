// Totals that lent part of themselves to an image, and take it back with the image's sum.
#pragma once

#include "parzen/detail/simd/vector.hpp"

#define PARZEN_LOOPS "parzen/detail/simd/loans.inl"
#include "parzen/detail/simd/each_isa.inl"
