// Turns real data into independent observations that cross-validation can trust.
#pragma once

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "parzen/detail/select/fold.hpp"
#include "parzen/detail/select/line.hpp"
#include "parzen/detail/select/rows.hpp"

namespace parzen::detail {

/// The distinct rows of a sample in lexicographic order.
class DistinctRows {
 public:
  explicit DistinctRows(Sample sample) : sample_(std::move(sample)) {
    rows_.reserve(sample_.size());
    tallies_.reserve(sample_.size());
    for_each_distinct(sample_, sorted_rows(sample_), false, [&](RowIndex row, const Tally& tally) {
      rows_.push_back(row);
      tallies_.push_back(tally);
    });
  }

  std::size_t size() const { return rows_.size(); }
  const double* point(std::size_t i) const { return sample_.points()[rows_[i]]; }
  const Tally& tally(std::size_t i) const { return tallies_[i]; }

  /// The larger count of the two cells that lie one step from row i along an axis.
  double neighbour_count(std::size_t i, std::size_t axis, double step) const {
    const std::size_t d = sample_.dims();
    const Points points = sample_.points();
    const double* own = point(i);
    double most = 0;
    for (const double side : {-step, step}) {
      // Each value on this axis has a run of rows, which is searched for the later coordinates.
      std::vector<double> target(own, own + d);
      target[axis] += side - 0.3 * step;
      const auto first_from = [&](std::size_t axes) {
        return std::partition_point(rows_.begin(), rows_.end(), [&](RowIndex row) {
          return std::lexicographical_compare(points[row], points[row] + axes, target.data(), target.data() + axes);
        });
      };
      auto found = first_from(axis + 1);
      if (found == rows_.end() || std::abs(points[*found][axis] - own[axis] - side) > 0.3 * step) continue;
      target[axis] = points[*found][axis];
      found = first_from(d);
      if (found == rows_.end() || !std::equal(target.begin(), target.end(), points[*found])) continue;
      most = std::max(most, tallies_[static_cast<std::size_t>(found - rows_.begin())].count);
    }
    return most;
  }

 private:
  Sample sample_;
  Buffer<RowIndex> rows_;
  Buffer<Tally> tallies_;
};

/// What "auto" and the adaptive estimate know about the data. None of it depends on the order of the rows.
class Survey {
 public:
  /// Looks at about `size` distinct rows. The final bandwidth is for `growth` times as many observations as there are.
  Survey(const Placed& data, std::size_t size, double growth) : rows_(data.sample) {
    const DistinctRows distinct(data.sample);
    const std::size_t d = data.sample.dims();
    std::vector<std::pair<std::size_t, double>> kept;
    RowList seen(d);
    kept.reserve(std::min(size, distinct.size()));
    seen.reserve(kept.capacity());
    thin(
        distinct.size(), size, 1, [&](std::size_t i) { return distinct.tally(i).mass; },
        [&](std::size_t i, double chance) {
          kept.emplace_back(i, chance);
          seen.add(distinct.point(i), distinct.tally(i).mass / distinct.tally(i).count / chance,
                   distinct.tally(i).count);
        });
    Sample visible = std::move(seen).sample();
    for (std::size_t k = 0; k < d; ++k) {  // a column that only a few rows vary
      if (is_rounding_gap(visible.low()[k], visible.high()[k])) visible = data.sample;
    }
    examine_columns(visible, data.domain, growth * data.sample.count() / visible.count());
    keep_independent(distinct, kept);
    growth_ *= growth;
  }

  /// Rows of which leaving one copy out leaves out one independent observation.
  const Sample& rows() const { return rows_; }
  /// How many times as many independent observations the final bandwidth is for.
  double growth() const { return growth_; }
  const std::vector<double>& centres() const { return centres_; }
  const std::vector<double>& spreads() const { return spreads_; }
  /// The least h on each axis that keeps its ties from showing as spikes.
  const std::vector<double>& floors() const { return floors_; }
  /// Whether any column has atoms or heaps.
  bool has_spikes() const { return floors_ != rounding_floors_; }
  /// The floors that the rounding alone would set.
  const std::vector<double>& rounding_floors() const { return rounding_floors_; }

 private:
  void examine_columns(const Sample& sample, const Domain& domain, double growth) {
    const std::size_t d = sample.dims();
    const std::vector<double> deviation = deviations(sample);
    centres_ = spreads_ = floors_ = rounding_floors_ = steps_ = std::vector<double>(d);
    std::vector<std::pair<std::size_t, double>> resolution(d);
    parallel_for(d, 40 * static_cast<double>(sample.size() * d), [&](std::size_t k, std::size_t) {
      const Line line(sample, k, deviation[k], domain[k]);
      centres_[k] = line.centre();
      spreads_[k] = line.spread();
      steps_[k] = line.ties().step;
      rounding_floors_[k] = line.rounding_floor();
      // The likelihood would shrink h onto a spike, so such a column keeps the h that it would get alone.
      floors_[k] = line.ties().has_spikes ? line.choose(growth).h : line.rounding_floor();
      resolution[k] = {line.distinct_values(), line.ties().dispersion};
    });
    has_repeats_ = std::max_element(resolution.begin(), resolution.end())->second > 1.5;
  }

  /// Copies of a row are separate observations if the cells next to it on every axis are about as full.
  bool is_chance(const DistinctRows& distinct, std::size_t i) const {
    for (std::size_t k = 0; k < steps_.size(); ++k) {
      if (has_repeats_ || steps_[k] == 0) return false;
      if (steps_[k] > 0.9 * spreads_[k]) continue;  // so few values that neighbours may differ at will
      if (4 * distinct.neighbour_count(i, k, steps_[k]) < distinct.tally(i).count) return false;
    }
    return true;
  }

  void keep_independent(const DistinctRows& distinct, std::span<const std::pair<std::size_t, double>> kept) {
    // An atom would pass for one observation that outweighs all the others.
    const auto count = [&](std::size_t i) { return distinct.tally(kept[i].first).count; };
    const double usual = order_statistic(tabulated(kept.size(), count), (kept.size() - 1) * 9 / 10);
    RowList rows(steps_.size());
    rows.reserve(kept.size());
    double noise = 0;
    double whole_noise = 0;
    Pacer pacer;
    for (const auto& [i, chance] : kept) {
      Tally tally = distinct.tally(i);
      pacer.step(tally.count > 1 ? 16 : 1);
      const bool separate = tally.count > 1 && is_chance(distinct, i);
      if (!separate) tally.cut_to(std::min(tally.count, 8 * usual));
      const double observations = separate ? std::max(1.0, std::round(tally.mass * (tally.mass / tally.square))) : 1;
      const double repeats = chance < 1 || !std::isfinite(observations) ? 1 : observations;
      rows.add(distinct.point(i), tally.mass / chance / repeats, repeats);
      noise += std::pow(tally.mass / chance, 2) / repeats;
      whole_noise += (separate ? tally.square : tally.mass * tally.mass) / chance;
    }
    rows_ = std::move(rows).sample();
    growth_ = noise / whole_noise;
  }

  Sample rows_;
  std::vector<double> centres_, spreads_, floors_, rounding_floors_, steps_;
  bool has_repeats_ = false;
  double growth_ = 1;
};

/// Makes a fold's score log(f + g), where g is a small multiple of a Cauchy density on each axis. No row can then
/// lose more than its distance from g, so outliers do not decide the bandwidth.
class Guard {
 public:
  /// In many dimensions g can rival a kernel estimate, so it is set below most of `fold`'s densities at `bandwidth`.
  Guard(const Survey& survey, const Fold& fold, const Bandwidth& bandwidth)
      : centres_(survey.centres()), spreads_(survey.spreads()) {
    for (double& spread : spreads_) log_factor_ -= std::log(std::numbers::pi * (spread *= 0.675));
    const Buffer<double> logs = fold.log_densities(bandwidth, {.rtol = 1e-4});
    std::vector<ValueMass> leads;
    for (std::size_t i = 0; i < logs.size(); ++i)
      leads.push_back({logs[i] - log_value(fold.queries.points()[i]), fold.queries.mass(i)});
    log_factor_ +=
        std::min(0.0, weighted_quantile(std::move(leads), 0.25)) - 1.5 * static_cast<double>(spreads_.size() + 1);
  }

  Fold applied_to(Fold fold) const {
    fold.link = Link::guarded;
    for (std::size_t i = 0; i < fold.queries.size(); ++i)
      fold.log_guards.push_back(log_value(fold.queries.points()[i]));
    fold.log_floor = order_statistic(fold.log_guards, fold.log_guards.size() / 200);
    return fold;
  }

 private:
  double log_value(const double* point) const {
    double log_product = 0;
    double product = 1;
    for (std::size_t k = 0; k < centres_.size(); ++k) {
      const double u = std::min(std::abs(point[k] - centres_[k]) / spreads_[k], 1e50);
      product *= 1 + u * u;
      if (product > 1e200) log_product += std::log(std::exchange(product, 1));
    }
    return log_factor_ - log_product - std::log(product);
  }

  std::vector<double> centres_, spreads_;
  double log_factor_ = 0;
};

/// Leaves one out at about `queries` of the rows.
inline Fold spot_check(const Sample& sample, std::size_t queries) {
  if (sample.size() <= queries) return Fold::leave_one_out(sample);
  RowList rows(sample.dims());
  std::vector<RowIndex> left_out;
  thin(
      sample.size(), queries, 3, [&](std::size_t row) { return sample.mass(row); },
      [&](std::size_t row, double chance) {
        rows.add(sample.points()[row], sample.mass(row) / chance, 1);
        left_out.push_back(static_cast<RowIndex>(row));
      });
  return {sample, std::move(rows).sample(), std::move(left_out)};
}

}  // namespace parzen::detail
