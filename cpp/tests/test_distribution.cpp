#include <array>
#include <cmath>
#include <numbers>
#include <parzen/levels.hpp>
#include <parzen/probability.hpp>
#include <parzen/standard_error.hpp>
#include <vector>

#include "check.hpp"

namespace {

using parzen::Bandwidth;
using parzen::Domain;
using parzen::Kde;
using parzen::Points;
using parzen::Sample;

double normal_cdf(double x) { return std::erfc(-x / std::numbers::sqrt2) / 2; }

void half_normal() {
  const Kde kde(Sample::owning({0.0}, 1), Bandwidth::isotropic(1, 1), {.domain = Domain({{.low = 0}})});
  const std::array x{-1.0, 0.0, 1.0, 10.0};
  check::near(kde.pdf(Points(x))[0], 0, 0);
  check::near(kde.pdf(Points(x))[1], std::sqrt(2 / std::numbers::pi), 1e-6);
  const parzen::Cumulative cumulative(kde);
  std::array<double, 4> result{};
  cumulative.sf(x, result);
  check::near(result[3] / (2 * normal_cdf(-10)), 1, 1e-6);
  cumulative.ppf(std::array{0.0, 0.5, 0.95, 1.0}, result);
  check::near(result[2], 1.959963984540054, 1e-6);
  check::throws([&] { cumulative.cdf(x, std::span(result).first(2)); });

  const double level = parzen::levels(kde, std::array{0.95}, parzen::ShareOf::estimate)[0];
  const auto intervals = parzen::intervals_above(kde, level);
  check::that(intervals.size() == 1 && intervals[0].first == 0, "one interval from the bound");
  check::near(intervals[0].second, 1.96, 1e-3);

  double mean = 0;
  for (const double draw : parzen::Sampler(kde).draw(1, 100'000)) mean += draw / 100'000;
  check::near(mean, std::sqrt(2 / std::numbers::pi), 0.008);
}

void correlated_normal() {
  const Kde kde(Sample::owning({0, 0}, 2), Bandwidth::full(std::array{1.0, 0.5, 0.5, 1.0}, 2));
  std::array<double, 1> result{};
  parzen::probability(kde, Points(std::array{0.0, 0.0}, 2), Points(std::array{99.0, 99.0}, 2), result);
  check::near(result[0], 1.0 / 3, 1e-4);
  const std::array<std::size_t, 1> first{0};
  parzen::Cumulative(parzen::conditional(kde, first, std::array{2.0})).cdf(std::array{0.0}, result);
  check::near(result[0], normal_cdf(-1 / std::sqrt(0.75)), 1e-6);
  parzen::Cumulative(parzen::marginal(kde, first)).cdf(std::array{1.0}, result);
  check::near(result[0], normal_cdf(1), 1e-6);
}

/// Equal correlations of a half give an orthant the mass 1 / (d + 1).
void orthants() {
  for (const std::size_t d : {3, 5, 33}) {
    std::vector<double> matrix(d * d, 0.5);
    for (std::size_t k = 0; k < d; ++k) matrix[k * d + k] = 1;
    const std::vector<double> origin(d, 0.0);
    const Kde kde(Sample(Points(origin, d)), Bandwidth::full(matrix, d));
    std::array<double, 1> result{};
    parzen::probability(kde, Points(origin, d), Points(std::vector(d, 99.0), d), result, 1e-3);
    check::near(result[0], 1 / static_cast<double>(d + 1), 1e-3);
  }
}

void error_of_a_box_is_binomial() {
  const Kde kde(Sample::owning({0, 0.1, 5, 6}, 1), Bandwidth::isotropic(1, 1), {.kernel = parzen::Shape::box});
  std::array<double, 1> result{};
  parzen::standard_error(kde, Points(std::array{0.0}), result);
  check::near(result[0], std::sqrt(0.25 / 3), 1e-9);
}

void bad_domains() {
  check::throws([] { Domain({{.low = 1, .high = 0}}); });
  check::throws([] { Kde(Sample::owning({-1.0}, 1), Bandwidth::isotropic(1, 1), {.domain = Domain({{.low = 0}})}); });
  check::throws([] { Kde(Sample::owning({1, 1}, 2), Bandwidth::isotropic(1, 2), {.domain = Domain({{.low = 0}})}); });
}

}  // namespace

int main() { return check::run({half_normal, correlated_normal, orthants, error_of_a_box_is_binomial, bad_domains}); }
