// The size and shape of the kernel.
#pragma once

#include <cmath>
#include <limits>
#include <span>
#include <stdexcept>
#include <string>
#include <vector>

#include "parzen/detail/cholesky.hpp"
#include "parzen/detail/text.hpp"

namespace parzen {

/// A positive definite matrix H = L L^T in the data's units. A diagonal one takes O(d) memory.
class Bandwidth {
 public:
  /// The range of an axis's h, set so that H can be held in doubles.
  static constexpr double smallest = 1e-150;
  static constexpr double largest = 1e150;

  /// H = h^2 I.
  static Bandwidth isotropic(double h, std::size_t dims) { return diagonal(std::vector<double>(dims, h)); }

  /// H = diag(h^2).
  static Bandwidth diagonal(std::span<const double> per_axis) {
    if (per_axis.empty()) throw std::invalid_argument("bandwidth needs at least one axis");
    Bandwidth result;
    for (const double h : per_axis) {
      if (!(h > 0 && std::isfinite(h))) {
        throw std::invalid_argument("bandwidth must be positive and finite, not " + detail::text(h));
      }
      if (h < smallest || h > largest) {
        throw std::invalid_argument("bandwidth " + detail::text(h) + " is outside 1e-150 to 1e150; rescale the data");
      }
      result.log_det_ += std::log(h);
    }
    result.per_axis_.assign(per_axis.begin(), per_axis.end());
    return result;
  }

  /// H itself, row after row.
  static Bandwidth full(std::span<const double> matrix, std::size_t dims) {
    if (matrix.size() != dims * dims) throw std::invalid_argument("bandwidth matrix must have d x d entries");
    std::vector<double> per_axis(dims);
    for (std::size_t i = 0; i < dims; ++i) {
      if (matrix[i * dims + i] <= 0) refuse_indefinite();
      per_axis[i] = std::sqrt(matrix[i * dims + i]);
    }
    Bandwidth result = diagonal(per_axis);
    std::vector<double> symmetric(matrix.begin(), matrix.end());
    bool correlated = false;
    for (std::size_t i = 0; i < dims; ++i) {
      for (std::size_t j = 0; j < i; ++j) {
        const double lower = matrix[i * dims + j];
        const double upper = matrix[j * dims + i];
        // The tolerance admits a covariance that was computed in single precision.
        if (!(std::abs(lower - upper) <= 1e-6 * per_axis[i] * per_axis[j])) {
          throw std::invalid_argument("bandwidth matrix must be finite and symmetric; pass H, not a factor of it");
        }
        symmetric[i * dims + j] = symmetric[j * dims + i] = (lower + upper) / 2;
        correlated = correlated || lower + upper != 0;
      }
    }
    if (correlated) result.factorise(std::move(symmetric));
    return result;
  }

  /// The same shape with every length multiplied by `factor`.
  Bandwidth scaled(double factor) const {
    std::vector<double> values = is_diagonal() ? per_axis_ : matrix_;
    for (double& value : values) value *= is_diagonal() ? factor : factor * factor;
    return is_diagonal() ? diagonal(values) : full(values, dims());
  }

  std::size_t dims() const { return per_axis_.size(); }
  bool is_diagonal() const { return matrix_.empty(); }
  /// Whether H correlates this axis with no other.
  bool is_separate(std::size_t axis) const {
    for (std::size_t k = 0; k < dims() && !is_diagonal(); ++k) {
      if (k != axis && matrix(axis, k) != 0) return false;
    }
    return true;
  }
  /// The square roots of H's diagonal.
  std::span<const double> per_axis() const { return per_axis_; }
  /// log det L.
  double log_det() const { return log_det_; }
  /// Entries of H, L and L^-1.
  double matrix(std::size_t i, std::size_t j) const { return entry(matrix_, i, j, per_axis_[i] * per_axis_[i]); }
  double factor(std::size_t i, std::size_t j) const { return entry(factor_, i, j, per_axis_[i]); }
  double inverse_factor(std::size_t i, std::size_t j) const { return entry(inverse_, i, j, 1 / per_axis_[i]); }
  /// L^-1, row after row. Empty for a diagonal bandwidth.
  std::span<const double> inverse_factor() const { return inverse_; }

 private:
  Bandwidth() = default;

  [[noreturn]] static void refuse_indefinite() {
    throw std::invalid_argument(
        "bandwidth matrix is not positive definite; add to its diagonal or use per-axis values");
  }

  void factorise(std::vector<double> symmetric) {
    factor_ = matrix_ = std::move(symmetric);
    const double rounding = 2 * static_cast<double>(dims()) * std::numeric_limits<double>::epsilon();
    if (detail::cholesky(factor_, dims(), rounding) != dims()) refuse_indefinite();
    if (dims() > 16 || !factorise_precisely()) inverse_ = detail::invert_lower(factor_, dims());
    log_det_ = 0;
    for (std::size_t i = 0; i < dims(); ++i) log_det_ += std::log(factor(i, i));
  }

  /// Strong correlations cancel digits in the factor and its inverse. Keeping them costs little on a small matrix.
  bool factorise_precisely() {
    std::vector<long double> lower(matrix_.begin(), matrix_.end());
    if (detail::cholesky<long double>(lower, dims(), 0) != dims()) return false;
    const std::vector<long double> inverse = detail::invert_lower<long double>(lower, dims());
    factor_.assign(lower.begin(), lower.end());
    inverse_.assign(inverse.begin(), inverse.end());
    return true;
  }

  double entry(const std::vector<double>& dense, std::size_t i, std::size_t j, double on_diagonal) const {
    if (is_diagonal()) return i == j ? on_diagonal : 0;
    return dense[i * dims() + j];
  }

  std::vector<double> per_axis_, matrix_, factor_, inverse_;
  double log_det_ = 0;
};

}  // namespace parzen
