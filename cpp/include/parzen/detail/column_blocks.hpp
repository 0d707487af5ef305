// Reads a column of any type and stride as blocks of doubles.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <limits>
#include <stdexcept>
#include <type_traits>

#include "parzen/column_error.hpp"
#include "parzen/columns.hpp"
#include "parzen/detail/parallel.hpp"
#include "parzen/detail/simd/binning.hpp"

namespace parzen::detail {

template <class T>
struct alignas(64) Block : std::array<T, bin_block> {};

/// Every whole number up to this one is a double.
inline constexpr double max_exact_count = 0x1p53;

/// Converts numbers to doubles, and returns whether none was rounded.
template <class T>
bool convert_numbers(const char* from, std::ptrdiff_t stride, std::size_t count, double* to) {
  bool exact = true;
  for (std::size_t i = 0; i < count; ++i) {
    std::conditional_t<std::is_same_v<T, bool>, std::uint8_t, T> value;  // a true byte need not be 1
    std::memcpy(&value, from + static_cast<std::ptrdiff_t>(i) * stride, sizeof value);
    to[i] = static_cast<double>(static_cast<T>(value));
    if constexpr (std::is_integral_v<T> && sizeof(T) == 8) {
      if (std::abs(to[i]) >= max_exact_count) [[unlikely]] {
        exact = exact && to[i] < static_cast<double>(std::numeric_limits<T>::max()) && static_cast<T>(to[i]) == value;
      }
    }
  }
  return exact;
}

inline bool convert_column(const Column& column, std::size_t begin, std::size_t count, double* to) {
  const auto convert = [&]<class T>(T /*type*/) {
    return convert_numbers<T>(column.address(begin), column.stride(), count, to);
  };
  const std::size_t bytes = column.item_size();
  if (column.kind() == Column::Kind::floating) return bytes == 8 ? convert(double{}) : convert(float{});
  if (column.kind() == Column::Kind::boolean) return convert(bool{});
  const bool is_signed = column.kind() == Column::Kind::signed_integer;
  if (bytes == 8) return is_signed ? convert(std::int64_t{}) : convert(std::uint64_t{});
  if (bytes == 4) return is_signed ? convert(std::int32_t{}) : convert(std::uint32_t{});
  if (bytes == 2) return is_signed ? convert(std::int16_t{}) : convert(std::uint16_t{});
  return is_signed ? convert(std::int8_t{}) : convert(std::uint8_t{});
}

/// Whether the vector loops read this column of integers.
inline bool is_wide_integer(const Column& column) {
  return column.kind() == Column::Kind::signed_integer && column.item_size() >= 4;
}

enum class Rounding : unsigned char { refused, allowed };

/// The columns of a row-major table share their memory, and each fetches the part of it that this numbers.
inline std::size_t place_in_row(const Column& column, std::size_t axis) {
  return axis * column.item_size() < static_cast<std::size_t>(column.stride()) ? axis : 0;
}

/// `count` rows of `column` as doubles, in place or in `scratch`. Copies of the last one pad them to a whole bin_step.
inline const double* read_block(const Column& column, std::size_t axis, std::size_t begin, std::size_t count,
                                Block<double>& scratch, Rounding rounding = Rounding::refused) {
  const char* first = column.address(begin);
  if (column.kind() == Column::Kind::floating && column.item_size() == 8 && column.stride() == 8 &&
      count % bin_step == 0 && reinterpret_cast<std::uintptr_t>(first) % alignof(double) == 0) {
    return reinterpret_cast<const double*>(first);
  }
  const std::size_t item = column.item_size();
  const std::uintptr_t upcoming =
      reinterpret_cast<std::uintptr_t>(first) +
      bin_block * (static_cast<std::size_t>(column.stride()) + place_in_row(column, axis) * item);
  const std::size_t done = dispatch([&](auto isa) -> std::size_t {
    const std::ptrdiff_t stride = column.stride();
    if (column.kind() == Column::Kind::floating) {
      return item == 8 ? convert_vectors<double>(isa, first, stride, count, upcoming, scratch.data())
                       : convert_vectors<float>(isa, first, stride, count, upcoming, scratch.data());
    }
    if (!is_wide_integer(column)) return 0;
    return item == 8 ? convert_vectors<std::int64_t>(isa, first, stride, count, upcoming, scratch.data())
                     : convert_vectors<std::int32_t>(isa, first, stride, count, upcoming, scratch.data());
  });
  if (done < count && !convert_column(column, begin + done, count - done, scratch.data() + done) &&
      rounding == Rounding::refused) {
    throw std::invalid_argument(
        "an integer beyond 2^53 has no exact double, so it could land in the wrong bin; subtract an offset, or "
        "convert to float if rounding does no harm");
  }
  std::fill(scratch.data() + count, scratch.data() + round_up(count, bin_step), scratch[count - 1]);
  return scratch.data();
}

[[noreturn]] inline void refuse_non_finite(std::size_t axis) {
  throw ColumnError("data must be finite, but ", {axis}, " has NaN or infinity; drop or fill those rows");
}

}  // namespace parzen::detail
