// What the ties in one column mean: rounding, heaping, atoms such as inflated zeros, or repeated observations.
#pragma once

#include <algorithm>
#include <cmath>
#include <iterator>
#include <span>
#include <utility>
#include <vector>

#include "parzen/detail/select/rules_of_thumb.hpp"
#include "parzen/detail/sort.hpp"

namespace parzen::detail {

/// The observations at one point.
struct Tally {
  double count = 0;
  double mass = 0;
  double square = 0;  ///< The sum of their squared weights.

  static Tally of(const Sample& sample, std::size_t row) {
    return {sample.repeat(row), sample.mass(row), sample.mass(row) * sample.weight(row)};
  }
  void add(const Tally& more) { *this = {count + more.count, mass + more.mass, square + more.square}; }
  void cut_to(double new_count) { *this = {new_count, mass * new_count / count, square * new_count / count}; }
};

/// The distinct values of one column, ascending.
struct SortedColumn {
  Buffer<double> values;
  Buffer<Tally> tallies;  ///< Empty where every value is one observation of weight 1.

  std::size_t size() const { return values.size(); }
  Tally tally(std::size_t i) const { return tallies.empty() ? Tally{1, 1, 1} : tallies[i]; }
  double gap_after(std::size_t i) const { return values[i + 1] - values[i]; }
  double nearest_gap(std::size_t i) const {
    return std::min(i > 0 ? gap_after(i - 1) : infinity, i + 1 < size() ? gap_after(i) : infinity);
  }

  Tally total() const {
    const auto ones = static_cast<double>(tallies.empty() ? size() : 0);
    Tally sum{ones, ones, ones};
    paced_for(tallies.size(), [&](std::size_t i) { sum.add(tallies[i]); });
    return sum;
  }

  /// The first value at which the mass so far passes `share` of the whole.
  double quantile(double share) const {
    double rest = share * total().mass * (1 + 1e-9);
    if (tallies.empty()) return values[std::min(static_cast<std::size_t>(rest), size() - 1)];
    std::size_t i = 0;
    while (i + 1 < size() && (rest -= tallies[i].mass) >= 0) ++i;
    return values[i];
  }
};

/// A step through `count` items that visits no more than about a thousand.
inline std::size_t survey_stride(std::size_t count) { return count / 1024 + 1; }

/// Joins values that are equal, or far closer than distinct values usually are, as 0.3 and 0.1 + 0.2 are.
inline void merge_ties(SortedColumn& column) {
  Buffer<double>& values = column.values;
  std::vector<double> gaps;
  for (std::size_t i = 0; i + 1 < values.size();) {
    if (values[i + 1] == values[i]) {
      i = static_cast<std::size_t>(std::upper_bound(&values[i], &values.back() + 1, values[i]) - values.data()) - 1;
    } else {
      gaps.push_back(column.gap_after(i));
      i += survey_stride(values.size());
    }
  }
  if (gaps.empty()) gaps.push_back(0);
  const double usual = order_statistic(gaps, (gaps.size() - 1) * 9 / 10);
  const auto is_tie = [near = 1e-4 * usual](double a, double b) { return b - a <= near || is_rounding_gap(a, b); };
  if (column.tallies.empty()) {  // a large column always has a few near ties by chance, which change nothing
    std::size_t pairs = 0;
    for (std::size_t i = 1, run = 0; i < values.size(); ++i)
      pairs += run = is_tie(values[i - 1], values[i]) ? run + 1 : 0;
    if (pairs <= values.size() / 1000) return;
  }
  Buffer<Tally> merged;
  merged.reserve(values.size());
  paced_for(values.size(), [&](std::size_t i) {
    if (i > 0 && is_tie(values[merged.size() - 1], values[i])) {
      merged.back().add(column.tally(i));
    } else {
      values[merged.size()] = values[i];
      merged.push_back(column.tally(i));
    }
  });
  values.resize(merged.size());
  column.tallies = std::move(merged);
}

/// One entry for each row, before ties are merged.
inline SortedColumn unmerged_column(const Sample& sample, std::size_t axis) {
  const std::size_t n = sample.size();
  const Points points = sample.points();
  SortedColumn column;
  if (sample.masses().empty()) {
    column.values = sorted_values(sample, axis);
  } else {
    column.values.resize(n);
    Buffer<KeyedRow> given(n);
    Buffer<KeyedRow> sorted(n);
    paced_for(n, [&](std::size_t row) { given[row] = {points[row][axis], static_cast<RowIndex>(row)}; });
    sort_into<KeyedRow>(given, sorted);
    column.tallies.reserve(n);
    paced_for(n, [&](std::size_t i) {
      column.values[i] = sorted[i].key;
      column.tallies.push_back(Tally::of(sample, sorted[i].row));
    });
  }
  return column;
}

inline SortedColumn sorted_column(const Sample& sample, std::size_t axis) {
  SortedColumn column = unmerged_column(sample, axis);
  merge_ties(column);
  return column;
}

struct Ties {
  double step = 0;          ///< The usual distance from a value to the nearest other one, or 0 without ties.
  double dispersion = 1;    ///< How many times repeated observations multiply the estimate's variance.
  bool has_spikes = false;  ///< Whether there were atoms or heaps.
  double heap_step = 0;     ///< The spacing of heaps, or 0.
  SortedColumn heaps = {};  ///< What was cut from them.
};

/// A value with far more copies than those around it.
struct Spike {
  std::size_t index;
  double ground;        ///< The count that its surroundings suggest.
  double excess;        ///< The mass beyond that.
  bool spills = false;  ///< Onto both neighbours, as a true peak does that is narrower than the rounding step.
};

inline std::vector<Spike> find_spikes(const SortedColumn& column) {
  std::vector<Spike> spikes;
  const std::size_t n = column.size();
  const auto count = [&](std::size_t i) { return i < n ? column.tallies[i].count : 0; };  // i may wrap below zero
  Pacer pacer;
  for (std::size_t i = 0; n >= 8 && i < n; ++i, pacer.step()) {
    if (count(i) < 4) continue;
    const double ground = std::max({count(i - 2), count(i - 1), count(i + 1), count(i + 2)});
    if (count(i) < 1.5 * ground + 2.4 * std::sqrt(ground)) continue;
    const double inner = count(i - 1) + count(i + 1);
    const double outer = count(i - 2) + count(i + 2);
    const bool spills = i >= 2 && i + 2 < n && inner > 1.2 * outer + 1.5 * std::sqrt(inner + outer);
    spikes.push_back({i, ground, column.tallies[i].mass * (1 - ground / count(i)), spills});
  }
  return spikes;
}

/// The spacing that most spikes keep, or 0.
inline double heap_spacing(const SortedColumn& column, std::span<const Spike> spikes) {
  if (spikes.size() < 3) return 0;
  std::vector<ValueMass> gaps;
  for (std::size_t i = 1; i < spikes.size(); ++i) {
    gaps.push_back({column.values[spikes[i].index] - column.values[spikes[i - 1].index],
                    std::min(spikes[i].excess, spikes[i - 1].excess)});
  }
  const double usual = weighted_quantile(gaps, 0.5);
  double balance = 0;
  std::size_t regular = 0;
  for (const auto& [gap, weight] : gaps) {
    const bool is_regular = std::abs(gap - usual) < 0.0213 * usual;
    balance += is_regular ? weight : -0.99 * weight;
    regular += is_regular ? 1 : 0;
  }
  return regular >= 2 && balance > 0 ? usual : 0;
}

inline double rounding_step(const SortedColumn& column) {
  std::vector<ValueMass> gaps;
  for (std::size_t i = 0; i < column.size(); i += survey_stride(column.size())) {
    gaps.push_back({column.nearest_gap(i), column.tallies[i].count});
  }
  return weighted_quantile(std::move(gaps), 0.5);
}

/// The values anchor + k * spacing.
struct RoundValues {
  double anchor, spacing;
};

/// How far a value's count exceeds its two neighbours' mean, as a share of both.
struct Lead {
  double place;  ///< In rounding steps.
  double share;
  double weight;
};

/// Whether the leads at `phase` of every `period` steps are above zero by several standard errors.
inline bool leads_consistently(std::span<const Lead> leads, int period, int phase) {
  std::vector<Lead> own;
  std::ranges::copy_if(leads, std::back_inserter(own),
                       [&](const Lead& lead) { return std::fmod(lead.place - phase, period) == 0; });
  if (own.size() < 8) return false;
  double total = 0;
  double sum = 0;
  double variance = 0;
  for (const Lead& lead : own) {
    total += lead.weight;
    sum += lead.weight * lead.share;
  }
  for (const Lead& lead : own) variance += std::pow(lead.weight * (lead.share - sum / total), 2);
  return sum > 0.03 * total && sum * sum > 25 * variance;
}

/// Finds preferences for a last digit, such as even numbers or fives, that are too mild or too dense to make spikes.
inline std::vector<RoundValues> preferred_values(const SortedColumn& column) {
  const double step = rounding_step(column);
  const double centre = column.quantile(0.5);
  std::vector<Lead> leads;
  Pacer pacer;
  for (std::size_t i = 1; i + 1 < column.size(); ++i, pacer.step()) {
    const double own = column.tallies[i].count;
    const double beside = (column.tallies[i - 1].count + column.tallies[i + 1].count) / 2;
    if (own + 2 * beside < 15 || std::abs(column.gap_after(i - 1) + column.gap_after(i) - 2 * step) > 0.2 * step)
      continue;
    leads.push_back({std::round((column.values[i] - centre) / step), (own - beside) / (own + beside),
                     std::min(own + 2 * beside, 60.0)});
  }
  std::vector<RoundValues> found;
  for (const int period : {2, 4, 5, 10}) {
    for (int phase = 0; phase < period; ++phase, pacer.step(leads.size())) {
      if (leads_consistently(leads, period, phase)) found.push_back({centre + phase * step, period * step});
    }
  }
  return found;
}

/// Adds the round values that did not stand out alone. One heap that stayed would pass for repeated observations.
inline void complete_heaps(const SortedColumn& column, const RoundValues& round, std::vector<Spike>& spikes) {
  std::vector<bool> is_listed(column.size());
  for (const Spike& spike : spikes) is_listed[spike.index] = true;
  Pacer pacer;
  for (std::size_t i = 1; i + 1 < column.size(); ++i, pacer.step()) {
    const Tally& tally = column.tallies[i];
    const double ground = std::ceil((column.tallies[i - 1].count + column.tallies[i + 1].count) / 2);
    if (is_listed[i] || tally.count <= ground) continue;
    const double place = (column.values[i] - round.anchor) / round.spacing;
    if (std::abs(place - std::round(place)) < 0.0213)
      spikes.push_back({i, ground, tally.mass * (1 - ground / tally.count)});
  }
  std::ranges::sort(spikes, {}, &Spike::index);
}

/// Cuts heaps and atoms down to their surroundings. Many irregular spikes of like size are repeats, and stay.
inline void level_spikes(SortedColumn& column, Ties& ties) {
  std::vector<Spike> spikes = find_spikes(column);
  // A heap may seem to spill by chance, so those that do count for the spacing if they are the lesser part.
  double balance = 0;
  for (const Spike& spike : spikes) balance += spike.spills ? -0.99 * spike.excess : spike.excess;
  if (balance > 0) ties.heap_step = heap_spacing(column, spikes);
  std::erase_if(spikes, [](const Spike& spike) { return spike.spills; });
  if (ties.heap_step == 0) ties.heap_step = heap_spacing(column, spikes);
  if (ties.heap_step > 0) {  // then some spike does not spill
    const Spike& heaviest = *std::ranges::max_element(spikes, {}, &Spike::excess);
    complete_heaps(column, {column.values[heaviest.index], ties.heap_step}, spikes);
  }
  for (const RoundValues& preferred : preferred_values(column)) {
    complete_heaps(column, preferred, spikes);
    if (ties.heap_step == 0 && !spikes.empty()) ties.heap_step = preferred.spacing;
  }
  for (std::size_t i = 0; ties.heap_step > 0 && i < spikes.size(); ++i) {
    ties.heaps.values.push_back(column.values[spikes[i].index]);
    ties.heaps.tallies.push_back({.mass = spikes[i].excess});
  }
  std::sort(spikes.begin(), spikes.end(),
            [](const Spike& a, const Spike& b) { return std::pair(b.excess, b.index) < std::pair(a.excess, a.index); });
  double energy = 0;
  for (const Spike& spike : spikes) energy += spike.excess * spike.excess;

  for (const Spike& spike : spikes) {
    if (ties.heap_step == 0 && spike.excess * spike.excess < 0.047 * energy) break;
    energy -= spike.excess * spike.excess;
    column.tallies[spike.index].cut_to(spike.ground);
    ties.has_spikes = true;
  }
}

/// The variance of the count at a value over the variance that chance would give it.
inline double count_dispersion(const SortedColumn& column, double step) {
  const std::size_t n = column.size();
  const auto count = [&](std::size_t i) { return column.tallies[i].count; };
  double total = 0;
  double same = 0;      // pairs at one value
  double adjacent = 0;  // pairs one step apart, which estimate how many of those chance explains
  double interior = 0;
  double evenly_spaced = 0;
  Pacer pacer;
  for (std::size_t i = 0, j = 0; i < n; ++i, pacer.step()) {
    total += count(i);
    same += count(i) * count(i);
    while (j + 1 < n && column.values[j] - column.values[i] < 0.913 * step) ++j;
    if (std::abs(column.values[j] - column.values[i] - step) <= 0.087 * step) adjacent += count(i) * count(j);
    if (i == 0 || i + 1 == n) continue;
    interior += count(i);
    if (std::abs(std::log(column.gap_after(i) / column.gap_after(i - 1))) < 0.2) evenly_spaced += count(i);
  }
  if (evenly_spaced < 0.83 * interior) return std::max(1.0, (same - adjacent) / total);
  // Nearly every step is taken. Slopes and peaks then matter, so counts are compared with their neighbours' mean.
  if (total * total < 25 * same) return 1;
  std::vector<ValueMass> squares;
  double second = 0;  // noise is as large in the fourth differences as in the second, and real detail is not
  double fourth = 0;
  const auto bend = [&](std::size_t i) { return count(i - 1) - 2 * count(i) + count(i + 1); };
  for (std::size_t i = 2; i + 2 < n; i += survey_stride(n)) {
    const double mean = (count(i - 1) + count(i) + count(i + 1)) / 3;
    squares.push_back({bend(i) * bend(i) / (6 * mean), mean});
    second += bend(i) * bend(i) / 6;
    fourth += std::pow(bend(i - 1) - 2 * bend(i) + bend(i + 1), 2) / 70;
  }
  if (!(fourth > 0.7 * second)) return 1;
  const double dispersion = weighted_quantile(std::move(squares), 0.5) / 0.455;  // the median of a chi-square
  return dispersion > 1.5 ? std::min(dispersion, same / total) : 1;
}

/// Describes the ties of a column that has at least two values, and levels its spikes.
inline Ties resolve_ties(SortedColumn& column) {
  Ties ties;
  const auto has_ties = [&] { return column.total().count > static_cast<double>(column.size()); };
  if (has_ties()) level_spikes(column, ties);
  if (has_ties()) {
    ties.step = rounding_step(column);
    ties.dispersion = count_dispersion(column, ties.step);
  }
  return ties;
}

}  // namespace parzen::detail
