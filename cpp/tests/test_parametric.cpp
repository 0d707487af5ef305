#include <algorithm>
#include <cmath>
#include <numbers>
#include <parzen/bernoulli.hpp>
#include <parzen/gaussian.hpp>
#include <random>
#include <vector>

#include "check.hpp"

namespace {

using namespace parzen;

void fill_normal(std::span<double> out) {
  static std::mt19937_64 generator(1);
  std::normal_distribution<double> normal;
  for (double& x : out) x = normal(generator);
}

void gaussian_of_every_size() {
  for (const std::size_t d : {1, 2, 3, 4, 5, 9}) {
    for (const std::size_t n : {15, 16, 17, 79, 80, 81, 161, 9001}) {
      std::vector<double> rows(n * d);
      fill_normal(rows);
      const Points points(rows, d);
      const Gaussian normal{Sample(points)};
      std::vector<double> covariance(d * d);
      normal.covariance(covariance);
      for (std::size_t at = 0; at < d * d; ++at) {
        double sum = 0;
        for (std::size_t i = 0; i < n; ++i) {
          sum += (points[i][at / d] - normal.mean()[at / d]) * (points[i][at % d] - normal.mean()[at % d]);
        }
        check::near(covariance[at], sum / static_cast<double>(n), 1e-13);
      }
      // At the maximum of the likelihood, the mean squared Mahalanobis distance is d.
      std::vector<double> logs(n);
      std::vector<double> peak(1);
      normal.logpdf(points, logs);
      normal.logpdf(Points(normal.mean(), d), peak);
      double sum = 0;
      for (const double value : logs) sum += 2 * (peak[0] - value);
      check::near(sum / static_cast<double>(n), static_cast<double>(d), 1e-11);
      normal.sample(fill_normal, rows);
      if (n > 9000) check::near(Gaussian(Sample(points)).deviation()[d - 1], normal.deviation()[d - 1], 0.04);
    }
  }
}

void gaussian_of_extreme_scale() {
  for (const double scale : {1e-300, 1.0, 1.7e308}) {
    const std::vector<double> rows{-scale, -1, -scale, 1, scale, -1, scale, 1};
    std::vector<double> logs(4);
    Gaussian(Sample(Points(rows, 2))).logpdf(Points(rows, 2), logs);
    check::near(logs[3], -1 - std::log(2 * std::numbers::pi) - std::log(scale), 1e-12);
  }
}

void bernoulli_of_every_size() {
  for (const std::size_t n : {1, 7, 8, 9, 79, 80, 81, 9001}) {
    std::vector<double> rows(3 * n);
    for (std::size_t i = 0; i < n; ++i) rows[3 * i + 1] = 1;
    rows.back() = 1;
    const Points points(rows, 3);
    const Bernoulli coins{Sample(points)};
    std::vector<double> probabilities(n);
    coins.pdf(points, probabilities);
    check::near(probabilities.back(), 1 / static_cast<double>(n), 1e-15);
    const std::vector<unsigned char> bytes(rows.begin(), rows.end());
    check::that(std::ranges::equal(Bernoulli(Columns(bytes.data(), n, 3)).p(), coins.p()), "bytes count as doubles do");
    check::that(Bernoulli(Column(bytes.data() + 2, n, 3)).p()[0] == coins.p()[2], "so does a strided column");
    coins.sample([](std::span<double> out) { std::ranges::fill(out, 0.0); }, rows);
    check::that(rows[0] == 0 && rows[1] == 1 && rows[2] == 1, "only a possible outcome is drawn");
  }
}

void bad_arguments() {
  const std::vector<double> rows{0, 0, 1, 2, 2, 4};
  const Sample line(Points(rows, 2));
  check::throws<ColumnError>([&] { Gaussian{line}; });
  check::throws<ColumnError>([&] { Bernoulli{line}; });
  check::throws([] { Gaussian({0, 0}, {1, 1}, {1, 2, 2, 1}); });
  check::throws([] { Bernoulli({0.5}, {0.6}); });
  std::vector<double> out(3);
  const Gaussian normal(line, Covariance::diagonal);
  check::throws([&] { normal.pdf(Points(rows, 3), out); });
  check::throws([&] { normal.sample(fill_normal, out); });
  check::throws([&] { normal.marginal(std::vector<std::size_t>{2}); });
}

}  // namespace

int main() {
  return check::run({gaussian_of_every_size, gaussian_of_extreme_scale, bernoulli_of_every_size, bad_arguments});
}
