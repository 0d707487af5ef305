/// Adds `kept` times each total to the result that began as the rest of it. All are logarithms, and the arrays are
/// padded to whole vectors.
inline void repay(Tag /*isa*/, const double* totals, double kept, std::size_t count, double* results) {
  for (std::size_t i = 0; i < count; i += lanes) {
    const Vec result = load(results + i);
    const Vec ratio = exp2<10>(max(load(totals + i) - result, splat(-600)), std::numbers::log2e);
    store(results + i, result + log(1 + kept * ratio));
  }
}

inline double least_of(Tag /*isa*/, const double* values, std::size_t count) {
  Vec least = splat(infinity);
  std::size_t i = 0;
  for (; i + lanes <= count; i += lanes) least = min(least, load(values + i));
  for (; i < count; ++i) least = min(least, splat(values[i]));
  return min_lane(least);
}
