// Sums of a built-in kernel other than the Gaussian in one dimension, in time that is linear once the points are
// sorted.
#pragma once

#include <algorithm>
#include <cmath>
#include <span>
#include <utility>

#include "parzen/detail/engine/pair_engine.hpp"
#include "parzen/detail/engine/sweep_line.hpp"

namespace parzen::detail {

class SweepEngine {
 public:
  SweepEngine(const Geometry& geometry, double tolerance)
      : sample_(geometry.sample()), line_(geometry), tolerance_(tolerance - line_.kernel().truncation) {}

  /// For calls of `count` queries each. Infinite where rounding could use up the tolerance, or the calls are too small.
  Cost cost(std::size_t count) const {
    if (!line_.suits(count) || 2 * line_.rounding(line_.kernel(), count) > tolerance_) return {infinity, 0};
    const auto n = static_cast<double>(sample_.size());
    const auto terms = static_cast<double>(line_.kernel().size);
    const double each_source = line_.decays() ? 0 : 3 + terms / 3;
    return {1000 + n * (line_.decays() ? 30 : 20), 90 + terms * terms + each_source * n / static_cast<double>(count)};
  }

  /// Adds the sums of the finite queries `ids`. Returns those in whose sum the left-out row leaves too little.
  template <class = Compiled>
  [[gnu::noinline]] std::span<RowIndex> add(const Queries& queries, std::span<RowIndex> ids,
                                            const Totals& totals) const {
    const Buffer<KeyedRow> sorted = SweepLine::in_order(queries.points, ids);
    const Buffer<double> logs = logs_at(sorted);
    const double least_share = line_.rounding(line_.kernel(), ids.size()) / tolerance_;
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
  double log_term(double at, RowIndex row) const {
    const double gap = std::abs(at - *sample_.points()[row]);
    const double log_weight = sample_.masses().empty() ? 0 : std::log(sample_.weight(row));
    return log_weight + (line_.decays() ? -gap / line_.kernel().radius : std::log(line_.kernel().at(gap)));
  }

  Buffer<double> logs_at(std::span<const KeyedRow> queries) const {
    Buffer<double> logs(queries.size());
    line_.for_each(queries, line_.kernel(), [&](std::size_t i, std::size_t /*rank*/, SideSum near, SideSum far) {
      if (far.decay < near.decay) std::swap(near, far);
      if (far.decay > near.decay) far.sum *= std::exp(near.decay - far.decay);
      logs[i] = std::log(near.sum + far.sum) - near.decay;
    });
    return logs;
  }

  const Sample& sample_;
  SweepLine line_;
  double tolerance_;  ///< What is left for rounding.
};

#ifdef PARZEN_EXTERN_ENGINES
extern template std::span<RowIndex> SweepEngine::add<>(const Queries&, std::span<RowIndex>, const Totals&) const;
#endif

}  // namespace parzen::detail
