// The vector loops' elementary functions against the standard library in long double.
#include <cmath>
#include <numbers>
#include <parzen/detail/simd/normal_chain.hpp>
#include <parzen/detail/simd/profiles.hpp>
#include <vector>

#include "check.hpp"

namespace {

using namespace parzen::detail;

/// The steps are no multiple of a sixteenth, so they meet every entry of the table at many fractions.
template <std::size_t Degree>
void decay_is_within(double tolerance) {
  std::vector<double> r2(2 * max_lanes, infinity);
  const RowValues row{r2.data(), nullptr, r2.size()};
  for (double exponent = 0; exponent < 1300; exponent += 0.0731) {
    r2[0] = exponent;
    double sum = 0;
    dispatch([&](auto isa) { sum_decay<Degree, false>(isa, RowSet::of(row), 0, 1, &sum); });
    check::near(static_cast<double>(sum / std::exp2(decay_boost - static_cast<long double>(exponent))), 1, tolerance);
  }
}

void exponentials() {
  decay_is_within<5>(1.1e-7);
  decay_is_within<7>(5.7e-11);
  decay_is_within<10>(7e-16);
}

/// With an open first side, the chain's draws are the quantiles of its folded places.
void quantiles() {
  const double low[] = {-infinity, -infinity};
  const double high[] = {infinity, infinity};
  const double slopes[4] = {};
  const Chain chain{2, low, high, slopes, NormalTailSeries::powers().data(), NormalQuantileSeries::powers().data()};
  for (int power = 1; power <= 50; ++power) {
    std::vector<double> shares;
    std::vector<double> places;
    for (std::size_t i = 0; i < chain_points; ++i) {
      const double tail = std::ldexp(std::round(std::ldexp(1 - static_cast<double>(i) / 64, 51 - power)), -51);
      shares.push_back(i % 2 == 0 ? tail : 1 - tail);
      places.push_back((1 - shares.back()) / 2);
    }
    std::vector<double> products(chain_points);
    dispatch([&](auto isa) { chain_masses(isa, chain, 0, places.data(), products.data()); });
    for (std::size_t i = 0; i < chain_points; ++i) {
      const long double t = i % 2 == 0 ? -places[i] : places[i];
      const long double tail = std::erfc(t / std::numbers::sqrt2_v<long double>) / 2;
      const long double miss = (tail - std::min(shares[i], 1 - shares[i])) / (normal_peak * std::exp(-t * t / 2));
      check::near(static_cast<double>(miss), 0, 1e-13);
    }
  }
}

}  // namespace

int main() { return check::run({exponentials, quantiles}); }
