// Keeps a long serial loop open to Ctrl-C.
#pragma once

#include <cstddef>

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

}  // namespace parzen::detail
