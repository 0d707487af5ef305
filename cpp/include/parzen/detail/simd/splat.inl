PARZEN_INLINE Vec cusp_series(const Cusp& cusp, Vec u) {
  Vec sum = splat(cusp.series.back());
#pragma GCC unroll 16
  for (std::size_t k = 2; k <= cusp.series.size(); ++k) sum = sum * u + cusp.series[cusp.series.size() - k];
  return sum;
}

/// At a squared distance in units of the radius.
template <bool HasSeries>
struct CuspProfile {
  Cusp cusp;
  PARZEN_INLINE Vec operator()(Vec r2) const {
    const Vec value = exp2<7>(sqrt(min(r2, splat(1))), -cusp.radius * std::numbers::log2e);
    return r2 < 1 ? (HasSeries ? value - cusp_series(cusp, 1 - r2) : value) : Vec{};
  }
};

/// Replaces squared distances, a whole number of vectors, by what the cusp leaves of the exponential kernel.
inline void smooth_part(Tag /*isa*/, const Cusp& cusp, double* values, std::size_t count) {
  for (std::size_t i = 0; i < count; i += lanes) {
    const Vec r2 = min(load(values + i), splat(1e4));
    const Vec u = 1 - r2 * (1 / (cusp.radius * cusp.radius));
    store(values + i, u > 0 ? cusp_series(cusp, u) : exp2<10>(sqrt(r2), -std::numbers::log2e));
  }
}

template <Shape Which, class Profile>
void press(const StampSheet& shared_sheet, const Stamp* stamps, std::size_t count, const Profile profile) {
  const StampSheet sheet = shared_sheet;
  for (std::size_t i = 0; i < count; ++i) {
    const Stamp stamp = stamps[i];
    // What each row adds to r^2, and to the whitened offset along the columns.
    double partials[max_stamp_rows];
    double shears[max_stamp_rows];
    for (std::size_t row = 0; row < stamp.rows; row += lanes) {
      const Vec offset = load(sheet.row_axis + stamp.first_row + row) - stamp.x_row;
      const Vec u = offset * sheet.row_scale + stamp.base_row;
      store(partials + row, Which == Shape::box ? max(u * u, splat(stamp.base_r2)) : u * u + stamp.base_r2);
      store(shears + row, offset * sheet.row_to_column + stamp.base_column);
    }
    for (std::size_t column = 0; column < stamp.columns; column += lanes) {
      const Vec across = (load(sheet.column_axis + stamp.first_column + column) - stamp.x_column) * sheet.column_scale;
      std::size_t node = stamp.first_node + column;
      for (std::size_t row = 0; row < stamp.rows; ++row, node += sheet.row_stride) {
        const Vec v = across + shears[row];
        Vec r2 = Which == Shape::box ? max(splat(partials[row]), v * v) : v * v + partials[row];
        if (Which == Shape::exponential && !any_at_most(r2, 1)) continue;
        if constexpr (Which == Shape::box || Which == Shape::tophat) {
          if (any_at_most(abs(r2 - 1), sheet.band)) [[unlikely]] {
            for (std::size_t lane = 0; lane < lanes; ++lane) {
              if (std::abs(r2[lane] - 1) <= sheet.band) r2[lane] = (*sheet.exact)(stamp.source, node + lane);
            }
          }
        }
        store(sheet.nodes + node, load(sheet.nodes + node) + stamp.mass * profile(r2));
      }
    }
  }
}

struct Press {
  const StampSheet& sheet;
  const Stamp* stamps;
  std::size_t count;
  template <Shape Which>
  void apply() const {
    press<Which>(sheet, stamps, count, Compact<Which>{});
  }
};

inline void press_stamps(Tag /*isa*/, Shape shape, const StampSheet& sheet, const Stamp* stamps, std::size_t count) {
  if (shape != Shape::exponential) return with_compact_shape(shape, Press{sheet, stamps, count});
  if (sheet.cusp->series[0] > 0) return press<Shape::exponential>(sheet, stamps, count, CuspProfile<true>{*sheet.cusp});
  press<Shape::exponential>(sheet, stamps, count, CuspProfile<false>{*sheet.cusp});
}

/// Finds the piece that holds each of up to lattice_batch values, and its place there.
/// Returns whether any may be on a jump.
inline bool locate_pieces(Tag /*isa*/, const Pieces& shared_pieces, const double* values, std::size_t count,
                          Located& result) {
  const Pieces pieces = shared_pieces;
  const Vec densities[3] = {splat(1 / pieces.first_cut), splat(1 / (pieces.second_cut - pieces.first_cut)),
                            splat(1 / (1 - pieces.second_cut))};
  Vec least_gap = splat(infinity);
  double last_values[lanes] = {};
  std::copy(values + count / lanes * lanes, values + count, last_values);
  for (std::size_t i = 0; i < count; i += lanes) {
    const Vec u = (load(i + lanes <= count ? values + i : last_values) - pieces.origin) * pieces.inverse_step;
    const Vec nearest = (u + integer_shift) - integer_shift;
    const Vec step = nearest > u ? nearest - 1 : nearest;
    const Vec within = u - step;
    const Mask past_first = within >= pieces.first_cut;
    const Mask past_second = within >= pieces.second_cut;
    const Vec start = past_second ? splat(pieces.second_cut) : (past_first ? splat(pieces.first_cut) : Vec{});
    const Vec density = past_second ? densities[2] : (past_first ? densities[1] : densities[0]);
    const Vec piece = 3 * step + (past_second ? splat(2) : (past_first ? splat(1) : Vec{}));
    const Vec node = piece * static_cast<double>(pieces.stride) + integer_shift;
    store(&result.fractions[0][i], (within - start) * density - 0.5);
    const Vec gap = abs(abs(within - 0.5) - (0.5 - pieces.first_cut));
    const Mask place = gap < pieces.margin ? Mask{} + Pieces::on_jump : (Mask)((Bits)node - (Bits)splat(integer_shift));
    store(&result.nodes[i], ((u >= 0) & (u < pieces.steps)) ? place : Mask{} + Located::outside);
    least_gap = min(gap, least_gap);
  }
  return min_lane(least_gap) < pieces.margin;
}

/// The dot product of `count` values.
inline double dot_product(Tag /*isa*/, const double* a, const double* b, std::size_t count) {
  Vec total[4] = {};
  std::size_t i = 0;
  for (; i + 4 * lanes <= count; i += 4 * lanes) {
#pragma GCC unroll 4
    for (std::size_t v = 0; v < 4; ++v) total[v] += load(a + i + v * lanes) * load(b + i + v * lanes);
  }
  double rest = 0;
  for (; i < count; ++i) rest += a[i] * b[i];
  return rest + sum_lanes((total[0] + total[1]) + (total[2] + total[3]));
}
