// Times the core as an embedding program sees it. bench/embedded.py compiles and runs it.
// Usage: embedded FILE DIMS H, where FILE holds rows of doubles. It prints seconds for each job.
#include <chrono>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <parzen/parzen.hpp>
#include <string>
#include <vector>

template <class Job>
void print_best_time(const Job& job) {
  using Clock = std::chrono::steady_clock;
  std::chrono::duration<double> best(1e9);
  for (const auto deadline = Clock::now() + std::chrono::milliseconds(150); Clock::now() < deadline;) {
    const auto start = Clock::now();
    job();
    best = std::min<std::chrono::duration<double>>(best, Clock::now() - start);
  }
  std::cout << best.count() << '\n';
}

int main(int count, char** arguments) {
  if (count != 4) return 2;
  std::vector<double> rows(std::filesystem::file_size(arguments[1]) / sizeof(double));
  std::ifstream(arguments[1], std::ios::binary)
      .read(reinterpret_cast<char*>(rows.data()), static_cast<std::streamsize>(rows.size() * sizeof(double)));
  const parzen::Points points(rows, std::stoul(arguments[2]));
  const auto bandwidth = parzen::Bandwidth::isotropic(std::stod(arguments[3]), points.dims());
  const parzen::Points few = points.rows(0, std::min<std::size_t>(points.size(), 1000));
  std::vector<double> result(points.size());

  print_best_time([&] { parzen::Kde(parzen::Sample(points), bandwidth).loo_logpdf(result); });
  print_best_time(
      [&] { parzen::Kde(parzen::Sample(points), bandwidth, {.kernel = parzen::Shape::biweight}).pdf(few); });
  print_best_time([&] { parzen::select_bandwidth(parzen::Sample(points), "auto", {.wants_curve = false}); });
  print_best_time([&] { parzen::Histogram(points, parzen::Bins{parzen::BinCount{10}}); });
}
