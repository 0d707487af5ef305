/// Writes mass * profile for each source of the row.
template <class Profile>
PARZEN_INLINE void weigh_row(const RowValues& row, const Profile& profile, double* weights) {
  const RowValues local = row;
  for (std::size_t j = 0; j < local.size; j += lanes) {
    const Vec value = profile(load(local.r2 + j));
    store(weights + j, local.masses == nullptr ? value : value * load(local.masses + j));
  }
}

template <std::size_t Degree, bool Root>
void weigh_decay(Tag /*isa*/, const RowValues& row, double shift, double rate, double* weights) {
  weigh_row(row, Decay<Degree, Root>{shift, rate, -(500 + decay_boost) / rate}, weights);
}

template <std::size_t Which = static_cast<std::size_t>(Shape::box)>
void weigh_compact(Tag isa, Shape shape, const RowValues& row, double* weights) {
  constexpr auto candidate = static_cast<Shape>(Which);
  if (shape == candidate) return weigh_row(row, Compact<candidate>{}, weights);
  if constexpr (candidate != Shape::cosine) weigh_compact<Which + 1>(isa, shape, row, weights);
}

/// The sum of the weights, and their sum times each of `count` columns that stand row_pitch apart.
inline double add_weighted(Tag /*isa*/, const double* weights, std::size_t size, const double* columns,
                           std::size_t count, double* sums) {
  Vec total[2] = {};
  for (std::size_t column = 0; column < count; ++column) {
    Vec sum[2] = {};
    total[0] = total[1] = Vec{};
    for (std::size_t j = 0; j < size; j += 2 * lanes) {
      for (std::size_t v = 0; v < 2; ++v) {
        const Vec weight = load(weights + j + v * lanes);
        total[v] += weight;
        sum[v] += weight * load(columns + column * row_pitch + j + v * lanes);
      }
    }
    sums[column] += sum_lanes(sum[0] + sum[1]);
  }
  return sum_lanes(total[0] + total[1]);
}

/// Multiplies each weight by factors[count] + the sum of factors[c] * column c.
inline void scale_by_columns(Tag /*isa*/, double* weights, std::size_t size, const double* columns, std::size_t count,
                             const double* factors) {
  for (std::size_t j = 0; j < size; j += lanes) {
    Vec factor = splat(factors[count]);
    for (std::size_t c = 0; c < count; ++c) factor += load(columns + c * row_pitch + j) * factors[c];
    store(weights + j, factor * load(weights + j));
  }
}

/// Adds the weighted squared offsets from `query`, in bandwidths, to each axis's sum.
inline void add_squared_offsets(Tag /*isa*/, const double* weights, std::size_t size, const Panels& panels,
                                const double* query, const double* scale, double* sums) {
  for (std::size_t k = 0; k < panels.dims; ++k) {
    Vec sum[2] = {};
    const double* coordinates = panels.coordinates + k * 2 * lanes;
    for (std::size_t j = 0; j < size; j += 2 * lanes) {
      for (std::size_t v = 0; v < 2; ++v) {
        const Vec offset = load(coordinates + j * panels.dims + v * lanes) - query[k];
        sum[v] += load(weights + j + v * lanes) * offset * offset;
      }
    }
    sums[k] += sum_lanes(sum[0] + sum[1]) * scale[k] * scale[k];
  }
}
