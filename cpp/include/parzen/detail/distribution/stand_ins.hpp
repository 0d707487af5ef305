// Some rows of a sample whose leave-one-out densities stand for those of all.
#pragma once

#include <algorithm>
#include <cstddef>
#include <span>
#include <vector>

#include "parzen/adaptation.hpp"
#include "parzen/detail/sort.hpp"
#include "parzen/detail/thin.hpp"

namespace parzen::detail {

/// Rows of a sample, with the weights and repeats that make them stand for it.
struct StandIns {
  std::vector<RowIndex> rows;
  std::vector<double> weights, repeats;
};

inline bool adapts_alike(const Adaptation& adaptation, std::size_t dims, RowIndex a, RowIndex b) {
  const auto agree = [&](std::span<const double> values, std::size_t each) {
    return values.empty() || std::ranges::equal(values.subspan(a * each, each), values.subspan(b * each, each));
  };
  return agree(adaptation.centres, dims) && agree(adaptation.factors, 1) && agree(adaptation.scales, 1);
}

/// About `size` distinct rows, or all of them if there are no more. The choice is made among the sorted rows with their
/// copies merged, so it depends neither on the order of the rows nor on whether copies are given as repeats.
inline StandIns stand_ins(const Sample& sample, const Adaptation& adaptation, std::size_t size) {
  struct Copies {
    std::span<const KeyedRow> run;
    double count, mass;
  };
  const Buffer<KeyedRow> sorted = sorted_rows(sample);
  Buffer<Copies> distinct;
  distinct.reserve(sorted.size());
  for_each_run(sample, sorted, true, [&](std::span<const KeyedRow> run) {
    double count = 0;
    for (const KeyedRow& entry : run) count += sample.repeat(entry.row);
    distinct.push_back({run, count, count * sample.weight(run.front().row)});
  });
  StandIns some;
  const auto add = [&](RowIndex row, double count, double chance) {
    const double repeats = chance < 1 ? 1 : std::min(count, 0x1p53);
    some.rows.push_back(row);
    some.weights.push_back(sample.weight(row) * (count / repeats) / chance);
    some.repeats.push_back(repeats);
  };
  const auto keep = [&](std::size_t i, double chance) {
    const std::span<const KeyedRow> run = distinct[i].run;
    const auto is_like_first = [&](const KeyedRow& entry) {
      return adapts_alike(adaptation, sample.dims(), entry.row, run.front().row);
    };
    if (std::all_of(run.begin(), run.end(), is_like_first)) return add(run.front().row, distinct[i].count, chance);
    for (const KeyedRow& entry : run) add(entry.row, sample.repeat(entry.row), chance);  // their densities differ
  };
  const auto mass = [&](std::size_t i) { return distinct[i].mass; };
  thin(distinct.size(), size, 0, mass, keep);
  return some;
}

}  // namespace parzen::detail
