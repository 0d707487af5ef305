// Small square matrices for the search over bandwidth shapes.
#pragma once

#include <cmath>
#include <cstddef>
#include <span>
#include <vector>

#include "parzen/bandwidth.hpp"

namespace parzen::detail {

/// A d x d matrix. A diagonal one stores d values, so that per-axis searches scale to any dimension.
class Square {
 public:
  Square(std::size_t dims, bool dense) : dims_(dims), dense_(dense), values_(dense ? dims * dims : dims, 0.0) {}

  static Square diagonal(std::span<const double> entries) {
    Square result(entries.size(), false);
    result.values_.assign(entries.begin(), entries.end());
    return result;
  }

  /// The lower triangle of which entry(i, j) gives each value.
  template <class Entry>
  static Square lower(std::size_t dims, bool dense, const Entry& entry) {
    Square result(dims, dense);
    for (std::size_t i = 0; i < dims; ++i) {
      for (std::size_t j = dense ? 0 : i; j <= i; ++j) result.at(i, j) = entry(i, j);
    }
    return result;
  }

  static Square inverse_factor_of(const Bandwidth& bandwidth) {
    return lower(bandwidth.dims(), !bandwidth.is_diagonal(),
                 [&](auto i, auto j) { return bandwidth.inverse_factor(i, j); });
  }

  std::size_t dims() const { return dims_; }
  bool is_dense() const { return dense_; }
  std::span<double> values() { return values_; }
  std::span<const double> values() const { return values_; }
  double operator()(std::size_t i, std::size_t j) const {
    return dense_ ? values_[i * dims_ + j] : (i == j ? values_[i] : 0);
  }
  /// An entry that is stored.
  double& at(std::size_t i, std::size_t j) { return values_[dense_ ? i * dims_ + j : i]; }

  double trace() const {
    double sum = 0;
    for (std::size_t i = 0; i < dims_; ++i) sum += (*this)(i, i);
    return sum;
  }

  Square transposed() const {
    Square result = *this;
    for (std::size_t at = 0; dense_ && at < values_.size(); ++at) result.values_[at] = (*this)(at % dims_, at / dims_);
    return result;
  }

  /// Of a lower triangle.
  Square inverse() const {
    Square result = *this;
    if (dense_) result.values_ = invert_lower(values_, dims_);
    for (std::size_t i = 0; !dense_ && i < dims_; ++i) result.values_[i] = 1 / values_[i];
    return result;
  }

  Square operator*(const Square& other) const {
    Square result(dims_, dense_ || other.dense_);
    for (std::size_t i = 0; i < dims_; ++i) {
      for (std::size_t k = dense_ ? 0 : i; k < (dense_ ? dims_ : i + 1); ++k) {
        const double entry = (*this)(i, k);
        if (!other.dense_) {
          result.at(i, k) = entry * other.values_[k];
        } else if (entry != 0) {
          for (std::size_t j = 0; j < dims_; ++j) result.values_[i * dims_ + j] += entry * other.values_[k * dims_ + j];
        }
      }
      if (dense_ && i >= 128) checkpoint();
    }
    return result;
  }

  Square scaled(double factor) const {
    Square result = *this;
    for (double& value : result.values_) value *= factor;
    return result;
  }

  /// Adds a b^T, or its diagonal.
  void add_outer(const double* a, const double* b) {
    for (std::size_t i = 0; i < dims_; ++i) {
      if (!dense_) values_[i] += a[i] * b[i];
      for (std::size_t j = 0; dense_ && j < dims_; ++j) values_[i * dims_ + j] += a[i] * b[j];
    }
  }

  /// Adds a multiple of a matrix that is stored alike.
  void add(const Square& other, double multiple) {
    for (std::size_t at = 0; at < values_.size(); ++at) values_[at] += multiple * other.values_[at];
  }

 private:
  std::size_t dims_;
  bool dense_;
  std::vector<double> values_;
};

/// H = factor factor^T + diag(floors^2), for a lower triangular factor. `floors` may be empty.
inline Bandwidth bandwidth_from(const Square& factor, std::span<const double> floors = {}) {
  const std::size_t d = factor.dims();
  if (!factor.is_dense()) {
    std::vector<double> h(d);
    for (std::size_t k = 0; k < d; ++k) h[k] = std::hypot(factor(k, k), floors.empty() ? 0 : floors[k]);
    return Bandwidth::diagonal(h);
  }
  Square matrix = factor * factor.transposed();
  for (std::size_t k = 0; k < floors.size(); ++k) matrix.at(k, k) += floors[k] * floors[k];
  return Bandwidth::full(matrix.values(), d);
}

}  // namespace parzen::detail
