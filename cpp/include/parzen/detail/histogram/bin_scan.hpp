// Passes over the caller's columns that gather what the choice of bins needs, without a copy of the data.
#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

#include "parzen/detail/histogram/bin_edges.hpp"
#include "parzen/detail/histogram/bin_rows.hpp"

namespace parzen::detail::binning {

/// The rows of positive mass whose value on `axis` lies in [low, high].
struct Window {
  std::size_t axis;
  double low = -infinity;
  double high = infinity;

  bool holds(double x) const { return x >= low && x <= high; }
};

/// Those rows of one block. `masses` is null where each is 1.
struct WindowBlock {
  const double* x;
  const double* masses;
  std::size_t count;
  BlockSums sums;
  Mass mass;

  double mass_of(std::size_t i) const { return masses != nullptr ? masses[i] : 1; }
};

class WindowReader {
 public:
  WindowReader(const BinRows& rows, std::size_t begin, std::size_t count)
      : rows_(&rows),
        begin_(begin),
        count_(count),
        mass_(rows.read_masses(begin, count, all_)),
        has_zeros_(all_.masses != nullptr && block_sums(all_.masses, count).low == 0) {}

  /// The result is valid until the next call.
  WindowBlock read(const Window& window) {
    const double* x = read_block(rows_->data()[window.axis], window.axis, begin_, count_, values_);
    const BlockSums sums = block_sums(x, count_);
    if (!all_finite(x, count_, sums)) refuse_non_finite(window.axis);
    if (!has_zeros_ && window.holds(sums.low) && window.holds(sums.high)) return {x, all_.masses, count_, sums, mass_};
    kept_.weights = all_.weights != nullptr ? kept_.weight_scratch.data() : nullptr;
    kept_.repeats = all_.repeats != nullptr ? kept_.repeat_scratch.data() : nullptr;
    std::size_t kept = 0;
    for (std::size_t i = 0; i < count_; ++i) {
      const double value = x[i];
      values_[kept] = value;
      if (all_.weights != nullptr) kept_.weight_scratch[kept] = all_.weights[i];
      if (all_.repeats != nullptr) kept_.repeat_scratch[kept] = all_.repeats[i];
      kept += window.holds(value) && (!has_zeros_ || all_.masses[i] > 0) ? 1 : 0;
    }
    const Mass mass = kept_.weigh(kept);
    return {values_.data(), kept_.masses, kept, block_sums(values_.data(), kept), mass};
  }

 private:
  const BinRows* rows_;
  std::size_t begin_;
  std::size_t count_;
  MassBlock all_;
  MassBlock kept_;
  Block<double> values_;
  Mass mass_;
  bool has_zeros_;
};

/// One pass, in which sums[j].add(block) sees the rows of windows[j]. The sums start empty, and merge() joins them.
template <class Sum>
std::vector<Sum> scan(const BinRows& rows, const std::vector<Window>& windows, const std::vector<Sum>& sums) {
  if (windows.empty()) return {};
  const RowParts parts(rows.size(), windows.size());
  std::vector<std::vector<Sum>> partial(parts.count);
  parallel_for(parts.count, parts.nanoseconds(), [&](std::size_t part, std::size_t /*thread*/) {
    std::vector<Sum>& own = partial[part] = sums;
    parts.for_each_block(part, [&](std::size_t begin, std::size_t count) {
      WindowReader reader(rows, begin, count);
      for (std::size_t j = 0; j < windows.size(); ++j) own[j].add(reader.read(windows[j]));
    });
  });
  for (std::size_t part = 1; part < parts.count; ++part) {
    for (std::size_t j = 0; j < windows.size(); ++j) partial[0][j].merge(partial[part][j]);
    partial[part] = {};
    checkpoint();
  }
  return std::move(partial[0]);
}

struct Extent {
  double low = infinity;
  double high = -infinity;
  Mass mass;

  void add(const WindowBlock& block) { merge({block.sums.low, block.sums.high, block.mass}); }
  void merge(const Extent& other) {
    low = std::min(low, other.low);
    high = std::max(high, other.high);
    mass.add(other.mass);
  }

  /// Where x lies, from 0 at `low` to 1 at `high`.
  double share(double x) const {
    return std::isfinite(high - low) ? (x - low) / (high - low) : (x / 2 - low / 2) / (high / 2 - low / 2);
  }

  /// The effective size, made whole where only rounding keeps it from that: equal weights must change nothing.
  double size() const {
    const double effective = mass.effective_size();
    return std::abs(effective - std::round(effective)) < 1e-12 * effective ? std::round(effective) : effective;
  }
};

/// The mean first, second and third powers of each value's share of the extent, less `centre`.
struct Powers {
  Extent extent;
  double centre = 0;
  std::array<double, 3> means{};

  void add(const WindowBlock& block) {
    std::array<double, 3> sums{};
    for (std::size_t i = 0; i < block.count; ++i) {
      const double z = extent.share(block.x[i]) - centre;
      const double term = block.mass_of(i) * z;
      sums = {sums[0] + term, sums[1] + term * z, sums[2] + term * z * z};
    }
    for (std::size_t k = 0; k < 3; ++k) means[k] += sums[k] / extent.mass.total;
  }
  void merge(const Powers& other) {
    for (std::size_t k = 0; k < 3; ++k) means[k] += other.means[k];
  }
};

}  // namespace parzen::detail::binning
