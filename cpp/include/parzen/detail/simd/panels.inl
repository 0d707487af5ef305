template <std::size_t... Lane>
PARZEN_INLINE Vec load_column(const double* from, std::size_t dims, std::index_sequence<Lane...> /*lanes*/) {
  return Vec{from[Lane * dims]...};
}

/// Turns `count` rows into a panel of (x * halve - offset) * scale, and fills its other rows with zeros.
inline void fill_panel(Tag /*isa*/, const double* rows, std::size_t count, std::size_t dims, double halve,
                       const double* offsets, const double* scales, double* panel) {
  const std::size_t whole = count / lanes * lanes;
  for (std::size_t k = 0; k < dims; ++k) {
    const double offset = offsets[k];
    const double scale = scales[k];
    double* column = panel + k * panel_rows;
    for (std::size_t i = 0; i < whole; i += lanes) {
      if (count == panel_rows) prefetch_address(reinterpret_cast<std::uintptr_t>(rows) + 8 * ((dims + k) * count + i));
      const Vec x = load_column(rows + i * dims + k, dims, std::make_index_sequence<lanes>{});
      store(column + i, (x * halve - offset) * scale);
    }
    for (std::size_t i = whole; i < count; ++i) column[i] = (rows[i * dims + k] * halve - offset) * scale;
    for (std::size_t i = count; i < panel_rows; ++i) column[i] = 0;
  }
}

/// Multiplies each row by its mass, and adds each column's sum to `sums`.
inline void weigh_panel(Tag /*isa*/, const double* panel, std::size_t dims, const double* masses, double* weighted,
                        double* sums) {
  for (std::size_t k = 0; k < dims; ++k) {
    Vec sum{};
    for (std::size_t i = 0; i < panel_rows; i += lanes) {
      const Vec product = load(panel + k * panel_rows + i) * load(masses + i);
      store(weighted + k * panel_rows + i, product);
      sum += product;
    }
    sums[k] += sum_lanes(sum);
  }
}

/// Adds each column's sum, and its sum of squares, with each row weighted by its mass.
inline void add_powers(Tag /*isa*/, const double* panel, std::size_t dims, const double* masses, double* sums,
                       double* squares) {
  for (std::size_t k = 0; k < dims; ++k) {
    Vec sum{};
    Vec square{};
    for (std::size_t i = 0; i < panel_rows; i += lanes) {
      const Vec x = load(panel + k * panel_rows + i);
      const Vec weighted = x * load(masses + i);
      sum += weighted;
      square += weighted * x;
    }
    sums[k] += sum_lanes(sum);
    squares[k] += sum_lanes(square);
  }
}

/// Adds the products of a group of a's columns, from `first`, with b's to the lower triangle of a dims x dims matrix.
inline void add_products(Tag /*isa*/, const double* a, const double* b, std::size_t dims, std::size_t first,
                         double* matrix) {
  constexpr std::size_t across = 3;
  const std::size_t last = std::min(first + panel_group, dims) - 1;
  for (std::size_t j = 0; j <= last; j += across) {
    Vec sums[panel_group][across]{};  // NOLINT(*-avoid-c-arrays): std::array would drop the vector's attributes
    for (std::size_t i = 0; i < panel_rows; i += lanes) {
#pragma GCC unroll 4
      for (std::size_t r = 0; r < panel_group; ++r) {
        const Vec left = load(a + std::min(first + r, last) * panel_rows + i);
#pragma GCC unroll 4
        for (std::size_t c = 0; c < across; ++c) sums[r][c] += left * load(b + std::min(j + c, last) * panel_rows + i);
      }
    }
#pragma GCC unroll 4
    for (std::size_t r = 0; r < panel_group; ++r) {
#pragma GCC unroll 4
      for (std::size_t c = 0; c < across; ++c) {
        if (first + r <= last && j + c <= first + r) matrix[(first + r) * dims + j + c] += sum_lanes(sums[r][c]);
      }
    }
  }
}

/// Writes a group of columns, from `first`, of the panel whose rows are `lower` times those of `panel`.
inline void multiply_lower(Tag /*isa*/, const double* lower, const double* panel, std::size_t dims, std::size_t first,
                           double* product) {
  const std::size_t last = std::min(first + panel_group, dims) - 1;
  for (std::size_t i = 0; i < panel_rows; i += 2 * lanes) {
    Vec sums[panel_group][2]{};  // NOLINT(*-avoid-c-arrays)
    for (std::size_t k = 0; k <= last; ++k) {
      const Vec a = load(panel + k * panel_rows + i);
      const Vec b = load(panel + k * panel_rows + i + lanes);
#pragma GCC unroll 4
      for (std::size_t r = 0; r < panel_group; ++r) {
        const double entry = lower[std::min(first + r, last) * dims + k];
        sums[r][0] += entry * a;
        sums[r][1] += entry * b;
      }
    }
#pragma GCC unroll 4
    for (std::size_t r = 0; r < panel_group; ++r) {
      store(product + std::min(first + r, last) * panel_rows + i, sums[r][0]);
      store(product + std::min(first + r, last) * panel_rows + i + lanes, sums[r][1]);
    }
  }
}

/// Writes peak - |row|^2 / 2 for each row, and returns whether none is NaN.
inline bool normal_exponents(Tag /*isa*/, const double* panel, std::size_t dims, double peak, double* out) {
  Vec total{};
  for (std::size_t i = 0; i < panel_rows; i += lanes) {
    Vec squares{};
    for (std::size_t k = 0; k < dims; ++k) {
      const Vec z = load(panel + k * panel_rows + i);
      squares += z * z;
    }
    total += squares;
    store(out + i, peak - squares / 2);
  }
  return sum_lanes(total) >= 0;
}

/// Adds the mass of each column's ones and zeros, and returns the first column with any other value, or dims.
inline std::size_t weigh_outcomes(Tag /*isa*/, const double* panel, std::size_t dims, const double* masses,
                                  double* ones, double* zeros) {
  for (std::size_t k = 0; k < dims; ++k) {
    Vec yes{};
    Vec no{};
    Vec neither{};
    for (std::size_t i = 0; i < panel_rows; i += lanes) {
      const Vec x = load(panel + k * panel_rows + i);
      yes += load(masses + i) * x;
      no += load(masses + i) * (1 - x);
      neither += min(abs(x), abs(1 - x));
    }
    if (sum_lanes(neither) != 0) return k;
    ones[k] += sum_lanes(yes);
    zeros[k] += sum_lanes(no);
  }
  return dims;
}

/// Writes each row's sum of log_ones or log_zeros. Any other number gives -infinity, and NaN gives NaN.
inline void add_outcome_logs(Tag /*isa*/, const double* panel, std::size_t dims, const double* log_ones,
                             const double* log_zeros, double* out) {
  std::fill_n(out, panel_rows, 0.0);
  for (std::size_t k = 0; k < dims; ++k) {
    const Vec one = splat(log_ones[k]);
    const Vec zero = splat(log_zeros[k]);
    for (std::size_t i = 0; i < panel_rows; i += lanes) {
      const Vec x = load(panel + k * panel_rows + i);
      store(out + i, load(out + i) + (x == 1 ? one : x == 0 ? zero : -infinity - abs(x)));
    }
  }
}

inline void exponentiate_panel(Tag /*isa*/, double* logs) {
  for (std::size_t i = 0; i < panel_rows; i += lanes) store(logs + i, exp(min(splat(1000), load(logs + i))));
}
