/// Writes the mass above |t| for each t. The arrays are padded to whole vectors.
inline void normal_tails(Tag /*isa*/, const double* powers, const double* radii, std::size_t count, double* tails) {
  using Series = NormalTailSeries;
  for (std::size_t i = 0; i < count; i += lanes) {
    const Vec t = min(abs(load(radii + i)), splat(Series::end));
    const Vec inverse = 1 / (t + Series::pivot);
    const Vec x = 2 * Series::stretch * t * inverse - 1;
    const Vec square = x * x;
    Vec even{};
    Vec odd{};
#pragma GCC unroll 16
    for (std::size_t k = Series::size; k > 0; k -= 2) {
      even = even * square + powers[k - 2];
      odd = odd * square + powers[k - 1];
    }
    store(tails + i, (even + odd * x) * inverse * exp(-0.5 * t * t));
  }
}
