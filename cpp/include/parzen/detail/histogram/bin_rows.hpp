// Reads the caller's columns, weights and repeats in place, a block at a time, and checks them on the way.
#pragma once

#include <algorithm>
#include <cmath>
#include <stdexcept>
#include <string>
#include <utility>

#include "parzen/detail/column_blocks.hpp"
#include "parzen/detail/pacer.hpp"

namespace parzen::detail::binning {

inline BlockSums block_sums(const double* x, std::size_t count) {
  return dispatch([&](auto isa) { return sum_block(isa, x, count); });
}

inline bool all_finite(const double* x, std::size_t count, const BlockSums& sums) {
  return std::isfinite(sums.sum) || std::all_of(x, x + count, [](double value) { return std::isfinite(value); });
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

}  // namespace parzen::detail::binning
