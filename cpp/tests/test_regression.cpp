#include <cmath>
#include <parzen/regression_bandwidth.hpp>
#include <vector>

#include "check.hpp"

namespace {

using parzen::Bandwidth;
using parzen::KernelRegression;
using parzen::Points;
using parzen::Sample;

void predicts_weighted_means() {
  const std::vector<double> x{0, 1, 3};
  const std::vector<double> y{2, 4, 8};
  const KernelRegression smooth(Sample{Points(x)}, Points(y), Bandwidth::isotropic(1, 1), {.rtol = 0});
  const std::vector<double> at{1, 1e4, NAN};
  const std::vector<double> means = smooth.predict(Points(at));
  const double near = std::exp(-0.5);
  const double far = std::exp(-2);
  check::near(means[0], (2 * near + 4 + 8 * far) / (near + 1 + far), 1e-14);
  check::near(means[1], 8, 0);
  check::that(std::isnan(means[2]), "NaN gives NaN");
  check::near(smooth.loo_predict()[1], (2 * near + 8 * far) / (near + far), 1e-14);

  const KernelRegression local(Sample{Points(x)}, Points(y), Bandwidth::isotropic(1.5, 1), {parzen::Shape::tophat});
  check::near(local.predict(Points(at))[0], 3, 1e-14);
  check::near(local.predict(Points(at))[1], 14.0 / 3, 1e-14);
}

void slopes_match_differences() {
  std::vector<double> x;
  std::vector<double> y;
  for (int i = 0; i < 300; ++i) {
    x.insert(x.end(), {std::sin(i), std::sin(2.3 * i), std::cos(0.77 * i)});
    y.insert(y.end(), {std::sin(i) + std::sin(i * i), 1e3 * std::sin(2.3 * i)});
  }
  const parzen::detail::RegressionError error(Sample(Points(x, 3)), Points(y, 2), 300);
  const std::vector<double> h{0.2, 0.3, 0.5};
  std::vector<double> slopes(3);
  check::near(error.with_slopes(Bandwidth::diagonal(h), slopes), error(Bandwidth::diagonal(h), {}), 1e-6);
  for (std::size_t k = 0; k < 3; ++k) {
    const auto at = [&](double shift) {
      std::vector<double> moved = h;
      moved[k] *= std::exp(shift);
      return error(Bandwidth::diagonal(moved), {});
    };
    check::near(slopes[k], (at(0.01) - at(-0.01)) / 0.02, 1e-4);
  }
}

void refuses_bad_input() {
  const std::vector<double> x{0, 1};
  const std::vector<double> gap{0, NAN};
  const Sample sample{Points(x)};
  check::throws([&] { KernelRegression(sample, Points(gap), Bandwidth::isotropic(1, 1)); });
  check::throws([&] { KernelRegression(sample, Points(x), Bandwidth::isotropic(1, 2)); });
  check::throws([&] { KernelRegression(sample, Points(x), Bandwidth::isotropic(1, 1)).predict(Points(x, 2)); });
  check::throws([&] { parzen::select_regression_bandwidth(sample, Points(x, 2)); });
}

}  // namespace

int main() { return check::run({predicts_weighted_means, slopes_match_differences, refuses_bad_input}); }
