/// Writes, for each point, the product of the sides' masses, each given draws within the earlier sides.
/// Once all the products are under `negligible`, it writes zeros instead.
/// `places` holds chain_points numbers in [0, 2) for each axis but the last, and is overwritten by the draws.
inline void chain_masses(Tag /*isa*/, const Chain& chain, double negligible, double* places,
                         double* __restrict products) {
  double starts[chain_points];
  double masses[chain_points];
  for (std::size_t i = 0; i < chain.dims; ++i) {
    // The first side depends on no draw, so one vector serves every point.
    for (std::size_t at = 0; at < (i == 0 ? lanes : chain_points); at += lanes) {
      Vec mean{};
      for (std::size_t j = 0; j < i; ++j)
        mean += chain.slopes[i * chain.dims + j] * load(places + j * chain_points + at);
      const Vec low = chain.low[i] - mean;
      const Vec high = chain.high[i] - mean;
      const Vec low_tail = chain.low[i] > -infinity ? normal_tail(chain.tail_powers, low) : Vec{};
      const Vec high_tail = chain.high[i] < infinity ? normal_tail(chain.tail_powers, high) : Vec{};
      const Vec start = low < 0 ? low_tail : 1 - low_tail;
      store(starts + at, start);
      store(masses + at, max((high < 0 ? high_tail : 1 - high_tail) - start, Vec{}));
    }
    Vec largest{};
    for (std::size_t at = 0; at < chain_points; at += lanes) {
      store(products + at, i == 0 ? load(masses) : load(masses + at) * load(products + at));
      largest = max(largest, load(products + at));
    }
    if (i + 1 == chain.dims) return;
    if (!any_at_most(-largest, -negligible)) {
      std::fill_n(products, chain_points, 0.0);
      return;
    }
    for (std::size_t at = 0; at < chain_points; at += lanes) {
      const std::size_t from = i == 0 ? 0 : at;
      const Vec mass = load(masses + from);
      // Folding each unit interval in half makes the integrand periodic, which a lattice rule needs.
      const Vec share = abs(2 * abs(load(places + i * chain_points + at) - 1) - 1);
      store(places + i * chain_points + at, normal_quantile(chain.quantile_powers, load(starts + from) + share * mass));
    }
  }
}
