// From counts to densities, at points and at cells, and back to points by sampling.
#pragma once

#include <algorithm>
#include <cmath>
#include <limits>
#include <span>
#include <vector>

#include "parzen/detail/histogram/bin_counts.hpp"
#include "parzen/variates.hpp"

namespace parzen::detail::binning {

/// A cell's volume as a plain product, which is unusable if any partial product left the normal doubles.
struct Volume {
  double product = 1;
  double least = 1;

  void include(double width) {
    product *= width;
    least = std::min(least, product);
  }
  bool is_usable() const { return least >= std::numeric_limits<double>::min() && product < infinity; }
};

/// One cell, as the functions below show it to their callers.
struct Cell {
  const BinGrid* grid;
  const std::uint32_t* key;
  Volume volume;

  /// amount / (total * volume)
  double density(double amount, double total) const {
    if (amount == 0) return 0;
    const double share = amount / total;
    return volume.is_usable() && std::isnormal(share) ? share / volume.product : std::exp(by_logs(amount, total));
  }

  double log_density(double amount, double total) const {
    if (amount == 0) return -infinity;
    const double share = amount / total;
    const double plain = share / volume.product;
    return volume.is_usable() && std::isnormal(share) && std::isnormal(plain) ? std::log(plain)
                                                                              : by_logs(amount, total);
  }

 private:
  [[gnu::noinline]] double by_logs(double amount, double total) const {
    std::vector<std::uint32_t> bins(grid->dims());
    grid->decode(key, bins.data());
    double result = std::log(amount) - std::log(total);
    for (std::size_t axis = 0; axis < bins.size(); ++axis) result -= (*grid)[axis].log_width(bins[axis]);
    return result;
  }
};

/// value(cell) for the cell of a dense grid that has this key. `bins` is scratch, one per axis.
template <class Value>
double at_cell(const BinGrid& grid, const std::uint32_t* key, std::span<std::uint32_t> bins, const Value& value) {
  grid.decode(key, bins.data());
  Volume volume;
  for (std::size_t axis = 0; axis < bins.size(); ++axis) volume.include(grid[axis].width(bins[axis]));
  return value(Cell{&grid, key, volume});
}

/// Every cell's value by its key, then `elsewhere`. Empty unless that saves time for this many points.
template <class Value>
std::vector<double> value_table(const BinGrid& grid, std::size_t points, double elsewhere, const Value& value) {
  if (!grid.fits_dense() || 4 * grid.cells() > points) return {};
  std::vector<std::uint32_t> bins(grid.dims());
  return tabulated(grid.cells() + 1, [&](std::size_t cell) {
    const auto key = static_cast<std::uint32_t>(cell);
    return cell < grid.cells() ? at_cell(grid, &key, bins, value) : elsewhere;
  });
}

/// Writes value(cell) for the cell of each point: `elsewhere` outside the grid, and NaN for a point with a NaN.
template <class Value>
void at_points(const BinGrid& grid, const Columns& points, double elsewhere, std::span<double> out,
               const Value& value) {
  const std::size_t words = grid.words().size();
  const std::vector<double> table = value_table(grid, points.size(), elsewhere, value);
  const RowParts parts(points.size(), (table.empty() ? 4 : 1) * points.dims());
  parallel_for(parts.count, parts.nanoseconds(), [&](std::size_t part, std::size_t /*thread*/) {
    std::vector<Block<std::uint32_t>> blocks(words);
    std::vector<std::uint32_t> key(words);
    parts.for_each_block(part, [&](std::size_t begin, std::size_t count) {
      Block<Volume> volumes;
      const auto include_widths = [&](std::size_t axis, const std::uint32_t* bins) {
        if (!table.empty()) return;
        const BinAxis& own = grid[axis];
        for (std::size_t i = 0; i < count; ++i) volumes[i].include(own.width(std::min(bins[i], own.size() - 1)));
      };
      bool finite = true;
      for (std::size_t w = 0; w < words; ++w) {
        finite &= !grid.locate(grid.words()[w], points, begin, count, blocks[w].data(), include_widths);
      }
      if (table.empty()) {
        for (std::size_t i = 0; i < count; ++i) {
          const bool inside = grid.gather_key(blocks.data(), i, key.data());
          out[begin + i] = inside ? value(Cell{&grid, key.data(), volumes[i]}) : elsewhere;
        }
      } else {
        for (std::size_t i = 0; i < count; ++i) out[begin + i] = table[blocks[0][i]];
      }
      for (std::size_t axis = 0; !finite && axis < points.dims(); ++axis) {
        Block<double> scratch;
        const double* x = read_block(points[axis], axis, begin, count, scratch);
        for (std::size_t i = 0; i < count; ++i) out[begin + i] = std::isnan(x[i]) ? x[i] : out[begin + i];
      }
    });
  });
}

/// Writes value(cell) for each cell that `counts` occupies, and 0 for the rest, in row-major order.
template <class Value>
void at_cells(const BinGrid& grid, const BinCounts& counts, std::span<double> out, const Value& value) {
  parallel_ranges(out.size(), 1 << 18, 0.5,
                  [&](std::size_t begin, std::size_t end) { std::fill(out.data() + begin, out.data() + end, 0.0); });
  std::vector<std::uint32_t> bins(grid.dims());
  counts.for_each([&](const std::uint32_t* key, double /*count*/) { out[*key] = at_cell(grid, key, bins, value); });
}

/// Fills `out` with points that are uniform within cells drawn by their counts. `bins` has one row per count.
inline void sample_cells(const BinGrid& grid, std::span<const std::uint32_t> bins, std::span<double> counts,
                         const Variates& uniforms, std::span<double> out) {
  const std::size_t dims = grid.dims();
  const double largest = *std::ranges::max_element(counts);
  double total = 0;
  for (double& count : counts) count = total += count / largest;
  // guide[g] is a cell at or before the one that any variate of at least g / guides draws.
  const std::size_t guides = std::bit_ceil(4 * counts.size());
  Buffer<std::uint32_t> guide(guides);
  Pacer pacer;
  for (std::size_t g = 0, cell = 0; g < guides; ++g, pacer.step()) {
    const double target = static_cast<double>(g) / static_cast<double>(guides) * total;
    while (cell + 1 < counts.size() && counts[cell] <= target) ++cell;
    guide[g] = static_cast<std::uint32_t>(cell);
  }
  const std::size_t rows = out.size() / dims;
  const std::size_t batch = std::min(rows, ceil_div(1 << 14, dims + 1));
  Buffer<double> variates(batch * (dims + 1));
  for (std::size_t first = 0; first < rows; first += batch, checkpoint()) {
    const std::size_t count = std::min(batch, rows - first);
    uniforms(std::span(variates).first(count * (dims + 1)));
    for (std::size_t i = 0; i < count; ++i) {
      const double* u = &variates[i * (dims + 1)];
      if (!(u[dims] >= 0 && u[dims] <= 1)) throw std::invalid_argument("uniform variates must lie between 0 and 1");
      std::size_t cell = guide[std::min(guides - 1, static_cast<std::size_t>(u[dims] * static_cast<double>(guides)))];
      while (cell + 1 < counts.size() && counts[cell] <= u[dims] * total) ++cell;
      for (std::size_t axis = 0; axis < dims; ++axis) {
        const double* edge = &grid[axis].edges()[bins[cell * dims + axis]];
        const double x = edge[0] * (1 - u[axis]) + edge[1] * u[axis];
        out[(first + i) * dims + axis] = x >= edge[0] && x < edge[1] ? x : edge[0];
      }
    }
  }
}

}  // namespace parzen::detail::binning
