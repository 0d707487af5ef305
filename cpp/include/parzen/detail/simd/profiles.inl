template <class Profile>
PARZEN_INLINE double sum_row(const RowValues& row, const Profile& profile) {
  Vec first{};
  Vec second{};
  if (row.masses == nullptr) {
    for (std::size_t j = 0; j < row.size; j += 2 * lanes) {
      first += profile(load(row.r2 + j));
      second += profile(load(row.r2 + j + lanes));
    }
  } else {
    for (std::size_t j = 0; j < row.size; j += 2 * lanes) {
      first += profile(load(row.r2 + j)) * load(row.masses + j);
      second += profile(load(row.r2 + j + lanes)) * load(row.masses + j + lanes);
    }
  }
  return sum_lanes(first + second);
}

/// 2^(decay_boost - rate (t - shift)), where t is r^2, or r with Root, and is not much under the shift.
template <std::size_t Degree, bool Root>
struct Decay {
  double shift, rate, floor;
  PARZEN_INLINE Vec operator()(Vec r2) const {
    const Vec t = Root ? sqrt(max(r2, Vec{})) : r2;
    return exp2<Degree, decay_boost>(max(shift - t, splat(floor)), rate);
  }
};

/// The same for r^2 with no shift, the common case.
template <std::size_t Degree>
struct AnchoredDecay {
  using Halves = std::int32_t __attribute__((vector_size(lanes * 8)));
  double rate;
  Halves cap;
  PARZEN_INLINE Vec operator()(Vec r2) const {
    // Comparing the upper halves as integers is close enough for a cap, and leaves the multipliers free.
    return exp2<Degree, decay_boost>((Vec)((Halves)r2 < cap ? (Halves)r2 : cap), -rate);
  }
};

template <class Profile>
PARZEN_INLINE void sum_rows(RowSet rows, const Profile& profile, double* __restrict sums) {
  for (std::size_t i = 0; i < rows.count; ++i) sums[i] = sum_row({rows.r2[i], rows.masses, rows.size}, profile);
}

template <std::size_t Degree, bool Root>
void sum_decay(Tag /*isa*/, const RowSet& rows, double shift, double rate, double* sums) {
  const double span = (1000 + decay_boost) / rate;
  if (Root || shift != 0) return sum_rows(rows, Decay<Degree, Root>{shift, rate, -span}, sums);
  using Halves = typename AnchoredDecay<Degree>::Halves;
  sum_rows(rows, AnchoredDecay<Degree>{rate, (Halves)((Bits)splat(span) >> 32 << 32 | 0x7FFF'FFFF)}, sums);
}

/// A built-in profile of bounded support.
template <Shape Which>
struct Compact {
  PARZEN_INLINE Vec operator()(Vec r2) const {
    const Vec rest = 1 - r2;
    if constexpr (Which == Shape::box) return rest >= 0 ? splat(1) : Vec{};
    if constexpr (Which == Shape::tophat) return rest > 0 ? splat(1) : Vec{};
    const Vec u = max(rest, Vec{});
    if constexpr (Which == Shape::epanechnikov) return u;
    if constexpr (Which == Shape::biweight) return u * u;
    if constexpr (Which == Shape::triweight) return u * u * u;
    if constexpr (Which == Shape::triangular) return max(1 - sqrt(max(r2, Vec{})), u / 2);
    // cos(pi r / 2) as a series in 1 - r^2, which keeps its relative accuracy at the rim.
    Vec series = splat(cosine_series.back());
#pragma GCC unroll 16
    for (std::size_t k = 2; k < cosine_series.size(); ++k)
      series = series * u + cosine_series[cosine_series.size() - k];
    return series * u;
  }
};

/// Calls job.apply<shape>() for a shape of bounded support.
template <class Job>
PARZEN_INLINE auto with_compact_shape(Shape shape, const Job& job) {
  switch (shape) {
    case Shape::box:
      return job.template apply<Shape::box>();
    case Shape::tophat:
      return job.template apply<Shape::tophat>();
    case Shape::epanechnikov:
      return job.template apply<Shape::epanechnikov>();
    case Shape::biweight:
      return job.template apply<Shape::biweight>();
    case Shape::triweight:
      return job.template apply<Shape::triweight>();
    case Shape::triangular:
      return job.template apply<Shape::triangular>();
    default:
      return job.template apply<Shape::cosine>();
  }
}

struct CompactSum {
  const RowSet& rows;
  double* sums;
  template <Shape Which>
  PARZEN_INLINE void apply() const {
    sum_rows(rows, Compact<Which>{}, sums);
  }
};

inline void sum_compact(Tag /*isa*/, Shape shape, const RowSet& rows, double* sums) {
  with_compact_shape(shape, CompactSum{rows, sums});
}

template <class Profile>
PARZEN_INLINE void add_row(const RowValues& row, double factor, double* values, const Profile& profile) {
  for (std::size_t j = 0; j < row.size; j += lanes)
    store(values + j, load(values + j) + factor * profile(load(row.r2 + j)));
}

template <bool Root>
struct DecayInUnits {
  double log_unit;
  PARZEN_INLINE Vec operator()(Vec r2) const {
    const Vec exponent = -log_unit - (Root ? sqrt(r2) : 0.5 * r2);
    return exp2<10>(min(max(exponent, splat(-300)), splat(700)), std::numbers::log2e);
  }
};

struct CompactValues {
  const RowValues& row;
  double factor;
  double* values;
  template <Shape Which>
  PARZEN_INLINE void apply() const {
    add_row(row, factor, values, Compact<Which>{});
  }
};

/// Adds a built-in profile at each distance, in units of exp(log_unit). The least that it adds still has a square.
inline void add_profile(Tag /*isa*/, Shape shape, const RowValues& row, double log_unit, double* values) {
  if (shape == Shape::gaussian) return add_row(row, 1, values, DecayInUnits<false>{log_unit});
  if (shape == Shape::exponential) return add_row(row, 1, values, DecayInUnits<true>{log_unit});
  with_compact_shape(shape, CompactValues{row, std::exp(-log_unit), values});
}

struct Square {
  PARZEN_INLINE Vec operator()(Vec value) const { return value * value; }
};

/// The sum of mass * value^2 over a row that holds values in place of distances.
inline double sum_squares(Tag /*isa*/, const RowValues& row) { return sum_row(row, Square{}); }
