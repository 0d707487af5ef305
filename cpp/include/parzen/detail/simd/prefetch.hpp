// Asks for memory before it is needed.
#pragma once

#include <cstdint>

namespace parzen::detail {

/// The address is a number because it may lie past the end of an array.
[[gnu::always_inline]] inline void prefetch_address(std::uintptr_t address) {
  __builtin_prefetch(reinterpret_cast<const void*>(address));  // NOLINT(performance-no-int-to-ptr)
}

}  // namespace parzen::detail
