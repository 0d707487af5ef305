// Independent yes-or-no outcomes, fitted by maximum likelihood.
#pragma once

#include <algorithm>
#include <cmath>
#include <span>
#include <stdexcept>
#include <utility>
#include <vector>

#include "parzen/column_error.hpp"
#include "parzen/columns.hpp"
#include "parzen/detail/panels.hpp"
#include "parzen/detail/parametric/outcomes.hpp"
#include "parzen/sample.hpp"
#include "parzen/variates.hpp"

namespace parzen {

/// Column k is 1 with probability p[k] and 0 with probability q[k]. Both are held, as 1 - p can round to zero.
class Bernoulli {
 public:
  /// Reads the columns in place. Throws ColumnError unless every value is 0 or 1.
  explicit Bernoulli(const Columns& data) { count(data); }

  /// The same, with the sample's weights and repeats.
  explicit Bernoulli(const Sample& sample) {
    if (sample.masses().empty()) {
      count(sample.points());
    } else {
      weigh(sample);
    }
  }

  Bernoulli(std::vector<double> p, std::vector<double> q) : p_(std::move(p)), q_(std::move(q)) {
    bool valid = !p_.empty() && p_.size() == q_.size();
    for (std::size_t k = 0; valid && k < dims(); ++k) {
      valid = p_[k] >= 0 && q_[k] >= 0 && std::abs(p_[k] + q_[k] - 1) <= 4 * detail::epsilon;
    }
    if (!valid) throw std::invalid_argument("p and q need one probability per column each, which add up to 1");
    prepare();
  }

  std::size_t dims() const { return p_.size(); }
  std::span<const double> p() const { return p_; }
  std::span<const double> q() const { return q_; }

  /// These write the probability of each point: zero unless every coordinate is 0 or 1, and NaN if one is NaN.
  void pdf(Points points, std::span<double> out) const { evaluate(points, detail::DensityScale::plain, out); }
  void logpdf(Points points, std::span<double> out) const { evaluate(points, detail::DensityScale::logarithmic, out); }

  /// Fills `out` with points, row after row. `uniforms` gives numbers in [0, 1).
  void sample(const Variates& uniforms, std::span<double> out) const {
    const std::size_t d = dims();
    detail::check_whole_points(out.size(), d);
    const std::size_t batch = detail::round_up(1 << 15, d);
    for (std::size_t begin = 0; begin < out.size(); begin += batch, detail::checkpoint()) {
      const std::span<double> values = out.subspan(begin, std::min(batch, out.size() - begin));
      uniforms(values);
      for (std::size_t row = 0; row < values.size(); row += d) {
        for (std::size_t k = 0; k < d; ++k) values[row + k] = static_cast<int>(values[row + k] < p_[k]);
      }
    }
  }

  /// The distribution of `axes`, in that order.
  Bernoulli marginal(std::span<const std::size_t> axes) const {
    detail::check_axes(axes, dims());
    return {detail::at_axes(p_, axes), detail::at_axes(q_, axes)};
  }

 private:
  void count(const Columns& data) {
    if (data.size() == 0) throw std::invalid_argument("data is empty; it needs at least one row");
    check_size(data.size(), data.dims());
    for (const double ones : detail::count_ones(data)) add_column(ones, static_cast<double>(data.size()) - ones);
    prepare();
  }

  void weigh(const Sample& sample) {
    const std::size_t d = sample.dims();
    const auto add = [d](const double* panel, double* /*spare*/, const double* masses, double* sums) {
      const std::size_t column =
          detail::dispatch([&](auto isa) { return weigh_outcomes(isa, panel, d, masses, sums, sums + d); });
      if (column < d) sums[2 * d + column] = 1;
    };
    const std::vector<double> sums = sum_panels(sample, detail::PanelMap::identity(d), 3 * d, add);
    for (std::size_t k = 0; k < d; ++k) {
      if (sums[2 * d + k] > 0) detail::refuse_outcomes(k);
      add_column(sums[k], sums[d + k]);
    }
    prepare();
  }

  void add_column(double ones, double zeros) {
    p_.push_back(ones / (ones + zeros));
    q_.push_back(zeros / (ones + zeros));
  }

  void prepare() {
    map_ = detail::PanelMap::identity(dims());
    const auto log_of = [](double share, double rest) { return rest < 0.5 ? std::log1p(-rest) : std::log(share); };
    for (std::size_t k = 0; k < dims(); ++k) {
      log_p_.push_back(log_of(p_[k], q_[k]));
      log_q_.push_back(log_of(q_[k], p_[k]));
    }
  }

  void evaluate(Points points, detail::DensityScale scale, std::span<double> out) const {
    const auto logs = [&](Points /*rows*/, const double* panel, double* /*spare*/, double* values) {
      detail::dispatch([&](auto isa) { add_outcome_logs(isa, panel, dims(), log_p_.data(), log_q_.data(), values); });
    };
    evaluate_panels(points, map_, static_cast<double>(dims()), scale, out, logs);
  }

  detail::PanelMap map_;
  std::vector<double> p_;
  std::vector<double> q_;
  std::vector<double> log_p_;
  std::vector<double> log_q_;
};

}  // namespace parzen
