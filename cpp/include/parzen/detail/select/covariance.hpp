// A robust covariance, shrunk towards its diagonal as far as the data ask.
#pragma once

#include <algorithm>
#include <cmath>
#include <optional>
#include <vector>

#include "parzen/detail/select/matrix.hpp"
#include "parzen/detail/select/survey.hpp"

namespace parzen::detail {

class ShrunkCovariance {
 public:
  ShrunkCovariance(const Sample& sample, const Survey& survey)
      : sample_(sample), d_(sample.dims()), offsets_(sample.size() * d_), shares_(sample.size()), scatter_(d_, true) {
    for (std::size_t i = 0; i < sample.size(); ++i) {
      for (std::size_t k = 0; k < d_; ++k) {
        offsets_[i * d_ + k] =
            std::clamp((sample.points()[i][k] - survey.centres()[k]) / survey.spreads()[k], -1e50, 1e50);
      }
    }
    weigh_down_outliers();
    centre_and_scatter();
    Square plain = scatter_;
    is_singular_ = cholesky(plain.values(), d_, 1e-9) < d_;
    double best = -infinity;
    double diagonal_optimism = 0;
    for (const double shrinkage : {1.0, 0.6, 0.3, 0.1, 0.03, 0.005, 1e-4, 1e-6, 1e-9}) {
      if (is_singular_ && shrinkage < 0.005) break;
      const std::optional<Fit> fit = fitted(shrinkage);
      if (!fit || !(fit->held_out > best + 1e-4)) break;
      best = fit->held_out;
      if (shrinkage == 1) diagonal_optimism = fit->in_sample - fit->held_out;
      optimism_ = fit->in_sample - fit->held_out - diagonal_optimism;
      if (shrinkage < 1) factor_ = Square::diagonal(survey.spreads()) * fit->factor;
    }
  }

  /// The Cholesky factor, unless the data support no correlation.
  const std::optional<Square>& factor() const { return factor_; }
  /// How much a mean log-likelihood gains from being measured on the rows that gave the correlations.
  double optimism() const { return optimism_; }
  /// Whether some column is a combination of the others, as it must be with more columns than rows.
  bool is_singular() const { return is_singular_; }

 private:
  struct Fit {
    Square factor;
    double in_sample, held_out;
  };

  double* offset(std::size_t i) { return &offsets_[i * d_]; }

  /// Weighs far rows down until they count as if they lay at a limit. Linear relations among the columns stay.
  void weigh_down_outliers() {
    std::vector<ValueMass> lengths;
    for (std::size_t i = 0; i < shares_.size(); ++i) {
      shares_[i] = sample_.mass(i) / sample_.total_mass();
      lengths.push_back({std::sqrt(std::inner_product(offset(i), offset(i) + d_, offset(i), 0.0)), shares_[i]});
    }
    const double limit = std::max(2 * weighted_quantile(lengths, 0.75), 3 + std::sqrt(static_cast<double>(d_)));
    for (std::size_t i = 0; i < shares_.size(); ++i) {
      if (lengths[i].value > limit) shares_[i] *= std::pow(limit / lengths[i].value, 2);
    }
    const double total = std::accumulate(shares_.begin(), shares_.end(), 0.0);
    for (double& share : shares_) share /= total;
  }

  void centre_and_scatter() {
    std::vector<double> mean(d_, 0.0);
    for (std::size_t i = 0; i < shares_.size(); ++i) {
      for (std::size_t k = 0; k < d_; ++k) mean[k] += shares_[i] * offset(i)[k];
    }
    for (std::size_t i = 0; i < shares_.size(); ++i) {
      for (std::size_t k = 0; k < d_; ++k) offset(i)[k] = (offset(i)[k] - mean[k]) * std::sqrt(shares_[i]);
      scatter_.add_outer(offset(i), offset(i));
      if (i % 64 == 63) checkpoint();
    }
    for (std::size_t k = 0; k < d_; ++k) scatter_.at(k, k) += 1e-30;
  }

  /// A normal density's mean log-likelihood, with and without each row in the scatter (Sherman and Morrison).
  std::optional<Fit> fitted(double shrinkage) const {
    Fit fit{Square::lower(d_, true, [&](auto i, auto j) { return scatter_(i, j) * (i == j ? 1 : 1 - shrinkage); }), 0,
            0};
    if (cholesky(fit.factor.values(), d_, 1e-10) < d_) return std::nullopt;
    const Square inverse = fit.factor.inverse();
    const std::vector<double> origin(d_, 0.0);
    const std::vector<double> limit(d_, infinity);
    Buffer<double> scratch(4 * max_lanes * d_);
    Buffer<double> white(offsets_.size());
    const Whitening map{origin.data(), limit.data(), inverse.values().data(), d_};
    dispatch(
        [&](auto isa) { whiten(isa, map, offsets_.data(), nullptr, shares_.size(), scratch.data(), white.data()); });
    checkpoint();
    for (std::size_t k = 0; k < d_; ++k) fit.held_out = fit.in_sample -= std::log(fit.factor(k, k));
    for (std::size_t i = 0; i < shares_.size(); ++i) {
      const double leverage = std::inner_product(&white[i * d_], &white[i * d_] + d_, &white[i * d_], 0.0);
      const double copy = shares_[i] / sample_.repeat(i);
      const double rest =
          std::max(1 - (1 - shrinkage) * leverage / sample_.repeat(i) / std::max(1 - copy, 1e-9), 1e-12);
      fit.in_sample -= leverage / 2;
      fit.held_out -= (leverage / rest / std::max(1 - copy, 1e-9) + shares_[i] * std::log(rest)) / 2;
    }
    return fit;
  }

  const Sample& sample_;
  std::size_t d_;
  std::vector<double> offsets_, shares_;
  Square scatter_;
  std::optional<Square> factor_;
  double optimism_ = 0;
  bool is_singular_ = false;
};

}  // namespace parzen::detail
