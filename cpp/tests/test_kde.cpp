// The engines against a long-double direct sum, on sizes around the vector and tile edges and on extreme values.
#include <algorithm>
#include <array>
#include <parzen/grid.hpp>
#include <parzen/kde.hpp>
#include <parzen/standard_error.hpp>
#include <random>
#include <vector>

#include "check.hpp"

namespace {

using parzen::Bandwidth;
using parzen::Kde;
using parzen::Kernel;
using parzen::Points;
using parzen::Sample;
using parzen::Shape;
using parzen::detail::Engine;

constexpr std::size_t nobody = -1;

long double log_profile(Shape shape, long double r) {
  if (shape == Shape::gaussian) return -r * r / 2;
  if (shape == Shape::exponential) return -r;
  if (r >= 1) return -INFINITY;
  if (shape == Shape::triangular) return std::log(1 - r);
  if (shape == Shape::cosine) return std::log(std::cos(std::numbers::pi_v<long double> * r / 2));
  return (shape == Shape::epanechnikov ? 1
          : shape == Shape::biweight   ? 2
          : shape == Shape::triweight  ? 3
                                       : 0) *
         std::log(1 - r * r);
}

double direct_logpdf(const Kde& kde, const double* point, std::size_t left_out = nobody) {
  const Sample& sample = kde.sample();
  const std::size_t d = kde.dims();
  std::vector<long double> logs;
  std::vector<long double> u(d);
  long double mass = 0;
  for (std::size_t i = 0; i < sample.size(); ++i) {
    if (i == left_out) continue;
    long double r2 = 0;
    for (std::size_t j = 0; j < d; ++j) {
      u[j] = static_cast<long double>(point[j]) - sample.points()[i][j];
      for (std::size_t k = 0; k < j; ++k) u[j] -= kde.bandwidth().factor(j, k) * u[k];
      u[j] /= kde.bandwidth().factor(j, j);
      r2 = kde.kernel().shape() == Shape::box ? std::max(r2, 4 * u[j] * u[j]) : r2 + u[j] * u[j];
    }
    logs.push_back(log_profile(kde.kernel().shape(), std::sqrt(r2)) + std::log(sample.mass(i)));
    mass += sample.mass(i);
  }
  const long double top = *std::max_element(logs.begin(), logs.end());
  if (top < -1e307) return -INFINITY;
  double sum = 0;
  for (const long double term : logs) sum += term - top > -50 ? std::exp(static_cast<double>(term - top)) : 0;
  return static_cast<double>(top + std::log(sum / mass)) - kde.bandwidth().log_det() - kde.kernel().log_volume(d);
}

struct Generator {
  std::mt19937_64 random{7};

  double uniform() { return static_cast<double>(random() >> 11) * 0x1p-53; }
  template <class T>
  T one_of(std::initializer_list<T> choices) {
    return choices.begin()[random() % choices.size()];
  }

  std::vector<double> values(std::size_t count, double unit, double offset, bool tied) {
    std::vector<double> result(count);
    for (double& value : result) {
      const double heavy_tailed = std::tan(3.1 * (uniform() - 0.5));
      value = unit * (offset + (tied ? std::round(heavy_tailed) : heavy_tailed));
    }
    if (random() % 4 == 0) result[random() % count] = unit * one_of({1e9, -1e15, 1e60});
    return result;
  }

  Bandwidth bandwidth(std::size_t d, double h) {
    if (random() % 2 == 0) return Bandwidth::isotropic(h, d);
    std::vector<double> matrix(d * d, 0.4 * h * h);
    for (std::size_t k = 0; k < d; ++k) matrix[k * d + k] = h * h * (1 + uniform());
    return Bandwidth::full(matrix, d);
  }
};

void check_log(double value, double right, double rtol) { check::near(value, right, rtol + 1e-14 * std::abs(right)); }

void engines_keep_the_tolerance() {
  Generator make;
  for (int round = 0; round < 150; ++round) {
    const auto n = make.one_of<std::size_t>({2, 3, 7, 8, 9, 15, 16, 17, 127, 129, 255, 256, 257, 513, 700});
    const auto m = make.one_of<std::size_t>({1, 2, 5, 6, 7, 13, 47, 49, 255, 257});
    const auto d = make.one_of<std::size_t>({1, 1, 2, 2, 3, 4, 9});
    const double unit = make.one_of({1e-120, 1.0, 1.0, 1e80});
    const double offset = make.one_of({0.0, 0.0, 1e9});
    const std::vector<double> rows = make.values(n * d, unit, offset, round % 5 == 0);
    const std::vector<double> queries = make.values(m * d, unit, offset, false);
    std::vector<double> weights(round % 3 == 0 ? n : 0);
    for (double& weight : weights) weight = std::exp(-600 * std::pow(make.uniform(), 8));
    const Shape shape = round % 2 == 0 ? Shape::gaussian : static_cast<Shape>(round / 2 % 9);
    const double rtol = make.one_of({1e-9, 1e-6, 1e-3});
    const Kde kde(
        Sample(Points(rows, d), weights), make.bandwidth(d, unit * make.one_of({0.371, 2.13, 41.7})),
        {.kernel = shape, .rtol = rtol, .engine = make.one_of({Engine::tiles, Engine::tree, Engine::lattice})});
    const std::vector<double> logs = kde.logpdf(Points(queries, d));
    const std::vector<double> scores = kde.loo_logpdf();
    for (const std::size_t i : {std::size_t{0}, m / 2, m - 1})
      check_log(logs[i], direct_logpdf(kde, &queries[i * d]), rtol);
    check_log(scores[n - 1], direct_logpdf(kde, &rows[(n - 1) * d], n - 1), rtol);
  }
}

void grids_match_points() {
  Generator make;
  for (int round = 0; round < 27; ++round) {
    const auto d = make.one_of<std::size_t>({1, 2, 3});
    const std::vector<double> rows = make.values((d == 1 ? 5000 : 40) * d, 1, 0, false);
    const Kde kde(Sample(Points(rows, d)), make.bandwidth(d, 1.7),
                  {.kernel = static_cast<Shape>(round % 9), .engine = Engine::lattice});
    const std::vector<parzen::GridAxis> axes(d, {-0.31, 2, make.one_of<std::size_t>({2, 7, 8, 9, 17})});
    const std::vector<double> grid = parzen::grid_pdf(kde, axes);
    const double peak = *std::max_element(grid.begin(), grid.end());
    check::near(grid.front(), std::exp(direct_logpdf(kde, std::vector<double>(d, -0.31).data())), 1e-6 * peak);
    check::near(grid.back(), std::exp(direct_logpdf(kde, std::vector<double>(d, 2).data())), 1e-6 * peak);
  }
}

/// The shortcuts for images, standard errors and grids, against the same estimate summed exactly by tiles.
void limited_domains_keep_the_tolerance() {
  Generator make;
  for (int round = 0; round < 60; ++round) {
    const auto d = make.one_of<std::size_t>({1, 1, 2, 2, 3, 5});
    const auto n = make.one_of<std::size_t>({3, 9, 130, 257});
    std::vector<double> rows = make.values(n * d, 0.1, 0, round % 5 == 0);
    for (std::size_t i = 0; i < n; ++i) rows[i * d] = i < 2 ? static_cast<double>(i) : make.uniform();
    std::vector<parzen::Extent> extents(d);
    extents[0] = make.one_of<parzen::Extent>({{.low = 0}, {.high = 1}, {0, 1}, {0, 1, true}});
    const Shape shape = round % 2 == 0 ? Shape::gaussian : static_cast<Shape>(round / 2 % 9);
    const Bandwidth bandwidth = make.bandwidth(d, make.one_of({0.04, 0.2, 0.5}));
    parzen::KdeOptions options{.kernel = shape, .domain = parzen::Domain(extents), .engine = Engine::lattice};
    for (std::size_t i = 0; i < n && round % 3 == 0; ++i) options.adaptation.scales.push_back(i % 2 == 0 ? 1 : 1.5);
    const Kde kde(Sample(Points(rows, d)), bandwidth, options);
    options.engine = Engine::tiles;
    options.rtol = 0;
    const Kde exact(kde.sample(), bandwidth, options);
    const Points points = Points(rows, d).rows(0, 3);
    const std::array<parzen::RowIndex, 3> left_out{0, 1, 2};
    std::array<double, 3> found{};
    std::array<double, 3> right{};
    kde.logpdf_without(points, left_out, found);
    exact.logpdf_without(points, left_out, right);
    for (std::size_t i = 0; i < 3; ++i) check_log(found[i], right[i], 1e-6);
    parzen::standard_error(kde, points, found);
    parzen::standard_error(exact, points, right);
    for (std::size_t i = 0; i < 3; ++i) check::near(found[i], right[i], 1e-4 * right[i]);
    if (d > 2) continue;
    const std::vector<parzen::GridAxis> axes(d, {0, 1, 3});
    const std::vector<double> grid = parzen::grid_pdf(kde, axes);
    const double peak = *std::max_element(grid.begin(), grid.end());
    check::near(grid.front(), exact.pdf(Points(std::vector<double>(d, 0), d))[0], 1e-6 * peak);
  }
}

/// One source cannot average its errors away, so it tests the mesh's own bound.
void the_exponential_mesh_keeps_its_bound() {
  Generator make;
  for (int round = 0; round < 8; ++round) {
    const std::size_t d = round < 7 ? 2 : 3;
    std::vector<double> rows;
    const std::vector<double> source{make.uniform(), make.uniform(), make.uniform()};
    for (int copy = 0; copy < (d == 2 ? 3000 : 40000); ++copy)
      rows.insert(rows.end(), source.data(), source.data() + d);
    const Kde kde(Sample(Points(rows, d)), make.bandwidth(d, 1), {.kernel = Shape::exponential});
    const Kde one(Sample(Points(source.data(), 1, d)), kde.bandwidth(), {.kernel = Shape::exponential});
    const std::size_t size = d == 2 ? 31 : 17;
    const double end = d == 2 ? make.one_of({2.0, 6.0, 15.0}) : 12;
    const std::vector<std::vector<double>> axes(d, parzen::GridAxis{-end, end, size}.nodes());
    const parzen::detail::Layer& layer = kde.mixture().layers()[0];
    const double factor = std::exp(layer.log_factor);
    std::vector<double> grid(d == 2 ? size * size : size * size * size);
    const double bound =
        factor * parzen::detail::ExponentialGrid(layer.sum.geometry(), axes, 22, 1e-4, 0).add(factor, grid);
    check::that(bound > 0, "the mesh is used");
    for (std::size_t node = 0; node < grid.size(); ++node) {
      const std::array point{axes[0][node / (grid.size() / size)], axes[1][node / (d == 2 ? 1 : size) % size],
                             axes[0][node % size]};
      check::near(grid[node], std::exp(direct_logpdf(one, point.data())), bound);
    }
  }
}

/// The lattice's whole error bound rests on this one, for a single pair.
template <std::size_t Width>
void stencil_keeps_its_bound() {
  const auto weight = [](double t, std::size_t node) {
    double value = 0;
    for (std::size_t p = Width; p-- > 0;) value = value * t + parzen::detail::spline<Width>[p][node];
    return value;
  };
  for (const double error : {1e-1, 1e-3, 1e-6, 1e-9}) {
    for (const double depth : {3.0, 7.0, 16.0}) {
      if (Width == 4 && error < 1e-6) continue;
      const auto stencil = parzen::detail::Stencil::within(Width, error, depth, 1);
      const std::vector<double> taps = stencil.taps(std::log(error / 1000) - depth * depth / 2, 0);
      for (std::size_t cells = 0; cells < taps.size(); cells += 1 + taps.size() / 20) {
        for (const auto& [from, to] : {std::pair(0.0, 0.0), {-0.5, -0.5}, {0.25, 0.25}, {-0.5, 0.3}}) {
          double pair = 0;
          for (std::size_t at = 0; at < Width * Width; ++at) {
            const std::size_t gap = std::max(cells + at % Width, at / Width) - std::min(cells + at % Width, at / Width);
            if (gap < taps.size()) pair += weight(from, at / Width) * taps[gap] * weight(to, at % Width);
          }
          const double right = std::exp(-std::pow((static_cast<double>(cells) + to - from) * stencil.step, 2) / 2);
          check::near(pair, right, error * (right + std::exp(-depth * depth / 2)));
        }
      }
    }
  }
}

void takes_a_functor_as_kernel() {
  const std::vector<double> rows{0, 1, 3};
  const Kernel parabola = Kernel::radial([](double r) { return std::max(0.0, 5 - 5 * r * r); });
  const Kde kde(Sample{Points(rows)}, Bandwidth::isotropic(1, 1), {.kernel = parabola});
  check::near(kde.pdf(Points(std::vector{0.5}))[0], 0.375, 1e-12);
  check::throws([] { Kernel::radial([](double r) { return 1 - r; }); });
}

void refuses_bad_input() {
  const std::vector<double> rows{0, 1, 2, 3};
  const Sample sample(Points(rows, 2));
  const Kde kde(sample, Bandwidth::isotropic(1, 2));
  check::throws([&] { Points(rows, 3); });
  check::throws([&] { Sample(Points(std::vector<double>{0, NAN})); });
  check::throws([&] { Sample(Points(rows), std::vector<double>{1, 1}); });
  check::throws([&] { Kde(sample, Bandwidth::isotropic(1, 3)); });
  check::throws([&] { Kde(sample, Bandwidth::isotropic(1, 2), {.rtol = NAN}); });
  check::throws([&] { kde.pdf(Points(rows)); });
  check::throws([&] { parzen::grid_pdf(kde, std::vector<parzen::GridAxis>(2, {0, 1, 1'000'000})); });
}

void a_failure_in_a_thread_reaches_the_caller() {
  const auto fail = [](std::size_t task, std::size_t) {
    if (task % 2 == 1) throw std::bad_alloc();
  };
  check::throws<std::bad_alloc>([&] { parzen::detail::parallel_for(64, 1e9, fail); });
}

}  // namespace

int main() {
  return check::run({engines_keep_the_tolerance, grids_match_points, limited_domains_keep_the_tolerance,
                     the_exponential_mesh_keeps_its_bound, stencil_keeps_its_bound<4>, stencil_keeps_its_bound<8>,
                     stencil_keeps_its_bound<12>, stencil_keeps_its_bound<16>, takes_a_functor_as_kernel,
                     refuses_bad_input, a_failure_in_a_thread_reaches_the_caller});
}
