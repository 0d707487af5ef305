// The ones in each column of a table, counted in place.
#pragma once

#include <algorithm>
#include <atomic>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <numeric>
#include <span>
#include <vector>

#include "parzen/detail/column_blocks.hpp"
#include "parzen/detail/scatter.hpp"
#include "parzen/detail/simd/outcomes.hpp"
#include "parzen/sample.hpp"

namespace parzen::detail {

[[noreturn]] inline void refuse_outcomes(std::size_t axis) {
  throw ColumnError("data must be 0 or 1, but ", {axis}, " has other values; compare it with a threshold first");
}

/// Adds the ones of a table that lies row after row without gaps, and returns whether all other numbers are zero.
/// It is read in stripes of whole rows and whole vectors, so that each lane always sees the same column.
template <class T, class Count>
bool add_packed_ones(const char* values, std::size_t rows, std::span<double> ones) {
  const std::size_t d = ones.size();
  const std::size_t unit = std::lcm(d, outcome_bytes / sizeof(T));
  const std::size_t width = round_up(4 * outcome_bytes / sizeof(T), unit);
  const std::size_t bytes = width * sizeof(T);
  const std::size_t stripes = rows * d / width;
  std::atomic<bool> valid{true};
  const auto add = [&](const char* from, std::size_t count, double* sums) {
    std::vector<Count> counts(width);
    if (!dispatch([&](auto isa) { return count_ones<T>(isa, from, count, width, counts.data()); })) valid = false;
    for (std::size_t i = 0, k = 0; i < width; ++i, k = k + 1 == d ? 0 : k + 1)
      sums[k] += static_cast<std::uint8_t>(counts[i]);
  };
  constexpr std::size_t batch = 255;  // what the narrowest count holds
  const Buffer<double> sums = sum_over_shares(
      stripes, batch, 0.03 * static_cast<double>(bytes), d + 8,
      [&](std::size_t begin, std::size_t end, double* own) { add(values + begin * bytes, end - begin, own); });
  for (std::size_t k = 0; k < d; ++k) ones[k] += sums[k];
  std::vector<char> rest(bytes);
  std::copy(values + stripes * bytes, values + rows * d * sizeof(T), rest.begin());
  add(rest.data(), 1, ones.data());
  return valid;
}

/// The same for a table that starts with this column. Signed and unsigned integers write 0 and 1 alike.
inline bool add_packed_ones(const Column& first, std::span<double> ones) {
  const std::size_t item = first.item_size();
  if (first.kind() == Column::Kind::boolean)
    return add_packed_ones<bool, std::uint8_t>(first.address(0), first.size(), ones);
  const auto add = first.kind() == Column::Kind::floating
                       ? (item == 8 ? add_packed_ones<double, std::uint64_t> : add_packed_ones<float, std::uint32_t>)
                   : item == 8 ? add_packed_ones<std::uint64_t, std::uint64_t>
                   : item == 4 ? add_packed_ones<std::uint32_t, std::uint32_t>
                   : item == 2 ? add_packed_ones<std::uint16_t, std::uint16_t>
                               : add_packed_ones<std::uint8_t, std::uint8_t>;
  return add(first.address(0), first.size(), ones);
}

/// Whether the columns from `first` up to `end` lie row after row without gaps.
inline bool is_packed(const Columns& data, std::size_t first, std::size_t end) {
  const Column& lead = data[first];
  bool packed = true;
  for (std::size_t k = first; k < end; ++k) {
    const auto offset =
        reinterpret_cast<std::uintptr_t>(data[k].address(0)) - reinterpret_cast<std::uintptr_t>(lead.address(0));
    packed = packed && data[k].kind() == lead.kind() && data[k].item_size() == lead.item_size() &&
             static_cast<std::size_t>(data[k].stride()) == (end - first) * lead.item_size() &&
             offset == (k - first) * lead.item_size();
  }
  return packed;
}

/// Throws for the first value, row by row, that is not finite.
inline void check_finite(const Columns& data) {
  Block<double> scratch;
  for (std::size_t begin = 0; begin < data.size(); begin += bin_block, checkpoint()) {
    const std::size_t count = std::min(bin_block, data.size() - begin);
    std::size_t first = count;
    std::size_t axis = 0;
    double value = 0;
    for (std::size_t k = 0; k < data.dims(); ++k) {
      const double* x = read_block(data[k], k, begin, count, scratch, Rounding::allowed);
      for (std::size_t i = 0; i < first; ++i) {
        if (std::isfinite(x[i])) continue;
        first = i;
        axis = k;
        value = x[i];
      }
    }
    if (first < count) refuse_non_finite_at(value, begin + first, axis, data.dims());
  }
}

/// Counts the ones of columns in any layout, a block of rows at a time, and says what is wrong with any other number.
inline std::vector<double> count_ones_with_care(const Columns& data) {
  const std::size_t d = data.dims();
  const auto add = [&](std::size_t begin, std::size_t end, double* sums) {
    Block<double> scratch;
    for (std::size_t k = 0; k < d; ++k) {
      const double* x = read_block(data[k], k, begin, end - begin, scratch, Rounding::allowed);
      std::uint32_t ones = 0;
      std::uint32_t zeros = 0;
      for (std::size_t i = 0; i < end - begin; ++i) {
        ones += x[i] == 1 ? 1 : 0;
        zeros += x[i] == 0 ? 1 : 0;
      }
      sums[k] += ones;
      if (ones + zeros != end - begin) sums[d + k] = 1;
    }
  };
  const Buffer<double> sums = sum_over_shares(data.size(), bin_block, static_cast<double>(d), 2 * d + 8, add);
  for (std::size_t k = 0; k < d; ++k) {
    if (sums[d + k] == 0) continue;
    check_finite(data);
    refuse_outcomes(k);
  }
  return {sums.data(), sums.data() + d};
}

/// Throws ColumnError unless every value is 0 or 1.
inline std::vector<double> count_ones(const Columns& data) {
  const std::size_t d = data.dims();
  std::vector<double> ones(d);
  if (is_packed(data, 0, d)) return add_packed_ones(data[0], ones) ? ones : count_ones_with_care(data);
  if (data.size() < 2 * bin_block) return count_ones_with_care(data);
  std::atomic<bool> counted{true};
  const double work = 0.03 * static_cast<double>(data.size() * d * data[0].item_size());
  parallel_for(d, work, [&](std::size_t k, std::size_t /*thread*/) {
    if (!counted || !is_packed(data, k, k + 1) || !add_packed_ones(data[k], {&ones[k], 1})) counted = false;
  });
  return counted ? ones : count_ones_with_care(data);
}

}  // namespace parzen::detail
