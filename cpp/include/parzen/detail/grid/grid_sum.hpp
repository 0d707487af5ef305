// The two ways to fill a grid: node by node through the engines, or source by source.
#pragma once

#include <algorithm>
#include <cmath>
#include <span>
#include <vector>

#include "parzen/detail/grid/exponential_grid.hpp"
#include "parzen/detail/grid/source_images.hpp"
#include "parzen/detail/grid/splat.hpp"
#include "parzen/kde.hpp"

namespace parzen::detail {

class GridSum {
 public:
  GridSum(const Kde& kde, const std::vector<std::vector<double>>& axes) : kde_(kde), axes_(axes), d_(axes.size()) {}

  void evaluate(std::span<double> result) const {
    // Errors may be relative to any level under the largest value. That is guessed, and checked afterwards.
    const bool is_exact = kde_.kernel().shape() != Shape::gaussian && kde_.kernel().shape() != Shape::exponential;
    double level = 0;
    for (const Layer& layer : kde_.mixture().layers()) {
      if (!is_exact) level = std::max(level, std::exp(layer.log_factor) * layer.sum.pairs().peak_guess());
    }
    if (!std::isfinite(level)) level = 0;
    bool is_guess = true;
    for (int attempt = 0;; ++attempt) {
      const bool by_sources = attempt < 2 && prefers_sources(level, static_cast<double>(result.size()));
      const double error = by_sources ? add_sources(level, result) : rtol() * level;
      if (!by_sources) evaluate_nodes(level, result);
      if (error == 0 || !(by_sources || is_guess)) return;
      const double largest = largest_of(result);
      const double least = largest * (1 - rtol()) - error;
      if (error <= rtol() * least) return;
      is_guess = !(least > 0) && attempt == 0;
      level = is_guess ? largest / 2 : std::max(0.0, least);
    }
  }

 private:
  double rtol() const { return kde_.options().rtol; }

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

  /// How a layer's sources go onto the grid.
  struct Method {
    bool has_mesh = false;  ///< Whether through an ExponentialGrid.
    bool has_closed_form = false;
    double radii = 1;
    double level = 0;  ///< Of the layer's sums.
    double copies = 1;
  };

  Method method_for(const Layer& layer, double level) const {
    const Geometry& geometry = layer.sum.geometry();
    Method method{.has_mesh = ExponentialGrid::applies(geometry, rtol()), .level = level * std::exp(-layer.log_factor)};
    method.has_closed_form = kde_.image_sum() != nullptr && ExponentialImages::applies(geometry, kde_.domain()[0]);
    if (method.has_mesh) {
      const double mass = kde_.mixture().centres().total_mass() * images_of(geometry, 30).count();
      method.radii = std::log(10 * mass / (rtol() * std::min(method.level, mass)));
    }
    method.copies = images_of(geometry, method.has_closed_form ? 0 : method.radii).count();
    return method;
  }

  SourceImages images_of(const Geometry& geometry, double radii) const {
    return {geometry, kde_.domain(), axes_, radii};
  }

  ExponentialGrid mesh_for(const Geometry& geometry, const Method& method, double scale = 1) const {
    const double shares = static_cast<double>(kde_.mixture().layers().size()) * std::min(method.copies, 4.0);
    return {geometry, axes_, method.radii, 0.6 * rtol() / shares, method.level / scale};
  }

  bool prefers_sources(double level, double nodes) const {
    const Engine engine = kde_.options().engine;
    if (!Splat::applies(kde_.kernel()) || engine == Engine::tiles || engine == Engine::tree) return false;
    double by_sources = 0;
    double by_nodes = 0;
    for (const Layer& layer : kde_.mixture().layers()) {
      const Geometry& geometry = layer.sum.geometry();
      const Method method = method_for(layer, level);
      const bool has_endless_images = kde_.image_sum() != nullptr && kde_.kernel().support() == infinity;
      if (!(method.radii < 40 && method.copies <= 81) ||
          (has_endless_images && !method.has_mesh && !method.has_closed_form)) {
        return false;
      }
      by_sources += method.has_mesh ? mesh_for(geometry, method).cost() : Splat(geometry, axes_, rtol()).cost();
      by_nodes += layer.sum.pairs().cheapest_cost(method.has_mesh ? nodes : nodes / 2);  // many see no bounded kernel
    }
    return by_sources < (engine == Engine::lattice ? infinity : by_nodes);
  }

  /// Returns a bound on the error, or zero where that is within rtol by itself.
  double add_sources(double level, std::span<double> result) const {
    fill_with_zeros(result);
    double error = 0;
    for (std::size_t index = 0; index < kde_.mixture().layers().size(); ++index) {
      const Layer& layer = kde_.mixture().layers()[index];
      const Method method = method_for(layer, level);
      const double factor = std::exp(layer.log_factor);
      const auto add = [&](const Geometry& geometry, double scale) {
        if (!method.has_mesh) return Splat(geometry, axes_, rtol()).add(factor * scale, result);
        error += factor * scale * mesh_for(geometry, method, scale).add(factor * scale, result);
      };
      if (method.has_closed_form) {
        add(layer.sum.geometry(), 1);
        add_exponential_images(index, result);
        continue;
      }
      images_of(layer.sum.geometry(), method.radii).for_each_group(add);
      if (!method.has_mesh) continue;
      error += 3 * factor * layer.sum.geometry().sample().total_mass() * method.copies * std::exp(-method.radii);
    }
    return error;
  }

  void add_exponential_images(std::size_t layer, std::span<double> result) const {
    std::vector<double> images(result.size(), -infinity);
    kde_.image_sum()->add_exponential_images(layer, {Points(axes_[0])},
                                             {images, kde_.mixture().layers()[layer].log_factor});
    exponentiate_totals(images);
    std::transform(result.begin(), result.end(), images.begin(), result.begin(), std::plus());
  }

  const Kde& kde_;
  const std::vector<std::vector<double>>& axes_;
  std::size_t d_;
};

}  // namespace parzen::detail
