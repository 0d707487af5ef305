/// Widens [low, high] to hold `count` rows of d values, and returns whether all of them are finite.
inline bool widen_box(Tag /*isa*/, const double* rows, std::size_t count, std::size_t d, double* low, double* high) {
  // A stripe of 4 * lanes rows is a whole number of vectors, so each lane always sees the same column.
  constexpr std::size_t stripe = 4 * lanes;
  const std::size_t striped = count < 4 * stripe ? 0 : count / stripe * stripe;
  bool finite = true;
  for (std::size_t offset = 0; striped > 0 && offset < stripe * d; offset += stripe) {
    Vec least[4], most[4], poison[4] = {};
    for (std::size_t v = 0; v < 4; ++v) least[v] = most[v] = load(rows + offset + v * lanes);
    for (std::size_t at = offset; at < striped * d; at += stripe * d) {
#pragma GCC unroll 4
      for (std::size_t v = 0; v < 4; ++v) {
        const Vec x = load(rows + at + v * lanes);
        least[v] = min(least[v], x);
        most[v] = max(most[v], x);
        poison[v] += x * 0.0;
      }
    }
    for (std::size_t i = 0, axis = offset % d; i < stripe; ++i, axis = axis + 1 == d ? 0 : axis + 1) {
      low[axis] = std::min<double>(low[axis], least[i / lanes][i % lanes]);
      high[axis] = std::max<double>(high[axis], most[i / lanes][i % lanes]);
    }
    finite = finite && sum_lanes(poison[0] + poison[1] + poison[2] + poison[3]) == 0;
  }
  for (std::size_t i = striped; i < count; ++i) {
    for (std::size_t axis = 0; axis < d; ++axis) {
      const double x = rows[i * d + axis];
      low[axis] = std::min(low[axis], x);
      high[axis] = std::max(high[axis], x);
      finite = finite && std::isfinite(x);
    }
  }
  return finite;
}

/// Replaces each value by its exponential.
inline void exponentiate(Tag /*isa*/, double* values, std::size_t count) {
  std::size_t i = 0;
  for (; i + lanes <= count; i += lanes) store(values + i, exp(min(splat(800), load(values + i))));
  Vec rest{};
  for (std::size_t j = i; j < count; ++j) rest[j - i] = values[j];
  rest = exp(min(splat(800), rest));
  for (std::size_t j = i; j < count; ++j) values[j] = rest[j - i];
}

/// Widens [low, high] to hold the rows that `index` lists.
inline void widen_box_at(Tag /*isa*/, const double* rows, const std::uint32_t* index, std::size_t count, std::size_t d,
                         double* low, double* high) {
  if (d >= lanes) {
    for (std::size_t next = 0; next < d; next += lanes) {
      const std::size_t k = std::min(next, d - lanes);
      Vec least = load(low + k);
      Vec most = load(high + k);
      for (std::size_t i = 0; i < count; ++i) {
        const Vec x = load(rows + index[i] * d + k);
        least = min(least, x);
        most = max(most, x);
      }
      store(low + k, least);
      store(high + k, most);
    }
    return;
  }
  for (std::size_t k = 0; k < d; ++k) {
    // Whole vectors only for their branch-free min and max. The two ends of the list give two independent chains.
    Vec least[2] = {splat(low[k]), splat(low[k])};
    Vec most[2] = {splat(high[k]), splat(high[k])};
    for (std::size_t i = 0; 2 * i < count; ++i) {
      for (std::size_t end = 0; end < 2; ++end) {
        const Vec x = splat(rows[index[end == 0 ? i : count - 1 - i] * d + k]);
        least[end] = min(least[end], x);
        most[end] = max(most[end], x);
      }
    }
    low[k] = min(least[0], least[1])[0];
    high[k] = max(most[0], most[1])[0];
  }
}

/// Adds `factor` times each value to its target.
inline void add_multiple(Tag /*isa*/, double factor, const double* values, std::size_t count, double* targets) {
  std::size_t i = 0;
  for (; i + lanes <= count; i += lanes) store(targets + i, load(targets + i) + factor * load(values + i));
  for (; i < count; ++i) targets[i] += factor * values[i];
}
