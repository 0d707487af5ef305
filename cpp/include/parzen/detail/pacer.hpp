// Keeps a long serial loop open to Ctrl-C.
#pragma once

#include <algorithm>
#include <cstddef>
#include <span>
#include <vector>

#include "parzen/detail/buffer.hpp"
#include "parzen/detail/parallel.hpp"

namespace parzen::detail {

inline constexpr std::size_t steps_per_checkpoint = std::size_t{1} << 16;

/// Calls checkpoint() now and then in a loop.
class Pacer {
 public:
  void step(std::size_t steps = 1) {
    if ((steps_ += steps) < steps_per_checkpoint) return;
    steps_ = 0;
    checkpoint();
  }

 private:
  std::size_t steps_ = 0;
};

/// Calls body(begin, end) on consecutive ranges of `count` items, with a checkpoint after each whole one.
template <class Body>
void paced_ranges(std::size_t count, const Body& body) {
  for (std::size_t begin = 0; begin < count; begin += steps_per_checkpoint) {
    body(begin, std::min(count, begin + steps_per_checkpoint));
    if (count - begin >= steps_per_checkpoint) checkpoint();
  }
}

/// Calls body(i) for each i below `count`, in order.
template <class Body>
void paced_for(std::size_t count, const Body& body) {
  paced_ranges(count, [&](std::size_t begin, std::size_t end) {
    for (std::size_t i = begin; i < end; ++i) body(i);
  });
}

/// Touching fresh memory takes long enough to need checkpoints.
template <class T>
void fill_with_zeros(std::span<T> values) {
  paced_ranges(values.size(),
               [&](std::size_t begin, std::size_t end) { std::fill_n(&values[begin], end - begin, T{}); });
}

template <class T>
Buffer<T> zeros(std::size_t size) {
  Buffer<T> values(size);
  fill_with_zeros(std::span(values));
  return values;
}

/// value(i) for each i below `count`. The vector grows in steps, for the same reason.
template <class Value>
std::vector<double> tabulated(std::size_t count, const Value& value) {
  std::vector<double> values;
  values.reserve(count);
  paced_ranges(count, [&](std::size_t begin, std::size_t end) {
    values.resize(end);
    for (std::size_t i = begin; i < end; ++i) values[i] = value(i);
  });
  return values;
}

inline std::vector<double> paced_zeros(std::size_t count) {
  return tabulated(count, [](std::size_t /*i*/) { return 0.0; });
}

inline std::vector<double> paced_copy(std::span<const double> values) {
  return tabulated(values.size(), [&](std::size_t i) { return values[i]; });
}

}  // namespace parzen::detail
