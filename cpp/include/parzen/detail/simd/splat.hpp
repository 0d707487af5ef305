// Adding a bounded kernel straight onto the grid nodes that it covers.
#pragma once

#include <functional>

#include "parzen/detail/simd/lattice.hpp"
#include "parzen/detail/simd/profiles.hpp"

namespace parzen::detail {

inline constexpr std::size_t max_stamp_rows = 64;

/// One source's kernel on a rectangle of the grid's last two axes.
struct Stamp {
  std::size_t source;
  std::size_t first_node, first_row, rows, first_column, columns;
  double mass;
  double x_row, x_column;                 ///< The source's coordinates on those axes.
  double base_r2, base_row, base_column;  ///< What the earlier axes add to r^2 and to the two whitened offsets.
};

/// The exponential kernel within a radius, less a polynomial in 1 - (r / radius)^2 that may be zero.
struct Cusp {
  double radius = 1;
  std::array<double, 9> series{};

  /// With the kernel's Taylor polynomial, which leaves it smooth. As y(u) it obeys 4 (1 - u) y'' - 2 y' = radius^2 y.
  static Cusp within(double radius) {
    Cusp cusp{radius, {std::exp(-radius), std::exp(-radius) * radius / 2}};
    for (std::size_t k = 2; k < cusp.series.size(); ++k) {
      cusp.series[k] =
          (static_cast<double>((k - 1) * (4 * k - 6)) * cusp.series[k - 1] + radius * radius * cusp.series[k - 2]) /
          static_cast<double>(4 * k * (k - 1));
    }
    return cusp;
  }
};

struct StampSheet {
  double* nodes;
  std::size_t row_stride;
  const double* row_axis;                         ///< Padded to whole vectors.
  const double* column_axis;                      ///< Padded with infinity to whole vectors.
  double row_scale, row_to_column, column_scale;  ///< The lower right corner of L^-1, doubled for the box.
  double band;                                    ///< Within this of a jump, r^2 is measured again by `exact`.
  const std::function<double(std::size_t source, std::size_t node)>* exact;
  const Cusp* cusp;
};

/// A line cut at each grid node and at the same two places within every step. Positions are in steps.
struct Pieces {
  double origin, inverse_step, steps;
  double first_cut, second_cut;
  double margin;       ///< A value closer than this to a cut is on_jump, and in no piece.
  std::size_t stride;  ///< Proxies per piece.

  static constexpr std::int64_t on_jump = -3;
};

}  // namespace parzen::detail

#define PARZEN_LOOPS "parzen/detail/simd/splat.inl"
#include "parzen/detail/simd/each_isa.inl"
