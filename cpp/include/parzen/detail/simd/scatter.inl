/// Writes a row of squared distances for each of scatter_queries points, which are stored row after row.
inline void scatter_distances(Tag /*isa*/, const SourceColumns& sources, const double* queries, double* rows) {
  const std::size_t pitch = sources.pitch;
  const std::size_t d = sources.dims;
  const double* coordinates = sources.coordinates;
  for (std::size_t j = 0; j < pitch; j += 2 * lanes) {
    Vec total[scatter_queries][2] = {};
    for (std::size_t k = 0; k < d; ++k) {
      const Vec first = load(coordinates + k * pitch + j);
      const Vec second = load(coordinates + k * pitch + j + lanes);
#pragma GCC unroll 4
      for (std::size_t q = 0; q < scatter_queries; ++q) {
        const double at = queries[q * d + k];
        total[q][0] += (first - at) * (first - at);
        total[q][1] += (second - at) * (second - at);
      }
    }
#pragma GCC unroll 4
    for (std::size_t q = 0; q < scatter_queries; ++q) {
      store(rows + q * pitch + j, total[q][0]);
      store(rows + q * pitch + j + lanes, total[q][1]);
    }
  }
}

/// Replaces each squared distance by its source's mass times exp((nearest - r^2) / 2), and returns their sum.
/// What would be under 1e-40 becomes zero.
template <std::size_t Degree>
double scatter_weights(Tag /*isa*/, const SourceColumns& sources, double nearest, double* row) {
  constexpr double reach = -184;
  const std::size_t pitch = sources.pitch;
  const double* masses = sources.masses;
  Vec total{};
#pragma GCC unroll 2
  for (std::size_t j = 0; j < pitch; j += lanes) {
    const Vec exponent = nearest - load(row + j);
    const Vec weight = exponent > reach ? exp2<Degree>(exponent, std::numbers::log2e / 2) * load(masses + j) : Vec{};
    store(row + j, weight);
    total += weight;
  }
  return sum_lanes(total);
}

/// Adds the rows, each times its factor, to `column_sums`, and writes each row's sum of weight times source.
inline void scatter_moments(Tag /*isa*/, const SourceColumns& sources, const double* rows, const double* factors,
                            double* column_sums, double* moments) {
  const std::size_t pitch = sources.pitch;
  const std::size_t d = sources.dims;
  Vec factor[scatter_queries];
  for (std::size_t q = 0; q < scatter_queries; ++q) factor[q] = splat(factors[q]);
  for (std::size_t j = 0; j < pitch; j += lanes) {
    Vec total = load(column_sums + j);
#pragma GCC unroll 4
    for (std::size_t q = 0; q < scatter_queries; ++q) total += factor[q] * load(rows + q * pitch + j);
    store(column_sums + j, total);
  }
  for (std::size_t k = 0; k < d; k += 2) {
    const std::size_t next = k + 1 < d ? k + 1 : k;
    const double* first = sources.coordinates + k * pitch;
    const double* second = sources.coordinates + next * pitch;
    Vec total[scatter_queries][2] = {};
    for (std::size_t j = 0; j < pitch; j += lanes) {
#pragma GCC unroll 4
      for (std::size_t q = 0; q < scatter_queries; ++q) {
        const Vec weight = load(rows + q * pitch + j);
        total[q][0] += weight * load(first + j);
        total[q][1] += weight * load(second + j);
      }
    }
#pragma GCC unroll 4
    for (std::size_t q = 0; q < scatter_queries; ++q) {
      moments[q * d + k] = sum_lanes(total[q][0]);
      moments[q * d + next] = sum_lanes(total[q][1]);
    }
  }
}

/// Divides a row of distances that is padded to whole panels.
inline void divide_row(Tag /*isa*/, const double* row, std::size_t size, double divisor, double* result) {
  for (std::size_t j = 0; j < size; j += 2 * lanes) {
    store(result + j, load(row + j) / divisor);
    store(result + j + lanes, load(row + j + lanes) / divisor);
  }
}
