// Times the core as an embedding program sees it. bench/embedded.py compiles and runs it.
// Usage: embedded FOLDER DIMS. Each line of input holds a bandwidth and a job's name; the reply is its seconds.
// The jobs are those of the same names in bench/corner_*.py.
#include <chrono>
#include <filesystem>
#include <fstream>
#include <functional>
#include <iostream>
#include <map>
#include <parzen/parzen.hpp>
#include <string>
#include <vector>

namespace {

using namespace parzen;
using Values = std::vector<double>;
using Jobs = std::map<std::string, std::function<void()>>;

Values read(const std::filesystem::path& file) {
  Values values(std::filesystem::file_size(file) / sizeof(double));
  std::ifstream(file, std::ios::binary)
      .read(reinterpret_cast<char*>(values.data()), static_cast<std::streamsize>(values.size() * sizeof(double)));
  return values;
}

struct Setting {
  Setting(const std::filesystem::path& folder, std::size_t dims)
      : d(dims),
        rows(read(folder / "data")),
        queries(read(folder / "points")),
        weights(read(folder / "weights")),
        outputs(read(folder / "outputs")),
        flags(read(folder / "flags")) {}

  Kde kde(KdeOptions options = {}, std::span<const double> with_weights = {}) const {
    return {Sample(data, with_weights), Bandwidth::isotropic(h, d), std::move(options)};
  }
  Kde within(Extent first) const {
    std::vector<Extent> extents(d);
    extents[0] = first;
    return kde({.domain = Domain(extents)});
  }
  Kde adaptive() const { return kde({.adaptation = choose_adaptation(Sample(data), Bandwidth::isotropic(h, d))}); }

  void grid(const Kde& estimate) const {
    std::vector<GridAxis> axes = covering_axes(estimate);
    for (GridAxis& axis : axes) axis.size = d == 1 ? 1024 : d == 2 ? 128 : 32;
    grid_pdf(estimate, axes);
  }

  std::size_t d;
  Values rows, queries, weights, outputs, flags;
  Points data{rows, d}, points{queries, d};
  double h = 1;
  Values per_row = Values(data.size()), per_point = Values(points.size()), draws = Values(rows.size());
  std::vector<std::size_t> first_axis{0};
};

void add_kde_jobs(Setting& s, Jobs& jobs) {
  static const Values shares{0.05, 0.5, 0.95};
  const auto pdf = [&s](const Kde& kde) { kde.pdf(s.points); };
  for (const std::string name :
       {"gaussian", "box", "tophat", "epanechnikov", "biweight", "triweight", "triangular", "cosine", "exponential"}) {
    const auto kde = [&s, name] { return s.kde({.kernel = Kernel::named(name)}); };
    jobs["pdf: " + name] = [=] { pdf(kde()); };
    jobs["grid: " + name] = [=, &s] { s.grid(kde()); };
    jobs["sample: " + name] = [=, &s] { Sampler(kde()).draw(0, s.draws); };
    jobs["cdf: " + name] = [=, &s] { Cumulative(kde()).cdf(s.queries, s.per_point); };
    jobs["intervals: " + name] = [=] {
      const Kde estimate = kde();
      intervals_above(estimate, levels(estimate, Values{0.95})[0]);
    };
    jobs["probability: " + name] = [=, &s] {
      probability(kde(), Points(Values(s.d, 1), s.d), Points(Values(s.d, 3), s.d), std::span(s.per_point).first(1));
    };
    jobs["KernelRegressor: " + name] = [=, &s] {
      KernelRegression(Sample(s.data), Points(s.outputs), Bandwidth::isotropic(s.h, s.d), {Kernel::named(name)})
          .predict(s.points);
    };
  }
  for (const std::string name :
       {"scott", "silverman", "silverman-robust", "sheather-jones", "auto", "loo", "holdout", "lscv"}) {
    jobs["select_bandwidth: " + name] = [&s, name] { select_bandwidth(Sample(s.data), name); };
  }
  jobs.merge(Jobs{
      {"pdf: weights", [=, &s] { pdf(s.kde({}, s.weights)); }},
      {"pdf: bounds", [=, &s] { pdf(s.within({.low = 0})); }},
      {"pdf: periodic", [=, &s] { pdf(s.within({0, 6, true})); }},
      {"adaptive pdf", [=, &s] { pdf(s.adaptive()); }},
      {"logpdf", [&s] { s.kde().logpdf(s.points); }},
      {"grid: weights", [&s] { s.grid(s.kde({}, s.weights)); }},
      {"grid: bounds", [&s] { s.grid(s.within({.low = 0})); }},
      {"loo_logpdf", [&s] { s.kde().loo_logpdf(s.per_row); }},
      {"levels: data", [&s] { levels(s.kde(), std::span(shares).subspan(1)); }},
      {"levels: estimate", [&s] { levels(s.kde(), std::span(shares).subspan(1), ShareOf::estimate); }},
      {"stderr", [&s] { standard_error(s.kde(), s.points, s.per_point); }},
      {"sample: weights", [&s] { Sampler(s.kde({}, s.weights)).draw(0, s.draws); }},
      {"sf", [&s] { Cumulative(s.kde()).sf(s.queries, s.per_point); }},
      {"ppf", [&s] { Cumulative(s.kde()).ppf(shares, std::span(s.per_point).first(3)); }},
      {"marginal", [&s] { marginal(s.kde(), s.first_axis); }},
      {"conditional", [&s] { conditional(s.kde(), s.first_axis, Values{2}); }},
      {"KernelRegressor.fit", [&s] { select_regression_bandwidth(Sample(s.data), Points(s.outputs)); }},
  });
}

void add_fitted_jobs(Setting& s, Jobs& jobs) {
  const Bins ten{BinCount{10}};
  const auto histogram = std::make_shared<Histogram>(s.data, ten);
  const auto normal = std::make_shared<Gaussian>(Sample(s.data));
  const Points flags(s.flags, s.d);
  const auto coins = std::make_shared<Bernoulli>(Sample(flags));
  // The caller supplies the random numbers. These are about as quick as NumPy's.
  const auto random = std::make_shared<detail::RandomStream>(0, 0);
  const Variates uniforms = [=](std::span<double> out) {
    std::ranges::generate(out, [&] { return random->uniform(); });
  };
  const Variates normals = [=](std::span<double> out) { std::ranges::generate(out, [&] { return random->normal(); }); };
  for (const std::string name : {"auto", "fd", "scott", "stone", "loo"}) {
    jobs["Histogram: " + name] = [&s, name] { Histogram(s.data, Bins{bin_rule(name)}); };
  }
  jobs.merge(Jobs{
      {"Histogram: count", [=, &s] { Histogram(s.data, ten); }},
      {"Histogram: weights",
       [=, &s] { Histogram(s.data, ten, {.weights = Column(std::span<const double>(s.weights))}); }},
      {"Histogram: shifts", [=, &s] { Histogram(s.data, ten, {.shifts = 4}); }},
      {"Histogram.pdf: pdf", [=, &s] { histogram->pdf(s.data, s.per_row); }},
      {"Histogram.pdf: logpdf", [=, &s] { histogram->logpdf(s.data, s.per_row); }},
      {"Histogram.pdf: stderr", [=, &s] { histogram->standard_error(s.data, s.per_row); }},
      {"Histogram.sample", [=, &s] { histogram->sample(uniforms, s.draws); }},
      {"Histogram.occupied", [=] { histogram->occupied(); }},
      {"Histogram +", [=] { *histogram + *histogram; }},
      {"Histogram.marginal", [=, &s] { histogram->marginal(s.first_axis); }},
      {"Gaussian: full", [&s] { Gaussian{Sample(s.data)}; }},
      {"Gaussian: weights", [&s] { Gaussian{Sample(s.data, s.weights)}; }},
      {"Gaussian: diagonal", [&s] { Gaussian(Sample(s.data), Covariance::diagonal); }},
      {"Gaussian.pdf: pdf", [=, &s] { normal->pdf(s.data, s.per_row); }},
      {"Gaussian.pdf: logpdf", [=, &s] { normal->logpdf(s.data, s.per_row); }},
      {"Gaussian.sample", [=, &s] { normal->sample(normals, s.draws); }},
      {"Gaussian.marginal", [=, &s] { normal->marginal(s.first_axis); }},
      {"Bernoulli", [=] { Bernoulli{Columns(flags)}; }},
      {"Bernoulli.pdf: pdf", [=, &s] { coins->pdf(flags, s.per_row); }},
      {"Bernoulli.pdf: logpdf", [=, &s] { coins->logpdf(flags, s.per_row); }},
      {"Bernoulli.sample", [=, &s] { coins->sample(uniforms, s.draws); }},
      {"Bernoulli.marginal", [=, &s] { coins->marginal(s.first_axis); }},
  });
}

/// As steady_time in corner_case.py.
double steady_time(const std::function<void()>& job) {
  using Clock = std::chrono::steady_clock;
  const auto once = [&] {
    const auto start = Clock::now();
    job();
    return std::chrono::duration<double>(Clock::now() - start).count();
  };
  double best = once();
  if (best > 0.15) return best;
  for (const auto deadline = Clock::now() + std::chrono::milliseconds(15); Clock::now() < deadline;) {
    best = std::min(best, once());
  }
  return best;
}

}  // namespace

int main(int count, char** arguments) {
  if (count != 3) return 2;
  Setting setting(arguments[1], std::stoul(arguments[2]));
  Jobs jobs;
  add_kde_jobs(setting, jobs);
  add_fitted_jobs(setting, jobs);
  for (std::string name; std::getline(std::cin >> setting.h >> std::ws, name);) {
    std::cout << (jobs.contains(name) ? steady_time(jobs.at(name)) : 0) << '\n';
  }
}
