// Fast random numbers that are the same on every platform.
#pragma once

#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <numbers>

#include "parzen/detail/random.hpp"

namespace parzen::detail {

/// Blackman and Vigna's xoshiro256++. Each (seed, stream) pair gives its own sequence.
class RandomStream {
 public:
  RandomStream(std::uint64_t seed, std::uint64_t stream) {
    Random seeds(Random::mix(Random::mix(seed) + stream));
    for (std::uint64_t& word : state_) word = seeds.bits();
  }

  std::uint64_t bits() {
    auto& [a, b, c, d] = state_;
    const std::uint64_t result = std::rotl(a + d, 23) + a;
    const std::uint64_t shifted = b << 17;
    c ^= a;
    d ^= b;
    b ^= c;
    a ^= d;
    c ^= shifted;
    d = std::rotl(d, 45);
    return result;
  }

  /// Strictly between 0 and 1.
  double uniform() { return (static_cast<double>(static_cast<std::int64_t>(bits() >> 12)) + 0.5) * 0x1p-52; }

  /// By Marsaglia and Tsang's ziggurat: the half density is covered by 256 strips of equal area.
  double normal() {
    for (;;) {
      const std::uint64_t word = bits();
      const std::size_t strip = word % strips;
      const double x = (static_cast<double>(static_cast<std::int64_t>(word) >> 12) + 0.5) * 0x1p-51 * widths_[strip];
      if (std::abs(x) < widths_[strip + 1]) [[likely]]
        return x;
      if (strip == 0) return std::copysign(normal_tail(), x);
      if (std::lerp(bell(widths_[strip]), bell(widths_[strip + 1]), uniform()) < bell(x)) return x;
    }
  }

 private:
  static constexpr std::size_t strips = 256;
  static constexpr double tail_start = 3.6541528853610088;

  static double bell(double x) { return std::exp(-x * x / 2); }

  static const double* strip_widths() {
    static const std::array<double, strips + 1> widths = [] {
      const double tail = std::sqrt(std::numbers::pi / 2) * std::erfc(tail_start / std::numbers::sqrt2);
      const double area = tail_start * bell(tail_start) + tail;
      std::array<double, strips + 1> x{area / bell(tail_start), tail_start};
      for (std::size_t i = 2; i < strips; ++i) x[i] = std::sqrt(-2 * std::log(area / x[i - 1] + bell(x[i - 1])));
      return x;
    }();
    return widths.data();
  }

  double normal_tail() {
    for (;;) {
      const double excess = -std::log(uniform()) / tail_start;
      if (uniform() < bell(excess)) return tail_start + excess;
    }
  }

  std::array<std::uint64_t, 4> state_{};
  const double* widths_ = strip_widths();
};

}  // namespace parzen::detail
