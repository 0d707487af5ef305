// How a kernel's mass is spread along a line through its centre.
#pragma once

#include <algorithm>
#include <cmath>
#include <numbers>
#include <utility>
#include <vector>

#include "parzen/detail/distribution/chebyshev.hpp"
#include "parzen/detail/log_profile.hpp"
#include "parzen/detail/simd/normal_tail.hpp"

namespace parzen::detail {

/// The distribution of the radius with a random sign, whose density is proportional to |t|^(d - 1) profile(|t|).
/// In one dimension that is the kernel itself. Tails are relatively accurate. They have closed forms for the built-in
/// kernels in one dimension, and come from a table of polynomials otherwise.
class RadialLaw {
 public:
  RadialLaw(const Kernel& kernel, std::size_t dims, bool as_table = false) : kernel_(kernel) {
    if (as_table || dims > 1 || kernel.custom() != nullptr) {
      tabulate(dims);
    } else {
      peak_ = std::exp(-kernel.log_volume(1)) / (kernel.shape() == Shape::box ? 2 : 1);
    }
  }

  /// The mass above t >= 0.
  double tail(double t) const {
    if (!panels_.empty()) return t < panels_.back().high ? panel_at(t).tail(t) : 0;
    const double u = std::max(1 - t, 0.0);
    switch (kernel_.shape()) {
      case Shape::gaussian:
        return std::erfc(t * (std::numbers::sqrt2 / 2)) / 2;
      case Shape::exponential:
        return std::exp(-t) / 2;
      case Shape::epanechnikov:
        return u * u * (3 - u) / 4;
      case Shape::biweight:
        return u * u * u * (20 + u * (3 * u - 15)) / 16;
      case Shape::triweight:
        return u * u * u * u * (70 + u * (u * (35 - 5 * u) - 84)) / 32;
      case Shape::triangular:
        return u * u / 2;
      case Shape::cosine:
        return std::pow(std::sin(std::numbers::pi / 4 * u), 2);
      default:
        return u / 2;
    }
  }

  /// Writes the mass above |t| for each t. The arrays are padded to whole vectors.
  void tails(const double* radii, std::size_t count, double* result) const {
    if (panels_.empty() && kernel_.shape() == Shape::gaussian) {
      return dispatch([&](auto isa) { normal_tails(isa, NormalTailSeries::powers().data(), radii, count, result); });
    }
    for (std::size_t i = 0; i < count; ++i) result[i] = tail(std::abs(radii[i]));
  }

  /// The mass between `low` and `high`. Their distance is given too, because rounding may have spoilt it.
  double mass(double low, double high, double width) const {
    if (high <= 0) return one_sided(-high, -low, width);
    if (low >= 0) return one_sided(low, high, width);
    if (width > 1e-2 && panels_.empty()) return 1 - tail(-low) - tail(high);
    const double share = width < 1 ? width / (high - low) : 1;
    return one_sided(0, -low, -low * share) + one_sided(0, high, high * share);
  }

  /// The least t above which there is at most this much mass, up to 1/2. Without a table, a little more.
  double radius_beyond(double mass) const {
    if (panels_.empty()) {
      if (kernel_.shape() == Shape::gaussian) return std::sqrt(-2 * std::log(2 * mass));
      return kernel_.shape() == Shape::exponential ? -std::log(2 * mass) : 1;
    }
    const auto is_inner = [&](const Panel& panel) { return panel.beyond > mass; };
    return std::partition_point(panels_.begin(), panels_.end(), is_inner)->solve(mass);
  }

 private:
  /// Its variable s runs from -1 at the high end to 1 at the low one.
  struct Panel {
    double low, high, beyond;
    Chebyshev::Values mean;

    double variable(double t) const { return 2 * (high - t) / (high - low) - 1; }
    double tail(double t) const { return beyond + (high - t) * Chebyshev::evaluate(mean, variable(t)); }
    double density(double t) const { return Chebyshev::height(mean, variable(t)); }

    double solve(double mass) const {
      double inner = low;
      double outer = high;
      double t = high - (mass - beyond) / Chebyshev::evaluate(mean, 1);
      for (int step = 0; step < 60; ++step) {
        if (!(t >= inner && t <= outer)) t = (inner + outer) / 2;
        const double excess = tail(t) - mass;
        (excess > 0 ? inner : outer) = t;
        const double change = excess / density(t);
        t += change;
        if (std::abs(change) < 1e-7 * (high - low)) break;
      }
      return t >= inner ? std::min(t, outer) : inner;
    }
  };

  const Panel& panel_at(double t) const {
    const auto is_inner = [&](const Panel& panel) { return panel.high <= t; };
    return *std::partition_point(panels_.begin(), panels_.end() - 1, is_inner);
  }

  double density(double t) const {
    return panels_.empty() ? peak_ * std::exp(log_profile(kernel_, t)) : std::max(panel_at(t).density(t), 0.0);
  }

  double one_sided(double low, double high, double width) const {
    const double outer = tail(low);
    const double difference = outer - tail(high);
    // Where the difference cancels, the density hardly changes, unless a user's kernel has a jump there.
    if (difference >= (panels_.empty() ? 1e-3 : 1e-7) * outer) return difference;
    const double offset = width * (0.5 - std::numbers::inv_sqrt3 / 2);
    const double direct = width * (density(low + offset) + density(high - offset)) / 2;
    const double rounding = 1e-11 * outer + 2 * std::abs(high - low - width) * density(low);  // of an image's ends too
    return std::abs(direct - difference) < rounding ? direct : std::max(difference, 0.0);
  }

  using Range = std::pair<double, double>;

  std::vector<Range> first_ranges(double scale) const {
    const double end = std::min(kernel_.support(), kernel_.custom() != nullptr ? 1e150 : 0x1p16);
    std::vector<Range> ranges{{0, scale * 0x1p-40}};
    for (double r = ranges[0].second; r < end; r = ranges.back().second) {
      const bool is_central = kernel_.custom() != nullptr && r > scale / 256 && r < scale * 256;
      ranges.emplace_back(r, std::min(end, r * (is_central ? 1.09 : 2)));
    }
    return ranges;
  }

  /// Halves each range until a polynomial fits it relatively. A jump or a rim ends in a range too short to matter.
  void tabulate(std::size_t dims) {
    const Chebyshev& rule = Chebyshev::rule();
    const auto d = static_cast<double>(dims);
    const double log_sphere = d / 2 * std::log(std::numbers::pi) - std::lgamma(d / 2);
    const double log_factor = kernel_.shape() == Shape::box ? 0 : log_sphere - kernel_.log_volume(dims);
    std::vector<Range> ranges = first_ranges(kernel_.custom() != nullptr ? kernel_.custom()->median_radius(dims) : 1);
    while (!ranges.empty()) {
      std::vector<double> radii;
      for (const auto& [low, high] : ranges) {
        const double last = high == kernel_.support() ? std::nextafter(high, 0) : high;
        for (std::size_t j = Chebyshev::size; j-- > 0;) radii.push_back(std::lerp(low, last, rule.position(j)));
      }
      std::vector<double> logs = radii;
      log_profile(kernel_, logs);
      const bool last_round = ranges.size() > 20'000;
      std::size_t at = 0;
      for (const auto& [low, high] : std::exchange(ranges, {})) {
        Chebyshev::Values values{};
        for (double& value : values) {
          value = std::exp(logs[at] + log_factor + (dims > 1 ? (d - 1) * std::log(radii[at]) : 0));
          ++at;
        }
        const auto [least, most] = std::minmax_element(values.begin(), values.end());
        const double noise = 1e-12 + 1e-14 * d + 32 * epsilon * high / (high - low);
        const bool fits = rule.roughness(values) <= noise * *most && (*least >= *most / 1000 || noise > 1e-3);
        if (fits || low == 0 || *most < 1e-305 || last_round) {
          panels_.push_back({low, high, 0, rule.running_mean(values)});
        } else {
          ranges.insert(ranges.end(), {{low, (low + high) / 2}, {(low + high) / 2, high}});
        }
      }
    }
    accumulate();
  }

  void accumulate() {
    std::sort(panels_.begin(), panels_.end(), [](const Panel& a, const Panel& b) { return a.low < b.low; });
    while (panels_.size() > 1 && panels_.back().tail(panels_.back().low) <= 0) panels_.pop_back();
    double total = 0;
    for (std::size_t i = panels_.size(); i-- > 0;) {
      panels_[i].beyond = total;
      total = std::max(total, panels_[i].tail(panels_[i].low));
    }
    for (Panel& panel : panels_) {
      panel.beyond /= 2 * total;
      for (double& power : panel.mean) power /= 2 * total;
    }
  }

  Kernel kernel_;
  double peak_ = 0;
  std::vector<Panel> panels_;  ///< Ascending.
};

}  // namespace parzen::detail
