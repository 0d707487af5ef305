// The normal distribution, fitted by maximum likelihood.
#pragma once

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>
#include <numeric>
#include <span>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "parzen/column_error.hpp"
#include "parzen/detail/cholesky.hpp"
#include "parzen/detail/panels.hpp"
#include "parzen/detail/statistics.hpp"
#include "parzen/sample.hpp"
#include "parzen/variates.hpp"

namespace parzen {

enum class Covariance : unsigned char { full, diagonal, spherical };

inline constexpr std::size_t max_full_covariance_dims = 4096;

/// Held as deviations and correlations, so that columns of any scale keep their digits. It keeps no view of the data.
class Gaussian {
 public:
  /// The covariance divides by the total weight, not by one less. Throws ColumnError if it is singular.
  explicit Gaussian(const Sample& sample, Covariance covariance = Covariance::full) {
    const std::size_t d = sample.dims();
    const bool is_full = covariance == Covariance::full && d > 1;
    if (is_full) check_full_size(d);
    detail::Moments moments = detail::moments(sample, is_full && sample.size() > d);
    mean_ = std::move(moments.mean);
    deviation_ = std::move(moments.deviation);
    correlation_ = std::move(moments.correlation);
    if (covariance == Covariance::spherical) pool_deviations();
    check_spread();
    if (is_full && sample.size() <= d) refuse_few_rows(sample.size());  // rounding can hide this from the factorisation
    prepare(least_unexplained_share);
  }

  /// `correlation` is a row-major d x d matrix, or empty for independent columns.
  Gaussian(std::vector<double> mean, std::vector<double> deviation, std::vector<double> correlation = {})
      : mean_(std::move(mean)), deviation_(std::move(deviation)), correlation_(std::move(correlation)) {
    const std::size_t d = dims();
    if (d == 0 || deviation_.size() != d || (!correlation_.empty() && correlation_.size() != d * d)) {
      throw std::invalid_argument("mean, deviation and correlation must have d, d and d * d (or no) values");
    }
    bool valid = true;
    for (std::size_t k = 0; k < d; ++k) valid &= std::isfinite(mean_[k]) && std::isfinite(deviation_[k]);
    for (std::size_t i = 0; i < d && !correlation_.empty(); ++i) {
      for (std::size_t j = 0; j <= i; ++j) valid &= correlation_[i * d + j] == (i == j ? 1 : correlation_[j * d + i]);
    }
    if (!valid) throw std::invalid_argument("mean and deviation must be finite, and correlation symmetric about ones");
    check_spread();
    prepare(0);
  }

  std::size_t dims() const { return mean_.size(); }
  std::span<const double> mean() const { return mean_; }
  std::span<const double> deviation() const { return deviation_; }
  std::span<const double> correlation() const { return correlation_; }

  /// Writes the d x d matrix.
  void covariance(std::span<double> out) const {
    const std::size_t d = dims();
    if (out.size() != d * d) throw std::invalid_argument("out must hold d * d values");
    detail::parallel_ranges(d, 64, static_cast<double>(d), [&](std::size_t begin, std::size_t end) {
      for (std::size_t i = begin; i < end; ++i) {
        for (std::size_t j = 0; j < d; ++j) {
          const double share = correlation_.empty() ? static_cast<double>(i == j) : correlation_[i * d + j];
          out[i * d + j] = share == 0 ? 0 : deviation_[i] * deviation_[j] * share;
        }
      }
    });
  }

  /// These write one value per point. A point with a NaN gives NaN.
  void pdf(Points points, std::span<double> out) const { evaluate(points, detail::DensityScale::plain, out); }
  void logpdf(Points points, std::span<double> out) const { evaluate(points, detail::DensityScale::logarithmic, out); }

  /// Fills `out` with points, row after row. `normals` gives standard normal numbers.
  void sample(const Variates& normals, std::span<double> out) const {
    const std::size_t d = dims();
    detail::check_whole_points(out.size(), d);
    const std::size_t size = out.size() / d;
    const std::size_t batch = detail::round_up(detail::ceil_div(1 << 15, d), detail::panel_rows);
    const detail::PanelMap unchanged = detail::PanelMap::identity(d);
    detail::Buffer<double> panel(d * detail::panel_rows);
    detail::Buffer<double> spare(panel.size());
    for (std::size_t begin = 0; begin < size; begin += detail::panel_rows) {
      if (begin % batch == 0) {
        detail::checkpoint();
        normals(out.subspan(begin * d, std::min(batch, size - begin) * d));
      }
      const std::size_t count = std::min(detail::panel_rows, size - begin);
      double* rows = &out[begin * d];
      unchanged.fill({rows, count, d}, panel.data());
      const double* z = multiplied(factor_, panel.data(), spare.data());
      for (std::size_t k = 0; k < d; ++k) {
        for (std::size_t i = 0; i < count; ++i)
          rows[i * d + k] = mean_[k] + deviation_[k] * z[k * detail::panel_rows + i];
      }
    }
  }

  /// The distribution of `axes`, in that order.
  Gaussian marginal(std::span<const std::size_t> axes) const {
    detail::check_axes(axes, dims());
    std::vector<double> kept;
    for (std::size_t i = 0; i < axes.size() && !correlation_.empty(); ++i) {
      for (const std::size_t column : axes) kept.push_back(correlation_[axes[i] * dims() + column]);
    }
    return {detail::at_axes(mean_, axes), detail::at_axes(deviation_, axes), std::move(kept)};
  }

 private:
  /// A column that the others explain to within this share of its variance differs from them only by rounding.
  static constexpr double least_unexplained_share = 1e-12;

  static void check_full_size(std::size_t dims) {
    if (dims <= max_full_covariance_dims) return;
    throw std::invalid_argument("a full covariance takes at most " + std::to_string(max_full_covariance_dims) +
                                " columns; use a diagonal one");
  }

  void pool_deviations() {
    const double largest = *std::ranges::max_element(deviation_);
    if (largest == 0) return;
    double squares = 0;
    for (const double own : deviation_) squares += own / largest * (own / largest);
    std::ranges::fill(deviation_, largest * std::sqrt(squares / static_cast<double>(dims())));
  }

  void check_spread() const {
    std::vector<std::size_t> constant;
    for (std::size_t k = 0; k < dims(); ++k) {
      if (!(deviation_[k] >= std::numeric_limits<double>::min())) constant.push_back(k);
    }
    if (constant.empty()) return;
    throw ColumnError("the covariance is singular: the data are constant in ", constant, "; drop what is constant");
  }

  [[noreturn]] void refuse_few_rows(std::size_t rows) const {
    std::vector<std::size_t> all(dims());
    std::iota(all.begin(), all.end(), 0);
    throw ColumnError("the covariance is singular: " + std::to_string(rows) + " rows are too few for ", all,
                      "; add rows, drop columns or use a diagonal covariance");
  }

  void prepare(double least_share) {
    const std::size_t d = dims();
    map_ = detail::PanelMap::standardising(mean_, deviation_);
    log_peak_ = -0.5 * static_cast<double>(d) * std::log(2 * std::numbers::pi);
    for (const double own : deviation_) log_peak_ -= std::log(own);
    if (correlation_.empty()) return;
    factor_ = correlation_;
    if (const std::size_t column = detail::cholesky(factor_, d, least_share); column < d) refuse_dependent(column);
    whitener_ = detail::invert_lower(factor_, d);
    for (std::size_t k = 0; k < d; ++k) log_peak_ -= std::log(factor_[k * d + k]);
  }

  /// The factor is complete up to `column`, so back-substitution gives that column's regression on the earlier ones.
  [[noreturn]] void refuse_dependent(std::size_t column) const {
    const std::size_t d = dims();
    std::vector<double> slopes(&factor_[column * d], &factor_[column * d + column]);
    std::vector<std::size_t> involved{column};
    for (std::size_t j = column; j-- > 0;) {
      slopes[j] /= factor_[j * d + j];
      for (std::size_t k = 0; k < j; ++k) slopes[k] -= slopes[j] * factor_[j * d + k];
      if (std::abs(slopes[j]) > 1e-6) involved.push_back(j);
    }
    std::ranges::reverse(involved);
    throw ColumnError("the covariance is singular: ", involved,
                      " are linearly dependent; drop one of them or use a diagonal covariance");
  }

  /// The panel times a lower triangle, in `spare`; or the panel itself, if the triangle is empty.
  const double* multiplied(const std::vector<double>& lower, const double* panel, double* spare) const {
    if (lower.empty()) return panel;
    for (std::size_t first = 0; first < dims(); first += detail::panel_group) {
      detail::dispatch([&](auto isa) { multiply_lower(isa, lower.data(), panel, dims(), first, spare); });
      if (first >= 512) detail::checkpoint();
    }
    return spare;
  }

  void evaluate(Points points, detail::DensityScale scale, std::span<double> out) const {
    const std::size_t d = dims();
    const auto logs = [&](Points rows, const double* panel, double* spare, double* values) {
      const double* white = multiplied(whitener_, panel, spare);
      if (detail::dispatch([&](auto isa) { return normal_exponents(isa, white, d, log_peak_, values); })) return;
      for (std::size_t i = 0; i < rows.size(); ++i) {  // an infinite coordinate also makes NaN on the way
        const bool has_nan = std::any_of(rows[i], rows[i] + d, [](double x) { return std::isnan(x); });
        if (std::isnan(values[i]) && !has_nan) values[i] = -detail::infinity;
      }
    };
    evaluate_panels(points, map_, static_cast<double>(32 * d + whitener_.size()) / 32, scale, out, logs);
  }

  std::vector<double> mean_;
  std::vector<double> deviation_;
  std::vector<double> correlation_;
  std::vector<double> factor_;    // of the correlation
  std::vector<double> whitener_;  // its inverse
  detail::PanelMap map_;
  double log_peak_ = 0;
};

}  // namespace parzen
