// Sums of the exponential kernel at the nodes of a grid with two or more axes. Its cusp is stamped, and the smooth rest
// is convolved on a mesh that holds the nodes. docs/accuracy.md has the bounds.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <span>
#include <vector>

#include "parzen/detail/engine/totals.hpp"
#include "parzen/detail/grid/cyclic_convolution.hpp"
#include "parzen/detail/grid/splat.hpp"

namespace parzen::detail {

class ExponentialGrid {
 public:
  static bool applies(const Geometry& geometry, double tolerance) {
    return geometry.kernel().shape() == Shape::exponential && geometry.dims() > 1 && tolerance >= 1e-9;
  }

  /// Sources farther than `reach` are passed over. The mesh aims at an error of `tolerance` times the largest sum,
  /// or times `level` if that is more.
  ExponentialGrid(const Geometry& geometry, const std::vector<std::vector<double>>& axes, double reach,
                  double tolerance, double level)
      : geometry_(geometry),
        axes_(axes),
        d_(axes.size()),
        reach_(reach),
        tolerance_(tolerance),
        level_(level),
        cost_(stamps({.radius = reach}).cost()) {
    for (double step = 2; d_ <= max_lattice_dims && step > 0.01; step *= 0.8) {
      const Mesh mesh = lay_out(step);
      const double nodes = mesh.lengths[0] * mesh.lengths[1] * mesh.lengths[2];
      if (nodes > 0x1p23 + 8 * static_cast<double>(geometry.sample().size()) || !(mesh.rounding < tolerance / 10))
        break;
      const double radius = radius_for(mesh, tolerance * (d_ == 2 ? 1.5 : 4) * std::numbers::pi / mesh.cell_volume);
      const double cost = 1e5 + nodes * static_cast<double>(13 * d_) + stamps(Cusp::within(radius)).cost() +
                          static_cast<double>(geometry.sample().size()) * (d_ == 2 ? 20 : 120);
      if (cost >= cost_) continue;
      cost_ = cost;
      mesh_ = mesh;
    }
  }

  /// Estimated nanoseconds on one core.
  double cost() const { return cost_; }

  /// Adds `factor` times each node's sum to `result`. Returns a bound on the error of a sum, but for the sources
  /// passed over.
  double add(double factor, std::span<double> result) const {
    if (mesh_.step == 0) {
      stamps({.radius = reach_}).add(factor, result);
      return 0;
    }
    Buffer<double> masses = spread_sources();
    const double most = largest_of(masses);
    const auto heaviest = static_cast<std::size_t>(std::find(masses.begin(), masses.end(), most) - masses.begin());
    if (most < 1e-100) return static_cast<double>(masses.size()) * most;
    const double radius = radius_for(mesh_, tolerance_ * std::max(level_, sum_around(masses, heaviest)) / most);
    const Cusp cusp = Cusp::within(radius);
    stamps(cusp).add(factor, result);

    Buffer<double> kernel = sample_smooth_part(cusp);
    const double balance = norm(masses) / norm(kernel);
    parallel_ranges(kernel.size(), 32768, 0.5, [&](std::size_t begin, std::size_t end) {
      for (std::size_t i = begin; i < end; ++i) kernel[i] *= balance;
    });
    std::vector<std::size_t> lengths;
    for (std::size_t k = 0; k < d_; ++k) lengths.push_back(length(k));
    CyclicConvolution(lengths, spline_at_nodes).apply(masses.data(), kernel.data());
    add_nodes(masses, factor / balance, result);
    return most * mesh_error(mesh_, radius);
  }

 private:
  static constexpr std::size_t width = 8;
  static constexpr std::array<double, width / 2> spline_at_nodes{2416.0 / 5040, 1191.0 / 5040, 120.0 / 5040,
                                                                 1.0 / 5040};

  /// The grid's node i along an axis is the mesh's node start + i * refinement.
  struct Mesh {
    Triple lengths{1, 1, 1}, starts{}, refinements{}, spacings{};
    LatticeMap map;
    double step = 0;         ///< The longest along any axis, in bandwidths. Zero where there is no mesh.
    double cell_volume = 0;  ///< In bandwidths.
    double rounding = 0;     ///< Of the nodes' places, in bandwidths.
  };

  Splat stamps(const Cusp& cusp) const { return {geometry_, axes_, 0, cusp}; }
  std::size_t length(std::size_t k) const { return static_cast<std::size_t>(mesh_.lengths[k]); }

  Mesh lay_out(double longest_step) const {
    const Bandwidth& bandwidth = geometry_.bandwidth();
    Mesh mesh{.map = {}, .cell_volume = std::exp(-bandwidth.log_det())};
    double stride = 1;
    for (std::size_t k = d_; k-- > 0; stride *= mesh.lengths[k]) {
      const std::vector<double>& axis = axes_[k];
      double rate = 0;
      for (std::size_t j = k; j < d_; ++j) rate = std::hypot(rate, bandwidth.inverse_factor(j, k));
      const double extent = axis.back() - axis.front();
      const auto cells = static_cast<double>(axis.size() - 1);
      mesh.refinements[k] = std::ceil(extent / cells * rate / longest_step);
      const double last = cells * mesh.refinements[k];
      const double spacing = mesh.spacings[k] = extent / last;
      mesh.step = std::max(mesh.step, spacing * rate);
      mesh.cell_volume *= spacing;
      mesh.rounding += 4 * epsilon * std::max(-axis.front(), axis.back()) * rate;

      const double reach = reach_ * bandwidth.per_axis()[k] / spacing;
      const auto place = [&](double x) { return std::clamp((x - axis.front()) / spacing, -reach, last + reach); };
      const double low = place(geometry_.sample().low()[k]) - 1;
      const double high = place(geometry_.sample().high()[k]) + 1;
      mesh.starts[k] = std::ceil(std::max(width / 2.0 - low, 0.0));
      // Offsets that wrap around are out of reach, or the kernel's seam is too far from all of them to ring there.
      const double farthest = std::max(high, last - low) + width / 2.0;
      const double cycle = std::min(std::max(farthest, reach) + reach, 2 * farthest + 96);
      mesh.lengths[k] =
          CyclicConvolution::fitting_length(std::max(cycle, mesh.starts[k] + std::max(high + width / 2.0, last) + 2));
      mesh.map.centre[k] = axis.front();
      mesh.map.matrix[k][k] = 1 / spacing;
      mesh.map.offset[k] = mesh.starts[k] - (width - 1) / 2.0;
      mesh.map.first[k] = low + mesh.map.offset[k];
      mesh.map.last[k] = high + mesh.map.offset[k];
      mesh.map.strides[k] = static_cast<std::size_t>(std::min(stride, 0x1p40));
    }
    return mesh;
  }

  /// A bound on the error of interpolating the smooth part, summed over a unit of mass at every node.
  double mesh_error(const Mesh& mesh, double radius) const {
    const double steps = radius / mesh.step;
    const double crowding = std::pow(mesh.step, d_) / mesh.cell_volume * (d_ == 3 ? 2 * steps : 1);
    return 1500 * mesh.step * std::pow(steps, -8) * std::min(1.0, std::exp((6 - radius) / 2)) * crowding;
  }

  double radius_for(const Mesh& mesh, double error) const {
    double radius = 3 * mesh.step;
    while (radius < reach_ && mesh_error(mesh, radius) > error) radius *= 1.03;
    return radius;
  }

  Buffer<double> spread_sources() const {
    const Sample& sample = geometry_.sample();
    const auto add_batch = [&](std::size_t begin, std::size_t end, double* nodes) {
      const double* masses = sample.masses().empty() ? nullptr : &sample.masses()[begin];
      Located located;
      const auto spread_in = [&](auto d) {
        dispatch([&](auto isa) {
          locate<d.value>(isa, mesh_.map, sample.points()[begin], end - begin, located);
          spread<d.value>(isa, spline<width>, located, masses, end - begin, mesh_.map.strides.data(), nodes);
        });
      };
      d_ == 2 ? spread_in(std::integral_constant<std::size_t, 2>{})
              : spread_in(std::integral_constant<std::size_t, 3>{});
    };
    return sum_over_shares(sample.size(), lattice_batch, d_ == 2 ? 20 : 120, length(0) * mesh_.map.strides[0],
                           add_batch);
  }

  /// Writes the squared distance of each offset along the last axis, for the offsets `leading` along the others.
  void measure_line(const Triple& leading, std::span<const double> offsets, double* r2) const {
    const Bandwidth& bandwidth = geometry_.bandwidth();
    Triple u{};
    for (std::size_t j = 0; j < d_; ++j) {
      for (std::size_t k = 0; k <= j && k + 1 < d_; ++k)
        u[j] += bandwidth.inverse_factor(j, k) * leading[k] * mesh_.spacings[k];
    }
    const double base = u[0] * u[0] + (d_ == 3 ? u[1] * u[1] : 0);
    const double shear = u[d_ - 1];
    const double rate = bandwidth.inverse_factor(d_ - 1, d_ - 1) * mesh_.spacings[d_ - 1];
    for (std::size_t i = 0; i < offsets.size(); ++i) r2[i] = base + std::pow(shear + rate * offsets[i], 2);
  }

  Buffer<double> sample_smooth_part(const Cusp& cusp) const {
    const auto offset = [&](std::size_t k, std::size_t i) {
      return static_cast<double>(i) - (2 * i > length(k) ? mesh_.lengths[k] : 0);
    };
    std::vector<double> offsets(length(d_ - 1));
    for (std::size_t i = 0; i < offsets.size(); ++i) offsets[i] = offset(d_ - 1, i);
    Buffer<double> values(length(0) * mesh_.map.strides[0]);
    const auto each = static_cast<double>(3 * offsets.size());
    parallel_ranges(values.size() / offsets.size(), chunk_for(each), each, [&](std::size_t begin, std::size_t end) {
      for (std::size_t line = begin; line < end; ++line) {
        double* r2 = &values[line * offsets.size()];
        measure_line({offset(0, d_ == 2 ? line : line / length(1)), offset(1, line % length(1))}, offsets, r2);
        dispatch([&](auto isa) { smooth_part(isa, cusp, r2, offsets.size()); });
      }
    });
    return values;
  }

  /// A guess, on the low side, at the sum at the grid's node that is nearest to one of the mesh.
  double sum_around(const Buffer<double>& masses, std::size_t node) const {
    std::array<std::size_t, max_lattice_dims> at{};
    std::array<std::size_t, max_lattice_dims> first{};
    std::array<std::size_t, max_lattice_dims> end{1, 1, 1};
    const std::size_t window = d_ == 2 ? 12 : 6;
    for (std::size_t k = 0; k < d_; ++k) {
      const double place =
          (static_cast<double>(node / mesh_.map.strides[k] % length(k)) - mesh_.starts[k]) / mesh_.refinements[k];
      const double nearest = std::clamp(std::round(place), 0.0, static_cast<double>(axes_[k].size() - 1));
      at[k] = static_cast<std::size_t>(mesh_.starts[k] + nearest * mesh_.refinements[k]);
      first[k] = at[k] - std::min(at[k], window);
      end[k] = std::min(length(k), at[k] + window + 1);
    }
    const auto offset = [&](std::size_t k, std::size_t i) {
      return static_cast<double>(i) - static_cast<double>(at[k]);
    };
    std::vector<double> offsets;
    for (std::size_t i = first[d_ - 1]; i < end[d_ - 1]; ++i) offsets.push_back(offset(d_ - 1, i));
    std::vector<double> r2(offsets.size());
    double sum = 0;
    for (std::size_t i = first[0]; i < end[0]; ++i) {
      for (std::size_t j = d_ == 3 ? first[1] : 0; j < (d_ == 3 ? end[1] : 1); ++j) {
        measure_line({offset(0, i), offset(1, j)}, offsets, r2.data());
        const double* line = &masses[i * mesh_.map.strides[0] + j * mesh_.map.strides[1] + first[d_ - 1]];
        for (std::size_t column = 0; column < r2.size(); ++column)
          sum += line[column] * std::exp(-std::sqrt(r2[column]));
      }
    }
    return sum * std::exp(-mesh_.step * mesh_.step / 3);  // spreading can raise it by this much
  }

  static double norm(const Buffer<double>& values) {
    constexpr std::size_t chunk = 65536;
    std::vector<double> parts(ceil_div(values.size(), chunk));
    parallel_ranges(values.size(), chunk, 0.3, [&](std::size_t begin, std::size_t end) {
      parts[begin / chunk] =
          dispatch([&](auto isa) { return dot_product(isa, &values[begin], &values[begin], end - begin); });
    });
    return std::sqrt(std::accumulate(parts.begin(), parts.end(), 0.0));
  }

  void add_nodes(const Buffer<double>& sums, double factor, std::span<double> result) const {
    const auto index = [&](std::size_t k, std::size_t i) {
      return static_cast<std::size_t>(mesh_.starts[k] + static_cast<double>(i) * mesh_.refinements[k]) *
             mesh_.map.strides[k];
    };
    const std::size_t columns = axes_.back().size();
    const auto pitch = static_cast<std::size_t>(mesh_.refinements[d_ - 1]);
    Pacer pacer;
    for (std::size_t line = 0; line < result.size() / columns; ++line, pacer.step(columns)) {
      const std::size_t row =
          d_ == 2 ? index(0, line) : index(0, line / axes_[1].size()) + index(1, line % axes_[1].size());
      const double* from = &sums[row + index(d_ - 1, 0)];
      for (std::size_t j = 0; j < columns; ++j) result[line * columns + j] += factor * std::max(0.0, from[j * pitch]);
    }
  }

  const Geometry& geometry_;
  const std::vector<std::vector<double>>& axes_;
  std::size_t d_;
  double reach_, tolerance_, level_;
  double cost_;
  Mesh mesh_;
};

}  // namespace parzen::detail
