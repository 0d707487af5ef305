// The distribution function of a one-dimensional estimate, its tails and its quantiles.
#pragma once

#include <algorithm>
#include <cmath>
#include <deque>
#include <optional>
#include <span>
#include <stdexcept>
#include <utility>
#include <vector>

#include "parzen/detail/distribution/line_sum.hpp"
#include "parzen/detail/distribution/tail_sweep.hpp"
#include "parzen/detail/distribution/tail_table.hpp"

namespace parzen {

/// Every probability is within the estimate's rtol, relatively, down to 1e-300. NaN gives NaN.
/// A periodic axis counts from its low end. A Cumulative is safe to share between threads.
class Cumulative {
 public:
  explicit Cumulative(Kde kde) : Cumulative(std::move(kde), {0, 0}) {}
  Cumulative(const Cumulative&) = delete;
  Cumulative& operator=(const Cumulative&) = delete;
  ~Cumulative() = default;

  /// The mass below each x.
  void cdf(std::span<const double> x, std::span<double> result) const { tails(x, false, result); }
  /// The mass above each x.
  void sf(std::span<const double> x, std::span<double> result) const { tails(x, true, result); }

  /// The mass between each low and high. On a periodic axis that is the arc from low upward, which may wrap.
  void between(std::span<const double> low, std::span<const double> high, std::span<double> result) const {
    check_sizes(low.size(), result.size());
    check_sizes(high.size(), result.size());
    for_each(result.size(), prepare(result.size()), [&](std::size_t i, bool by_tree) {
      const bool is_nan = std::isnan(low[i]) || std::isnan(high[i]);
      result[i] = is_nan ? NAN : mass(detail::Interval::within(extent_, low[i], high[i]), by_tree);
    });
  }

  /// A point with each share of the mass below it. Shares 0 and 1 give the ends of the support.
  void ppf(std::span<const double> shares, std::span<double> result) const {
    check_sizes(shares.size(), result.size());
    double least = 0.5;
    for (const double q : shares) {
      if (q < 0 || q > 1) throw std::invalid_argument("q must be from 0 to 1, not " + detail::text(q));
      if (q > 0 && q < 1) least = std::min({least, q, 1 - q});
    }
    const auto range = range_within(law_.radius_beyond(std::max(least / 4, 5e-324)));
    const double low = range.first;
    const double high = range.second;
    const std::size_t evaluations = 8 * shares.size();
    const std::optional<detail::TailTable> table = table_for(low, high, middle_, evaluations, least);
    if (!table || !table->covers(low) || !table->covers(high)) prepare(evaluations);
    const auto tail_at = [&](double x) { return table && table->covers(x) ? (*table)(x) : tail(x, true); };
    std::vector<Probe> probes(2 + std::min<std::size_t>(shares.size(), 4096));
    for_each(probes.size(), true, [&](std::size_t i, bool) {
      const double x = std::lerp(low, high, static_cast<double>(i) / static_cast<double>(probes.size() - 1));
      probes[i] = {x, tail_at(x)};
    });
    const std::pair support = range_within(kde_.kernel().support());
    for_each(shares.size(), true, [&](std::size_t i, bool) {
      const double q = shares[i];
      result[i] = q > 0 && q < 1 ? solve(q, probes, tail_at) : (q == 0 ? support.first : (q == 1 ? support.second : q));
    });
  }

 private:
  struct Probe {
    double x;
    detail::Tail tail;
  };

  /// In bandwidths, where a Gaussian's tail is under the least double.
  static constexpr double underflow_radii = 39;

  Cumulative(Kde kde, detail::Interval hollow)
      : kde_(one_dimensional(std::move(kde))),
        extent_(kde_.domain()[0]),
        law_(kde_.kernel(), 1),
        tolerance_(std::clamp(kde_.options().rtol * (kde_.kernel().custom() != nullptr ? 0.1 : 1e-4), 1e-17, 1e-4)) {
    const Sample& centres = kde_.mixture().centres();
    const auto layers = static_cast<double>(kde_.mixture().layers().size());
    for (const detail::Layer& layer : kde_.mixture().layers())
      layers_.emplace_back(layer, law_, tolerance_ / layers, hollow);
    first_ = centres.low()[0];
    last_ = centres.high()[0];
    middle_ = rough_median({centres.points().data(), centres.size()}, first_, last_);
  }

  static Kde one_dimensional(Kde kde) {
    if (kde.dims() == 1) return kde;
    throw std::invalid_argument("cdf, sf and ppf need an estimate of one column, but this one has " +
                                std::to_string(kde.dims()) + "; take a marginal first, or use probability");
  }

  static void check_sizes(std::size_t values, std::size_t results) {
    if (values != results) throw std::invalid_argument("result needs room for exactly one value per point");
  }

  static double rough_median(std::span<const double> values, double low, double high) {
    std::vector<double> some{low};
    for (const RowIndex row : detail::spread_rows(values.size(), 64)) {
      if (values[row] >= low && values[row] <= high) some.push_back(values[row]);
    }
    std::sort(some.begin(), some.end());
    return some[some.size() / 2];
  }

  /// The part of the extent that kernels reach within this many of their radii.
  std::pair<double, double> range_within(double radii) const {
    double low = detail::infinity;
    double high = -detail::infinity;
    for (std::size_t i = 0; i < layers_.size(); ++i) {
      const Sample& centres = kde_.mixture().layers()[i].sum.geometry().sample();
      low = std::min(low, centres.low()[0] - radii * layers_[i].radius());
      high = std::max(high, centres.high()[0] + radii * layers_[i].radius());
    }
    if (extent_.periodic && (low < extent_.low || high > extent_.high)) return {extent_.low, extent_.high};
    const double mirrored_low = high > extent_.high ? extent_.image(high, 1) : low;
    const double mirrored_high = low < extent_.low ? extent_.image(low, -1) : high;
    const auto clip = [&](double x) { return std::clamp(x, extent_.low, extent_.high); };
    return {clip(std::min(low, mirrored_low)), clip(std::max(high, mirrored_high))};
  }

  /// Whether a call of this many sums goes by the trees, which are then built.
  bool prepare(std::size_t sums) const {
    // A few sums are usually one call of many, so they share a tree unless that is costly or a scan is as quick.
    const bool is_tiny = kde_.sample().size() <= 256 && kde_.image_sum() == nullptr;  // each image takes a scan
    const bool by_tree = sums > 4 || (!is_tiny && kde_.sample().size() < 4096);
    for (std::size_t i = 0; by_tree && i < layers_.size(); ++i) layers_[i].build_tree();
    return by_tree;
  }

  template <class Body>
  void for_each(std::size_t count, bool by_tree, const Body& body) const {
    if (!by_tree) {  // each scan is parallel in itself
      for (std::size_t i = 0; i < count; ++i) body(i, false);
      return;
    }
    const double each = kde_.kernel().custom() != nullptr ? 20 * static_cast<double>(kde_.sample().size()) : 1000;
    detail::parallel_ranges(count, 4 * detail::chunk_for(each) - 3, each, [&](std::size_t begin, std::size_t end) {
      for (std::size_t i = begin; i < end; ++i) body(i, true);
    });
  }

  double mass(const detail::Interval& interval, bool by_tree) const {
    if (!(interval.width > 0)) return 0;
    if (interval.covers(extent_)) return 1;
    double sum = 0;
    const auto reaches = [&](double gap) {
      return interval.mass_from(law_, 1 / layers_.back().radius(), extent_, gap) > tolerance_ * sum;
    };
    const auto add = [&](const detail::Interval& image) {
      for (std::size_t i = layers_.size(); i-- > 0;) sum += layers_[i].mass(image, sum, by_tree);
    };
    if (kde_.image_sum() == nullptr) {
      add(interval);
      return std::min(sum, 1.0);
    }
    const detail::FarField& far = kde_.image_sum()->images().far_field();
    interval.for_each_image(extent_, first_, last_, reaches, add, far.cells);
    for (const double height : far.heights) sum += height * interval.width;
    return std::min(sum, 1.0);
  }

  detail::Tail tail(double x, bool by_tree) const {
    if (std::isnan(x)) return {x, false};
    if (x <= extent_.low || x >= extent_.high) return {0, x >= extent_.high};
    const auto side = [&](bool upper) {
      return detail::Tail{mass({upper ? x : extent_.low, upper ? extent_.high : x}, by_tree), upper};
    };
    const detail::Tail guess = side(x > middle_);
    return guess.mass < 0.75 ? guess : side(!guess.is_upper);
  }

  /// A lower bound on the Gaussian mass below `low` and on that above `high`, from the outermost kernels.
  double least_tail(double low, double high) const {
    const Sample& centres = kde_.mixture().centres();
    const std::span<const double> masses = centres.masses();
    const double lightest = masses.empty() ? 1 : *std::min_element(masses.begin(), masses.end());
    const double gap = std::max({extent_.fold(first_) - low, high - extent_.fold(last_), 0.0});
    return lightest / centres.total_mass() * law_.tail(gap / layers_.front().radius());
  }

  /// A table over [low, high], or over the part around `centre` that it can hold, if it pays and keeps rtol.
  /// `least` is the smallest tail that is wanted, or zero if that follows from the range.
  std::optional<detail::TailTable> table_for(double low, double high, double centre, std::size_t evaluations,
                                             double least = 0) const {
    using detail::TailTable;
    const double rtol = kde_.options().rtol;
    if (kde_.kernel().shape() != Shape::gaussian || rtol < TailTable::least_rtol || evaluations <= 4)
      return std::nullopt;
    const double h = layers_.front().radius();
    const double step = TailTable::cell_width * h;
    const double widest = TailTable::max_cells * step;
    const double cost_per_length = 500 * static_cast<double>(layers_.size()) / step;
    const auto n = static_cast<double>(kde_.sample().size());
    // A table that runs on until the tails are negligible spares two sums over the sources.
    if (least == 0) least = least_tail(low, high);
    const auto [start, end] = range_within(law_.radius_beyond(std::max(tolerance_ * least, 5e-324)));
    const double whole = std::max(high, end) - std::min(low, start);
    const bool is_whole = whole < widest && (whole - (high - low)) * cost_per_length < 20 * n;
    if (is_whole) {
      low = std::min(low, start);
      high = std::max(high, end);
    } else if (high - low > widest) {
      low = std::max(low, std::min(centre - widest / 2, high - widest));
      high = low + widest;
    }
    const double by_tree = 40 * n + 20 * std::min(n, 300.0) * static_cast<double>(evaluations);
    const double by_table = 1e5 + 5 * n + (high - low) * cost_per_length;
    const bool nodes_are_placed = 40 * detail::epsilon * std::max(-low, high) < rtol / 4 * h;
    if (!(high - low > 1e-3 * h) || by_table > by_tree || !nodes_are_placed) return std::nullopt;
    const double below = is_whole ? 0 : tail(low, false).on_side(false);
    const double above = is_whole ? 0 : tail(high, false).on_side(true);
    return TailTable(kde_, low, high, static_cast<std::size_t>(std::ceil((high - low) / step)), below, above,
                     is_whole ? least : std::min(below, above));
  }

  /// Returns false, and writes nothing, unless a sweep applies, pays and keeps rtol.
  bool sweep_tails(std::span<const double> x, bool upper, std::span<double> result) const {
    const bool pays_for_sorting = x.size() >= 16 + kde_.sample().size() / 1000 && x.size() <= max_rows;
    if (!pays_for_sorting || !detail::SweepLine::applies(kde_.mixture().layers()[0].sum.geometry())) return false;
    const detail::TailSweep& sweep = sweep_.get([&] { return detail::TailSweep(kde_); });
    if (!sweep.suits(x.size())) return false;
    const detail::Buffer<RowIndex> rest = sweep.write(x, upper, result);
    const auto needs_sum = [&](RowIndex i) { return x[i] > extent_.low && x[i] < extent_.high; };
    if (std::ranges::any_of(rest, needs_sum)) prepare(x.size());  // however few: each image would take a scan
    for_each(rest.size(), true, [&](std::size_t i, bool) { result[rest[i]] = tail(x[rest[i]], true).on_side(upper); });
    return true;
  }

  void tails(std::span<const double> x, bool upper, std::span<double> result) const {
    check_sizes(x.size(), result.size());
    if (sweep_tails(x, upper, result)) return;
    auto [low, high] = range_within(underflow_radii);
    double least = detail::infinity;
    double most = -detail::infinity;
    if (detail::dispatch([&](auto isa) { return widen_box(isa, x.data(), x.size(), 1, &least, &most); })) {
      low = std::max(low, least);
      high = std::min(high, most);
    }
    const std::optional<detail::TailTable> table = table_for(low, high, rough_median(x, low, high), x.size());
    if (!table) {
      return for_each(x.size(), prepare(x.size()),
                      [&](std::size_t i, bool by_tree) { result[i] = tail(x[i], by_tree).on_side(upper); });
    }
    // Points beyond the table need only the sources that are near them, which spares sorting the bulk.
    const double margin = underflow_radii * layers_.back().radius();
    const Cumulative outer(kde_, {table->low() + margin, table->high() - margin});
    if (!table->covers(low) || !table->covers(high)) outer.prepare(x.size());
    detail::parallel_ranges(x.size(), 2048, 5, [&](std::size_t begin, std::size_t end) {
      for (std::size_t i = begin; i < end; ++i) {
        const detail::Tail found = table->covers(x[i]) ? (*table)(x[i]) : outer.tail(x[i], true);
        const double flip = found.is_upper != upper ? 1 : 0;  // a branch on the side would be mispredicted
        result[i] = flip + (1 - 2 * flip) * found.mass;
      }
    });
  }

  /// False position on the logarithm of the nearer tail, with the Illinois rule, and bisection where that stalls.
  template <class TailAt>
  double solve(double q, std::span<const Probe> probes, const TailAt& tail_at) const {
    const bool upper = q > 0.5;
    const double target = upper ? 1 - q : q;
    const auto is_before = [&](const Probe& probe) { return (probe.tail.on_side(upper) < target) != upper; };
    const auto after = std::partition_point(probes.begin() + 1, probes.end() - 1, is_before);
    const auto error_of = [&](detail::Tail tail) { return std::log(tail.on_side(upper) / target); };
    // At index 0 the tail holds too little, and at index 1 too much.
    std::array<double, 2> x{after[upper ? 0 : -1].x, after[upper ? -1 : 0].x};
    std::array<double, 2> errors{error_of(after[upper ? 0 : -1].tail), error_of(after[upper ? -1 : 0].tail)};
    double earlier_width = detail::infinity;
    for (std::size_t step = 1, last_side = 2;; ++step) {
      const double share = std::isinf(errors[0]) ? std::exp(-errors[1]) : errors[0] / (errors[0] - errors[1]);
      double next = x[0] + share * (x[1] - x[0]);
      const auto is_inside = [&] { return next > std::min(x[0], x[1]) && next < std::max(x[0], x[1]); };
      const double width = std::abs(x[1] - x[0]);
      const bool has_stalled = step % 3 == 0 && width > std::exchange(earlier_width, width) / 2;
      if (has_stalled || !is_inside()) next = x[0] / 2 + x[1] / 2;
      if (!is_inside()) return std::max(x[0], x[1]);
      const double error = error_of(tail_at(next));
      if (std::abs(error) <= std::clamp(tolerance_, 4 * detail::epsilon, 1e-10)) return next;
      const std::size_t side = error > 0 ? 1 : 0;
      if (side == std::exchange(last_side, side)) errors[1 - side] /= 2;
      x[side] = next;
      errors[side] = error;
    }
  }

  Kde kde_;
  Extent extent_;
  detail::RadialLaw law_;
  double tolerance_;
  std::deque<detail::LineSum> layers_;
  detail::Lazy<detail::TailSweep> sweep_;
  double first_ = 0, last_ = 0, middle_ = 0;  ///< Of the centres.
};

}  // namespace parzen
