#include <algorithm>
#include <parzen/adapt.hpp>
#include <parzen/select.hpp>
#include <random>
#include <vector>

#include "check.hpp"

namespace {

using namespace parzen;

std::vector<double> normals(std::size_t count) {
  std::mt19937_64 engine(1);  // NOLINT(cert-msc51-cpp)
  std::normal_distribution<double> normal;
  std::vector<double> values(count);
  for (double& value : values) value = normal(engine);
  return values;
}

void sorting_agrees_with_the_standard_library() {
  for (const std::size_t n : {1U, 30U, 5000U, 100'000U}) {
    for (const auto distort : {+[](double x) { return x; }, +[](double x) { return std::round(x); },
                               +[](double x) { return std::exp(100 * x); }, +[](double x) { return 3e307 * x; }}) {
      std::vector<double> values = normals(n);
      std::transform(values.begin(), values.end(), values.begin(), distort);
      std::vector<double> sorted(n);
      detail::sort_into<double>(values, sorted);
      std::sort(values.begin(), values.end());
      check::that(sorted == values, "sorted");
    }
  }
}

void selection_agrees_with_sorting() {
  for (const std::size_t n : {1, 33, 200, 3001}) {
    for (const double step : {1e-9, 0.3, 3.0, 100.0}) {  // from no ties to nothing else
      std::vector<double> values = normals(n);
      for (double& value : values) value = std::round(value / step);
      std::vector<double> sorted = values;
      std::ranges::sort(sorted);
      for (const std::size_t place : {std::size_t{0}, n / 4, n / 2, n * 9 / 10, n - 1}) {
        for (std::vector<double> copy : {values, sorted, std::vector(sorted.rbegin(), sorted.rend())}) {
          detail::select_in_place(copy, place);
          std::ranges::sort(std::span(copy).first(place));
          std::ranges::sort(std::span(copy).subspan(place + 1));
          check::that(copy == sorted, "the values are parted at the place");
        }
      }
    }
  }
}

void pair_means_agree_with_direct_sums() {
  std::vector<double> values = normals(300);
  for (double& value : values) value = std::fmod(std::abs(value), 2);
  const detail::SortedColumn column = detail::sorted_column(Sample(Points(values)), 0);
  for (const Extent extent : {Extent{}, Extent{0, detail::infinity}, Extent{0, 2}, Extent{0, 2, true}}) {
    detail::PairMeans means(column, extent, 0.3);
    for (const double sigma : {0.3, 0.11, 0.004}) {
      const Kde kde(Sample(Points(values)), Bandwidth::isotropic(sigma, 1), {.rtol = 0, .domain = Domain({extent})});
      const std::vector<double> densities = kde.pdf(Points(values));
      check::near(means(sigma, 0, sigma) / sigma / std::accumulate(densities.begin(), densities.end(), 0.0), 1.0 / 300,
                  1e-7);
    }
  }
}

void the_gradient_agrees_with_differences() {
  const std::vector<double> values = normals(3 * 37);
  std::vector<double> repeats(37, 1);
  repeats[5] = 3;
  const Sample sample(Points(values, 3), {}, repeats);
  const Bandwidth bandwidth = Bandwidth::full(std::vector{0.5, 0.1, 0.0, 0.1, 0.4, -0.1, 0.0, -0.1, 0.7}, 3);
  const auto factor = detail::Square::lower(3, true, [&](auto i, auto j) { return bandwidth.factor(i, j); });
  for (const auto& criterion :
       {detail::Criterion::leave_one_out(sample, {}, {}), detail::Criterion::least_squares(sample, {}, -3),
        detail::Criterion::holdout(sample, {}, {}, detail::Splitter(sample, 0.3, 1), 3)}) {
    const detail::Slope exact = criterion.slope(bandwidth, true);
    const detail::Slope rough =
        detail::numerical_slope([&](const auto& trial) { return criterion.score(detail::bandwidth_from(trial)); },
                                factor, {detail::Freedom::full, 3});
    check::near(exact.score, rough.score, 1e-8);
    for (std::size_t i = 0; i < 3; ++i) {
      for (std::size_t j = 0; j <= i; ++j) check::near(exact.gradient(i, j), rough.gradient(i, j), 1e-3);
    }
  }
}

void the_public_calls_work_together() {
  const std::vector<double> values = normals(2000);
  const Sample sample(Points(values, 2));
  const Bandwidth bandwidth = select_bandwidth(sample).bandwidth;
  check::near(bandwidth.per_axis()[0], 0.316, 0.07);
  const Kde kde(sample, bandwidth, {.adaptation = choose_adaptation(sample, bandwidth)});
  const std::vector<double> origin{0, 0};
  check::near(kde.pdf(Points(origin, 2))[0], 0.159, 0.025);
  check::throws([&] { select_bandwidth(sample, "sheather-jones"); });
  check::throws<ConstantColumn>([&] { select_bandwidth(Sample(Points(origin))); });
}

}  // namespace

int main() {
  return check::run({sorting_agrees_with_the_standard_library, selection_agrees_with_sorting,
                     pair_means_agree_with_direct_sums, the_gradient_agrees_with_differences,
                     the_public_calls_work_together});
}
