// Estimates of some columns: with the others integrated out, or held at given values.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <span>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "parzen/detail/axes.hpp"
#include "parzen/detail/columns.hpp"
#include "parzen/kde.hpp"

namespace parzen {
namespace detail {

/// Whether the kernel keeps its shape when axes are integrated out or held fixed.
inline bool separates(const Kde& kde) {
  return kde.kernel().shape() == Shape::gaussian ||
         (kde.kernel().shape() == Shape::box && kde.bandwidth().is_diagonal());
}

[[noreturn]] inline void refuse_kernel(const Kde& kde, const std::string& method) {
  const std::string matrix = kde.kernel().shape() == Shape::box ? " with a full matrix" : "";
  throw std::invalid_argument(method + " has no exact form for the " + std::string(kde.kernel().name()) + " kernel" +
                              matrix + "; use the gaussian kernel");
}

inline Kernel marginal_kernel(const Kde& kde, std::size_t dropped) {
  const Shape shape = kde.kernel().shape();
  if (separates(kde) || (dropped == 0 && shape != Shape::box)) return kde.kernel();
  // Each two axes that are integrated out raise the power of 1 - r^2 by one.
  constexpr std::array powers{Shape::tophat, Shape::epanechnikov, Shape::biweight, Shape::triweight};
  const auto power = static_cast<std::size_t>(std::find(powers.begin(), powers.end(), shape) - powers.begin());
  if (dropped % 2 != 0 || power + dropped / 2 >= powers.size()) refuse_kernel(kde, "marginal");
  return powers[power + dropped / 2];
}

}  // namespace detail

/// The exact density of the listed axes, in that order. It owns its rows: those present in the sample.
/// Throws for a kernel whose marginal is not a built-in kernel.
inline Kde marginal(const Kde& kde, std::span<const std::size_t> axes) {
  detail::check_axes(axes, kde.dims());
  KdeOptions options = kde.options();
  options.kernel = detail::marginal_kernel(kde, kde.dims() - axes.size());
  options.domain = kde.domain().of_axes(axes);
  options.adaptation.centres = detail::columns(Points(options.adaptation.centres, kde.dims()), axes);
  return {detail::with_values(kde.sample(), detail::columns(kde.sample().points(), axes)),
          detail::submatrix(kde.bandwidth(), axes), std::move(options)};
}

namespace detail {

/// With the given axes first, the factor of H is [[A, 0], [B, C]]. A kernel at c, cut at v, has the weight K(z) / det A
/// for z = A^-1 (v - c), the centre c + B z and the factor C.
class Conditioner {
 public:
  Conditioner(const Kde& kde, std::span<const std::size_t> axes)
      : kde_(kde),
        given_(axes.size()),
        order_(given_first(axes, kde.dims())),
        joint_(submatrix(kde.bandwidth(), order_)) {}

  Kde at(std::span<const double> values) {
    const std::vector<double> images = images_of(values);
    const std::size_t count = images.size() / given_;
    // Where B is zero, the images of the values all leave a kernel at the same centre.
    const std::size_t merged = is_coupled() ? 1 : count;
    const std::size_t n = kde_.sample().size();
    if (merged < count && n * count * kept().size() > std::size_t{1} << 30) {
      throw std::invalid_argument("conditional would hold over 2^30 numbers; use a smaller or a diagonal bandwidth");
    }
    std::vector<double> z(given_);
    for (RowIndex row = 0; row < n; ++row) {
      for (std::size_t first = 0; first < count; first += merged) {
        double log_weight = -infinity;
        for (std::size_t i = first; i < first + merged; ++i)
          log_weight = log_add(log_weight, cut(row, &images[i * given_], z));
        add_kernel(row, log_weight, z);
      }
      if (row % 4096 == 0) checkpoint();
    }
    return assemble();
  }

 private:
  static std::vector<std::size_t> given_first(std::span<const std::size_t> axes, std::size_t dims) {
    std::vector<std::size_t> order(axes.begin(), axes.end());
    for (std::size_t k = 0; k < dims; ++k) {
      if (std::find(axes.begin(), axes.end(), k) == axes.end()) order.push_back(k);
    }
    return order;
  }

  [[noreturn]] static void refuse_values() {
    throw std::invalid_argument("conditional needs finite values at which the density is not zero");
  }

  std::span<const std::size_t> kept() const { return std::span(order_).subspan(given_); }

  bool is_coupled() const {
    for (std::size_t i = given_; i < order_.size() && !joint_.is_diagonal(); ++i) {
      for (std::size_t j = 0; j < given_; ++j) {
        if (joint_.factor(i, j) != 0) return true;
      }
    }
    return false;
  }

  /// The values themselves, and those images that hold over e^-60 of the density there.
  std::vector<double> images_of(std::span<const double> values) const {
    std::vector<double> point(values.begin(), values.end());
    const Domain domain = kde_.domain().of_axes(std::span(order_).first(given_));
    for (std::size_t k = 0; k < given_; ++k) {
      if (!std::isfinite(point[k]) || !(domain[k].periodic || domain[k].contains(point[k]))) refuse_values();
      point[k] = domain[k].fold(point[k]);
    }
    std::vector<double> images = point;
    if (!domain.is_limited()) return images;
    const Kde given = marginal(kde_, std::span(order_).first(given_));
    const double log_error = given.logpdf(Points(point, given_))[0] - 60;
    if (log_error == -infinity) refuse_values();
    given.image_sum()->images().for_each(point.data(), log_error, -infinity,
                                         [&] { images.insert(images.end(), point.begin(), point.end()); });
    return images;
  }

  /// Writes z, and returns the logarithm of the row's weight.
  double cut(RowIndex row, const double* values, std::span<double> z) const {
    const Sample& centres = kde_.mixture().centres();
    const bool is_box = kde_.kernel().shape() == Shape::box;
    double r2 = 0;
    for (std::size_t i = 0; i < given_; ++i) {
      z[i] = values[i] - centres.points()[row][order_[i]];
      for (std::size_t j = 0; j < i && !joint_.is_diagonal(); ++j) z[i] -= joint_.factor(i, j) * z[j];
      z[i] /= joint_.factor(i, i);
      r2 = is_box ? std::max(r2, 4 * z[i] * z[i]) : r2 + z[i] * z[i];
    }
    return std::log(centres.weight(row)) - static_cast<double>(given_) * std::log(kde_.scale(row)) +
           log_profile(kde_.kernel(), std::sqrt(r2) / kde_.scale(row));
  }

  void add_kernel(RowIndex row, double log_weight, std::span<const double> z) {
    if (!(log_weight > -infinity)) return;
    rows_.push_back(row);
    log_weights_.push_back(log_weight);
    for (std::size_t i = given_; i < order_.size(); ++i) {
      double shift = 0;
      for (std::size_t j = 0; j < given_ && !joint_.is_diagonal(); ++j) shift += joint_.factor(i, j) * z[j];
      centres_.push_back(kde_.mixture().centres().points()[row][order_[i]] + shift);
    }
  }

  Bandwidth bandwidth() const {
    if (joint_.is_diagonal()) return submatrix(kde_.bandwidth(), kept());
    std::vector<double> matrix;
    for (std::size_t i = given_; i < order_.size(); ++i) {
      for (std::size_t j = given_; j < order_.size(); ++j) {
        double entry = 0;
        for (std::size_t k = given_; k < order_.size(); ++k) entry += joint_.factor(i, k) * joint_.factor(j, k);
        matrix.push_back(entry);
      }
    }
    return Bandwidth::full(matrix, kept().size());
  }

  /// The rows are the centres, folded into the domain. Reflecting a tilted kernel would change it, so those keep
  /// their own centres as an adaptation.
  Kde assemble() const {
    if (rows_.empty()) refuse_values();
    const std::size_t d = kept().size();
    const Bandwidth rest = bandwidth();
    KdeOptions options{.kernel = kde_.kernel(), .rtol = kde_.options().rtol, .domain = kde_.domain().of_axes(kept())};
    const double top = *std::max_element(log_weights_.begin(), log_weights_.end());
    std::vector<double> values;
    std::vector<double> weights;
    std::vector<double> repeats;
    for (std::size_t i = 0; i < rows_.size(); ++i) {
      if (log_weights_[i] - top < -700) continue;
      weights.push_back(std::exp(log_weights_[i] - top));
      repeats.push_back(kde_.sample().repeat(rows_[i]));
      if (!kde_.options().adaptation.scales.empty()) options.adaptation.scales.push_back(kde_.scale(rows_[i]));
      for (std::size_t k = 0; k < d; ++k) {
        const Extent extent = options.domain[k];
        const double centre = centres_[i * d + k];
        values.push_back(extent.fold(centre));
        if (!rest.is_diagonal()) options.adaptation.centres.push_back(extent.periodic ? values.back() : centre);
      }
    }
    if (options.adaptation.centres == values) options.adaptation.centres.clear();
    return {Sample::owning(std::move(values), d, weights, std::move(repeats)), rest, std::move(options)};
  }

  const Kde& kde_;
  std::size_t given_;
  std::vector<std::size_t> order_;
  Bandwidth joint_;
  std::vector<RowIndex> rows_;
  std::vector<double> log_weights_, centres_;
};

}  // namespace detail

/// The exact density of the other axes, in their order, where the listed ones have these values.
/// The kernel must be Gaussian, or a box with a diagonal bandwidth.
inline Kde conditional(const Kde& kde, std::span<const std::size_t> axes, std::span<const double> values) {
  if (axes.empty() || axes.size() >= kde.dims() || values.size() != axes.size()) {
    throw std::invalid_argument("conditional needs a value for at least one axis, and at least one axis left free");
  }
  detail::check_axes(axes, kde.dims());
  if (!detail::separates(kde)) detail::refuse_kernel(kde, "conditional");
  return detail::Conditioner(kde, axes).at(values);
}

}  // namespace parzen
