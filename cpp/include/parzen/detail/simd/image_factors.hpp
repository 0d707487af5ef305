// What the images along one closed axis multiply a Gaussian pair's term by.
#pragma once

#include "parzen/detail/simd/profiles.hpp"

namespace parzen::detail {

/// A tile's places c along the axis, with b = exp(period * c) and 1 / b.
struct AxisPlaces {
  const double* places;
  const double* rising;
  const double* falling;
};

/// A query's factor is shifted(b) + exp(rate * c) * mirrored(b). Each series has the powers from -order to order,
/// and points at its constant term. `mirrored` is null on a periodic axis.
struct ImageSeries {
  const double* shifted = nullptr;
  const double* mirrored = nullptr;
  std::ptrdiff_t order = 1;
  double rate = 0;
};

}  // namespace parzen::detail

#define PARZEN_LOOPS "parzen/detail/simd/image_factors.inl"
#include "parzen/detail/simd/each_isa.inl"
