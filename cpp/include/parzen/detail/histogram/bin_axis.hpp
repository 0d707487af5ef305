// One axis of a histogram: its edges, and the exact search for the bin of each number.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <numbers>
#include <span>
#include <utility>
#include <vector>

#include "parzen/bins.hpp"
#include "parzen/detail/histogram/bin_rows.hpp"
#include "parzen/detail/simd/bin_even.hpp"

namespace parzen::detail::binning {

inline bool are_valid_edges(std::span<const double> edges) {
  return edges.size() >= 2 && std::isfinite(edges.front()) && std::isfinite(edges.back()) &&
         std::adjacent_find(edges.begin(), edges.end(), [](double a, double b) { return !(a < b); }) == edges.end();
}

inline void check_edges(std::span<const double> edges) {
  if (!are_valid_edges(edges)) {
    throw std::invalid_argument("bins given as edges need at least two, all finite and strictly increasing");
  }
}

/// Bins are half-open, and the last includes its top edge.
class BinAxis {
 public:
  explicit BinAxis(BinEdges edges) : edges_(std::move(edges)) {
    check_edges(edges_);
    measure_evenness();
    Pacer().step(size());
    if (!find_spacing()) build_table();
  }

  const BinEdges& edges() const { return edges_; }
  std::uint32_t size() const { return static_cast<std::uint32_t>(edges_.size() - 1); }
  double width(std::size_t bin) const { return edges_[bin + 1] - edges_[bin]; }
  double log_width(std::size_t bin) const {
    const double whole = width(bin);
    return whole < infinity ? std::log(whole) : std::log(edges_[bin + 1] / 2 - edges_[bin] / 2) + std::numbers::ln2;
  }

  bool is_even() const { return even_.count > 0; }

  /// Whether the bins are equal, and no whole number lies so little below an edge that its position could reach it.
  bool suits_integers() const {
    const auto is_clear = [&](double edge) {
      return (edge - (std::ceil(edge) - 1)) * even_.scale > 4 * 0x1p-32 * even_.margin;
    };
    return is_even() && std::ranges::all_of(edges_, is_clear);
  }

  /// The column `axis` of a table, for the loop on equal bins.
  EvenColumn even_column(const Column& column, std::size_t axis) const {
    return {even_, column.address(0), bin_block * static_cast<std::size_t>(column.stride()),
            place_in_row(column, axis)};
  }

  /// Writes the bins of `count` rows of one column, with size() for any outside, and returns whether all are finite.
  bool locate(const Columns& data, std::size_t axis, std::size_t begin, std::size_t count, std::uint32_t* bins) const {
    Block<double> scratch;
    const double* x = read_block(data[axis], axis, begin, count, scratch);
    const std::size_t padded = round_up(count, bin_step);
    if (even_.step == 0) return search(x, padded, bins);
    return dispatch([&](auto isa) { return locate_spaced(isa, even_, x, padded, bins); });
  }

 private:
  // The position never decreases with x, so a number whose position is clear of every edge's is surely in that bin.
  void measure_evenness() {
    const double low = edges_.front();
    const double scale = size() / (edges_.back() - low);
    if (size() + 1 >= fixed_point_shift || !std::isnormal(scale)) return;
    std::uint64_t worst = 0;  // the bits of positive doubles order as they do
    for (std::int32_t k = 0; k <= static_cast<std::int32_t>(size()); ++k) {
      const double error = (edges_[static_cast<std::size_t>(k)] - low) * scale - k;
      worst = std::max(worst, std::bit_cast<std::uint64_t>(std::abs(error)));
    }
    const double margin = std::bit_cast<double>(worst) * 0x1p32 + 4;  // 4 covers the rounding of both evaluations
    if (margin >= 0x1p20) return;
    even_ = {low, scale, fixed_point_shift + std::floor(margin) * 0x1p-32, size(), static_cast<std::uint32_t>(margin)};
    even_.top = edges_.back();
    even_.past_top = std::nextafter(edges_.back(), infinity);
  }

  // Most equal bins come from numpy.linspace, numpy.arange or progression(), and need no table.
  bool find_spacing() {
    if (!is_even()) return false;
    const double low = edges_.front();
    for (const double step : {(edges_.back() - low) / size(), width(0)}) {
      std::uint64_t misfits = 0;
      for (std::int32_t k = 0; k < static_cast<std::int32_t>(size()); ++k) {
        const double edge = std::max(k * step, 0.0) + low;  // as falls_short has it
        misfits |= std::bit_cast<std::uint64_t>(std::abs(edge - edges_[static_cast<std::size_t>(k)]));
      }
      if (misfits != 0) continue;
      even_.step = step;
      return true;
    }
    return false;
  }

  void build_table() {
    const double low = edges_.front();
    const double high = edges_.back();
    double slots = size();
    if (!is_even()) {
      double narrowest = infinity;
      for (std::size_t bin = 0; bin < size(); ++bin) narrowest = std::min(narrowest, width(bin));
      slots = std::min(std::max(4096.0, slots), (high - low) / narrowest);
    }
    map_ = {low, high, low - (high - low) / slots / 2, slots / (high - low)};
    if (!std::isfinite((high - map_.origin) * map_.scale)) map_ = {};

    passed_.resize(map_(high) + 1);
    std::uint32_t crowd = 0;
    std::size_t slot = 0;
    Pacer pacer;
    for (std::uint32_t k = 0; k <= size(); ++k) {
      for (const std::size_t own = map_(edges_[k]); slot <= own; ++slot) passed_[slot] = k;
      crowd = std::max(crowd, k + 1 - passed_[slot - 1]);
      pacer.step();
    }
    first_step_ = std::bit_floor(crowd);
    pacer.step(size());
    limits_.reserve(edges_.size() + 2 * std::size_t{first_step_});
    limits_.assign(edges_.begin(), edges_.end());
    limits_.back() = std::nextafter(high, infinity);
    limits_.resize(edges_.size() + 2 * std::size_t{first_step_}, infinity);
  }

  // Counts the limits at or below each x: those of earlier slots from the table, the rest by bisection.
  bool search(const double* x, std::size_t count, std::uint32_t* bins) const {
    const bool finite = dispatch([&](auto isa) { return map_to_slots(isa, map_, x, count, bins); });
    const double* limits = limits_.data();
    const std::uint32_t* passed = passed_.data();
    const auto advance = [&](std::size_t i, std::uint32_t k, std::uint32_t step) {
      return k + (step & -static_cast<std::uint32_t>(x[i] >= limits[std::size_t{k} + step - 1]));
    };
    const std::uint32_t outside = size();
    if (first_step_ == 1) {
      for (std::size_t i = 0; i < count; ++i) bins[i] = std::min(advance(i, passed[bins[i]], 1) - 1, outside);
      return finite;
    }
    std::uint32_t step = first_step_;
    for (std::size_t i = 0; i < count; ++i) bins[i] = advance(i, passed[bins[i]], step);
    for (step /= 2; step > 1; step /= 2) {
      for (std::size_t i = 0; i < count; ++i) bins[i] = advance(i, bins[i], step);
    }
    for (std::size_t i = 0; i < count; ++i) bins[i] = std::min(advance(i, bins[i], 1) - 1, outside);
    return finite;
  }

  BinEdges edges_;
  EvenBins even_;
  SlotMap map_;
  std::vector<std::uint32_t> passed_;  // for each slot, the number of edges in earlier slots
  std::vector<double> limits_;         // the edges, with the top one raised by an ulp, then infinities
  std::uint32_t first_step_ = 1;
};

}  // namespace parzen::detail::binning
