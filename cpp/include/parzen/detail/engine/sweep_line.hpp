// The sorted sources of one column, and their kernel sums on each side of sorted queries.
#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cmath>
#include <span>

#include "parzen/detail/engine/geometry.hpp"
#include "parzen/detail/engine/sweep.hpp"
#include "parzen/detail/engine/totals.hpp"
#include "parzen/detail/log_profile.hpp"

namespace parzen::detail {

/// The sum over the sources on one side of a query is sum * exp(-decay).
struct SideSum {
  double sum = 0;
  double decay = infinity;

  double value() const { return decay > 0 ? sum * std::exp(-decay) : sum; }
};

class SweepLine {
 public:
  struct Sources {
    Buffer<double> places;
    Buffer<double> masses;  ///< Empty where all are 1.
    /// For the exponential kernel: the sum at each source over those up to it, and over those from it on.
    std::array<Buffer<double>, 2> running;
  };

  static bool applies(const Geometry& geometry) {
    const Kernel& kernel = geometry.kernel();
    return geometry.dims() == 1 && kernel.custom() == nullptr && kernel.shape() != Shape::gaussian;
  }

  static Buffer<KeyedRow> in_order(Points points, std::span<const RowIndex> ids) {
    Buffer<KeyedRow> given(ids.size());
    std::atomic<bool> ascends{true};
    parallel_ranges(ids.size(), 32768, 1, [&](std::size_t begin, std::size_t end) {
      for (std::size_t i = begin; i < end; ++i) given[i] = {*points[ids[i]], ids[i]};
      const bool follows = begin == 0 || *points[ids[begin - 1]] <= given[begin].key;
      if (!follows || !std::ranges::is_sorted(&given[begin], given.data() + end, {}, &KeyedRow::key)) ascends = false;
    });
    if (ascends) return given;
    Buffer<KeyedRow> sorted(ids.size());
    sort_into<KeyedRow>(given, sorted);
    return sorted;
  }

  explicit SweepLine(const Geometry& geometry)
      : sample_(geometry.sample()),
        decays_(geometry.kernel().shape() == Shape::exponential),
        kernel_(decays_ ? Kernel(Shape::tophat) : geometry.kernel(),
                axis_reach(geometry.kernel(), geometry.bandwidth(), 0)) {}

  bool decays() const { return decays_; }
  /// Of the exponential kernel it holds the radius alone.
  const RimPolynomial& kernel() const { return kernel_; }

  /// A bounded kernel passes over the sources in every call. Small calls come in numbers, and do better to share a
  /// tree.
  bool suits(std::size_t queries) const { return decays_ || 200 * queries >= sample_.size(); }

  /// A bound on the relative error of a side's sum, whose terms are positive but for the polynomial's coefficients.
  double rounding(const RimPolynomial& profile, std::size_t queries) const {
    const auto steps = static_cast<double>(sample_.size() + profile.size * (queries + 16));
    return epsilon * steps * (decays_ ? 8 : profile.cancellation());
  }

  /// Calls body(i, rank, below, above) in parallel for each of the ascending queries, with the number of sources up to
  /// it and the sums of `profile`, or of the exponential kernel, on its two sides.
  template <class Body>
  void for_each(std::span<const KeyedRow> queries, const RimPolynomial& profile, const Body& body) const {
    const Sources& line = sources();
    const std::span<const double> places = line.places;
    std::array<Buffer<double>, 2> sums;
    if (!decays_) sums = bounded_sums(queries, profile);
    parallel_ranges(queries.size(), 8192, 20, [&](std::size_t begin, std::size_t end) {
      auto rank = static_cast<std::size_t>(std::ranges::upper_bound(places, queries[begin].key) - places.begin());
      for (std::size_t i = begin; i < end; ++i) {
        const double at = queries[i].key;
        rank = advanced(places, rank, at);
        SideSum below;
        SideSum above;
        if (!decays_) {
          below = {std::max(sums[0][i], 0.0), 0};
          above = {std::max(sums[1][i], 0.0), 0};
        } else {
          if (rank > 0) below = {line.running[0][rank - 1], (at - places[rank - 1]) / kernel_.radius};
          if (rank < places.size()) above = {line.running[1][rank], (places[rank] - at) / kernel_.radius};
        }
        body(i, rank, below, above);
      }
    });
  }

  const Sources& sources() const {
    return sources_.get([&] {
      Sources sources;
      if (sample_.masses().empty()) {
        sources.places = sorted_values(sample_, 0);
      } else {
        const Buffer<KeyedRow> rows = sorted_rows(sample_);
        sources.places.resize(rows.size());
        sources.masses.resize(rows.size());
        paced_for(rows.size(), [&](std::size_t j) {
          sources.places[j] = *sample_.points()[rows[j].row];
          sources.masses[j] = sample_.mass(rows[j].row);
        });
      }
      if (decays_) accumulate(sources);
      return sources;
    });
  }

 private:
  /// The queries are cut into this many parts whatever the threads. Each part sums its first window anew.
  static constexpr std::size_t most_parts = 8;

  /// The number of places up to `at`, which is at least `rank`. It counts a few at a time, as a branch on each would be
  /// mispredicted, and searches where that is not enough.
  static std::size_t advanced(std::span<const double> places, std::size_t rank, double at) {
    constexpr std::size_t few = 4;
    for (int round = 0; round < 4 && rank + few <= places.size(); ++round) {
      std::size_t passed = 0;
      for (std::size_t j = 0; j < few; ++j) passed += static_cast<std::size_t>(places[rank + j] <= at);
      rank += passed;
      if (passed < few) return rank;
    }
    return static_cast<std::size_t>(std::ranges::upper_bound(places.subspan(rank), at) - places.begin());
  }

  /// A running sum holds its own source's mass, so whatever underflows in it is negligible.
  void accumulate(Sources& sources) const {
    const std::size_t n = sources.places.size();
    Buffer<double> decays(n + 1);  // from source j - 1 to source j
    decays[0] = decays[n] = -infinity;
    paced_for(n - 1,
              [&](std::size_t j) { decays[j + 1] = (sources.places[j] - sources.places[j + 1]) / kernel_.radius; });
    exponentiate_totals(decays);
    parallel_for(2, 4 * static_cast<double>(n), [&](std::size_t side, std::size_t) {
      Buffer<double>& running = sources.running[side];
      running.resize(n);
      double sum = 0;
      paced_for(n, [&](std::size_t step) {
        const std::size_t j = side == 0 ? step : n - 1 - step;
        running[j] = sum = sum * decays[j + side] + (sources.masses.empty() ? 1 : sources.masses[j]);
      });
    });
  }

  std::array<Buffer<double>, 2> bounded_sums(std::span<const KeyedRow> queries, const RimPolynomial& profile) const {
    const Sources& line = sources();
    const std::size_t count = queries.size();
    const std::size_t part = std::max<std::size_t>(1024, ceil_div(count, most_parts));
    std::array<Buffer<double>, 2> sums{Buffer<double>(count), Buffer<double>(count)};
    const double work = 30 * static_cast<double>(count) + 5 * static_cast<double>(line.places.size());
    parallel_for(2 * ceil_div(count, part), work, [&](std::size_t task, std::size_t) {
      const SweepSide side(task % 2 == 1, line.places, line.masses, queries, sums[task % 2].data());
      sweep_bounded(side, profile, task / 2 * part, std::min(count, (task / 2 + 1) * part));
    });
    return sums;
  }

  const Sample& sample_;
  bool decays_;
  RimPolynomial kernel_;
  Lazy<Sources> sources_;
};

}  // namespace parzen::detail
