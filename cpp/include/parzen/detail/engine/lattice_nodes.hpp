// The values on one lattice: sources spread onto it, convolved along each axis, and gathered at any point.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <tuple>
#include <vector>

#include "parzen/detail/engine/lattice_plan.hpp"
#include "parzen/detail/scatter.hpp"

namespace parzen::detail {

/// Up to lattice_batch rows: those that `ids` lists, or consecutive ones if it is null.
class Batch {
 public:
  Batch(Points all, const RowIndex* ids, std::size_t begin, std::size_t end)
      : ids_(ids), begin_(begin), points_(ids != nullptr ? listed_.data() : all[begin], end - begin, all.dims()) {
    for (std::size_t k = 0; ids != nullptr && k < all.dims(); ++k) {
      for (std::size_t i = 0; i < end - begin; ++i) listed_[i * all.dims() + k] = all[ids[begin + i]][k];
    }
  }
  Batch(const Batch&) = delete;
  Batch& operator=(const Batch&) = delete;

  std::size_t size() const { return points_.size(); }
  bool is_consecutive() const { return ids_ == nullptr; }
  std::size_t id(std::size_t i) const { return is_consecutive() ? begin_ + i : ids_[begin_ + i]; }
  Points points() const { return points_; }

 private:
  const RowIndex* ids_;
  std::size_t begin_;
  std::array<double, lattice_batch * max_lattice_dims> listed_;
  Points points_;
};

class LatticeNodes {
 public:
  /// Per axis, the convolution's weights at 0, 1, 2, ... steps.
  using Taps = std::array<std::vector<double>, max_lattice_dims>;

  LatticeNodes(const Geometry& geometry, const Patch& patch, const Taps& taps)
      : d_(geometry.dims()), stencil_(patch.stencil) {
    lay_out(geometry, patch);
    set_box(patch, patch.low, patch.high);
    if (is_blocked()) {
      spread_by_blocks(geometry.sample());
    } else {
      spread_in_order(geometry.sample());
    }
    for (std::size_t axis = d_; axis-- > 0;) convolve_axis(axis, taps[axis]);
    set_box(patch, patch.zone_low, patch.zone_high);
  }

  /// Nanoseconds to spread or gather one point.
  double point_cost() const { return 2 + std::pow(stencil_.width, d_) / 8; }

  /// Writes the sum at each point: -infinity outside the patch's zone, and NaN where the point is not finite.
  void gather_at(Points points, double* values) const {
    Located located;
    with_stencil_shape(d_, stencil_.width, [&](auto d, auto width) {
      dispatch([&](auto isa) {
        locate<d.value>(isa, map_, points.data(), points.size(), located);
        gather<d.value, width.value>(isa, located, points.size(), map_.strides.data(), nodes_.data(), values);
      });
    });
  }

  /// Whether stencils are so large, and so far from the cache, that it pays to take points block by block.
  bool is_blocked() const { return d_ == 3 && count_ > 100'000; }

  struct Blocks {
    Buffer<RowIndex> ids;              ///< Block after block, and last the points that lie outside.
    std::vector<RowIndex> starts;      ///< Of each block among the ids.
    std::array<std::size_t, 3> sizes;  ///< Blocks along each axis.
  };

  /// Sorts `count` points of three dimensions, listed by `ids` unless that is null.
  Blocks by_block(Points points, const RowIndex* ids, std::size_t count) const {
    Blocks blocks{Buffer<RowIndex>(count), {}, {}};
    LatticeMap coarse = map_;
    std::size_t total = 1;
    for (std::size_t k = 3; k-- > 0; total *= blocks.sizes[k]) {
      for (double* value : {&coarse.offset[k], &coarse.first[k], &coarse.last[k]}) *value /= block_side;
      for (double& entry : coarse.matrix[k]) entry /= block_side;
      coarse.strides[k] = total;
      blocks.sizes[k] = sizes_[k] / block_side + 2;
    }
    Buffer<RowIndex> keys(count);
    parallel_ranges(count, lattice_batch, 3, [&](std::size_t begin, std::size_t end) {
      const Batch batch(points, ids, begin, end);
      Located located;
      dispatch([&](auto isa) { locate<3>(isa, coarse, batch.points().data(), batch.size(), located); });
      for (std::size_t i = 0; i < batch.size(); ++i) {
        keys[begin + i] =
            static_cast<RowIndex>(located.nodes[i] < 0 ? total : static_cast<std::size_t>(located.nodes[i]));
      }
    });
    blocks.starts = counting_sort(keys, total + 1, ids, std::span(blocks.ids));
    return blocks;
  }

 private:
  /// No less than the widest stencil, so that the stencils of two blocks overlap only if the blocks touch.
  static constexpr std::size_t block_side = 16;

  void lay_out(const Geometry& geometry, const Patch& patch) {
    for (std::size_t k = d_; k-- > 0;) {
      map_.centre[k] = geometry.sample().points()[patch.anchor][k];
      const double step = patch.step(k);
      map_.offset[k] = -patch.low[k] / step;
      if (patch.ends[k].is_limited()) align_ends(k, patch.ends[k], step);
      for (std::size_t j = 0; j <= k; ++j) map_.matrix[k][j] = geometry.bandwidth().inverse_factor(k, j) / step;
      sizes_[k] = static_cast<std::size_t>(patch.high[k] / step + map_.offset[k]) + 1 + stencil_.width;
      // An odd number of cache lines, so that the rows of a stencil do not compete for one cache set.
      if (k + 1 == d_) sizes_[k] = (ceil_div(sizes_[k], bundle) | 1) * bundle;
      if (k == 1 && d_ == 3) sizes_[k] |= 1;
      map_.strides[k] = count_;
      count_ *= sizes_[k];
    }
  }

  /// Moves an axis by under a step, so that its ends lie midway between nodes.
  void align_ends(std::size_t k, const Extent& ends, double step) {
    const double end = (ends.low > -infinity ? ends.low : ends.high) / step + map_.offset[k];
    map_.offset[k] += std::ceil(end) - end;
    const auto node = [&](double x) {
      return std::round(x / step + map_.offset[k]) + static_cast<double>(stencil_.width - 1) / 2;
    };
    ends_[k] = {node(ends.low), node(ends.high), ends.periodic};
  }

  void set_box(const Patch& patch, const Triple& low, const Triple& high) {
    for (std::size_t k = 0; k < d_; ++k) {
      map_.first[k] = low[k] / patch.step(k) + map_.offset[k];
      map_.last[k] = high[k] / patch.step(k) + map_.offset[k];
    }
  }

  void spread_batch(const Sample& sample, const Batch& batch, const LatticeMap& map, double* nodes) const {
    std::array<double, lattice_batch> masses;
    for (std::size_t i = 0; !sample.masses().empty() && i < batch.size(); ++i) masses[i] = sample.masses()[batch.id(i)];
    Located located;
    with_stencil_shape(d_, stencil_.width, [&](auto d, auto width) {
      dispatch([&](auto isa) {
        locate<d.value>(isa, map, batch.points().data(), batch.size(), located);
        spread<d.value>(isa, spline<width.value>, located, sample.masses().empty() ? nullptr : masses.data(),
                        batch.size(), map.strides.data(), nodes);
      });
    });
  }

  void spread_in_order(const Sample& sample) {
    // In 1-D, stencils that overlap in memory stall one another, so each cell first gets a stencil to itself.
    const bool unfolded = d_ == 1 && sample.size() > 8 * count_;
    LatticeMap map = map_;
    if (unfolded) map.strides[0] = stencil_.width;
    nodes_ = sum_over_shares(sample.size(), lattice_batch, point_cost(), count_ * map.strides[d_ - 1],
                             [&](std::size_t begin, std::size_t end, double* nodes) {
                               spread_batch(sample, Batch(sample.points(), nullptr, begin, end), map, nodes);
                             });
    if (!unfolded) return;
    Buffer<double> folded(count_, 0.0);
    for (std::size_t j = 0; j < stencil_.width; ++j) {
      for (std::size_t cell = 0; cell + j < count_; ++cell) folded[cell + j] += nodes_[cell * stencil_.width + j];
    }
    nodes_ = std::move(folded);
  }

  /// Columns of blocks that do not touch are spread at the same time, in four rounds.
  void spread_by_blocks(const Sample& sample) {
    nodes_.resize(count_);
    parallel_ranges(count_, 1 << 18, 1,
                    [&](std::size_t begin, std::size_t end) { std::fill_n(&nodes_[begin], end - begin, 0.0); });
    const Blocks blocks = by_block(sample.points(), nullptr, sample.size());
    for (std::size_t round = 0; round < 4; ++round) {
      std::vector<std::pair<std::size_t, std::size_t>> columns;
      for (std::size_t i = round / 2; i < blocks.sizes[0]; i += 2) {
        for (std::size_t j = round % 2; j < blocks.sizes[1]; j += 2) {
          const std::size_t first = (i * blocks.sizes[1] + j) * blocks.sizes[2];
          const std::size_t size = blocks.starts[first + blocks.sizes[2]] - blocks.starts[first];
          if (size > 0) columns.emplace_back(size, blocks.starts[first]);
        }
      }
      std::sort(columns.rbegin(), columns.rend());  // the longest first, so that the threads finish together
      parallel_for(columns.size(), static_cast<double>(sample.size()) * point_cost() / 4,
                   [&](std::size_t task, std::size_t) {
                     const auto [size, start] = columns[task];
                     for (std::size_t at = 0; at < size; at += lattice_batch) {
                       const Batch batch(sample.points(), &blocks.ids[start], at, std::min(size, at + lattice_batch));
                       spread_batch(sample, batch, map_, nodes_.data());
                       checkpoint();
                     }
                   });
    }
  }

  void convolve_axis(std::size_t axis, const std::vector<double>& taps) {
    const std::size_t length = sizes_[axis];
    const std::size_t stride = map_.strides[axis];
    const std::size_t across = stride == 1 ? 1 : bundle;
    const std::span<const double> used(taps.data(),
                                       ends_[axis].is_limited() ? taps.size() : std::min(taps.size(), length));
    const std::size_t margin = round_up(used.size() * across + convolution_run, bundle);
    const double each = static_cast<double>(length * across) * (1 + 0.1 * static_cast<double>(used.size()));
    const auto convolve_lines = [&](std::size_t begin, std::size_t end) {
      Buffer<double> padded = zeros<double>(length * across + 2 * margin);
      Buffer<double> result(length * across + convolution_run);
      for (std::size_t task = begin; task < end; ++task) {
        double* start = &nodes_[task * across / stride * stride * length + task * across % stride];
        convolve_line({start, length, stride, across, ends_[axis]}, used, &padded[margin], result.data());
      }
    };
    parallel_ranges(count_ / (length * across), chunk_for(each / 4), each, convolve_lines);
  }

  /// `across` neighbouring lines of `length` nodes.
  struct Line {
    double* start;
    std::size_t length, stride, across;
    const Extent& ends;
  };

  /// Adds the images of nodes `first` up to `last` to the copy of a line and to its margins of `reach` nodes.
  /// Returns the range of the line's nodes that lie within reach of a value.
  static std::pair<std::size_t, std::size_t> add_images(const Line& line, std::ptrdiff_t first, std::ptrdiff_t last,
                                                        std::ptrdiff_t reach, double* copy, double* scratch) {
    const auto across = static_cast<std::ptrdiff_t>(line.across);
    const auto length = static_cast<std::ptrdiff_t>(line.length);
    std::copy(copy + first * across, copy + last * across, scratch + first * across);
    std::fill_n(copy - reach * across, reach * across, 0.0);
    std::fill_n(copy + length * across, reach * across, 0.0);
    std::ptrdiff_t low = first;
    std::ptrdiff_t high = last;
    const int cells = 2 + static_cast<int>(static_cast<double>(length + reach) / line.ends.width());
    for (int cell = -cells; cell <= cells; ++cell) {
      if (cell == 0 || !line.ends.has_cell(cell)) continue;
      const auto shift = static_cast<std::ptrdiff_t>(line.ends.image(0, cell));
      const std::ptrdiff_t sign = line.ends.mirrors(cell) ? -1 : 1;
      const std::ptrdiff_t begin = std::max(-reach, shift + (sign > 0 ? first : 1 - last));
      const std::ptrdiff_t end = std::min(length + reach, shift + (sign > 0 ? last : 1 - first));
      if (begin >= end) continue;
      for (std::ptrdiff_t i = begin; i < end; ++i) {
        const double* from = scratch + sign * (i - shift) * across;
        for (std::ptrdiff_t j = 0; j < across; ++j) copy[i * across + j] += from[j];
      }
      low = std::min(low, begin);
      high = std::max(high, end);
    }
    return {std::max<std::ptrdiff_t>(low - reach, 0), std::min(high + reach, length)};
  }

  static void convolve_line(const Line& line, std::span<const double> taps, double* copy, double* result) {
    const std::size_t across = line.across;
    // Much of a lattice is empty, and only nodes within reach of a value can change.
    std::size_t first = 0;
    std::size_t last = 0;
    std::tie(first, last) = dispatch([&](auto isa) {
      return copy_nonzero(isa, line.start, across == 1 ? bundle : line.stride, line.length * across / bundle, copy);
    });
    if (first >= last) return;
    if (line.ends.is_limited()) {
      std::tie(first, last) = add_images(line, static_cast<std::ptrdiff_t>(first / across),
                                         static_cast<std::ptrdiff_t>(last / across), std::ssize(taps), copy, result);
    } else {
      first = first / across - std::min(first / across, taps.size());
      last = std::min(line.length, last / across + taps.size() + 1);
    }
    // Only the single line of a 1-D lattice gets threads of its own here.
    parallel_ranges((last - first) * across, 16 * convolution_run, 0.1 * static_cast<double>(taps.size()),
                    [&](std::size_t begin, std::size_t end) {
                      dispatch([&](auto isa) {
                        convolve(isa, copy + first * across + begin, end - begin, across, taps.data(), taps.size(),
                                 result + begin);
                      });
                    });
    if (across == 1) std::copy_n(result, last - first, line.start + first);
    for (std::size_t i = first; across > 1 && i < last; ++i) {
      std::memcpy(line.start + i * line.stride, result + (i - first) * bundle, bundle * sizeof(double));
    }
  }

  std::size_t d_;
  Stencil stencil_;
  LatticeMap map_;
  std::array<std::size_t, max_lattice_dims> sizes_{};
  std::array<Extent, max_lattice_dims> ends_{};  ///< In node numbers.
  std::size_t count_ = 1;
  Buffer<double> nodes_;
};

}  // namespace parzen::detail
