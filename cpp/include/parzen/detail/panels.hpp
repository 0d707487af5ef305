// Passes over a table, a panel at a time.
#pragma once

#include <algorithm>
#include <array>
#include <span>
#include <vector>

#include "parzen/detail/axes.hpp"
#include "parzen/detail/buffer.hpp"
#include "parzen/detail/parallel.hpp"
#include "parzen/detail/simd/panels.hpp"
#include "parzen/sample.hpp"

namespace parzen::detail {

using PanelColumn = std::array<double, panel_rows>;

/// The map (x * halve - offset) * scale on each axis. Halving first keeps the difference from overflowing.
struct PanelMap {
  double halve = 1;
  std::vector<double> offsets;
  std::vector<double> scales;

  static PanelMap identity(std::size_t dims) { return {1, std::vector(dims, 0.0), std::vector(dims, 1.0)}; }

  static PanelMap standardising(std::span<const double> mean, std::span<const double> deviation) {
    PanelMap map{0.5, {}, {}};
    for (std::size_t k = 0; k < mean.size(); ++k) {
      map.offsets.push_back(mean[k] / 2);
      map.scales.push_back(2 / deviation[k]);
    }
    return map;
  }

  void fill(Points rows, double* panel) const {
    dispatch([&](auto isa) {
      fill_panel(isa, rows.data(), rows.size(), rows.dims(), halve, offsets.data(), scales.data(), panel);
    });
  }
};

/// The totals that add(panel, spare, masses, sums) adds to `size` sums over the whole sample, in a fixed order.
/// `spare` is a second panel, and `masses` are those of the rows, then zeros.
template <class Add>
std::vector<double> sum_panels(const Sample& sample, const PanelMap& map, std::size_t size, const Add& add) {
  const std::size_t d = sample.dims();
  const double work = static_cast<double>(sample.size()) * static_cast<double>(16 * d + size) / 16;
  std::size_t parts = 1;
  while (parts < 64 && work > 2e4 * static_cast<double>(parts) && parts * size < (1 << 18) + 2 * size) parts *= 2;
  const std::size_t length = round_up(ceil_div(sample.size(), parts), panel_rows);
  std::vector<std::vector<double>> sums(ceil_div(sample.size(), length));
  parallel_for(sums.size(), work, [&](std::size_t part, std::size_t /*thread*/) {
    std::vector<double> own(size);
    Buffer<double> panels(2 * d * panel_rows);
    PanelColumn masses;
    masses.fill(1);
    const std::size_t end = std::min(sample.size(), (part + 1) * length);
    for (std::size_t begin = part * length; begin < end; begin += panel_rows) {
      const std::size_t count = std::min(panel_rows, end - begin);
      if (!sample.masses().empty()) std::copy_n(&sample.masses()[begin], count, masses.data());
      std::fill(masses.data() + count, masses.data() + panel_rows, 0.0);
      map.fill(sample.points().rows(begin, begin + count), panels.data());
      add(panels.data(), panels.data() + d * panel_rows, masses.data(), own.data());
      if (begin / panel_rows % ceil_div(1024, d) == 0) checkpoint();
    }
    sums[part] = std::move(own);
  });
  for (std::size_t part = 1; part < sums.size(); ++part) {
    for (std::size_t i = 0; i < size; ++i) sums[0][i] += sums[part][i];
  }
  return std::move(sums[0]);
}

enum class DensityScale : unsigned char { plain, logarithmic };

/// Writes the density of each point, whose logarithms logs(points, panel, spare, out) gives for one panel.
template <class Logs>
void evaluate_panels(Points points, const PanelMap& map, double nanoseconds_each, DensityScale scale,
                     std::span<double> out, const Logs& logs) {
  const std::size_t d = map.scales.size();
  check_query(points.dims(), points.size(), d, out.size());
  const std::size_t chunk = round_up(static_cast<std::size_t>(3e4 / nanoseconds_each) + 1, panel_rows);
  parallel_ranges(points.size(), chunk, nanoseconds_each, [&](std::size_t first, std::size_t end) {
    Buffer<double> panels(2 * d * panel_rows);
    PanelColumn values;
    for (std::size_t begin = first; begin < end; begin += panel_rows) {
      const Points rows = points.rows(begin, std::min(end, begin + panel_rows));
      map.fill(rows, panels.data());
      logs(rows, panels.data(), panels.data() + d * panel_rows, values.data());
      if (scale == DensityScale::plain) dispatch([&](auto isa) { exponentiate_panel(isa, values.data()); });
      std::copy_n(values.data(), rows.size(), &out[begin]);
    }
  });
}

}  // namespace parzen::detail
