// A user's own kernel: checked, its support found, and its radial integrals taken by quadrature.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <limits>
#include <map>
#include <mutex>
#include <span>
#include <stdexcept>
#include <utility>
#include <vector>

#include "parzen/detail/text.hpp"

namespace parzen::detail {

class RadialProfile {
 public:
  /// Replaces each radius by the profile's value there.
  using Function = std::function<void(std::span<double>)>;

  RadialProfile(Function function, bool thread_safe) : function_(std::move(function)), thread_safe_(thread_safe) {
    scan();
    narrow_support();
  }

  bool thread_safe() const { return thread_safe_; }
  /// The profile is zero beyond this radius, which may be infinite.
  double support() const { return support_; }

  /// Replaces each radius by the profile's value there, and refuses a value that no window can have.
  void evaluate(std::span<double> radii) const {
    const std::vector<double> given(radii.begin(), radii.end());
    for (double& r : radii) r = std::min({r, support_, largest_radius});
    function_(radii);
    for (std::size_t i = 0; i < radii.size(); ++i) {
      check_value(given[i], radii[i]);
      if (given[i] > std::min(support_, largest_radius)) radii[i] = 0;
    }
  }

  /// log of the integral of r^(order - 1) profile(r)^power over r > 0: infinite where that diverges.
  double log_integral(double order, int power) const {
    const std::pair key(order, power);
    {
      const std::scoped_lock lock(mutex_);
      if (const auto known = integrals_.find(key); known != integrals_.end()) return known->second;
    }
    const double value = integrate(order, power);
    const std::scoped_lock lock(mutex_);
    return integrals_[key] = value;
  }

  /// The radius inside which half of the kernel's mass lies in d dimensions, to about 1%.
  double median_radius(std::size_t d) const {
    std::vector<double> mass(radii_.size());
    const double log_total = log_integral(static_cast<double>(d), 1);
    double total = 0;
    for (std::size_t i = 0; i < mass.size(); ++i) {
      mass[i] = total += std::exp(log_integrand(radii_[i], values_[i], static_cast<double>(d), 1) - log_total);
    }
    return radii_[static_cast<std::size_t>(std::lower_bound(mass.begin(), mass.end(), total / 2) - mass.begin())];
  }

 private:
  static constexpr double infinite = std::numeric_limits<double>::infinity();
  static constexpr double largest_radius = 1e150;
  static constexpr int octaves = 100;  // the scan covers 2^-100 to 2^100
  static constexpr std::size_t steps_per_octave = 64;
  static constexpr std::size_t steps_per_panel = 8;

  static void check_value(double r, double value) {
    if (value >= 0 && value < infinite) return;
    throw std::invalid_argument("kernel must be finite and non-negative for every r >= 0, but gives " + text(value) +
                                " at r = " + text(r));
  }

  /// With respect to log r.
  static double log_integrand(double r, double value, double order, int power) {
    return order * std::log(r) + power * std::log(value);
  }

  void scan() {
    std::array<double, 1> origin{0};
    evaluate(origin);
    for (std::size_t step = 0; step <= steps_per_octave * 2 * octaves; ++step) {
      radii_.push_back(std::exp2(static_cast<double>(step) / steps_per_octave - octaves));
    }
    values_ = radii_;
    function_(values_);
    std::size_t end = 0;  // one past the last positive value
    for (std::size_t i = 0; i < values_.size(); ++i) {
      // A formula may overflow to NaN far out, once it has already fallen to zero.
      if (std::isnan(values_[i]) && end > 0 && end < i) break;
      check_value(radii_[i], values_[i]);
      if (values_[i] > 0) end = i + 1;
    }
    if (end == 0) throw std::invalid_argument("kernel is zero everywhere; it must be positive on some range of r");
    if (end < radii_.size()) support_ = radii_[end];
    radii_.resize(end);
    values_.resize(end);
  }

  void narrow_support() {
    double inside = radii_.back();
    while (support_ < infinite && std::nextafter(inside, infinite) < support_) {
      const double middle = (inside + support_) / 2;
      std::array<double, 1> value{middle};
      evaluate(value);
      (value[0] > 0 ? inside : support_) = middle;
    }
  }

  /// Adaptive five-point Lobatto quadrature in log r. Its nodes include the ends, so it notices every jump.
  double integrate(double order, int power) const {
    double log_peak = -infinite;
    std::vector<double> logs(radii_.size());
    for (std::size_t i = 0; i < logs.size(); ++i) {
      logs[i] = log_integrand(radii_[i], values_[i], order, power);
      log_peak = std::max(log_peak, logs[i]);
    }
    // A power law that merely underflows has not ended, so the tail is tested wherever the values are that small.
    const bool tail_is_open = support_ == infinite || values_.back() < 1e-290;
    if (logs.front() > log_peak - 25 || (tail_is_open && logs.back() > log_peak - 25)) return infinite;

    using Panel = std::pair<double, double>;
    std::vector<Panel> panels;
    for (std::size_t i = 0; i < logs.size(); i += steps_per_panel) {
      const std::size_t next = i + steps_per_panel;
      const auto first = logs.begin() + static_cast<std::ptrdiff_t>(i);
      const auto last = logs.begin() + static_cast<std::ptrdiff_t>(std::min(next + 1, logs.size()));
      if (*std::max_element(first, last) < log_peak - 60) continue;
      panels.emplace_back(radii_[i], next < logs.size() ? radii_[next] : std::min(support_, 2 * radii_.back()));
    }
    const double inner = std::sqrt(3.0 / 7) / 2;
    const std::array<double, 5> nodes{0, 0.5 - inner, 0.5, 0.5 + inner, 1};
    const std::array<double, 5> weights{9.0 / 180, 49.0 / 180, 64.0 / 180, 49.0 / 180, 9.0 / 180};
    long double total = 0;
    for (int depth = 0; !panels.empty(); ++depth) {
      std::vector<Panel> parts;
      std::vector<double> radii;
      for (const auto& [low, high] : panels) {
        parts.insert(parts.end(), {{low, high}, {low, (low + high) / 2}, {(low + high) / 2, high}});
      }
      for (const auto& [low, high] : parts) {
        for (const double node : nodes) radii.push_back(std::lerp(low, high, node));
      }
      std::vector<double> values = radii;
      evaluate(values);
      std::vector<double> areas(parts.size(), 0.0);
      for (std::size_t i = 0; i < radii.size(); ++i) {
        const double width = (parts[i / 5].second - parts[i / 5].first) / radii[i];
        areas[i / 5] += weights[i % 5] * width * std::exp(log_integrand(radii[i], values[i], order, power) - log_peak);
      }
      const bool last_round = depth == 48 || panels.size() > 20'000;
      panels.clear();
      for (std::size_t i = 0; i < parts.size(); i += 3) {
        const double halves = areas[i + 1] + areas[i + 2];
        if (last_round || std::abs(halves - areas[i]) <= 1e-16 + 1e-13 * halves) {
          total += halves;
        } else {
          panels.insert(panels.end(), {parts[i + 1], parts[i + 2]});
        }
      }
    }
    return log_peak + std::log(static_cast<double>(total));
  }

  Function function_;
  bool thread_safe_;
  double support_ = infinite;
  std::vector<double> radii_, values_;
  mutable std::mutex mutex_;
  mutable std::map<std::pair<double, int>, double> integrals_;
};

}  // namespace parzen::detail
