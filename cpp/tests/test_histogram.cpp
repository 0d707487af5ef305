#include <algorithm>
#include <cstdint>
#include <limits>
#include <map>
#include <parzen/histogram.hpp>
#include <random>
#include <vector>

#include "check.hpp"

namespace {

using namespace parzen;
using Cell = std::vector<std::uint32_t>;

constexpr double largest = std::numeric_limits<double>::max();
constexpr double inf = std::numeric_limits<double>::infinity();

std::mt19937_64& generator() {
  static std::mt19937_64 engine(1);
  return engine;
}

double uniform() { return std::uniform_real_distribution<double>()(generator()); }

/// Compares every cell with a binary search for each row.
template <class T>
void check_counts(const Histogram& histogram, const std::vector<T>& rows, const std::vector<double>& weights = {}) {
  const std::size_t d = histogram.dims();
  std::map<Cell, double> right;
  double outside = 0;
  for (std::size_t i = 0; i < rows.size() / d; ++i) {
    Cell cell;
    for (std::size_t k = 0; k < d; ++k) {
      const auto edges = histogram.edges(k);
      const auto x = static_cast<double>(rows[i * d + k]);
      if (x < edges.front() || x > edges.back()) break;
      cell.push_back(
          static_cast<std::uint32_t>(std::upper_bound(edges.begin(), edges.end() - 1, x) - edges.begin() - 1));
    }
    (cell.size() == d ? right[cell] : outside) += weights.empty() ? 1 : weights[i];
  }
  const OccupiedCells found = histogram.occupied();
  std::vector<std::uint32_t> bins;
  std::vector<double> counts;
  for (const auto& [cell, count] : right) {
    bins.insert(bins.end(), cell.begin(), cell.end());
    counts.push_back(count);
  }
  check::that(std::ranges::equal(found.bins, bins) && std::ranges::equal(found.counts, counts), "counts");
  check::near(histogram.outside(), outside, 0);
}

template <class T>
void every_size_and_layout() {
  for (const std::size_t d : {1, 2, 3, 4, 5, 12}) {
    for (const std::size_t n : {1, 2, 7, 8, 9, 15, 16, 17, 255, 256, 257, 511, 512, 513, 1024, 1300}) {
      std::vector<T> rows(n * d);
      std::vector<T> columns(n * d);
      std::vector<double> weights(n);
      for (T& x : rows) x = static_cast<T>(uniform() * 21);
      if (n > 1024) rows[600 * d] = 4;  // an edge, amid blocks that are clear of them
      for (std::size_t i = 0; n == 1024 && i < 900 * d; ++i) rows[i] = static_cast<T>(std::floor(rows[i]));
      for (double& weight : weights) weight = 1 + std::floor(uniform() * 9);
      std::vector<Column> views;
      std::vector<Bins> bins;
      for (std::size_t k = 0; k < d; ++k) {
        for (std::size_t i = 0; i < n; ++i) columns[k * n + i] = rows[i * d + k];
        views.emplace_back(&columns[k * n], n);
        bins.push_back({BinCount{3 + k}, 1, 10 + static_cast<double>(3 * k)});
      }
      for (const Columns& data : {Columns(rows.data(), n, d), Columns(views)}) {
        check_counts(Histogram(data, bins), rows);
        check_counts(Histogram(data, bins, {.weights = weights}), rows, weights);
      }
    }
  }
}

void extreme_ranges() {
  const std::vector<double> ends{-largest, -1e308, -1, -1e-310, 0, 1e-320, 1e-300, 0.1, 1, 1 + 1e-13, 1e308, largest};
  for (const double low : ends) {
    for (const double high : ends) {
      if (low >= high) continue;
      for (const std::size_t count : {1, 2, 7, 49}) {
        const Bins bins{BinCount{count}, low, high};
        const Histogram frame(Column(ends), bins);
        std::vector<double> rows = ends;
        for (const double edge : frame.edges(0)) {
          rows.insert(rows.end(), {std::nextafter(edge, -largest), edge, std::nextafter(edge, largest)});
        }
        rows.insert(rows.begin(), 500, low / 3 + high / 3 * 2);
        rows.insert(rows.end(), 300, low / 3 + high / 3 * 2);
        check_counts(Histogram(Column(rows), bins), rows);
      }
    }
  }
}

void every_rule_on_extreme_data() {
  const std::vector<double> values{-largest, -1e300, -3, -5e-324, 0, 5e-324, 1e-310, 1, 2, 2 + 4e-16, 1e17, largest};
  for (int trial = 0; trial < 900; ++trial) {
    const std::size_t d = 1 + generator()() % 2;
    const std::size_t first = generator()() % values.size();
    const std::size_t kinds = 1 + generator()() % (values.size() - first);
    std::vector<double> rows(d * (1 + generator()() % 20));
    for (double& x : rows) x = values[first + generator()() % kinds];
    std::vector<double> weights(rows.size() / d);
    for (double& weight : weights) weight = std::ldexp(1, trial % 2 * static_cast<int>(generator()() % 40));
    const Columns data(Points(rows, d));
    const Histogram histogram(data, Bins{static_cast<BinRule>(trial % 9)}, {.weights = weights});
    check_counts(histogram, rows, weights);
    check::near(histogram.outside(), 0, 0);
    std::vector<double> drawn(3 * d);
    std::vector<double> logs(3);
    histogram.sample([](std::span<double> out) { std::ranges::generate(out, uniform); }, drawn);
    histogram.logpdf(Points(drawn, d), logs);
    check::that(std::isfinite(logs[0] + logs[1] + logs[2]), "samples have density");
  }
}

void threads_shifts_and_sums() {
  std::vector<float> rows(200'002);
  for (float& x : rows) x = static_cast<float>(uniform() * uniform());
  const Columns data(rows.data(), rows.size() / 2, 2);
  check_counts(Histogram(data), rows);
  check_counts(Histogram(data, Bins{BinCount{5000}}), rows);
  const Histogram shifted(data, Bins{BinWidth{0.1}}, {.shifts = 3});
  const std::vector<std::size_t> axes{1};
  const Histogram twice = (shifted + Histogram(shifted.state())).marginal(axes);
  std::vector<double> density(twice.cells());
  twice.density(density);
  double integral = 0;
  for (const double value : density) integral += value * 0.1 / 3;
  check::near(integral, 1, 1e-12);
}

void bad_arguments() {
  const std::vector<double> rows{0, 1};
  const Column data(rows);
  const std::vector<double> not_finite{0, inf};
  const std::vector<std::int64_t> inexact{0, std::numeric_limits<std::int64_t>::max()};
  check::throws([&] { Histogram{Column(not_finite)}; });
  check::throws([&] { Histogram{Column(inexact)}; });
  check::throws([&] { Histogram{Column()}; });
  check::throws([&] { Histogram(data, Bins{BinCount{0}}); });
  check::throws([&] { Histogram(data, Bins{BinCount{~std::size_t{0}}}); });
  check::throws([&] { Histogram(data, Bins{BinWidth{5e-324}}); });
  check::throws([&] { Histogram(data, Bins{BinEdges{}}); });
  check::throws([&] { Histogram(data, std::vector<Bins>(2)); });
  check::throws([&] { Histogram(data, Bins{}, {.weights = Column(rows.data(), 1)}); });
  check::throws([&] { Histogram(data, Bins{}, {.shifts = 0}); });
  std::vector<double> out(1);
  check::throws([&] { Histogram(data).pdf(data, out); });
  check::throws([&] { Histogram(data).pdf(Points(rows, 2), out); });
  check::throws([&] { Histogram(data).edges(1); });
}

}  // namespace

int main() {
  return check::run({every_size_and_layout<double>, every_size_and_layout<float>, every_size_and_layout<std::int16_t>,
                     every_size_and_layout<std::int32_t>, every_size_and_layout<std::int64_t>, extreme_ranges,
                     every_rule_on_extreme_data, threads_shifts_and_sums, bad_arguments});
}
