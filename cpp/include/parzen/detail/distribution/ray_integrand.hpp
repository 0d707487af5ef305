// The mass of a box along lines through a kernel's centre.
#pragma once

#include <algorithm>
#include <cmath>
#include <numbers>
#include <span>
#include <vector>

#include "parzen/detail/distribution/box_integral.hpp"

namespace parzen::detail {

/// A line through a kernel's centre meets a box in a segment, whose mass the radial law gives exactly. The directions
/// come from a Halton sequence. This serves every kernel.
class RayIntegrand {
 public:
  /// A direction costs far more than a segment, so this many centres share it.
  static constexpr std::size_t group = 32;

  struct Scratch {
    std::vector<double> shifts, u, rates;
  };

  /// `law` is that of the kernel in all its dimensions.
  RayIntegrand(const Kde& kde, std::span<const Side> sides, const RadialLaw& law)
      : kde_(kde), sides_(sides), bandwidth_(kde.bandwidth()), law_(law) {
    for (std::size_t number = 2; bases_.size() <= bandwidth_.dims(); ++number) {
      if (std::none_of(bases_.begin(), bases_.end(), [&](std::size_t base) { return number % base == 0; })) {
        bases_.push_back(number);
      }
    }
  }

  void add(BoxTask task, std::span<double, box_runs> sums, Scratch& scratch) const {
    auto& [shifts, u, rates] = scratch;
    shifts.resize(bases_.size());
    u.resize(bases_.size());
    rates.resize(sides_.size());
    for (std::size_t run = 0; run < box_runs; ++run) {
      for (double& shift : shifts) shift = task.random.uniform();
      for (std::size_t index = task.first; index < task.end; ++index) {
        direction(index, shifts, u);
        for (std::size_t i = 0; i < rates.size(); ++i) {
          double slope = 0;
          for (std::size_t j = 0; j <= sides_[i].axis; ++j) slope += bandwidth_.factor(sides_[i].axis, j) * u[j];
          rates[i] = 1 / (slope != 0 ? slope : 1e-300);
        }
        sums[run] += line_mass(task.terms, rates);
        if (index % 64 == 0) checkpoint();
      }
    }
  }

 private:
  /// A point of radius 1, spread as the kernel's points of that radius are.
  void direction(std::size_t index, std::span<const double> shifts, std::span<double> u) const {
    for (std::size_t j = 0; j < u.size(); ++j) {
      double place = 1;
      u[j] = shifts[j];
      for (std::size_t rest = index; rest > 0; rest /= bases_[j]) {
        u[j] += static_cast<double>(rest % bases_[j]) * (place /= static_cast<double>(bases_[j]));
      }
      u[j] -= std::floor(u[j]);
    }
    const std::size_t d = bandwidth_.dims();
    const bool is_box = kde_.kernel().shape() == Shape::box;
    for (std::size_t j = 0; j < d && !is_box; j += 2) {
      const double angle = (j == 0 ? 1 : 2) * std::numbers::pi * u[j];  // a line serves its opposite too
      const double radius = std::sqrt(-std::log1p(-u[j + 1]) + 1e-200);
      u[j] = radius * std::cos(angle);
      u[j + 1] = radius * std::sin(angle);
    }
    double r2 = 0;
    for (std::size_t j = 0; j < d; ++j) {
      if (is_box) u[j] -= 0.5;
      r2 = is_box ? std::max(r2, 4 * u[j] * u[j]) : r2 + u[j] * u[j];
    }
    for (std::size_t j = 0; j < d; ++j) u[j] /= std::sqrt(r2);
  }

  double line_mass(std::span<const double> terms, std::span<const double> rates) const {
    const auto below = [&](double t) { return t < 0 ? law_.tail(-t) : 1 - law_.tail(t); };
    double sum = 0;
    for (std::size_t at = 0; at < terms.size(); at += 1 + 2 * rates.size()) {
      double enters = -infinity;
      double leaves = infinity;
      for (std::size_t i = 0; i < rates.size(); ++i) {
        const double low = terms[at + 1 + 2 * i] * rates[i];
        const double high = terms[at + 2 + 2 * i] * rates[i];
        enters = std::max(enters, std::min(low, high));
        leaves = std::min(leaves, std::max(low, high));
      }
      if (enters >= leaves) continue;
      sum += terms[at] * (enters > 0 ? law_.tail(enters) - law_.tail(leaves) : below(leaves) - below(enters));
    }
    return sum;
  }

  const Kde& kde_;
  std::span<const Side> sides_;
  const Bandwidth& bandwidth_;
  const RadialLaw& law_;
  std::vector<std::size_t> bases_;
};

}  // namespace parzen::detail
