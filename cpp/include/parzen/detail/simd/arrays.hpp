// Whole-array passes.
#pragma once

#include <algorithm>

#include "parzen/detail/simd/vector.hpp"

#define PARZEN_LOOPS "parzen/detail/simd/arrays.inl"
#include "parzen/detail/simd/each_isa.inl"
