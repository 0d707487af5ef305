// The passes of a fast Fourier transform, on a bundle of lines at once.
#pragma once

#include <complex>
#include <cstddef>
#include <numbers>

#include "parzen/detail/simd/lattice.hpp"

namespace parzen::detail {

/// Each entry of a line is `bundle` real parts and then as many imaginary ones. A pass splits each run of `span`
/// entries in `radix` parts, which is 2 or 3. `roots` are the powers of exp(-2 pi i / length).
struct FourierPass {
  std::size_t length, span, radix;
  const std::complex<double>* roots;
};

}  // namespace parzen::detail

#define PARZEN_LOOPS "parzen/detail/simd/fourier.inl"
#include "parzen/detail/simd/each_isa.inl"
