template <std::size_t Stride, std::size_t... Lane>
PARZEN_INLINE Vec load_strided(const double* from, std::index_sequence<Lane...> /*lanes*/) {
  if constexpr (Stride == 1) return load(from);
  return Vec{from[Lane * Stride]...};
}

/// Finds the cell and the place in it of up to lattice_batch points.
template <std::size_t D>
void locate(Tag /*isa*/, const LatticeMap& shared_map, const double* points, std::size_t count, Located& result) {
  const LatticeMap map = shared_map;
  double last_points[lanes * D] = {};
  std::copy(points + count / lanes * lanes * D, points + count * D, last_points);
  for (std::size_t i = 0; i < count; i += lanes) {
    const double* from = i + lanes <= count ? points + i * D : last_points;
    prefetch_address(reinterpret_cast<std::uintptr_t>(from) + 4096);
    Vec offsets[D];
    Vec node = splat(integer_shift);
    Vec poison{};
    Mask inside = ~Mask{};
#pragma GCC unroll 3
    for (std::size_t j = 0; j < D; ++j) {
      offsets[j] = load_strided<D>(from + j, std::make_index_sequence<lanes>{}) - map.centre[j];
      Vec u = splat(map.offset[j]);
      for (std::size_t k = 0; k <= j; ++k) u += map.matrix[j][k] * offsets[k];
      const Vec cell = (u + integer_shift) - integer_shift;
      inside &= (u >= map.first[j]) & (u <= map.last[j]);
      poison += u * 0.0;
      node += cell * static_cast<double>(map.strides[j]);
      store(&result.fractions[j][i], u - cell);
    }
    const Mask elsewhere = poison == 0 ? Mask{} + Located::outside : Mask{} + Located::not_finite;
    store(&result.nodes[i], inside ? (Mask)((Bits)node - (Bits)splat(integer_shift)) : elsewhere);
  }
}

/// The weights of `Width` nodes in a row, which are polynomials in the point's place.
template <std::size_t Width>
struct NodeWeights {
  static constexpr std::size_t part_size = Width % lanes == 0 ? lanes : 4;
  static constexpr std::size_t parts = Width / part_size;
  using Quad = double __attribute__((vector_size(32)));
  using Part = std::conditional_t<Width % lanes == 0, Vec, Quad>;

  Part part[parts];

  PARZEN_INLINE void evaluate(const std::array<std::array<double, Width>, Width>& coefficients, double t) {
#pragma GCC unroll 8
    for (std::size_t v = 0; v < parts; ++v) part[v] = load<Part>(&coefficients[Width - 1][v * part_size]);
#pragma GCC unroll 16
    for (std::size_t p = 2; p <= Width; ++p) {
#pragma GCC unroll 8
      for (std::size_t v = 0; v < parts; ++v)
        part[v] = part[v] * t + load<Part>(&coefficients[Width - p][v * part_size]);
    }
  }

  PARZEN_INLINE void write(double* to) const {
#pragma GCC unroll 8
    for (std::size_t v = 0; v < parts; ++v) store(to + v * part_size, part[v]);
  }

  PARZEN_INLINE void add_to(double* row, double factor) const {
#pragma GCC unroll 8
    for (std::size_t v = 0; v < parts; ++v)
      store(row + v * part_size, load<Part>(row + v * part_size) + factor * part[v]);
  }

  PARZEN_INLINE void accumulate(const double* row, double factor) {
#pragma GCC unroll 8
    for (std::size_t v = 0; v < parts; ++v) part[v] += factor * load<Part>(row + v * part_size);
  }

  PARZEN_INLINE double dot(const NodeWeights& other) const {
    Part total = part[0] * other.part[0];
#pragma GCC unroll 8
    for (std::size_t v = 1; v < parts; ++v) total += part[v] * other.part[v];
    if constexpr (part_size == lanes) {
      return sum_lanes(total);
    } else {
      return (total[0] + total[2]) + (total[1] + total[3]);
    }
  }
};

/// The weights on every axis but the last, for point i.
template <std::size_t D, std::size_t Width>
PARZEN_INLINE void leading_weights(const std::array<std::array<double, Width>, Width>& coefficients,
                                   const Located& located, std::size_t i, double (&weights)[2][Width]) {
  for (std::size_t axis = 0; axis + 1 < D; ++axis) {
    NodeWeights<Width> row;
    row.evaluate(coefficients, located.fractions[axis][i]);
    row.write(weights[axis + 3 - D]);
  }
}

/// Adds each located point's mass, or 1 where `masses` is null, to the nodes of its stencil.
template <std::size_t D, std::size_t Width>
void spread(Tag /*isa*/, const std::array<std::array<double, Width>, Width>& shared_coefficients,
            const Located& located, const double* masses, std::size_t count, const std::size_t* strides,
            double* nodes) {
  const auto coefficients = shared_coefficients;
  const std::size_t plane_stride = strides[0];
  const std::size_t row_stride = strides[D == 3 ? 1 : 0];
  for (std::size_t i = 0; i < count; ++i) {
    if (located.nodes[i] < 0) continue;
    double* corner = nodes + located.nodes[i];
    const double mass = masses != nullptr ? masses[i] : 1;
    double leading[2][Width];
    leading_weights<D>(coefficients, located, i, leading);
    NodeWeights<Width> last;
    last.evaluate(coefficients, located.fractions[D - 1][i]);
    for (std::size_t a = 0; a < (D == 3 ? Width : 1); ++a) {
      const double factor = D == 3 ? mass * leading[0][a] : mass;
#pragma GCC unroll 4
      for (std::size_t b = 0; b < (D >= 2 ? Width : 1); ++b) {
        last.add_to(corner + a * plane_stride + b * row_stride, D >= 2 ? factor * leading[1][b] : factor);
      }
    }
  }
}

/// The spline-weighted sum of each located point's stencil. A point that has none gets -infinity, or NaN if not finite.
template <std::size_t D, std::size_t Width>
void gather(Tag /*isa*/, const Located& located, std::size_t count, const std::size_t* strides, const double* nodes,
            double* values) {
  const std::size_t plane_stride = strides[0];
  const std::size_t row_stride = strides[D == 3 ? 1 : 0];
  for (std::size_t i = 0; i < count; ++i) {
    if (located.nodes[i] < 0) {
      values[i] = located.nodes[i] == Located::outside ? -infinity : std::numeric_limits<double>::quiet_NaN();
      continue;
    }
    const double* corner = nodes + located.nodes[i];
    double leading[2][Width];
    leading_weights<D>(spline<Width>, located, i, leading);
    NodeWeights<Width> total{};
    for (std::size_t a = 0; a < (D == 3 ? Width : 1); ++a) {
      NodeWeights<Width> plane{};  // its own sum, so that planes overlap in the pipeline
#pragma GCC unroll 4
      for (std::size_t b = 0; b < (D >= 2 ? Width : 1); ++b) {
        plane.accumulate(corner + a * plane_stride + b * row_stride, D >= 2 ? leading[1][b] : 1);
      }
#pragma GCC unroll 8
      for (std::size_t v = 0; v < plane.parts; ++v) {
        total.part[v] = D == 3 ? total.part[v] + leading[0][a] * plane.part[v] : plane.part[v];
      }
    }
    NodeWeights<Width> last;
    last.evaluate(spline<Width>, located.fractions[D - 1][i]);
    values[i] = last.dot(total);
  }
}

/// out[i] = sum of taps[|j|] in[i + j stride] over |j| < size, for i up to a multiple of convolution_run.
inline void convolve(Tag /*isa*/, const double* in, std::size_t count, std::size_t stride, const double* taps,
                     std::size_t size, double* out) {
  for (std::size_t i = 0; i < count; i += 8 * lanes) {
    Vec total[8] = {};
    for (std::size_t j = size - 1; j > 0; --j) {
      const double* before = in + i - j * stride;
      const double* after = in + i + j * stride;
#pragma GCC unroll 8
      for (std::size_t v = 0; v < 8; ++v) total[v] += taps[j] * (load(before + v * lanes) + load(after + v * lanes));
    }
#pragma GCC unroll 8
    for (std::size_t v = 0; v < 8; ++v) store(out + i + v * lanes, total[v] + taps[0] * load(in + i + v * lanes));
  }
}

/// Copies `count` bundles that lie `stride` apart into a row, and returns the range outside which that row is zero.
inline std::pair<std::size_t, std::size_t> copy_nonzero(Tag /*isa*/, const double* from, std::size_t stride,
                                                        std::size_t count, double* to) {
  std::size_t first = count;
  std::size_t last = 0;
  for (std::size_t i = 0; i < count; ++i, from += stride) {
    prefetch_address(reinterpret_cast<std::uintptr_t>(from) + 4 * bundle * sizeof(double));
    Vec largest{};
    for (std::size_t v = 0; v < bundle; v += lanes) {
      store(to + i * bundle + v, load(from + v));
      largest = max(largest, abs(load(from + v)));
    }
    const bool is_zero = sum_lanes(largest) == 0;
    first = is_zero ? first : std::min(first, i);
    last = is_zero ? last : i + 1;
  }
  return {first * bundle, last * bundle};
}

/// Adds exp(log_gain) times the Gaussian between each point and an image of a source. The point lies `gaps` above it.
inline void add_image(Tag /*isa*/, ImageMove move, double log_gain, const double* places, const double* gaps,
                      std::size_t count, double* sums) {
  for (std::size_t i = 0; i < count; i += lanes) {
    const Vec gap = load(gaps + i) - (move.slope * load(places + i) + move.shift);
    const Vec exponent = max(log_gain - 0.5 * gap * gap, splat(-700));
    store(sums + i, load(sums + i) + exp2<10>(exponent, std::numbers::log2e));
  }
}

/// Writes each value whose error bound is small enough to `logs`, and sets `rejected` for the others.
/// `extra_errors` may be null. The arrays hold a whole number of vectors. Returns whether any was rejected.
inline bool accept(Tag /*isa*/, const Acceptance& shared_rule, Writing writing, const double* values,
                   const double* extra_errors, std::size_t count, double* logs, std::int64_t* rejected) {
  const Acceptance rule = shared_rule;
  Vec largest = splat(-infinity);
  for (std::size_t i = 0; writing == Writing::add_logs && i < count; i += lanes) largest = max(load(logs + i), largest);
  const bool has_totals = !(max_lane(largest) == -infinity);
  const double root_unit = std::exp(rule.log_unit / 2);  // the unit itself may be out of range
  Mask any{};
  for (std::size_t i = 0; i < count; i += lanes) {
    const Vec value = load(values + i);
    const Vec sum = max(Vec{}, value);
    Vec error = value == -infinity ? splat(rule.outside_bound) : rule.relative_error * sum + rule.absolute_error;
    if (extra_errors != nullptr) error += load(extra_errors + i);
    const Vec total = has_totals ? sum + exp(min(load(logs + i) - rule.log_unit, splat(700))) : sum;
    const Mask good = error <= rule.tolerance * max(splat(rule.floor), total);
    if (writing == Writing::new_densities) {
      store(logs + i, good ? total * root_unit * root_unit : splat(-infinity));
    } else {
      const Vec before = load(logs + i);
      const Vec after = max(log(total) + rule.log_unit, before);
      store(logs + i, (good & (total >= std::numeric_limits<double>::min())) ? after : before);
    }
    store(rejected + i, ~good);
    any |= ~good;
  }
  return max_lane(any ? splat(1) : Vec{}) > 0;
}
