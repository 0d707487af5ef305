// Samples that are derived from the user's: merged, thinned, mirrored or unwrapped.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <utility>
#include <vector>

#include "parzen/detail/select/ties.hpp"
#include "parzen/detail/thin.hpp"
#include "parzen/domain.hpp"

namespace parzen::detail {

/// Collects the rows of a new Sample.
class RowList {
 public:
  explicit RowList(std::size_t dims) : dims_(dims) {}

  std::size_t size() const { return weights_.size(); }

  void reserve(std::size_t rows) {
    values_.reserve(rows * dims_);
    weights_.reserve(rows);
    repeats_.reserve(rows);
  }

  void add(const double* point, double weight, double repeats) {
    if (repeats == 0) return;
    for (std::size_t k = 0; k < dims_; ++k) values_.push_back(point[k]);
    weights_.push_back(std::max(weight, 1e-200));  // no row may round to absent
    repeats_.push_back(std::min(repeats, 0x1p53));
  }

  Sample sample() && {
    if (std::equal(weights_.begin() + 1, weights_.end(), weights_.begin())) weights_.clear();
    if (std::all_of(repeats_.begin(), repeats_.end(), [](double repeats) { return repeats == 1; })) repeats_.clear();
    return Sample::owning(std::move(values_), dims_, weights_, std::move(repeats_));
  }

 private:
  std::size_t dims_;
  std::vector<double> values_, weights_, repeats_;
};

/// Calls body(row, tally) for each run of `sorted` rows that are equal, in their weight too if `by_weight`.
template <class Body>
void for_each_distinct(const Sample& sample, std::span<const KeyedRow> sorted, bool by_weight, const Body& body) {
  Pacer pacer;
  for_each_run(sample, sorted, by_weight, [&](std::span<const KeyedRow> run) {
    Tally tally;
    for (const KeyedRow& entry : run) {
      tally.add(Tally::of(sample, entry.row));
      pacer.step();
    }
    body(run.front().row, tally);
  });
}

/// The same observations in sorted order, with rows of equal values and weight as repeats of one.
inline Sample merge_equal_rows(const Sample& sample) {
  RowList rows(sample.dims());
  rows.reserve(sample.size());
  for_each_distinct(sample, sorted_rows(sample), true, [&](RowIndex row, const Tally& tally) {
    rows.add(sample.points()[row], sample.weight(row), tally.count);
  });
  return std::move(rows).sample();
}

/// About `size` rows that stand for the sample. A row that stands for others counts as one observation.
inline Sample thinned(const Sample& sample, std::size_t size, std::uint64_t seed) {
  if (sample.size() <= size) return sample;
  RowList rows(sample.dims());
  thin(
      sample.size(), size, seed, [&](std::size_t row) { return sample.mass(row); },
      [&](std::size_t row, double chance) {
        const double repeats = chance < 1 ? 1 : sample.repeat(row);
        rows.add(sample.points()[row], sample.mass(row) / chance / repeats, repeats);
      });
  return std::move(rows).sample();
}

inline std::size_t limited_axes(const Domain& domain, std::size_t dims) {
  std::size_t count = 0;
  for (std::size_t k = 0; k < dims; ++k) count += domain[k].is_limited() ? 1 : 0;
  return count;
}

/// A sample, and the domain in which it lies.
struct Placed {
  Sample sample;
  Domain domain;
};

/// Cuts each periodic axis in the middle of its widest gap, so that a cluster that straddles the wrap is one piece.
inline Placed unwrapped(const Sample& given, const Domain& domain) {
  const Sample sample = domain.admit(given);
  const std::size_t d = sample.dims();
  std::vector<Extent> extents;
  std::vector<double> values;
  for (std::size_t axis = 0; axis < d && domain.is_limited(); ++axis) {
    Extent& extent = extents.emplace_back(domain[axis]);
    if (!extent.periodic) continue;
    const double period = extent.width();
    const Buffer<double> sorted = sorted_values(sample, axis);
    double widest = sorted.front() + period - sorted.back();
    double first = sorted.front();
    for (std::size_t i = 1; i < sorted.size(); ++i) {
      if (sorted[i] - sorted[i - 1] <= widest * (1 + 1e-9)) continue;
      widest = sorted[i] - sorted[i - 1];
      first = sorted[i];
    }
    extent = {first - widest / 2, first - widest / 2 + period, true};
    if (first == sorted.front()) continue;
    if (values.empty()) values = paced_copy({sample.points().data(), sample.size() * d});
    for (std::size_t at = axis; at < values.size(); at += d) values[at] += values[at] < first ? period : 0;
  }
  if (values.empty()) return {sample, Domain(std::move(extents))};
  if (sample.masses().empty()) return {Sample::owning(std::move(values), d), Domain(std::move(extents))};
  RowList rows(d);
  rows.reserve(sample.size());
  paced_for(sample.size(),
            [&](std::size_t row) { rows.add(&values[row * d], sample.weight(row), sample.repeat(row)); });
  return {std::move(rows).sample(), Domain(std::move(extents))};
}

}  // namespace parzen::detail
