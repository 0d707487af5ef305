// Keeps a long serial loop open to Ctrl-C.
#pragma once

#include <algorithm>
#include <cstddef>
#include <span>

#include "parzen/detail/buffer.hpp"
#include "parzen/detail/parallel.hpp"

namespace parzen::detail {

/// Calls checkpoint() once in every 2^16 steps of a loop.
class Pacer {
 public:
  void step(std::size_t steps = 1) {
    if ((steps_ += steps) < std::size_t{1} << 16) return;
    steps_ = 0;
    checkpoint();
  }

 private:
  std::size_t steps_ = 0;
};

/// Touching fresh memory takes long enough to need checkpoints.
template <class T>
void fill_with_zeros(std::span<T> values) {
  constexpr std::size_t chunk = std::size_t{1} << 20;
  for (std::size_t begin = 0; begin < values.size(); begin += chunk) {
    if (begin > 0) checkpoint();
    std::fill_n(values.data() + begin, std::min(chunk, values.size() - begin), T{});
  }
}

template <class T>
Buffer<T> zeros(std::size_t size) {
  Buffer<T> values(size);
  fill_with_zeros(std::span(values));
  return values;
}

}  // namespace parzen::detail
