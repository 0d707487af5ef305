// The values that a regression averages, mapped to [-1, 1] so that no offset or scale costs accuracy.
#pragma once

#include <algorithm>
#include <cmath>
#include <mutex>
#include <stdexcept>
#include <string>
#include <unordered_map>
#include <vector>

#include "parzen/detail/engine/tile.hpp"
#include "parzen/detail/statistics.hpp"

namespace parzen::detail {

class Outputs {
 public:
  /// `values` has one row for each row of sample.input().
  Outputs(const Sample& sample, Points values) : count_(values.dims()), values_(sample.size() * count_) {
    check(sample, values);
    const std::vector<RowIndex> few = spread_rows(sample.size(), 101);
    std::vector<double> probe(few.size());
    const auto median = [&](const auto& value) {
      std::transform(few.begin(), few.end(), probe.begin(), value);
      std::nth_element(probe.begin(), probe.begin() + std::ssize(probe) / 2, probe.end());
      return probe[probe.size() / 2];
    };
    for (std::size_t c = 0; c < count_; ++c) {
      const auto given = [&](std::size_t row) { return values[sample.input_row(row)][c]; };
      Column column{.low = infinity, .high = -infinity};
      for (std::size_t row = 0; row < sample.size(); ++row) {
        column.low = std::min(column.low, given(row));
        column.high = std::max(column.high, given(row));
      }
      column.centre = median(given);
      column.half_range = column.high / 2 - column.low / 2;
      for (std::size_t row = 0; row < sample.size(); ++row) {
        const double value = column.half_range > 0 ? (given(row) / 2 - column.centre / 2) / column.half_range : 0;
        values_[row * count_ + c] = value;
        column.mean += value * (sample.mass(row) / sample.total_mass());
      }
      const double typical = median([&](std::size_t row) { return std::abs((*this)[row][c]); });
      column.typical = typical > 0 ? std::max(typical, 1e-12) : 0.01;
      columns_.push_back(column);
      checkpoint();
    }
  }

  static void check(const Sample& sample, Points values) {
    if (values.size() != sample.input().size()) throw std::invalid_argument("outputs need one row per row of the data");
    for (std::size_t at = 0; at < values.size() * values.dims(); ++at) {
      if (std::isfinite(values.data()[at])) continue;
      throw std::invalid_argument("outputs must be finite, but row " + std::to_string(at / values.dims()) + " has " +
                                  text(values.data()[at]) + "; drop or fill such rows first");
    }
  }

  std::size_t count() const { return count_; }
  /// The mapped values of a row of sample.points().
  const double* operator[](std::size_t row) const { return &values_[row * count_]; }
  double mean(std::size_t column) const { return columns_[column].mean; }
  /// The usual size of a mapped value, which outliers make much less than 1.
  double typical(std::size_t column) const { return columns_[column].typical; }

  /// What a mapped difference of 1 is in the units given.
  double unit(std::size_t column) const { return 2 * columns_[column].half_range; }

  /// A mapped value in the units given.
  double restored(double value, std::size_t c) const {
    const Column& column = columns_[c];
    const double half_offset = value * column.half_range;
    return std::clamp(column.centre + half_offset + half_offset, column.low, column.high);
  }

  /// Writes the values of a tile's points as columns that stand row_pitch apart. Tied sources give their mean.
  void gather(const Sample& sample, const Tile& tile, double* columns) const {
    const double* tied = tile.is_tied() ? tied_means(sample, tile) : nullptr;
    for (std::size_t c = 0; c < count_; ++c) {
      double* column = columns + c * row_pitch;
      for (std::size_t j = 0; j < tile.size(); ++j)
        column[j] = tied != nullptr ? tied[c] : (*this)[tile.members()[j]][c];
      std::fill(column + tile.size(), column + tile.padded_size(), 0.0);
    }
  }

 private:
  struct Column {
    double low = 0, high = 0, centre = 0, half_range = 0, mean = 0, typical = 0;
  };

  const double* tied_means(const Sample& sample, const Tile& tile) const {
    const std::scoped_lock lock(mutex_);
    std::vector<double>& means = tied_means_[tile.members().front()];
    if (!means.empty()) return means.data();
    means.resize(count_);
    for (const RowIndex row : tile.members()) {
      for (std::size_t c = 0; c < count_; ++c) means[c] += (*this)[row][c] * (sample.mass(row) / *tile.masses());
    }
    return means.data();
  }

  std::size_t count_;
  Buffer<double> values_;
  std::vector<Column> columns_;
  mutable std::mutex mutex_;
  mutable std::unordered_map<RowIndex, std::vector<double>> tied_means_;  ///< By a tied tile's first member.
};

}  // namespace parzen::detail
