// Chooses a bandwidth for two clusters of points, and evaluates the estimate at points and on a grid.
#include <cmath>
#include <iostream>
#include <numbers>
#include <numeric>
#include <parzen/parzen.hpp>
#include <random>
#include <vector>

int main() {
  std::mt19937_64 random(1);
  std::normal_distribution<double> normal;
  std::vector<double> rows;  // x, y, x, y, ...
  for (int i = 0; i < 20'000; ++i) rows.insert(rows.end(), {normal(random) + (i % 2 == 0 ? 0 : 8), normal(random)});

  const parzen::Sample sample(parzen::Points(rows, 2));  // a view: `rows` must outlive the estimate
  const parzen::Kde kde(sample, parzen::select_bandwidth(sample).bandwidth);

  const std::vector<double> queries{0, 0, 100, 100};
  const std::vector<double> logs = kde.logpdf(parzen::Points(queries, 2));

  const std::vector<parzen::GridAxis> axes = parzen::covering_axes(kde);
  const std::vector<double> grid = parzen::grid_pdf(kde, axes);
  double mass = std::accumulate(grid.begin(), grid.end(), 0.0);
  for (const auto& [low, high, size] : axes) mass *= (high - low) / static_cast<double>(size - 1);

  std::cout << "instruction set: " << parzen::config().isa << "\nbandwidth: " << kde.bandwidth().per_axis()[0]
            << "\ndensity at a centre: " << std::exp(logs[0]) << "\nlog-density far away: " << logs[1]
            << "\nmass on the grid: " << mass << '\n';
  const double truth = 0.5 / (2 * std::numbers::pi);
  return std::abs(std::exp(logs[0]) / truth - 1) < 0.15 && std::isfinite(logs[1]) && std::abs(mass - 1) < 1e-4 ? 0 : 1;
}
