inline constexpr std::size_t panel_width = 2 * lanes;

template <Form How>
PARZEN_INLINE Vec add_axis(Vec total, Vec offset) {
  return How == Form::largest ? max(total, offset * offset) : total + offset * offset;
}

template <Form How, std::size_t Queries>
PARZEN_INLINE void distance_rows(const Panels& sources, const double* scale, const double* const* queries,
                                 double* rows) {
  const std::size_t d = sources.dims;
  const std::size_t size = sources.size;
  const double* x = sources.coordinates;
  const double* norms = sources.norms;
  const double* query[Queries];
  for (std::size_t q = 0; q < Queries; ++q) query[q] = queries[q];
  for (std::size_t j = 0; j < size; j += panel_width) {
    Vec total[Queries][2] = {};
    if constexpr (How == Form::product) {
#pragma GCC unroll 8
      for (std::size_t q = 0; q < Queries; ++q) {
        total[q][0] = load(norms + j) + query[q][d];
        total[q][1] = load(norms + j + lanes) + query[q][d];
      }
    }
    std::size_t k = 0;
    do {
      const Vec first = load(x);
      const Vec second = load(x + lanes);
#pragma GCC unroll 8
      for (std::size_t q = 0; q < Queries; ++q) {
        const Vec at = splat(query[q][k]);
        if constexpr (How == Form::product) {
          total[q][0] += at * first;
          total[q][1] += at * second;
        } else {
          total[q][0] = add_axis<How>(total[q][0], (at - first) * scale[k]);
          total[q][1] = add_axis<How>(total[q][1], (at - second) * scale[k]);
        }
      }
      x += panel_width;
    } while (++k < d);
#pragma GCC unroll 8
    for (std::size_t q = 0; q < Queries; ++q) {
      store(rows + q * row_pitch + j, total[q][0]);
      store(rows + q * row_pitch + j + lanes, total[q][1]);
    }
  }
  for (std::size_t q = 0; size % panel_width != 0 && q < Queries; ++q) {
    double* last = rows + q * row_pitch + size / panel_width * panel_width;
    const Vec used = splat(static_cast<double>(size % panel_width));
    store(last, lane_numbers() < used ? load(last) : splat(infinity));
    store(last + lanes, lane_numbers() + static_cast<double>(lanes) < used ? load(last + lanes) : splat(infinity));
  }
}

template <Form How>
void distances(const Panels& sources, const double* scale, const double* const* queries, std::size_t count,
               double* rows) {
  constexpr std::size_t widest = How == Form::product ? group_queries : group_queries / 2;
  std::size_t q = 0;
  for (; q + widest <= count; q += widest)
    distance_rows<How, widest>(sources, scale, queries + q, rows + q * row_pitch);
  for (; q + 2 <= count; q += 2) distance_rows<How, 2>(sources, scale, queries + q, rows + q * row_pitch);
  if (q < count) distance_rows<How, 1>(sources, scale, queries + q, rows + q * row_pitch);
}

/// Writes a row of squared distances for each of `count` queries, padded with infinity to whole panels.
inline void distances(Tag /*isa*/, Form form, const Panels& sources, const double* scale, const double* const* queries,
                      std::size_t count, double* rows) {
  if (form == Form::product) return distances<Form::product>(sources, scale, queries, count, rows);
  if (form == Form::largest) return distances<Form::largest>(sources, scale, queries, count, rows);
  distances<Form::difference>(sources, scale, queries, count, rows);
}

/// The squared distance from each query of a block to the nearest, or the farthest, point of a box.
/// `columns` holds block_queries values per axis. Only vectors with a bit in `wanted` are computed.
template <Form How, bool Farthest>
void box_distances(Tag /*isa*/, const double* columns, std::uint64_t wanted, std::size_t d, const double* scale,
                   const double* low, const double* high, double* result) {
  for (std::size_t q = 0; wanted != 0; q += lanes, wanted >>= lanes) {
    if ((wanted & ((1U << lanes) - 1)) == 0) continue;
    Vec total{};
    for (std::size_t k = 0; k < d; ++k) {
      const Vec at = load(columns + k * block_queries + q);
      const Vec gap = Farthest ? max(at - low[k], high[k] - at) : max(max(low[k] - at, at - high[k]), Vec{});
      total = add_axis<How>(total, gap * scale[k]);
    }
    store(result + q, total);
  }
}

/// The bits of `wanted` whose value is at most its limit.
inline std::uint64_t at_most(Tag /*isa*/, const double* values, const double* limits, std::uint64_t wanted) {
  Bits bit{};
  for (std::size_t i = 0; i < lanes; ++i) bit[i] = std::uint64_t{1} << i;
  Bits found{};
  for (std::size_t q = 0; q < block_queries; q += lanes)
    found |= (Bits)(load(values + q) <= load(limits + q)) & (bit << q);
  std::uint64_t mask = 0;
  for (std::size_t i = 0; i < lanes; ++i) mask |= found[i];
  return mask & wanted;
}

/// The least of a padded row.
inline double row_minimum(Tag /*isa*/, const double* row, std::size_t size) {
  Vec least[4] = {load(row), load(row + lanes), load(row + size - panel_width), load(row + size - lanes)};
  for (std::size_t j = 0; j + 2 * panel_width <= size; j += 2 * panel_width) {
    for (std::size_t v = 0; v < 4; ++v) least[v] = min(least[v], load(row + j + v * lanes));
  }
  return min_lane(min(min(least[0], least[1]), min(least[2], least[3])));
}

/// How close a padded row comes to `target`.
inline double row_gap(Tag /*isa*/, const double* row, std::size_t size, double target) {
  Vec first = splat(infinity);
  Vec second = first;
  for (std::size_t j = 0; j < size; j += panel_width) {
    first = min(first, abs(load(row + j) - target));
    second = min(second, abs(load(row + j + lanes) - target));
  }
  return min_lane(min(first, second));
}

/// Whitens `count` rows, taken in the order of `index` unless that is null. `scratch` holds 4 max_lanes d values.
inline void whiten(Tag /*isa*/, const Whitening& map, const double* rows, const std::uint32_t* index, std::size_t count,
                   double* scratch, double* whitened) {
  constexpr std::size_t batch = 4 * lanes;
  const std::size_t d = map.dims;
  for (std::size_t begin = 0; begin < count; begin += batch) {
    const std::size_t size = std::min(batch, count - begin);
    for (std::size_t i = 0; i < batch; ++i) {
      const std::size_t at = begin + (i < size ? i : 0);
      const double* row = rows + (index != nullptr ? index[at] : at) * d;
      for (std::size_t k = 0; k < d; ++k) scratch[k * batch + i] = row[k];
    }
    for (std::size_t k = 0; k < d; ++k) {
      for (double* at = scratch + k * batch; at < scratch + (k + 1) * batch; at += lanes) {
        store(at, max(min(load(at) - map.centre[k], splat(map.limit[k])), splat(-map.limit[k])));
      }
    }
    for (std::size_t j = d; j-- > 0;) {  // downwards, as axis j needs the offsets of the axes up to j
      Vec total[4] = {};
      for (std::size_t k = 0; k <= j; ++k) {
        for (std::size_t v = 0; v < 4; ++v)
          total[v] += map.inverse_factor[j * d + k] * load(scratch + k * batch + v * lanes);
      }
      for (std::size_t v = 0; v < 4; ++v) store(scratch + j * batch + v * lanes, total[v]);
      for (std::size_t i = 0; i < size; ++i) whitened[(begin + i) * d + j] = scratch[j * batch + i];
    }
  }
}
