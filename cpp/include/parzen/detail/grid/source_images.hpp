// The mirror images and periodic copies of the sources that come within reach of a grid.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <utility>
#include <vector>

#include "parzen/detail/engine/geometry.hpp"
#include "parzen/detail/log_profile.hpp"
#include "parzen/domain.hpp"

namespace parzen::detail {

class SourceImages {
 public:
  /// Receives some sources, and what their masses must be multiplied by.
  using Body = std::function<void(const Geometry&, double scale)>;

  /// `radii` is the kernel's reach.
  SourceImages(const Geometry& geometry, const Domain& domain, const std::vector<std::vector<double>>& axes,
               double radii)
      : geometry_(geometry), domain_(domain), axes_(axes), radii_(radii) {}

  /// At least the number of a source's images, itself included. Infinite unless the grid lies in the domain.
  double count() const {
    double count = 1;
    for (std::size_t k = 0; k < axes_.size(); ++k) {
      const Extent extent = domain_[k];
      if (!extent.contains(axes_[k].front()) || !extent.contains(axes_[k].back())) return infinity;
      if (extent.is_limited()) count *= extent.is_closed() ? 1 + 2 * cells(k) : 2;
    }
    return count;
  }

  /// Calls `body` on groups that together hold the sources and their images.
  void for_each_group(const Body& body) const { add_axis(geometry_, 0, 1, body); }

 private:
  struct Part {
    int cell;
    Buffer<RowIndex> rows;
  };

  double reach(std::size_t k) const {
    return radii_ * axis_reach(geometry_.kernel(), geometry_.bandwidth(), k) * (1 + 1e-9);
  }

  double cells(std::size_t k) const {
    const Extent extent = domain_[k];
    const double overhang =
        std::max({extent.low - geometry_.sample().low()[k], geometry_.sample().high()[k] - extent.high, 0.0});
    return 1 + std::floor((reach(k) + overhang) / extent.width());
  }

  /// A mirror image has the mirrored bandwidth, so those of a correlated axis are a group of their own. So are the
  /// sources themselves, where copying them would cost more than a pass over the nodes.
  // NOLINTNEXTLINE(misc-no-recursion)
  void add_axis(const Geometry& geometry, std::size_t axis, double scale, const Body& body) const {
    while (axis < axes_.size() && !domain_[axis].is_limited()) ++axis;
    if (axis == axes_.size()) return body(geometry, scale);
    const Extent extent = domain_[axis];
    double nodes = 1;
    for (const std::vector<double>& one : axes_) nodes *= static_cast<double>(one.size());
    const bool stays_apart = static_cast<double>(geometry.sample().size()) > 2 * nodes;
    if (stays_apart) add_axis(geometry, axis + 1, scale, body);
    std::array<std::vector<Part>, 2> groups;
    const auto last = static_cast<int>(cells(axis));
    for (int cell = -last; cell <= last; ++cell) {
      if (!extent.has_cell(cell) || (cell == 0 && stays_apart)) continue;
      Buffer<RowIndex> rows = rows_in_reach(geometry.sample().points(), axis, cell);
      const bool turns = extent.mirrors(cell) && !geometry.bandwidth().is_separate(axis);
      if (!rows.empty()) groups[turns ? 1 : 0].push_back({cell, std::move(rows)});
    }
    for (std::size_t turns = 0; turns < 2; ++turns) {
      if (groups[turns].empty()) continue;
      Buffer<double> images;
      Buffer<double> masses;
      for (const Part& part : groups[turns]) append(geometry.sample(), axis, part, images, masses);
      const Sample moved(Points(images, axes_.size()), masses);
      const Bandwidth bandwidth = turns == 1 ? mirrored(geometry.bandwidth(), axis) : geometry.bandwidth();
      add_axis(Geometry(moved, bandwidth, geometry.kernel()), axis + 1, scale * moved.weight_scale(), body);
    }
  }

  Buffer<RowIndex> rows_in_reach(Points points, std::size_t axis, int cell) const {
    const Extent extent = domain_[axis];
    const int back = extent.mirrors(cell) ? cell : -cell;
    const double from = extent.image(axes_[axis].front() - reach(axis), back);
    const double to = extent.image(axes_[axis].back() + reach(axis), back);
    const double rounding = 8 * epsilon * std::max(std::abs(from), std::abs(to));
    const double low = std::min(from, to) - rounding;
    const double high = std::max(from, to) + rounding;
    constexpr std::size_t chunk = 8192;
    std::vector<Buffer<RowIndex>> parts(ceil_div(points.size(), chunk));
    parallel_ranges(points.size(), chunk, 1, [&](std::size_t begin, std::size_t end) {
      std::array<RowIndex, chunk> found;
      std::size_t count = 0;
      for (std::size_t i = begin; i < end; ++i) {
        found[count] = static_cast<RowIndex>(i);
        count += static_cast<std::size_t>(points[i][axis] >= low) & static_cast<std::size_t>(points[i][axis] <= high);
      }
      parts[begin / chunk].assign(found.data(), found.data() + count);
    });
    return joined(parts);
  }

  void append(const Sample& sample, std::size_t axis, const Part& part, Buffer<double>& images,
              Buffer<double>& masses) const {
    const std::size_t d = sample.dims();
    const std::size_t first = images.size() / d;
    const Extent extent = domain_[axis];
    images.resize((first + part.rows.size()) * d);
    masses.resize(sample.masses().empty() ? 0 : first + part.rows.size());
    parallel_ranges(part.rows.size(), 4096, 3, [&](std::size_t begin, std::size_t end) {
      for (std::size_t i = begin; i < end; ++i) {
        const double* row = sample.points()[part.rows[i]];
        for (std::size_t k = 0; k < d; ++k)
          images[(first + i) * d + k] = k == axis ? extent.image(row[k], part.cell) : row[k];
        if (!masses.empty()) masses[first + i] = sample.mass(part.rows[i]);
      }
    });
  }

  static Bandwidth mirrored(const Bandwidth& bandwidth, std::size_t axis) {
    const std::size_t d = bandwidth.dims();
    std::vector<double> matrix(d * d);
    for (std::size_t at = 0; at < matrix.size(); ++at) {
      matrix[at] = bandwidth.matrix(at / d, at % d) * ((at / d == axis) == (at % d == axis) ? 1 : -1);
    }
    return Bandwidth::full(matrix, d);
  }

  const Geometry& geometry_;
  const Domain& domain_;
  const std::vector<std::vector<double>>& axes_;
  double radii_;
};

}  // namespace parzen::detail
