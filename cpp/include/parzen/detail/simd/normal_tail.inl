PARZEN_INLINE Vec polynomial(const double* powers, Vec x) {
  const Vec square = x * x;
  Vec even{};
  Vec odd{};
#pragma GCC unroll 16
  for (std::size_t k = std::tuple_size_v<Powers>; k > 0; k -= 2) {
    even = even * square + powers[k - 2];
    odd = odd * square + powers[k - 1];
  }
  return even + odd * x;
}

/// The mass above |radius|.
PARZEN_INLINE Vec normal_tail(const double* powers, Vec radius) {
  using Series = NormalTailSeries;
  const Vec t = min(abs(radius), splat(Series::end));
  const Vec inverse = 1 / (t + Series::pivot);
  return polynomial(powers, 2 * Series::stretch * t * inverse - 1) * inverse * exp(-0.5 * t * t);
}

/// The point with this share of the mass below it. Shares beyond the series' least tail count as that.
PARZEN_INLINE Vec normal_quantile(const double* powers, Vec share) {
  using Series = NormalQuantileSeries;
  const Vec s = sqrt(-2 * log(max(min(share, 1 - share), splat(Series::least_tail))));
  const Vec t = polynomial(powers, Series::stretch * (s - Series::pivot) / (s + Series::pivot)) * (s + Series::pivot);
  return share < 0.5 ? -t : t;
}

/// Writes the mass above |t| for each t. The arrays are padded to whole vectors.
inline void normal_tails(Tag /*isa*/, const double* powers, const double* radii, std::size_t count, double* tails) {
  for (std::size_t i = 0; i < count; i += lanes) store(tails + i, normal_tail(powers, load(radii + i)));
}
