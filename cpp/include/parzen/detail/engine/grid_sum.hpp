// The two ways to fill a grid: node by node through the engines, or source by source.
#pragma once

#include <algorithm>
#include <cmath>
#include <span>
#include <vector>

#include "parzen/detail/engine/splat.hpp"
#include "parzen/kde.hpp"

namespace parzen::detail {

class GridSum {
 public:
  GridSum(const Kde& kde, const std::vector<std::vector<double>>& axes) : kde_(kde), axes_(axes), d_(axes.size()) {}

  void evaluate(std::span<double> result) const {
    if (prefers_splat(static_cast<double>(result.size()))) return splat(result);
    const Shape shape = kde_.kernel().shape();
    if (shape != Shape::gaussian && shape != Shape::exponential) return evaluate_nodes(0, result);
    // Errors may be relative to any level under the largest value. That is guessed, and checked afterwards.
    double level = 0;
    for (const Layer& layer : kde_.mixture().layers()) {
      level = std::max(level, std::exp(layer.log_factor) * layer.sum.pairs().peak_guess());
    }
    if (!std::isfinite(level)) level = 0;
    evaluate_nodes(level, result);
    const double largest = *std::max_element(result.begin(), result.end());
    const double error = kde_.options().rtol * std::max(largest, level);
    if (largest - error < level) evaluate_nodes(std::max(0.0, largest - error), result);
  }

 private:
  void evaluate_nodes(double level, std::span<double> result) const {
    const std::size_t batch = std::min(result.size(), (std::size_t{1} << 22) / d_);
    Buffer<double> points(batch * d_);
    for (std::size_t first = 0; first < result.size(); first += batch) {
      const std::size_t count = std::min(batch, result.size() - first);
      parallel_ranges(count, 8192, static_cast<double>(d_), [&](std::size_t begin, std::size_t end) {
        for (std::size_t k = d_, stride = 1; k-- > 0; stride *= axes_[k].size()) {
          std::size_t node = (first + begin) / stride % axes_[k].size();
          for (std::size_t i = begin, repeat = (first + begin) % stride; i < end; ++i) {
            points[i * d_ + k] = axes_[k][node];
            if (++repeat < stride) continue;
            repeat = 0;
            node = node + 1 == axes_[k].size() ? 0 : node + 1;
          }
        }
      });
      kde_.pdf(Points(points.data(), count, d_), result.subspan(first, count), std::log(level));
    }
  }

  bool prefers_splat(double nodes) const {
    const Engine engine = kde_.options().engine;
    if (!Splat::applies(kde_.kernel()) || engine == Engine::tiles || engine == Engine::tree) return false;
    double by_sources = 0;
    double by_nodes = 0;
    for (const Layer& layer : kde_.mixture().layers()) {
      const Geometry& geometry = layer.sum.geometry();
      if (!has_simple_images(geometry)) return false;
      by_sources += Splat(geometry, axes_, kde_.options().rtol).cost();
      by_nodes += layer.sum.pairs().cheapest_cost(nodes / 2);  // many nodes see few sources
    }
    return by_sources < (engine == Engine::lattice ? infinity : by_nodes);
  }

  /// Whether the grid lies in the domain, and no kernel reaches past the next image of the domain but in closed form.
  bool has_simple_images(const Geometry& geometry) const {
    std::size_t limited = 0;
    for (std::size_t k = 0; k < d_; ++k) {
      const Extent extent = kde_.domain()[k];
      if (!extent.is_limited()) continue;
      const double reach = geometry.kernel().support() * axis_reach(geometry.kernel(), geometry.bandwidth(), k);
      if (++limited > 3 || !extent.contains(axes_[k].front()) || !extent.contains(axes_[k].back())) return false;
      if (reach == infinity) return ExponentialImages::applies(geometry, extent);
      if (geometry.sample().low()[k] - reach <= extent.low - extent.width()) return false;
      if (geometry.sample().high()[k] + reach >= extent.high + extent.width()) return false;
    }
    return true;
  }

  void splat(std::span<double> result) const {
    std::fill(result.begin(), result.end(), 0.0);
    const bool in_closed_form = kde_.image_sum() != nullptr && kde_.kernel().support() == infinity;
    for (const Layer& layer : kde_.mixture().layers()) {
      splat_images(layer.sum.geometry(), in_closed_form ? d_ : 0, std::exp(layer.log_factor), result);
    }
    if (!in_closed_form) return;
    std::vector<double> images(result.size(), -infinity);
    kde_.mixture().for_each_layer({Points(axes_[0])}, {images}, [&](std::size_t layer, const auto& at, const auto& to) {
      kde_.image_sum()->add_exponential_images(layer, at, to);
    });
    exponentiate_totals(images);
    std::transform(result.begin(), result.end(), images.begin(), result.begin(), std::plus());
  }

  /// Adds the sources, and their images across the ends of each axis from `axis` on.
  void splat_images(const Geometry& geometry, std::size_t axis, double factor,  // NOLINT(misc-no-recursion)
                    std::span<double> result) const {
    while (axis < d_ && !kde_.domain()[axis].is_limited()) ++axis;
    if (axis == d_) return Splat(geometry, axes_, kde_.options().rtol).add(factor, result);
    splat_images(geometry, axis + 1, factor, result);
    const Extent extent = kde_.domain()[axis];
    const Sample& sample = geometry.sample();
    const double reach = axis_reach(geometry.kernel(), geometry.bandwidth(), axis) * (1 + 1e-9);
    for (const int cell : {-1, 1}) {
      if (!extent.has_cell(cell)) continue;
      const int back = extent.mirrors(cell) ? cell : -cell;
      const auto [low, high] = std::minmax(
          {extent.image(axes_[axis].front() - reach, back), extent.image(axes_[axis].back() + reach, back)});
      const double rounding = 8 * epsilon * std::max(std::abs(low), std::abs(high));
      const Buffer<RowIndex> rows = rows_between(sample.points(), axis, low - rounding, high + rounding);
      if (rows.empty()) continue;
      Buffer<double> images(rows.size() * d_);
      Buffer<double> masses(sample.masses().empty() ? 0 : rows.size());
      parallel_ranges(rows.size(), 4096, 3, [&](std::size_t begin, std::size_t end) {
        for (std::size_t i = begin; i < end; ++i) {
          const double* row = sample.points()[rows[i]];
          for (std::size_t k = 0; k < d_; ++k) images[i * d_ + k] = k == axis ? extent.image(row[k], cell) : row[k];
          if (!masses.empty()) masses[i] = sample.mass(rows[i]);
        }
      });
      const Sample moved(Points(images, d_), masses);
      const Bandwidth& bandwidth = geometry.bandwidth();
      splat_images(Geometry(moved, extent.mirrors(cell) ? mirrored(bandwidth, axis) : bandwidth, geometry.kernel()),
                   axis + 1, factor * moved.weight_scale(), result);
    }
  }

  static Buffer<RowIndex> rows_between(Points points, std::size_t axis, double low, double high) {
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

  Bandwidth mirrored(const Bandwidth& bandwidth, std::size_t axis) const {
    if (bandwidth.is_diagonal()) return bandwidth;
    std::vector<double> matrix(d_ * d_);
    for (std::size_t at = 0; at < matrix.size(); ++at) {
      matrix[at] = bandwidth.matrix(at / d_, at % d_) * ((at / d_ == axis) == (at % d_ == axis) ? 1 : -1);
    }
    return Bandwidth::full(matrix, d_);
  }

  const Kde& kde_;
  const std::vector<std::vector<double>>& axes_;
  std::size_t d_;
};

}  // namespace parzen::detail
