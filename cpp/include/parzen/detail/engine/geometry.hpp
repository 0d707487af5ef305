// The coordinates in which the tile and tree engines measure distance.
#pragma once

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "parzen/bandwidth.hpp"
#include "parzen/detail/lazy.hpp"
#include "parzen/detail/simd/distances.hpp"
#include "parzen/detail/statistics.hpp"
#include "parzen/kernel.hpp"
#include "parzen/sample.hpp"

namespace parzen::detail {

/// With a diagonal bandwidth the frame is the data's own coordinates, and differences are scaled after they are taken,
/// so no offset costs accuracy. With a full one it is whitened about a central point, and a query that is too far from
/// there for its tolerance measures directly instead.
class Geometry {
 public:
  Geometry(Sample sample, Bandwidth bandwidth, Kernel kernel)
      : sample_(std::move(sample)), bandwidth_(std::move(bandwidth)), kernel_(std::move(kernel)) {
    const double stretch = kernel_.shape() == Shape::box ? 2 : 1;
    bool bounded = true;
    for (std::size_t k = 0; k < dims(); ++k) {
      const double h = bandwidth_.per_axis()[k];
      scale_.push_back(whitens() ? stretch : stretch / h);
      if (whitens()) limit_.push_back(1e140 * h);
      bounded = bounded && std::max(-sample_.low()[k], sample_.high()[k]) < 1e100 * h;
    }
    allows_products_ = bounded && dims() >= 3 && form() == Form::difference && kernel_.custom() == nullptr;
    if (whitens() || allows_products_) find_centre();
  }

  const Sample& sample() const { return sample_; }
  const Bandwidth& bandwidth() const { return bandwidth_; }
  const Kernel& kernel() const { return kernel_; }
  std::size_t dims() const { return sample_.dims(); }
  bool whitens() const { return !bandwidth_.is_diagonal(); }
  bool allows_products() const { return allows_products_; }
  Form form() const { return kernel_.shape() == Shape::box ? Form::largest : Form::difference; }
  /// What a difference in the frame is multiplied by, per axis.
  const double* scale() const { return scale_.data(); }
  /// The point of the frame about which the product form is taken.
  double origin(std::size_t axis) const { return whitens() ? 0 : centre_[axis]; }

  /// Writes the frame coordinates of `count` rows of `points`: those that `index` lists, or the first if it is null.
  void to_frame(Points points, const RowIndex* index, std::size_t count, double* result) const {
    if (whitens()) return whiten_about(centre_.data(), points, index, count, result);
    for (std::size_t i = 0; i < count; ++i) {
      const double* row = points[index != nullptr ? index[i] : i];
      for (std::size_t k = 0; k < dims(); ++k) result[i * dims() + k] = row[k];
    }
  }

  /// The sources in the frame.
  Points sources() const { return framed().points(); }
  /// The box that holds them.
  std::span<const double> low() const { return framed().low(); }
  std::span<const double> high() const { return framed().high(); }

  /// How much whitening can magnify the rounding of a difference, relative to the result.
  double condition() const {
    double total = whitens() ? 0 : 1;
    for (std::size_t k = 0; whitens() && k < dims(); ++k) total += column_norms_[k] * bandwidth_.per_axis()[k];
    return total;
  }

  /// A bound on the rounding that whitening leaves in a distance near this point, in bandwidths.
  double frame_error(const double* point) const {
    if (!whitens()) return 0;
    double size = 0;
    for (std::size_t k = 0; k < dims(); ++k) {
      const double stretched = std::min(std::abs(point[k] - centre_[k]), limit_[k]) * column_norms_[k];
      size += stretched * stretched;
    }
    return 2 * epsilon * scale_[0] * std::sqrt(size);
  }

  /// Squared distances from a point to some sources, whitening each difference. It costs d^2 a pair.
  void direct_distances(const double* point, const RowIndex* index, std::size_t count, double* result) const {
    Buffer<double> offsets(count * dims());
    whiten_about(point, sample_.points(), index, count, offsets.data());
    for (std::size_t i = 0; i < count; ++i) {
      result[i] = radius2([&](std::size_t k) { return offsets[i * dims() + k]; });
    }
  }

  /// Writes the offsets from a point to `count` sources from `begin` on, in bandwidths.
  void offsets_from(const double* point, std::size_t begin, std::size_t count, double* result) const {
    const Points rows = sample_.points().rows(begin, begin + count);
    if (whitens()) return whiten_about(point, rows, nullptr, count, result);
    for (std::size_t i = 0; i < count; ++i) {
      for (std::size_t k = 0; k < dims(); ++k) result[i * dims() + k] = (rows[i][k] - point[k]) * scale_[k];
    }
  }

  /// One squared distance, exact where a source lies exactly on the kernel's rim.
  double exact_distance(const double* point, RowIndex source) const {
    const double* x = sample_.points()[source];
    return radius2([&](std::size_t j) {
      if (!whitens()) return static_cast<long double>(point[j] - x[j]) / bandwidth_.per_axis()[j];
      long double offset = 0;
      for (std::size_t k = 0; k <= j; ++k) {
        offset += static_cast<long double>(point[k] - x[k]) * bandwidth_.inverse_factor(j, k);
      }
      return offset;
    });
  }

 private:
  struct Whitened {
    Buffer<double> values;
    Sample sample;
  };

  const Sample& framed() const {
    if (!whitens()) return sample_;
    const auto whiten_all = [&] {
      Buffer<double> values(sample_.size() * dims());
      const double each = static_cast<double>(dims() * (16 + dims())) / 12;
      parallel_ranges(sample_.size(), chunk_for(each), each, [&](std::size_t begin, std::size_t end) {
        to_frame(sample_.points().rows(begin, end), nullptr, end - begin, &values[begin * dims()]);
      });
      Sample sample{Points(values, dims())};
      return Whitened{std::move(values), std::move(sample)};
    };
    return whitened_.get(whiten_all).sample;
  }
  template <class Offset>
  double radius2(const Offset& offset) const {
    decltype(offset(0)) total = 0;
    for (std::size_t k = 0; k < dims(); ++k) {
      const auto u = offset(k);
      total = form() == Form::largest ? std::max(total, 4 * u * u) : total + u * u;
    }
    return static_cast<double>(total);
  }

  void whiten_about(const double* centre, Points points, const RowIndex* index, std::size_t count,
                    double* result) const {
    Buffer<double> scratch(4 * max_lanes * dims());
    const Whitening map{centre, limit_.data(), bandwidth_.inverse_factor().data(), dims()};
    dispatch([&](auto isa) { whiten(isa, map, points.data(), index, count, scratch.data(), result); });
  }

  /// The mean of the middle half of a few rows, per axis: close to the bulk whatever the outliers.
  void find_centre() {
    const std::vector<RowIndex> rows = spread_rows(sample_.size(), std::clamp<std::size_t>(sample_.size() / 64, 5, 64));
    std::vector<double> values(rows.size());
    for (std::size_t k = 0; k < dims(); ++k) {
      for (std::size_t i = 0; i < rows.size(); ++i) values[i] = sample_.points()[rows[i]][k];
      std::sort(values.begin(), values.end());
      const std::size_t trimmed = values.size() / 4;
      double mean = 0;
      for (std::size_t i = trimmed; i < values.size() - trimmed; ++i) {
        mean += values[i] / static_cast<double>(values.size() - 2 * trimmed);
      }
      centre_.push_back(mean);
      double squares = 0;
      for (std::size_t j = k; whitens() && j < dims(); ++j) {
        squares += std::pow(bandwidth_.inverse_factor(j, k) * bandwidth_.per_axis()[k], 2);
      }
      column_norms_.push_back(std::sqrt(squares) / bandwidth_.per_axis()[k]);
    }
  }

  Sample sample_;
  Bandwidth bandwidth_;
  Kernel kernel_;
  std::vector<double> scale_, limit_, centre_, column_norms_;
  bool allows_products_ = false;
  Lazy<Whitened> whitened_;
};

}  // namespace parzen::detail
