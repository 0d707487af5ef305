// Histograms in any dimension.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <memory>
#include <span>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "parzen/bins.hpp"
#include "parzen/columns.hpp"
#include "parzen/detail/axes.hpp"
#include "parzen/detail/histogram/bin_choice.hpp"
#include "parzen/detail/histogram/bin_density.hpp"
#include "parzen/detail/histogram/bin_shifts.hpp"
#include "parzen/detail/histogram/bin_tally.hpp"
#include "parzen/variates.hpp"

namespace parzen {

inline constexpr std::size_t max_shifts = 1024;

/// The most cells, after subdivision, of a histogram with shifts.
inline constexpr std::size_t max_shifted_cells = std::size_t{1} << 25;

struct HistogramOptions {
  Column weights{};  ///< One per row, or none.
  Column repeats{};  ///< One whole number per row, or none.
  /// Averages this many histograms per axis, shifted by equal parts of a bin. The edges then divide each bin into
  /// those parts, and reach one bin past both ends.
  std::size_t shifts = 1;
  /// Accepts data in which no row counts, such as one chunk of many. The result is only good for adding to others.
  bool allow_empty = false;
};

/// The cells that hold any data, in row-major order.
struct OccupiedCells {
  detail::Buffer<std::uint32_t> bins;  ///< For each cell, its bin on each axis.
  detail::Buffer<double> counts;
};

/// All that defines a Histogram, as plain values. Its counts are those before any averaging over shifts.
struct HistogramState {
  std::vector<BinEdges> edges;
  std::size_t shifts = 1;
  OccupiedCells cells;  ///< With no bins, its counts are every cell's, or there are none.
  double outside = 0;
  double total = 0;
  double effective_size = 0;
};

/// Counts of the rows in each cell of a grid, and the density count / (total * volume), where the total includes the
/// rows outside. Bins are half-open, and the last includes its top edge. It is immutable and keeps no view of the data.
class Histogram {
 public:
  /// `bins` has one entry per axis, or one for all.
  Histogram(const Columns& data, std::span<const Bins> bins, const HistogramOptions& options = {})
      : shifts_(checked_shifts(options.shifts)) {
    const detail::binning::BinRows rows(data, options.weights, options.repeats);
    std::vector<BinEdges> edges = detail::binning::choose_edges(rows, bins, shifts_);
    for (std::size_t axis = 0; shifts_ > 1 && axis < edges.size(); ++axis) {
      edges[axis] = detail::binning::subdivided(edges[axis], shifts_);
    }
    set_grid(std::move(edges));
    raw_ = detail::binning::tally(*grid_, rows);
    if (total() == 0 && !options.allow_empty) detail::binning::refuse_no_mass();
    smooth();
  }

  explicit Histogram(const Columns& data, const Bins& bins = {}, const HistogramOptions& options = {})
      : Histogram(data, std::span(&bins, 1), options) {}

  explicit Histogram(HistogramState state) : shifts_(checked_shifts(state.shifts)) {
    if (state.edges.empty()) throw std::invalid_argument("a histogram needs the edges of at least one axis");
    double bins = 0;
    for (const BinEdges& edges : state.edges)
      detail::binning::check_bin_total(bins += static_cast<double>(edges.size()) - 1);
    set_grid(std::move(state.edges));
    double sum = state.outside;
    bool valid = state.outside >= 0;
    for (const double count : state.cells.counts) {
      sum += count;
      valid &= count >= 0;
    }
    const bool has_size = state.total == 0 || (state.effective_size > 0 && std::isfinite(state.effective_size));
    if (!valid || !has_size || !std::isfinite(state.total) || !(std::abs(sum - state.total) <= 1e-6 * state.total)) {
      throw std::invalid_argument("a histogram's counts must not be negative, and must add up to its total");
    }
    raw_ = {restored(std::move(state.cells)), state.outside,
            detail::binning::Mass::of(state.total, state.effective_size)};
    effective_size_ = state.effective_size;
    smooth();
  }

  std::size_t dims() const { return grid_->dims(); }
  std::size_t shifts() const { return shifts_; }
  std::span<const double> edges(std::size_t axis) const {
    if (axis >= dims()) throw std::invalid_argument("axis must be below the number of columns");
    return (*grid_)[axis].edges();
  }

  /// The summed weights times repeats of all rows, and of those in no cell.
  double total() const { return raw_.mass.total; }
  double outside() const { return raw_.outside + smoothed_.lost; }

  /// The number of cells. Throws std::invalid_argument beyond max_dense_cells, as do the functions that fill them all.
  std::size_t cells() const {
    if (grid_->fits_dense()) return grid_->cells();
    double digits = 0;
    for (std::size_t axis = 0; axis < dims(); ++axis) digits += std::log10((*grid_)[axis].size());
    throw std::invalid_argument("this histogram has about 10^" + std::to_string(std::lround(digits)) +
                                " cells, too many for a dense array (at most " + std::to_string(max_dense_cells) +
                                "); use occupied(), pdf() or marginal() instead");
  }

  /// Every cell's count in row-major order if that is how they are stored, else empty.
  std::span<const double> stored_counts() const {
    return shown().is_array() ? shown().values() : std::span<const double>{};
  }

  /// These write one value per cell, in row-major order.
  void counts(std::span<double> out) const {
    fill_cells(out, [&](const detail::binning::Cell& cell) { return shown().at(cell.key); });
  }
  void density(std::span<double> out) const { fill_cells(out, Density{this}); }
  void standard_error(std::span<double> out) const { fill_cells(out, StandardError(this)); }

  /// These write one value per point. A point with a NaN gives NaN.
  void pdf(const Columns& points, std::span<double> out) const { fill_points(points, 0, out, Density{this}); }
  void logpdf(const Columns& points, std::span<double> out) const {
    fill_points(points, -detail::infinity, out,
                [&](const detail::binning::Cell& cell) { return cell.log_density(shown().at(cell.key), total()); });
  }
  /// The binomial standard error of the density: sqrt(p (1 - p) / effective size) / volume, without shifts.
  void standard_error(const Columns& points, std::span<double> out) const {
    fill_points(points, 0, out, StandardError(this));
  }

  OccupiedCells occupied() const { return listed(shown()); }

  /// Fills `out` with points, row after row, from the part of the density that is inside the grid.
  /// `uniforms` gives numbers in [0, 1).
  void sample(const Variates& uniforms, std::span<double> out) const {
    detail::check_whole_points(out.size(), dims());
    OccupiedCells from = occupied();
    if (from.counts.empty()) throw std::invalid_argument("all data lie outside the range: there is nothing to sample");
    detail::binning::sample_cells(*grid_, from.bins, from.counts, uniforms, out);
  }

  /// Sums over all axes but `axes`, which become the result's, in that order. Rows outside stay outside.
  Histogram marginal(std::span<const std::size_t> axes) const {
    detail::check_axes(axes, dims());
    std::vector<BinEdges> edges;
    for (const std::size_t axis : axes) edges.push_back((*grid_)[axis].edges());
    Histogram result = emptied();
    result.set_grid(std::move(edges));
    result.raw_.counts = detail::binning::BinCounts(*result.grid_, raw_.counts.values().size());
    std::vector<std::uint32_t> bins(dims());
    std::vector<std::uint32_t> kept(axes.size());
    std::vector<std::uint32_t> new_key(axes.size());
    raw_.counts.for_each([&](const std::uint32_t* key, double count) {
      grid_->decode(key, bins.data());
      for (std::size_t j = 0; j < axes.size(); ++j) kept[j] = bins[axes[j]];
      result.grid_->encode(kept.data(), new_key.data());
      result.raw_.counts.add(new_key.data(), count);
    });
    result.smooth();
    return result;
  }

  /// The histogram of both sets of rows. Edges and shifts must be equal.
  Histogram operator+(const Histogram& other) const {
    bool same = dims() == other.dims() && shifts_ == other.shifts_;
    for (std::size_t axis = 0; same && axis < dims(); ++axis) same = std::ranges::equal(edges(axis), other.edges(axis));
    if (!same) {
      throw std::invalid_argument(shifts_ == 1 && other.shifts_ == 1
                                      ? "histograms add only if their edges are equal; build one with the other's edges"
                                      : "histograms add only if their edges and shifts are equal; build both with the "
                                        "same bins, range and shifts");
    }
    Histogram result = emptied();
    result.raw_.outside += other.raw_.outside;
    result.raw_.mass.add(other.raw_.mass);
    result.raw_.mass.check();
    result.effective_size_ = 0;
    const std::size_t stored = raw_.counts.values().size() + other.raw_.counts.values().size();
    result.raw_.counts = detail::binning::BinCounts(*grid_, stored);
    for (const Histogram* term : {this, &other}) {
      term->raw_.counts.for_each([&](const std::uint32_t* key, double count) { result.raw_.counts.add(key, count); });
    }
    result.smooth();
    return result;
  }

  HistogramState state() const {
    HistogramState state{{}, shifts_, {}, raw_.outside, total(), effective_size()};
    for (std::size_t axis = 0; axis < dims(); ++axis) state.edges.push_back((*grid_)[axis].edges());
    if (raw_.counts.is_array()) {
      state.cells.counts.assign(raw_.counts.values().begin(), raw_.counts.values().end());
    } else {
      state.cells = listed(raw_.counts);
    }
    return state;
  }

 private:
  struct Density {
    const Histogram* of;
    double operator()(const detail::binning::Cell& cell) const {
      return cell.density(of->shown().at(cell.key), of->total());
    }
  };

  // Each row adds some share s to a cell: 0 or 1 without shifts. The variance of their mean is (E s^2 - p^2) / n.
  struct StandardError {
    const Histogram* of;
    double size;
    detail::binning::BinCounts squares;

    explicit StandardError(const Histogram* histogram) : of(histogram), size(of->effective_size()) {
      if (of->shifts_ > 1)
        squares = detail::binning::smooth_counts(*of->grid_, of->raw_.counts, of->shifts_, true).counts;
    }
    double operator()(const detail::binning::Cell& cell) const {
      const double p = of->shown().at(cell.key) / of->total();
      const double variance = of->shifts_ > 1 ? squares.at(cell.key) / of->total() - p * p : p * (1 - p);
      return cell.density(std::sqrt(std::max(variance, 0.0) / size), 1);
    }
  };

  Histogram() = default;

  static std::size_t checked_shifts(std::size_t shifts) {
    if (shifts >= 1 && shifts <= max_shifts) return shifts;
    throw std::invalid_argument("shifts must be between 1 and " + std::to_string(max_shifts));
  }

  void set_grid(std::vector<BinEdges> edges) {
    grid_ = std::make_shared<const detail::binning::BinGrid>(std::move(edges));
    if (shifts_ > 1 && !(grid_->fits_dense() && grid_->cells() <= max_shifted_cells)) {
      throw std::invalid_argument("shifts divides each bin on every axis, which here makes over " +
                                  std::to_string(max_shifted_cells) + " cells; use fewer shifts, bins or columns");
    }
  }

  void smooth() {
    if (shifts_ > 1) smoothed_ = detail::binning::smooth_counts(*grid_, raw_.counts, shifts_, false);
  }

  const detail::binning::BinCounts& shown() const { return shifts_ > 1 ? smoothed_.counts : raw_.counts; }
  double effective_size() const { return effective_size_ > 0 ? effective_size_ : raw_.mass.effective_size(); }

  /// This histogram without its counts.
  Histogram emptied() const {
    Histogram result;
    result.grid_ = grid_;
    result.shifts_ = shifts_;
    result.raw_ = {{}, raw_.outside, raw_.mass};
    result.effective_size_ = effective_size_;
    return result;
  }

  OccupiedCells listed(const detail::binning::BinCounts& counts) const {
    const auto size = static_cast<std::size_t>(std::ranges::count_if(counts.values(), [](double c) { return c > 0; }));
    OccupiedCells list{detail::Buffer<std::uint32_t>(size * dims()), detail::Buffer<double>(size)};
    std::size_t row = 0;
    counts.for_each_in_order([&](const std::uint32_t* key, double count) {
      grid_->decode(key, &list.bins[row * dims()]);
      list.counts[row++] = count;
    });
    return list;
  }

  detail::binning::BinCounts restored(OccupiedCells list) const {
    if (list.bins.empty() && grid_->fits_dense() && list.counts.size() == cells()) {
      return detail::binning::BinCounts(std::move(list.counts));
    }
    if (list.bins.size() != list.counts.size() * dims()) throw std::invalid_argument("the counts do not fit the edges");
    detail::binning::BinCounts counts(*grid_, list.counts.size());
    std::vector<std::uint32_t> key(dims());
    detail::Pacer pacer;
    for (std::size_t row = 0; row < list.counts.size(); ++row, pacer.step(4 * dims())) {
      const std::uint32_t* bins = &list.bins[row * dims()];
      for (std::size_t axis = 0; axis < dims(); ++axis) {
        if (bins[axis] >= (*grid_)[axis].size()) throw std::invalid_argument("a cell lies beyond the edges");
      }
      grid_->encode(bins, key.data());
      counts.add(key.data(), list.counts[row]);
    }
    return counts;
  }

  template <class Value>
  void fill_cells(std::span<double> out, const Value& value) const {
    if (out.size() != cells()) throw std::invalid_argument("out must have one place per cell");
    detail::binning::at_cells(*grid_, shown(), out, value);
  }

  template <class Value>
  void fill_points(const Columns& points, double elsewhere, std::span<double> out, const Value& value) const {
    detail::check_query(points.dims(), points.size(), dims(), out.size());
    detail::binning::at_points(*grid_, points, elsewhere, out, value);
  }

  std::shared_ptr<const detail::binning::BinGrid> grid_;
  std::size_t shifts_ = 1;
  detail::binning::Tally raw_;
  detail::binning::Smoothed smoothed_;
  double effective_size_ = 0;  // as restored, to the bit; 0 where raw_.mass gives it
};

/// The least and greatest value of each column among the rows that count, or infinity and -infinity if none does.
/// Without a rule, the Histogram of just these two rows has the same edges as that of all the data.
inline std::vector<std::pair<double, double>> extents(const Columns& data, Column weights = {}, Column repeats = {}) {
  std::vector<detail::binning::Window> windows;
  for (std::size_t axis = 0; axis < data.dims(); ++axis) windows.push_back({axis});
  std::vector<std::pair<double, double>> result;
  for (const auto& extent :
       detail::binning::scan({data, weights, repeats}, windows, std::vector<detail::binning::Extent>(data.dims()))) {
    result.emplace_back(extent.low, extent.high);
  }
  return result;
}

}  // namespace parzen
