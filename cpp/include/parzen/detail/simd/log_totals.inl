/// Adds `kept` times each total to the result that began as the rest of it. All are logarithms, and the arrays are
/// padded to whole vectors.
inline void repay(Tag /*isa*/, const double* totals, double kept, std::size_t count, double* results) {
  for (std::size_t i = 0; i < count; i += lanes) {
    const Vec result = load(results + i);
    const Vec ratio = exp2<10>(max(load(totals + i) - result, splat(-600)), std::numbers::log2e);
    store(results + i, result + log(1 + kept * ratio));
  }
}

/// The least of the logarithms that are above -infinity. Clears `all_positive` if there are others.
inline double least_positive(Tag /*isa*/, const double* logs, std::size_t count, bool& all_positive) {
  Vec least = splat(infinity);
  Vec others{};
  for (std::size_t i = 0; i < count; i += lanes) {
    Vec values = splat(infinity);
    if (i + lanes <= count) values = load(logs + i);
    for (std::size_t j = i; i + lanes > count && j < count; ++j) values[j - i] = logs[j];
    least = min(least, values > -infinity ? values : splat(infinity));
    others = values > -infinity ? others : splat(1);
  }
  all_positive = sum_lanes(others) == 0;
  return min_lane(least);
}

/// Replaces each positive, normal value by its logarithm.
inline void take_logs(Tag /*isa*/, double* values, std::size_t count) {
  std::size_t i = 0;
  for (; i + lanes <= count; i += lanes) store(values + i, log(load(values + i)));
  for (; i < count; ++i) values[i] = log(splat(values[i]))[0];
}
