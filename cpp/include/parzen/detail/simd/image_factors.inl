/// Writes exp(period * place) and its inverse.
inline void place_powers(Tag /*isa*/, double period, std::size_t size, const double* places, double* rising,
                         double* falling) {
  for (std::size_t j = 0; j < size; j += lanes) {
    const Vec power = exp2<10>(load(places + j), period * std::numbers::log2e);
    store(rising + j, power);
    store(falling + j, 1 / power);
  }
}

PARZEN_INLINE Vec two_sided_series(const double* terms, std::ptrdiff_t order, Vec rising, Vec falling) {
  Vec up = splat(terms[order]);
  Vec down = splat(terms[-order]);
  for (std::ptrdiff_t k = order - 1; k > 0; --k) {
    up = up * rising + terms[k];
    down = down * falling + terms[-k];
  }
  return up * rising + (down * falling + terms[0]);
}

/// `Degree` is that of the mirrors' exponential, or zero without mirrors. `Order` is zero for any order.
template <std::size_t Degree, std::ptrdiff_t Order>
void weigh_row(AxisPlaces tile, ImageSeries series, RowValues row, double* __restrict result) {
  const std::ptrdiff_t order = Order > 0 ? Order : series.order;
  for (std::size_t j = 0; j < row.size; j += lanes) {
    const Vec rising = load(tile.rising + j);
    const Vec falling = load(tile.falling + j);
    Vec factor = two_sided_series(series.shifted, order, rising, falling);
    if constexpr (Degree > 0) {
      factor += exp2<Degree>(load(tile.places + j), series.rate * std::numbers::log2e) *
                two_sided_series(series.mirrored, order, rising, falling);
    }
    store(result + j, row.masses != nullptr ? factor * load(row.masses + j) : factor);
  }
}

template <std::size_t Degree>
void weigh_row_at_its_order(const AxisPlaces& tile, const ImageSeries& series, const RowValues& row, double* result) {
  if (series.order == 1) return weigh_row<Degree, 1>(tile, series, row, result);
  if (series.order == 2) return weigh_row<Degree, 2>(tile, series, row, result);
  weigh_row<Degree, 0>(tile, series, row, result);
}

/// Writes the row's masses times their factors, each within `tolerance` / 4.
inline void weigh_by_images(Tag /*isa*/, const AxisPlaces& tile, const ImageSeries& series, const RowValues& row,
                            double tolerance, double* result) {
  if (series.mirrored == nullptr) return weigh_row_at_its_order<0>(tile, series, row, result);
  if (tolerance >= 5e-7) return weigh_row_at_its_order<5>(tile, series, row, result);
  weigh_row<10, 0>(tile, series, row, result);
}

/// Replaces each factor by its square times the row's mass.
inline void square_factors(Tag /*isa*/, const RowValues& row, double* factors) {
  for (std::size_t j = 0; j < row.size; j += lanes) {
    const Vec square = load(factors + j) * load(factors + j);
    store(factors + j, row.masses != nullptr ? square * load(row.masses + j) : square);
  }
}
