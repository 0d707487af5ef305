// Numbers in error messages.
#pragma once

#include <array>
#include <cstdio>
#include <string>

namespace parzen::detail {

inline std::string text(double value) {
  std::array<char, 32> digits{};
  const int length = std::snprintf(digits.data(), digits.size(), "%.10g", value);
  return {digits.data(), static_cast<std::size_t>(length)};
}

}  // namespace parzen::detail
