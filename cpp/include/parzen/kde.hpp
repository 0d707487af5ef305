// The kernel density estimate.
#pragma once

#include <algorithm>
#include <cmath>
#include <limits>
#include <memory>
#include <numeric>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "parzen/adaptation.hpp"
#include "parzen/bandwidth.hpp"
#include "parzen/detail/domain/image_sum.hpp"
#include "parzen/detail/engine/mixture.hpp"
#include "parzen/domain.hpp"
#include "parzen/kernel.hpp"
#include "parzen/sample.hpp"

namespace parzen {

struct KdeOptions {
  Kernel kernel = {};
  /// The relative error allowed at every point, from 0 (exact to rounding) to max_rtol.
  double rtol = 1e-6;
  Adaptation adaptation = {};
  Domain domain = {};
  detail::Engine engine = detail::Engine::automatic;

  static constexpr double max_rtol = 0.1;
};

/// An immutable estimate that is cheap to copy and safe to share between threads. It views the sample's memory.
class Kde {
 public:
  Kde(Sample sample, Bandwidth bandwidth, KdeOptions options = {}) {
    if (bandwidth.dims() != sample.dims()) {
      throw std::invalid_argument("bandwidth has " + std::to_string(bandwidth.dims()) + " axes, but the data have " +
                                  std::to_string(sample.dims()));
    }
    if (!(options.rtol >= 0 && options.rtol <= KdeOptions::max_rtol)) {
      throw std::invalid_argument("rtol must be from 0 to 0.1, not " + detail::text(options.rtol));
    }
    sample = options.domain.admit(sample);
    state_ = std::make_shared<const State>(std::move(sample), std::move(bandwidth), std::move(options));
  }

  /// With its periodic axes wrapped into range.
  const Sample& sample() const { return state_->sample; }
  const Bandwidth& bandwidth() const { return state_->bandwidth; }
  const KdeOptions& options() const { return state_->options; }
  const Kernel& kernel() const { return options().kernel; }
  const Domain& domain() const { return options().domain; }
  std::size_t dims() const { return sample().dims(); }
  const detail::Mixture& mixture() const { return state_->mixture; }
  /// The multiple of the bandwidth that a row's kernel has.
  double scale(std::size_t row) const {
    return options().adaptation.scales.empty() ? 1 : options().adaptation.scales[row];
  }
  /// Null where the domain is all of space.
  const detail::ImageSum* image_sum() const { return state_->image_sum ? &*state_->image_sum : nullptr; }

  /// The same estimate at another tolerance.
  Kde with_rtol(double rtol) const {
    if (rtol == options().rtol) return *this;
    KdeOptions changed = options();
    changed.rtol = rtol;
    return {sample(), bandwidth(), std::move(changed)};
  }

  /// The log-density at each point. A point that holds NaN gives NaN, and one outside the bounds -infinity.
  /// With `log_floor`, the error may be as large as it could be on a density of exp(log_floor).
  void logpdf(Points points, std::span<double> result, double log_floor = -detail::infinity) const {
    check_queries(points, result.size());
    evaluate({points}, result, log_floor);
  }

  /// The density at each point. Under the least normal double, 2.2e-308, the error is relative to that.
  void pdf(Points points, std::span<double> result, double log_floor = -detail::infinity) const {
    check_queries(points, result.size());
    log_floor = std::max(log_floor, detail::log_least_normal);
    evaluate({points}, result, log_floor, false);
  }

  /// For each row as given, the log-density there of the estimate without one copy of that row.
  void loo_logpdf(std::span<double> result) const {
    const Points input = sample().input();
    check_queries(input, result.size());
    detail::Buffer<RowIndex> rows(input.size(), detail::no_row);
    for (RowIndex row = 0; row < sample().size(); ++row) rows[sample().input_row(row)] = row;
    logpdf_without(input, rows, result);
  }

  /// The log-density at each point of the estimate without one copy of the matching row of sample().points().
  void logpdf_without(Points points, std::span<const RowIndex> rows, std::span<double> result,
                      double log_floor = -detail::infinity) const {
    check_queries(points, result.size());
    const auto is_known = [&](RowIndex row) { return row < sample().size() || row == detail::no_row; };
    if (rows.size() != points.size() || !std::all_of(rows.begin(), rows.end(), is_known)) {
      throw std::invalid_argument("rows must name one row of the sample for each point");
    }
    if (sample().count() < 2) throw std::invalid_argument("leave-one-out needs data with at least two observations");
    evaluate({points, rows}, result, log_floor);
    const Sample& centres = mixture().centres();
    const auto log_gain = [&](RowIndex row) {
      return std::log(centres.total_mass()) - std::log(centres.mass_without(row));
    };
    const double even_gain = log_gain(0);
    detail::parallel_ranges(rows.size(), 16384, centres.masses().empty() ? 1 : 10,
                            [&](std::size_t begin, std::size_t end) {
                              for (std::size_t i = begin; i < end; ++i) {
                                if (rows[i] != detail::no_row)
                                  result[i] += centres.masses().empty() ? even_gain : log_gain(rows[i]);
                              }
                            });
  }

  std::vector<double> logpdf(Points points) const {
    std::vector<double> result = detail::paced_zeros(points.size());
    logpdf(points, result);
    return result;
  }

  std::vector<double> pdf(Points points) const {
    std::vector<double> result = detail::paced_zeros(points.size());
    pdf(points, result);
    return result;
  }

  std::vector<double> loo_logpdf() const {
    std::vector<double> result = detail::paced_zeros(sample().input().size());
    loo_logpdf(result);
    return result;
  }

 private:
  struct State {
    State(Sample its_sample, Bandwidth its_bandwidth, KdeOptions its_options)
        : sample(std::move(its_sample)),
          bandwidth(std::move(its_bandwidth)),
          options(std::move(its_options)),
          mixture(sample, bandwidth, options.kernel, options.adaptation,
                  options.rtol * (options.domain.is_limited() ? detail::ImageSum::mixture_share : 1), options.engine) {
      if (options.domain.is_limited()) image_sum.emplace(mixture, options.domain, options.rtol);
    }

    Sample sample;
    Bandwidth bandwidth;
    KdeOptions options;
    detail::Mixture mixture;
    std::optional<detail::ImageSum> image_sum;
  };

  void check_queries(Points points, std::size_t results) const {
    if (points.dims() != dims()) {
      throw std::invalid_argument("points have " + std::to_string(points.dims()) + " columns, but the data have " +
                                  std::to_string(dims()));
    }
    if (points.size() > max_rows) throw std::invalid_argument("there are more points than the limit of 2000000000");
    if (results != points.size()) throw std::invalid_argument("result needs room for exactly one value per point");
  }

  /// Writes logarithms, or the densities themselves.
  void evaluate(detail::Queries queries, std::span<double> result, double log_floor, bool as_logs = true) const {
    detail::Buffer<double> moved;
    if (image_sum() != nullptr) queries.points = image_sum()->within_domain(queries.points, moved);
    const auto add_layer = [&](std::size_t layer, const detail::Queries& at, const detail::Totals& to,
                               detail::Writing writing) {
      if (image_sum() != nullptr) return image_sum()->add(layer, at, to, writing);
      mixture().layers()[layer].sum.add(at, to, writing);
    };
    if (!as_logs && mixture().layers().size() == 1) {
      return add_layer(0, queries, {result, mixture().layers()[0].log_factor, log_floor},
                       detail::Writing::new_densities);
    }
    mixture().write_logs(queries, result, log_floor, add_layer);
    if (!as_logs) detail::exponentiate_totals(result);
  }

  std::shared_ptr<const State> state_;
};

}  // namespace parzen
