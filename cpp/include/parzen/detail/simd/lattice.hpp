// Spreading onto a lattice, convolving it and gathering from it.
#pragma once

#include <algorithm>
#include <type_traits>

#include "parzen/detail/simd/prefetch.hpp"
#include "parzen/detail/simd/vector.hpp"

namespace parzen::detail {

inline constexpr std::size_t max_lattice_dims = 3;
/// Points that are located together.
inline constexpr std::size_t lattice_batch = 256;
/// Outputs that a convolution computes together, at most.
inline constexpr std::size_t convolution_run = 8 * max_lanes;

/// Lines that are convolved together: one cache line across.
inline constexpr std::size_t bundle = 8;

using Triple = std::array<double, max_lattice_dims>;

/// spline<W>[p][j] is the coefficient of t^p in the weight of a stencil's node j, for a point at t from the middle of
/// its cell. The weights are the B-spline of order W, by the Cox-de Boor recurrence.
template <std::size_t Width>
inline constexpr std::array<std::array<double, Width>, Width> spline = [] {
  using Polynomial = std::array<long double, Width>;
  std::array<Polynomial, Width> weights{{{1}}};
  for (std::size_t degree = 1; degree < Width; ++degree) {
    std::array<Polynomial, Width> next{};
    for (std::size_t j = 0; j < degree; ++j) {
      for (std::size_t p = 0; p < degree; ++p) {
        const long double share = weights[j][p] / degree;
        next[j][p] += (j + 0.5L) * share;
        next[j][p + 1] -= share;
        next[j + 1][p] += (degree - j - 0.5L) * share;
        next[j + 1][p + 1] += share;
      }
    }
    weights = next;
  }
  std::array<std::array<double, Width>, Width> result{};
  for (std::size_t at = 0; at < Width * Width; ++at) {
    result[at % Width][at / Width] = static_cast<double>(weights[at / Width][at % Width]);
  }
  return result;
}();

/// A point x lies at u = matrix (x - centre) + offset, in the cell round(u), and counts if first <= u <= last.
struct LatticeMap {
  Triple centre{}, offset{}, first{}, last{};
  std::array<Triple, max_lattice_dims> matrix{};
  std::array<std::size_t, max_lattice_dims> strides{};
};

struct Located {
  static constexpr std::int64_t outside = -1;
  static constexpr std::int64_t not_finite = -2;

  alignas(64) std::array<std::int64_t, lattice_batch> nodes;  ///< The first node of each point's stencil.
  alignas(64) std::array<std::array<double, lattice_batch>, max_lattice_dims> fractions;
};

/// An image lies at slope * place + shift from its source.
struct ImageMove {
  double slope, shift;
};

/// What an engine does with the output array.
enum class Writing : unsigned char {
  add_logs,       ///< It holds totals as logarithms, and sums are added to them.
  new_densities,  ///< It holds nothing yet. A served query gets its sum, and any other -infinity, an empty total.
};

/// What decides whether a gathered value is accurate enough. Sizes are in the lattice's own unit.
struct Acceptance {
  double log_unit;  ///< That unit, in the totals' terms.
  double tolerance;
  double floor;
  double relative_error;
  double absolute_error;
  double outside_bound;  ///< On the sum at a point outside the lattice.
};

/// Calls body(dims, width) with both as compile-time constants.
template <class Body>
void with_stencil_shape(std::size_t dims, std::size_t width, const Body& body) {
  const auto with_dims = [&](auto d) {
    if (width == 4) return body(d, std::integral_constant<std::size_t, 4>{});
    if (width == 8) return body(d, std::integral_constant<std::size_t, 8>{});
    if (width == 12) return body(d, std::integral_constant<std::size_t, 12>{});
    return body(d, std::integral_constant<std::size_t, 16>{});
  };
  if (dims == 1) return with_dims(std::integral_constant<std::size_t, 1>{});
  if (dims == 2) return with_dims(std::integral_constant<std::size_t, 2>{});
  return with_dims(std::integral_constant<std::size_t, 3>{});
}

}  // namespace parzen::detail

#define PARZEN_LOOPS "parzen/detail/simd/lattice.inl"
#include "parzen/detail/simd/each_isa.inl"
