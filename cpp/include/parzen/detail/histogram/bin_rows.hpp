// Reads the caller's columns, weights and repeats in place, a block at a time, and checks them on the way.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <stdexcept>
#include <string>
#include <type_traits>

#include "parzen/columns.hpp"
#include "parzen/detail/parallel.hpp"
#include "parzen/detail/simd/binning.hpp"

namespace parzen::detail::binning {

template <class T>
struct alignas(64) Block : std::array<T, bin_block> {};

/// Every whole number up to this one is a double.
inline constexpr double max_exact_count = 0x1p53;

/// Converts numbers to doubles, and returns whether none was rounded.
template <class T>
bool convert_numbers(const char* from, std::ptrdiff_t stride, std::size_t count, double* to) {
  bool exact = true;
  for (std::size_t i = 0; i < count; ++i) {
    T value;
    std::memcpy(&value, from + static_cast<std::ptrdiff_t>(i) * stride, sizeof value);
    to[i] = static_cast<double>(value);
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
  const bool is_signed = column.kind() == Column::Kind::signed_integer;
  if (bytes == 8) return is_signed ? convert(std::int64_t{}) : convert(std::uint64_t{});
  if (bytes == 4) return is_signed ? convert(std::int32_t{}) : convert(std::uint32_t{});
  if (bytes == 2) return is_signed ? convert(std::int16_t{}) : convert(std::uint16_t{});
  return is_signed ? convert(std::int8_t{}) : convert(std::uint8_t{});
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
  std::size_t done = 0;
  if (column.kind() == Column::Kind::floating) {
    done = dispatch([&](auto isa) {
      return item == 8 ? convert_floats<double>(isa, first, column.stride(), count, upcoming, scratch.data())
                       : convert_floats<float>(isa, first, column.stride(), count, upcoming, scratch.data());
    });
  }
  if (done < count && !convert_column(column, begin + done, count - done, scratch.data() + done) &&
      rounding == Rounding::refused) {
    throw std::invalid_argument(
        "an integer beyond 2^53 has no exact double, so it could land in the wrong bin; subtract an offset, or "
        "convert to float if rounding does no harm");
  }
  std::fill(scratch.data() + count, scratch.data() + round_up(count, bin_step), scratch[count - 1]);
  return scratch.data();
}

inline BlockSums block_sums(const double* x, std::size_t count) {
  return dispatch([&](auto isa) { return sum_block(isa, x, count); });
}

inline bool all_finite(const double* x, std::size_t count, const BlockSums& sums) {
  return std::isfinite(sums.sum) || std::all_of(x, x + count, [](double value) { return std::isfinite(value); });
}

[[noreturn]] inline void refuse_non_finite(std::size_t axis) {
  throw std::invalid_argument("data must be finite, but column " + std::to_string(axis) +
                              " has NaN or infinity; drop or fill those rows");
}

/// Sums over rows of w r, of w^2 r and of r, for weights w and repeats r.
struct Mass {
  double total = 0;
  double scale = 0;  ///< The sum of w^2 r is scale^2 * squares, which cannot overflow.
  double squares = 0;
  double rows = 0;

  void add(const Mass& other) {
    total += other.total;
    rows += other.rows;
    if (other.scale == scale) {
      squares += other.squares;
    } else if (other.scale < scale) {
      squares += other.squares * (other.scale / scale) * (other.scale / scale);
    } else {
      squares = other.squares + squares * (scale / other.scale) * (scale / other.scale);
      scale = other.scale;
    }
  }

  /// total^2 / the sum of w^2 r: the number of rows where the weights are equal.
  double effective_size() const { return total > 0 ? total / scale * (total / scale / squares) : 0; }

  static Mass of_rows(std::size_t rows) {
    const auto size = static_cast<double>(rows);
    return {size, 1, size, size};
  }

  static Mass of(double total, double effective_size) {
    return total > 0 ? Mass{total, total / effective_size, effective_size, 0} : Mass{};
  }

  void check() const {
    if (!std::isfinite(total)) throw std::invalid_argument("weights add up to more than a double holds; rescale them");
    if (rows > max_exact_count) throw std::invalid_argument("repeats add up to more than 2^53; pass them as weights");
  }
};

/// The weights and repeats of one block of rows. Each is null where every row has 1.
struct MassBlock {
  const double* weights = nullptr;
  const double* repeats = nullptr;
  const double* masses = nullptr;  ///< weights * repeats
  Block<double> weight_scratch;
  Block<double> repeat_scratch;
  Block<double> mass_scratch;

  /// Checks the first `count` rows, sets `masses` and returns the sums.
  Mass weigh(std::size_t count) {
    masses = weights != nullptr ? weights : repeats;
    if (weights != nullptr && repeats == nullptr) {
      const auto [sum, squares] = dispatch([&](auto isa) {
        if (count == bin_block) return sum_weights(isa, weights);
        const BlockSums sums = sum_block(isa, weights, count);
        return std::pair(sums.sum, sums.low < 0 ? -1 : sums.squares);
      });
      if (squares > 1e-200 && squares < 1e200) return {sum, 1, squares, static_cast<double>(count)};
    }
    return weigh_with_care(count);
  }

 private:
  [[gnu::noinline]] Mass weigh_with_care(std::size_t count) {
    Mass mass = Mass::of_rows(count);
    if (repeats != nullptr) {
      const double rows = checked_sums(repeats, count, "repeats").sum;
      const auto is_whole = [](double r) { return r >= 0x1p52 || r == (r + 0x1p52) - 0x1p52; };
      if (!std::all_of(repeats, repeats + count, is_whole)) {
        throw std::invalid_argument("repeats must be whole numbers; pass fractions as weights");
      }
      mass = {rows, 1, rows, rows};
    }
    if (weights == nullptr) return mass;
    checked_sums(weights, count, "weights");
    mass = {0, 0, 0, mass.rows};
    for (std::size_t i = 0; i < count; ++i) {
      mass_scratch[i] = repeats != nullptr ? weights[i] * repeats[i] : weights[i];
      mass.total += mass_scratch[i];
      if (mass_scratch[i] > 0) mass.scale = std::max(mass.scale, weights[i]);
    }
    masses = mass_scratch.data();
    for (std::size_t i = 0; i < count; ++i) {
      if (masses[i] > 0) mass.squares += masses[i] / mass.scale * (weights[i] / mass.scale);
    }
    return mass;
  }

  static BlockSums checked_sums(const double* x, std::size_t count, const char* argument) {
    const BlockSums sums = block_sums(x, count);
    if (sums.low < 0 || !all_finite(x, count, sums)) {
      throw std::invalid_argument(std::string(argument) + " must be finite and not negative; drop or fix those rows");
    }
    return sums;
  }
};

/// Data with their weights and repeats, either of which may be empty.
class BinRows {
 public:
  BinRows(const Columns& data, Column weights, Column repeats) : data_(&data), weights_(weights), repeats_(repeats) {
    if (weights.size() > 0 && weights.size() != size()) throw std::invalid_argument("weights need one value per row");
    if (repeats.size() > 0 && repeats.size() != size()) throw std::invalid_argument("repeats need one value per row");
  }

  const Columns& data() const { return *data_; }
  std::size_t size() const { return data_->size(); }
  std::size_t dims() const { return data_->dims(); }
  bool is_weighted() const { return weights_.size() > 0 || repeats_.size() > 0; }

  Mass read_masses(std::size_t begin, std::size_t count, MassBlock& block) const {
    if (!is_weighted()) return Mass::of_rows(count);
    const auto read = [&](const Column& column, Block<double>& scratch) {
      return column.size() > 0 ? read_block(column, 0, begin, count, scratch, Rounding::allowed) : nullptr;
    };
    block.weights = read(weights_, block.weight_scratch);
    block.repeats = read(repeats_, block.repeat_scratch);
    return block.weigh(count);
  }

  /// The same rows with other columns.
  BinRows with(const Columns& data) const { return {data, weights_, repeats_}; }

 private:
  const Columns* data_;
  Column weights_;
  Column repeats_;
};

/// Consecutive parts of the rows, whatever the number of threads, so that sums over them give the same bits.
struct RowParts {
  std::size_t rows;
  std::size_t dims;
  std::size_t count = 1;

  /// As many parts as have `least_rows` each. A power of two divides evenly among the usual numbers of cores.
  RowParts(std::size_t row_count, std::size_t columns, std::size_t least_rows = 0) : rows(row_count), dims(columns) {
    least_rows = std::max({least_rows, bin_block, 32'768 / dims});
    while ((count < 64 && rows / (2 * count) >= least_rows) || rows / count > std::size_t{1} << 31) count *= 2;
  }

  double nanoseconds() const { return static_cast<double>(rows) * static_cast<double>(dims); }

  /// Calls body(begin, size) for each block of the part.
  template <class Body>
  void for_each_block(std::size_t part, const Body& body) const {
    const std::size_t length = round_up(ceil_div(rows, count), bin_block);
    const std::size_t end = std::min(rows, (part + 1) * length);
    std::size_t work = 0;
    for (std::size_t begin = part * length; begin < end; begin += bin_block) {
      body(begin, std::min(bin_block, end - begin));
      if ((work += dims) >= 256) {
        work = 0;
        checkpoint();
      }
    }
  }
};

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

}  // namespace parzen::detail::binning
