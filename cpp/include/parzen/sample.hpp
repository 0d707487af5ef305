// Observations with their weights and repeats, checked once.
#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cmath>
#include <cstdint>
#include <memory>
#include <numeric>
#include <span>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "parzen/column_error.hpp"
#include "parzen/detail/buffer.hpp"
#include "parzen/detail/pacer.hpp"
#include "parzen/detail/parallel.hpp"
#include "parzen/detail/simd/arrays.hpp"
#include "parzen/detail/text.hpp"
#include "parzen/points.hpp"

namespace parzen {

using RowIndex = std::uint32_t;
inline constexpr std::size_t max_rows = 2'000'000'000;
inline constexpr std::size_t max_dims = 10'000;

/// Refuses data past the limits.
inline void check_size(std::size_t rows, std::size_t dims) {
  if (rows > max_rows) throw std::invalid_argument("data has more rows than the limit of " + std::to_string(max_rows));
  if (dims > max_dims) {
    throw std::invalid_argument("data has " + std::to_string(dims) + " columns, past the limit of " +
                                std::to_string(max_dims) + "; its shape is (n, d), one row per observation");
  }
}

namespace detail {

[[noreturn]] inline void refuse_non_finite_at(double value, std::size_t row, std::size_t axis, std::size_t dims) {
  const std::string fault = std::string("data must be finite, but has ") +
                            (std::isnan(value) ? "NaN" : "an infinite value") + " at row " + std::to_string(row);
  const std::string remedy = "; drop or fill such rows first";
  if (dims > 1) throw ColumnError(fault + ", ", {axis}, remedy);
  throw std::invalid_argument(fault + remedy);
}

}  // namespace detail

/// Finite points with optional importance weights, whose scale is irrelevant, and whole repeat counts.
/// Rows of weight zero are dropped. A Sample is cheap to copy. It views the caller's memory, which must outlive it
/// and everything built on it, unchanged.
class Sample {
 public:
  explicit Sample(Points points, std::span<const double> weights = {}, std::span<const double> repeats = {})
      : state_(std::make_shared<State>()) {
    assign(points, weights, repeats);
  }

  /// A sample that owns its values.
  static Sample owning(std::vector<double> values, std::size_t dims, std::span<const double> weights = {},
                       std::vector<double> repeats = {}) {
    Sample sample;
    sample.state_->own_input = std::move(values);
    sample.state_->own_input_repeats = std::move(repeats);
    sample.assign(Points(sample.state_->own_input, dims), weights, sample.state_->own_input_repeats);
    return sample;
  }

  /// An owning copy of some rows.
  Sample subset(std::span<const RowIndex> rows) const {
    const auto some = [&](std::span<const double> values) {
      return detail::tabulated(values.empty() ? 0 : rows.size(), [&](std::size_t i) { return values[rows[i]]; });
    };
    return owning(gather(points(), rows), dims(), some(state_->weights), some(state_->repeats));
  }

  /// The rows that are present. Every row number below refers to these.
  Points points() const { return state_->points; }
  std::size_t size() const { return points().size(); }
  std::size_t dims() const { return points().dims(); }
  std::span<const double> low() const { return state_->low; }
  std::span<const double> high() const { return state_->high; }

  /// The rows as given, and where a present row stood among them.
  Points input() const { return state_->input; }
  std::size_t input_row(std::size_t row) const { return state_->input_rows.empty() ? row : state_->input_rows[row]; }

  /// The weight of one copy of a row: the given weight over the largest, which is weight_scale().
  double weight(std::size_t row) const { return state_->weights.empty() ? 1 : state_->weights[row]; }
  double weight_scale() const { return state_->weight_scale; }
  double repeat(std::size_t row) const { return state_->repeats.empty() ? 1 : state_->repeats[row]; }
  /// weight * repeat of every row, or nothing where all are 1.
  std::span<const double> masses() const { return state_->masses; }
  double mass(std::size_t row) const { return masses().empty() ? 1 : masses()[row]; }
  double total_mass() const { return state_->total_mass; }
  /// The total mass less one copy of a row, without cancellation.
  double mass_without(std::size_t row) const {
    return row == state_->heaviest ? state_->mass_without_heaviest : total_mass() - weight(row);
  }
  /// Observations, counting repeats.
  double count() const { return state_->count; }
  /// (sum of weights)^2 / sum of squared weights, counting repeats.
  double effective_size() const { return state_->effective_size; }

 private:
  struct State {
    Points input, points;
    std::vector<double> low, high;
    std::span<const double> repeats, masses;
    detail::Buffer<double> weights, own_masses;
    std::vector<double> own_input, own_input_repeats, own_points, own_repeats;
    std::vector<RowIndex> input_rows;
    double weight_scale = 1, total_mass = 0, mass_without_heaviest = 0, count = 0, effective_size = 0;
    std::size_t heaviest = 0;
  };

  struct Box {
    std::vector<double> low, high;
    bool is_finite = true;
  };

  Sample() : state_(std::make_shared<State>()) {}

  static std::vector<double> gather(Points points, std::span<const RowIndex> rows) {
    std::vector<double> values = detail::paced_zeros(rows.size() * points.dims());
    detail::Pacer pacer;
    for (std::size_t i = 0; i < rows.size(); ++i, pacer.step(points.dims())) {
      for (std::size_t k = 0; k < points.dims(); ++k) values[i * points.dims() + k] = points[rows[i]][k];
    }
    return values;
  }

  void assign(Points input, std::span<const double> weights, std::span<const double> repeats) {
    if (input.size() == 0) throw std::invalid_argument("data is empty; it needs at least one row");
    check_size(input.size(), input.dims());
    State& state = *state_;
    state.input = state.points = input;
    state.repeats = repeats;
    measure_box();
    const Box range = check_row_values(weights, "weights", false);
    check_row_values(repeats, "repeats", true);
    state.total_mass = state.count = state.effective_size = static_cast<double>(size());
    state.mass_without_heaviest = state.total_mass - 1;
    if (weights.empty() && repeats.empty()) return;
    if (!weights.empty()) normalise(weights, range.high[0]);
    if (!repeats.empty() || range.low[0] / range.high[0] == 0) drop_absent_rows();
    add_up_masses();
  }

  static Box box_of(Points points) {
    const std::size_t d = points.dims();
    const std::size_t chunk = std::max<std::size_t>(256, 32768 / d);
    const std::size_t tasks = detail::ceil_div(points.size(), chunk);
    const double work = 0.3 * static_cast<double>(points.size() * d);
    const std::size_t threads = detail::team_size(tasks, work);
    const std::size_t pitch = d + 16;  // no two threads share a cache line
    std::vector<double> lows(threads * pitch, detail::infinity);
    std::vector<double> highs(threads * pitch, -detail::infinity);
    std::atomic<bool> finite{true};
    detail::parallel_for(tasks, work, [&](std::size_t task, std::size_t thread) {
      const std::size_t rows = std::min(chunk, points.size() - task * chunk);
      const auto widen = [&](auto isa) {
        return widen_box(isa, points[task * chunk], rows, d, &lows[thread * pitch], &highs[thread * pitch]);
      };
      if (!detail::dispatch(widen)) finite = false;
    });
    for (std::size_t at = pitch; at < lows.size(); ++at) {
      lows[at % pitch] = std::min(lows[at % pitch], lows[at]);
      highs[at % pitch] = std::max(highs[at % pitch], highs[at]);
    }
    lows.resize(d);
    highs.resize(d);
    return {std::move(lows), std::move(highs), finite};
  }

  void measure_box() {
    Box box = box_of(points());
    if (!box.is_finite) refuse_non_finite();
    state_->low = std::move(box.low);
    state_->high = std::move(box.high);
  }

  [[noreturn]] void refuse_non_finite() const {
    std::size_t at = 0;
    while (std::isfinite(points().data()[at])) ++at;
    detail::refuse_non_finite_at(points().data()[at], at / dims(), at % dims(), dims());
  }

  /// Returns their range, unless there are none.
  Box check_row_values(std::span<const double> values, const std::string& argument, bool whole) const {
    if (values.empty()) return {};
    if (values.size() != size()) throw std::invalid_argument(argument + " needs one value per row of the data");
    Box range = box_of(Points(values));
    const bool is_valid = !whole && range.is_finite && range.low[0] >= 0;
    for (std::size_t i = 0; i < values.size() && !is_valid; ++i) {
      const double value = values[i];
      if (value >= 0 && (whole ? value <= 0x1p53 && value == std::floor(value) : value < detail::infinity)) continue;
      throw std::invalid_argument(argument + " must be " + (whole ? "whole numbers up to 2^53" : "finite") +
                                  " and not negative, but row " + std::to_string(i) + " has " + detail::text(value));
    }
    return range;
  }

  void normalise(std::span<const double> weights, double largest) {
    if (!state_->repeats.empty()) {  // only rows that are present count
      largest = 0;
      for (std::size_t i = 0; i < size(); ++i) largest = std::max(largest, repeat(i) > 0 ? weights[i] : 0);
    }
    if (largest == 0) throw std::invalid_argument("weights are all zero; at least one row needs a positive weight");
    state_->weight_scale = largest;
    state_->weights.resize(size());
    double* scaled = state_->weights.data();
    detail::parallel_ranges(size(), 32768, 1, [&](std::size_t begin, std::size_t end) {
      std::transform(&weights[begin], weights.data() + end, scaled + begin,
                     [largest](double weight) { return weight / largest; });
    });
  }

  void drop_absent_rows() {
    State& state = *state_;
    const auto present = [&](std::size_t row) { return weight(row) > 0 && repeat(row) > 0; };
    std::size_t kept = 0;
    while (kept < size() && present(kept)) ++kept;
    if (kept == size()) return;
    kept = 0;
    detail::Pacer pacer;
    for (RowIndex row = 0; row < size(); ++row, pacer.step()) {
      if (!present(row)) continue;
      state.input_rows.push_back(row);
      if (!state.repeats.empty()) state.own_repeats.push_back(state.repeats[row]);
      if (!state.weights.empty()) state.weights[kept] = state.weights[row];
      ++kept;
    }
    if (kept == 0) throw std::invalid_argument("repeats are all zero; at least one row must be present");
    if (!state.weights.empty()) state.weights.resize(kept);
    state.repeats = state.own_repeats;
    state.own_points = gather(state.input, state.input_rows);
    state.points = Points(state.own_points, dims());
    measure_box();
  }

  void add_up_masses() {
    State& state = *state_;
    state.masses = state.repeats.empty() ? std::span<const double>(state.weights) : state.repeats;
    if (!state.repeats.empty() && !state.weights.empty()) {
      state.own_masses.resize(size());
      detail::paced_for(size(), [&](std::size_t i) { state.own_masses[i] = weight(i) * repeat(i); });
      state.masses = state.own_masses;
    }
    while (weight(state.heaviest) != 1) ++state.heaviest;
    constexpr std::size_t chunk = 16384;
    std::vector<std::array<long double, 2>> parts(detail::ceil_div(size(), chunk));
    detail::parallel_ranges(size(), chunk, 1, [&](std::size_t first, std::size_t last) {
      std::array<long double, 2> sums{};
      for (std::size_t begin = first; begin < last; begin += 64) {
        const double* masses = &state.masses[begin];
        const double* end = masses + std::min<std::size_t>(64, last - begin);
        const double* heaviest = state.heaviest - begin < 64 ? &state.masses[state.heaviest] : end;
        sums[0] += std::reduce(masses, heaviest) + std::reduce(std::min(heaviest, end - 1) + 1, end);
        sums[1] += state.weights.empty() ? std::reduce(masses, end)
                                         : std::transform_reduce(masses, end, &state.weights[begin], 0.0);
      }
      parts[first / chunk] = sums;
    });
    long double others = repeat(state.heaviest) - 1;
    double squares = 0;
    for (const auto& part : parts) {
      others += part[0];
      squares += static_cast<double>(part[1]);
    }
    state.count =
        state.repeats.empty() ? static_cast<double>(size()) : std::reduce(state.repeats.begin(), state.repeats.end());
    state.mass_without_heaviest = static_cast<double>(others);
    state.total_mass = static_cast<double>(others + 1);
    state.effective_size = state.total_mass * (state.total_mass / squares);
  }

  std::shared_ptr<State> state_;
};

}  // namespace parzen
