// Estimates of some columns: with the others integrated out, or held at given values.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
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
/// for z = A^-1 (v - c), the centre c + B z and the factor C. Each row gives one such part, or one per image of v.
class Conditioner {
 public:
  Conditioner(const Kde& kde, std::span<const std::size_t> axes)
      : kde_(kde),
        given_(axes.size()),
        order_(given_first(axes, kde.dims())),
        joint_(submatrix(kde.bandwidth(), order_)),
        is_coupled_(is_coupled()) {}

  Kde at(std::span<const double> values) {
    images_ = images_of(values);
    const std::size_t count = images_.size() / given_;
    // Where B is zero, the images of the values all leave a kernel at the same centre.
    per_row_ = is_coupled_ ? count : 1;
    const std::size_t n = kde_.sample().size();
    if (per_row_ > 1 && n * count * kept().size() > std::size_t{1} << 30) {
      throw std::invalid_argument("conditional would hold over 2^30 numbers; use a smaller or a diagonal bandwidth");
    }
    const std::size_t merged = count / per_row_;
    Buffer<double> log_weights(n * per_row_);
    const auto each = static_cast<double>(merged * (20 + given_ * given_));
    parallel_ranges(log_weights.size(), chunk_for(each), each, [&](std::size_t begin, std::size_t end) {
      std::vector<double> z(given_);
      for (std::size_t part = begin; part < end; ++part) {
        double sum = cut(part, 0, z);
        for (std::size_t image = 1; image < merged; ++image) sum = log_add(sum, cut(part, image, z));
        log_weights[part] = sum > -infinity ? sum : -infinity;
      }
    });
    return assemble(log_weights);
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

  /// Writes z, and returns the logarithm of the weight, at one of a part's images.
  double cut(std::size_t part, std::size_t image, std::span<double> z) const {
    const std::size_t row = part / per_row_;
    const double* values = &images_[(part % per_row_ + image) * given_];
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

  void write_centre(std::size_t part, std::span<double> z, double* centre) const {
    const double* source = kde_.mixture().centres().points()[part / per_row_];
    for (std::size_t i = given_; i < order_.size(); ++i) centre[i - given_] = source[order_[i]];
    if (!is_coupled_) return;
    cut(part, 0, z);
    for (std::size_t i = given_; i < order_.size(); ++i) {
      double shift = 0;
      for (std::size_t j = 0; j < given_; ++j) shift += joint_.factor(i, j) * z[j];
      centre[i - given_] += shift;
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
  Kde assemble(std::span<const double> log_weights) const {
    const double top = *std::max_element(log_weights.begin(), log_weights.end());
    if (top == -infinity) refuse_values();
    Buffer<std::size_t> parts(log_weights.size());
    std::iota(parts.begin(), parts.end(), std::size_t{0});
    std::erase_if(parts, [&](std::size_t part) { return log_weights[part] - top < -700; });
    const std::size_t d = kept().size();
    const Bandwidth rest = bandwidth();
    KdeOptions options{.kernel = kde_.kernel(), .rtol = kde_.options().rtol, .domain = kde_.domain().of_axes(kept())};
    const Domain& domain = options.domain;
    std::vector<double> values(parts.size() * d);
    Buffer<double> weights(parts.size());
    std::vector<double> repeats(kde_.sample().count() > static_cast<double>(kde_.sample().size()) ? parts.size() : 0);
    std::vector<double>& scales = options.adaptation.scales;
    std::vector<double>& centres = options.adaptation.centres;
    scales.resize(kde_.options().adaptation.scales.empty() ? 0 : parts.size());
    centres.resize(domain.is_limited() && !rest.is_diagonal() ? values.size() : 0);
    const auto each = static_cast<double>(20 + d * (1 + given_));
    parallel_ranges(parts.size(), chunk_for(each), each, [&](std::size_t begin, std::size_t end) {
      std::vector<double> z(given_);
      for (std::size_t i = begin; i < end; ++i) {
        weights[i] = std::exp(log_weights[parts[i]] - top);
        if (!repeats.empty()) repeats[i] = kde_.sample().repeat(parts[i] / per_row_);
        if (!scales.empty()) scales[i] = kde_.scale(parts[i] / per_row_);
        write_centre(parts[i], z, &values[i * d]);
        for (std::size_t k = 0; k < d && domain.is_limited(); ++k) {
          const double centre = std::exchange(values[i * d + k], domain[k].fold(values[i * d + k]));
          if (!centres.empty()) centres[i * d + k] = domain[k].periodic ? values[i * d + k] : centre;
        }
      }
    });
    if (centres == values) centres.clear();
    return {Sample::owning(std::move(values), d, weights, std::move(repeats)), rest, std::move(options)};
  }

  const Kde& kde_;
  std::size_t given_;
  std::vector<std::size_t> order_;
  Bandwidth joint_;
  bool is_coupled_;
  std::vector<double> images_;
  std::size_t per_row_ = 1;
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
