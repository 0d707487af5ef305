// Sums of a built-in kernel other than the Gaussian in one dimension, in time that is linear once the points are
// sorted.
#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cmath>
#include <span>
#include <utility>

#include "parzen/detail/engine/pair_engine.hpp"
#include "parzen/detail/engine/sweep.hpp"
#include "parzen/detail/log_profile.hpp"

namespace parzen::detail {

class SweepEngine {
 public:
  static bool applies(const Geometry& geometry) {
    const Kernel& kernel = geometry.kernel();
    return geometry.dims() == 1 && kernel.custom() == nullptr && kernel.shape() != Shape::gaussian;
  }

  SweepEngine(const Geometry& geometry, double tolerance)
      : sample_(geometry.sample()),
        decays_(geometry.kernel().shape() == Shape::exponential),
        kernel_(decays_ ? Kernel(Shape::tophat) : geometry.kernel(),
                axis_reach(geometry.kernel(), geometry.bandwidth(), 0)),
        tolerance_(tolerance - kernel_.truncation) {}

  /// For calls of `count` queries each. Infinite where rounding could use up the tolerance.
  Cost cost(std::size_t count) const {
    if (2 * rounding(count) > tolerance_) return {infinity, 0};
    const auto n = static_cast<double>(sample_.size());
    const auto terms = static_cast<double>(kernel_.size);
    const double each_source = decays_ ? 2 : 3 + terms / 3;
    return {1000 + n * (decays_ ? 30 : 20), 90 + terms * terms + each_source * n / static_cast<double>(count)};
  }

  /// Adds the sums of the finite queries `ids`. Returns those in whose sum the left-out row leaves too little.
  template <class = Compiled>
  [[gnu::noinline]] std::span<RowIndex> add(const Queries& queries, std::span<RowIndex> ids,
                                            const Totals& totals) const {
    const Buffer<KeyedRow> sorted = in_order(queries.points, ids);
    const Buffer<double> logs = decays_ ? decaying_logs(sorted) : bounded_logs(sorted);
    const double least_share = rounding(ids.size()) / tolerance_;
    parallel_ranges(ids.size(), 8192, 15, [&](std::size_t begin, std::size_t end) {
      for (std::size_t i = begin; i < end; ++i) {
        const RowIndex id = sorted[i].row;
        double log_sum = logs[i];
        if (!queries.left_out.empty() && queries.left_out[id] != no_row && log_sum > -infinity) {
          const double share = 1 - std::exp(log_term(sorted[i].key, queries.left_out[id]) - log_sum);
          ids[i] = id;
          // A logarithm holds its value only to about its own size times epsilon.
          if (!(share > least_share + 8 * epsilon * std::abs(log_sum) / tolerance_)) continue;
          log_sum += std::log(share);
        }
        ids[i] = no_row;
        totals.logs[id] = log_add(totals.logs[id], log_sum + totals.log_factor);
      }
    });
    std::size_t left = 0;
    paced_for(ids.size(), [&](std::size_t i) {
      if (ids[i] != no_row) ids[left++] = ids[i];
    });
    return ids.first(left);
  }

 private:
  /// The queries are cut into this many parts whatever the threads. Each part sums its first window anew.
  static constexpr std::size_t most_parts = 8;

  struct Sources {
    Buffer<double> places;
    Buffer<double> masses;  ///< Empty where all are 1.
    /// For the exponential kernel: the sum at each source over those up to it, and over those from it on.
    std::array<Buffer<double>, 2> running;
  };

  /// A bound on the relative error of a sum, whose terms are positive but for the polynomial's coefficients.
  double rounding(std::size_t count) const {
    const double steps = static_cast<double>(sample_.size() + kernel_.size * (count + 16));
    return epsilon * steps * (decays_ ? 8 : kernel_.cancellation());
  }

  double log_term(double at, RowIndex row) const {
    const double gap = std::abs(at - *sample_.points()[row]);
    const double log_weight = sample_.masses().empty() ? 0 : std::log(sample_.weight(row));
    return log_weight + (decays_ ? -gap / kernel_.radius : std::log(kernel_.at(gap)));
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
          sources.places[j] = rows[j].key;
          sources.masses[j] = sample_.mass(rows[j].row);
        });
      }
      if (decays_) accumulate(sources);
      return sources;
    });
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

  Buffer<double> decaying_logs(std::span<const KeyedRow> queries) const {
    const Sources& line = sources();
    const std::span<const double> places = line.places;
    Buffer<double> logs(queries.size());
    parallel_ranges(queries.size(), 8192, 20, [&](std::size_t begin, std::size_t end) {
      auto next = static_cast<std::size_t>(std::ranges::upper_bound(places, queries[begin].key) - places.begin());
      for (std::size_t i = begin; i < end; ++i) {
        const double at = queries[i].key;
        while (next < places.size() && places[next] <= at) ++next;
        // Each side's distance from its nearest source, and the running sum there.
        std::pair<double, double> near{infinity, 0};
        std::pair<double, double> far = near;
        if (next > 0) near = {(at - places[next - 1]) / kernel_.radius, line.running[0][next - 1]};
        if (next < places.size()) far = {(places[next] - at) / kernel_.radius, line.running[1][next]};
        if (far.first < near.first) std::swap(near, far);
        const double rest = far.first < infinity ? far.second * std::exp(near.first - far.first) : 0;
        logs[i] = std::log(near.second + rest) - near.first;
      }
    });
    return logs;
  }

  Buffer<double> bounded_logs(std::span<const KeyedRow> queries) const {
    const Sources& line = sources();
    const std::size_t count = queries.size();
    const std::size_t part = std::max<std::size_t>(1024, ceil_div(count, most_parts));
    std::array<Buffer<double>, 2> sums{Buffer<double>(count), Buffer<double>(count)};
    const double work = 30 * static_cast<double>(count) + 5 * static_cast<double>(line.places.size());
    parallel_for(2 * ceil_div(count, part), work, [&](std::size_t task, std::size_t) {
      const SweepSide side(task % 2 == 1, line.places, line.masses, queries, sums[task % 2].data());
      sweep_bounded(side, kernel_, task / 2 * part, std::min(count, (task / 2 + 1) * part));
    });
    parallel_ranges(count, 8192, 5, [&](std::size_t begin, std::size_t end) {
      for (std::size_t i = begin; i < end; ++i) sums[0][i] = std::log(std::max(sums[0][i] + sums[1][i], 0.0));
    });
    return std::move(sums[0]);
  }

  const Sample& sample_;
  bool decays_;
  RimPolynomial kernel_;  ///< Of the exponential kernel it holds the radius alone.
  double tolerance_;      ///< What is left for rounding.
  Lazy<Sources> sources_;
};

#ifdef PARZEN_EXTERN_ENGINES
extern template std::span<RowIndex> SweepEngine::add<>(const Queries&, std::span<RowIndex>, const Totals&) const;
#endif

}  // namespace parzen::detail
