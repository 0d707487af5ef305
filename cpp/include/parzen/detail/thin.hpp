// A random part of many items that stands for them all.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <utility>

#include "parzen/detail/pacer.hpp"
#include "parzen/detail/random.hpp"

namespace parzen::detail {

/// Keeps about `size` of `count` items, each with a chance in proportion to its mass, and calls keep(item, chance).
/// Dividing the masses by the chances leaves every sum unbiased.
template <class Mass, class Keep>
void thin(std::size_t count, std::size_t size, std::uint64_t seed, const Mass& mass, const Keep& keep) {
  double threshold = 0;  // items of at least this mass are certain
  for (int round = 0; count > size && round < 32; ++round) {
    double light = 0;
    auto room = static_cast<double>(size);
    paced_for(count, [&](std::size_t i) {
      const bool is_certain = round > 0 && mass(i) >= threshold;
      light += is_certain ? 0 : mass(i);
      room -= is_certain ? 1 : 0;
    });
    const double before = std::exchange(threshold, light / std::max(room, 1.0));
    if (round > 0 && threshold > 0.95 * before) break;
  }
  Random random(seed);
  paced_for(count, [&](std::size_t i) {
    if (random.uniform() * threshold < mass(i)) keep(i, mass(i) < threshold ? mass(i) / threshold : 1.0);
  });
}

}  // namespace parzen::detail
