// The mass of a rectangle under correlated Gaussian kernels.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <numeric>
#include <span>
#include <vector>

#include "parzen/detail/distribution/box_integral.hpp"

namespace parzen::detail {

/// A kernel's mass is the product of its sides' masses, plus a term for each corner near it. By Plackett's identity
/// that term is the density at the corner, integrated over the correlation from zero. The error is about 1e-12.
class NormalBox {
 public:
  /// `bandwidth` is that of the two sides' axes.
  NormalBox(const Kde& kde, std::span<const Side> sides, const Bandwidth& bandwidth)
      : kde_(kde), sides_(sides), bandwidth_(bandwidth), sign_(std::copysign(1.0, bandwidth.factor(1, 0))) {
    // The correlation is the cosine of an angle. The integrand changes on the scale of that angle, so panels shrink
    // too.
    const double least = std::atan2(bandwidth.factor(1, 1), std::abs(bandwidth.factor(1, 0)));
    const double ratio = std::numbers::pi / 2 / least;
    const int panels = 1 + static_cast<int>(std::log(ratio) / std::log(1.4));
    for (int panel = 0; panel < panels; ++panel) {
      const double from = least * std::pow(ratio, static_cast<double>(panel) / panels);
      add_nodes(from, from * (std::pow(ratio, 1.0 / panels) - 1));
    }
  }

  double mass() const {
    const Sample& centres = kde_.mixture().centres();
    constexpr std::size_t chunk = 256;
    std::vector<double> sums(ceil_div(centres.size(), chunk));
    parallel_ranges(centres.size(), chunk, 200, [&](std::size_t begin, std::size_t end) {
      std::array<std::vector<Cut>, 2> cuts;
      double sum = 0;
      for (std::size_t row = begin; row < end; ++row) {
        for (std::size_t side = 0; side < 2; ++side) find_cuts(row, side, cuts[side]);
        if (cuts[0].size() * cuts[1].size() > Domain::max_images) refuse_images();
        for (const Cut& x : cuts[0]) {
          for (const Cut& y : cuts[1]) sum += centres.mass(row) * rectangle(x, y);
          if (cuts[1].size() > 8) checkpoint();
        }
      }
      sums[begin / chunk] = sum;
    });
    return std::clamp(std::accumulate(sums.begin(), sums.end(), 0.0) / centres.total_mass(), 0.0, 1.0);
  }

 private:
  /// In standard deviations. The mass beyond is 3e-14.
  static constexpr double reach = 7.5;

  /// An image of a side as a kernel sees it, in standard deviations.
  struct Cut {
    double low, high, mass;
  };

  struct Node {
    double weight, of_gap, of_product;
  };

  static double tail(double t) { return t < -reach ? 1 : t > reach ? 0 : std::erfc(t * (std::numbers::sqrt2 / 2)) / 2; }

  void add_nodes(double from, double width) {
    const Chebyshev& rule = Chebyshev::rule();
    for (std::size_t node = 0; node < Chebyshev::size; ++node) {
      Chebyshev::Values unit{};
      unit[node] = 1;
      const double weight = Chebyshev::evaluate(rule.running_mean(unit), 1) * width / (2 * std::numbers::pi);
      const double angle = from + width * rule.position(node);
      nodes_.push_back({weight, -0.5 / std::pow(std::sin(angle), 2), -1 / (1 + std::cos(angle))});
    }
  }

  void find_cuts(std::size_t row, std::size_t side, std::vector<Cut>& cuts) const {
    const std::size_t axis = sides_[side].axis;
    const double centre = kde_.mixture().centres().points()[row][axis];
    const double rate = 1 / (bandwidth_.per_axis()[side] * kde_.scale(row));
    const auto reaches = [&](double gap) { return gap * rate < reach; };
    cuts.clear();
    sides_[side].interval.for_each_image(kde_.domain()[axis], centre, centre, reaches, [&](const Interval& image) {
      const double low = (image.low - centre) * rate;
      const double high = (image.high - centre) * rate;
      if (low < reach && high > -reach) cuts.push_back({low, high, tail(low) - tail(high)});
    });
  }

  double rectangle(const Cut& x, const Cut& y) const {
    return x.mass * y.mass + corner(x.high, y.high) - corner(x.high, y.low) - corner(x.low, y.high) +
           corner(x.low, y.low);
  }

  /// What the correlation adds to the mass below (x, y).
  double corner(double x, double y) const {
    if (std::abs(x) > reach || std::abs(y) > reach) return 0;
    y *= sign_;
    double sum = 0;
    for (const Node& node : nodes_)
      sum += node.weight * std::exp(node.of_gap * (x - y) * (x - y) + node.of_product * x * y);
    return sign_ * sum;
  }

  const Kde& kde_;
  std::span<const Side> sides_;
  const Bandwidth& bandwidth_;
  double sign_;  ///< Of the correlation.
  std::vector<Node> nodes_;
};

}  // namespace parzen::detail
