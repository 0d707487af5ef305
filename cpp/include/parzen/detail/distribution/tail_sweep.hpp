// The mass below or above many points of a one-dimensional estimate, by sweeps along the sorted line.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <deque>
#include <span>
#include <vector>

#include "parzen/detail/engine/sweep_line.hpp"
#include "parzen/kde.hpp"

namespace parzen::detail {

/// The mass on one side of a point is that of the sources there, less their tails that pass it, plus the tails of the
/// others. A tail is at most a half, so little cancels. On a limited axis, differences of such masses add up the
/// images.
class TailSweep {
 public:
  /// Views `kde`, for which SweepLine applies.
  explicit TailSweep(const Kde& kde) : extent_(kde.domain()[0]), rtol_(kde.options().rtol) {
    const Sample& centres = kde.mixture().centres();
    for (const Layer& layer : kde.mixture().layers()) {
      parts_.emplace_back(layer);
      whole_ += layer.share;
    }
    const SweepLine& widest = parts_.back().line;
    neglected_ = widest.decays() ? 1e-6 * rtol_ : 0;
    const double reach = widest.kernel().radius * (widest.decays() ? -std::log(neglected_) : 1 + 1e-9);
    near_ = {std::nextafter(centres.low()[0] - reach, -infinity), std::nextafter(centres.high()[0] + reach, infinity)};
    const double overhang = std::max(extent_.low - near_.low, near_.high - extent_.high);
    cells_ = extent_.is_closed() ? std::ceil(std::max(overhang, 0.0) / extent_.width()) : 1;
    for (const double end : {extent_.low, extent_.high}) {  // an image's place is rounded
      if (std::isfinite(end) && (extent_.periodic || near_.contains(end)))
        misplacement_ += 8 * (cells_ + 1) * epsilon * std::abs(end) / parts_.front().line.kernel().radius;
    }
  }

  /// Whether a sweep pays for this many points, and can keep rtol.
  bool suits(std::size_t count) const {
    if (!(cells_ <= most_cells && 2 * error(count) < rtol_)) return false;
    // The more images there are, the wider the kernel, and the less each costs a tree.
    const std::size_t passes = extent_.is_limited() ? 2 * static_cast<std::size_t>(cells_) + 1 : 1;
    return std::ranges::all_of(parts_, [&](const Part& part) { return part.line.suits(count / passes); });
  }

  /// Writes the mass below each x, or above it. Returns the points for which that may miss rtol.
  Buffer<RowIndex> write(std::span<const double> x, bool upper, std::span<double> result) const {
    Buffer<RowIndex> ids;
    ids.reserve(x.size());
    Buffer<RowIndex> rest;
    paced_for(x.size(), [&](std::size_t i) {
      (x[i] > extent_.low && x[i] < extent_.high ? ids : rest).push_back(static_cast<RowIndex>(i));
    });
    const Buffer<KeyedRow> sorted = SweepLine::in_order(Points(x), ids);
    Buffer<double> masses = zeros<double>(sorted.size());
    double largest = 0;  // of the terms that cancel
    for (int cell = -static_cast<int>(cells_); cell <= static_cast<int>(cells_); ++cell) {
      if (extent_.has_cell(cell)) largest += add_cell(sorted, cell, upper, masses);
    }
    const double least =
        2 * (2 * largest * error(x.size()) + (extent_.is_limited() ? 2 * cells_ + 2 : 0) * neglected_) / rtol_;
    double running = 0;  // rounding must not make the result fall
    paced_for(sorted.size(), [&](std::size_t step) {
      const std::size_t i = upper ? sorted.size() - 1 - step : step;
      if (masses[i] < least) rest.push_back(sorted[i].row);
      masses[i] = running = std::max(running, masses[i] < least ? 0 : std::min(masses[i] / whole_, 1.0));
    });
    parallel_ranges(sorted.size(), 16384, 5, [&](std::size_t begin, std::size_t end) {
      for (std::size_t i = begin; i < end; ++i) result[sorted[i].row] = masses[i];
    });
    return rest;
  }

 private:
  static constexpr double most_cells = 32;

  struct Part {
    explicit Part(const Layer& layer) : line(layer.sum.geometry()), tail(line.kernel().tail()), share(layer.share) {}

    /// The mass of the first, or the last, sources by their number. Empty where each has the mass 1.
    const Buffer<double>& totals(bool of_last) const {
      return running[of_last ? 1 : 0].get([&] {
        const Buffer<double>& masses = line.sources().masses;
        Buffer<double> sums = zeros<double>(masses.empty() ? 0 : masses.size() + 1);
        paced_for(masses.size(),
                  [&](std::size_t j) { sums[j + 1] = sums[j] + masses[of_last ? masses.size() - 1 - j : j]; });
        return sums;
      });
    }

    SweepLine line;
    RimPolynomial tail;
    double share;
    std::array<Lazy<Buffer<double>>, 2> running;
  };

  /// Relative to a mass on one side of a point.
  double error(std::size_t count) const {
    double worst = 0;
    for (const Part& part : parts_)
      worst = std::max(worst, part.tail.truncation + 4 * part.line.rounding(part.tail, count));
    return worst + misplacement_;
  }

  /// Adds `sign` times the mass below, or above, each point to the entry of `masses` that its row names.
  void add_side(std::span<const KeyedRow> points, bool above, double sign, std::span<double> masses) const {
    for (const Part& part : parts_) {
      const std::size_t n = part.line.sources().places.size();
      const Buffer<double>& totals = part.totals(above);
      const double all = totals.empty() ? static_cast<double>(n) : totals[n];
      const double height = part.line.decays() ? 0.5 : 1;
      part.line.for_each(points, part.tail, [&](std::size_t i, std::size_t rank, SideSum lower, SideSum higher) {
        const std::size_t count = above ? n - rank : rank;
        const double rising = height * (lower.value() - higher.value());
        const double mass = (totals.empty() ? static_cast<double>(count) : totals[count]) + (above ? rising : -rising);
        masses[points[i].row] += sign * part.share * (mass / all);
      });
    }
  }

  /// Adds the mass between the images of each point and of the end that it is measured from. Both are taken on the
  /// side that faces away from the extent, where they are small. Returns that of the end.
  double add_cell(std::span<const KeyedRow> sorted, int cell, bool upper, std::span<double> masses) const {
    const bool above = cell == 0 ? upper : cell > 0;
    const bool is_mirrored = extent_.mirrors(cell);
    const double sign = (upper != is_mirrored) == above ? 1 : -1;
    const auto counts = [&](double at) { return above ? at < near_.high : at > near_.low; };
    Buffer<KeyedRow> images;
    images.reserve(sorted.size());
    paced_for(sorted.size(), [&](std::size_t step) {
      const std::size_t i = is_mirrored ? sorted.size() - 1 - step : step;
      const double at = extent_.image(sorted[i].key, cell);
      if (cell == 0 || counts(at)) images.push_back({at, static_cast<RowIndex>(i)});
    });
    add_side(images, above, sign, masses);
    const std::array end{KeyedRow{extent_.image(upper ? extent_.high : extent_.low, cell), 0}};
    std::array<double, 1> at_end{};
    if (!counts(end[0].key)) return 0;
    add_side(end, above, 1, at_end);
    paced_for(masses.size(), [&](std::size_t i) { masses[i] -= sign * at_end[0]; });
    return at_end[0];
  }

  Extent extent_;
  double rtol_;
  std::deque<Part> parts_;
  double whole_ = 0;
  Extent near_;  ///< Beyond it lies no more than the share `neglected_` of the mass.
  double neglected_ = 0;
  double cells_ = 0;  ///< On each side of the extent, those that reach into `near_`.
  double misplacement_ = 0;
};

}  // namespace parzen::detail
