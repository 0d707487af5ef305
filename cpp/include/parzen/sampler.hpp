// Random draws from a kernel estimate.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <numeric>
#include <optional>
#include <span>
#include <stdexcept>
#include <utility>
#include <vector>

#include "parzen/detail/distribution/radial_law.hpp"
#include "parzen/detail/distribution/random_stream.hpp"
#include "parzen/kde.hpp"

namespace parzen {

/// A draw picks a centre by its mass, adds a draw from the kernel, and folds the sum into the domain.
/// A Sampler is immutable and safe to share between threads.
class Sampler {
 public:
  explicit Sampler(Kde kde) : kde_(std::move(kde)) {
    const Shape shape = kde_.kernel().shape();
    if (shape != Shape::gaussian && shape != Shape::box && !is_beta(shape)) {
      law_.emplace(kde_.kernel(), kde_.dims(), /*as_table=*/true);
    }
    index_masses();
  }

  /// Fills `result` with draws, row after row. They depend on the seed alone, whatever the number of threads.
  void draw(std::uint64_t seed, std::span<double> result) const {
    const std::size_t d = kde_.dims();
    if (result.size() % d != 0) throw std::invalid_argument("result needs room for a whole number of rows");
    const std::size_t chunk = block * (1 + 32 / d);
    detail::parallel_ranges(result.size() / d, chunk, 8 * static_cast<double>(d),
                            [&](std::size_t begin, std::size_t end) {
                              detail::RandomStream random(seed, begin);
                              std::vector<double> offsets(d * block);
                              for (std::size_t at = begin; at < end; at += block) {
                                draw_block(random, std::min(block, end - at), offsets.data(), &result[at * d]);
                              }
                            });
  }

  std::vector<double> draw(std::uint64_t seed, std::size_t count) const {
    check_size(count, kde_.dims());
    std::vector<double> result(count * kde_.dims());
    draw(seed, result);
    return result;
  }

 private:
  static constexpr std::size_t block = 64;

  /// Whether the profile is a whole power of 1 - r^2, so that r^2 has a beta distribution.
  static bool is_beta(Shape shape) {
    return shape == Shape::tophat || shape == Shape::epanechnikov || shape == Shape::biweight ||
           shape == Shape::triweight;
  }

  void index_masses() {
    const std::span<const double> masses = kde_.mixture().centres().masses();
    if (masses.empty()) return;
    cumulative_.resize(masses.size());
    std::partial_sum(masses.begin(), masses.end(), cumulative_.begin());
    guide_.assign(masses.size() / 2 + 2, 0);
    guide_rate_ = static_cast<double>(guide_.size() - 2) / cumulative_.back();
    for (const double mass : cumulative_) ++guide_[static_cast<std::size_t>(mass * guide_rate_) + 1];
    std::partial_sum(guide_.begin(), guide_.end(), guide_.begin());
  }

  /// In separate passes, so that the cache misses of each overlap.
  void pick_rows(detail::RandomStream& random, std::span<RowIndex> rows) const {
    if (cumulative_.empty()) {
      const auto size = static_cast<double>(kde_.sample().size());
      for (RowIndex& row : rows) row = static_cast<RowIndex>(random.uniform() * size);
      return;
    }
    std::array<double, block> targets{};
    for (std::size_t i = 0; i < rows.size(); ++i) {
      targets[i] = random.uniform() * cumulative_.back();
      rows[i] = guide_[static_cast<std::size_t>(targets[i] * guide_rate_)];
    }
    for (std::size_t i = 0; i < rows.size(); ++i) rows[i] += cumulative_[rows[i]] < targets[i] ? 1 : 0;
    for (std::size_t i = 0; i < rows.size(); ++i) {
      while (cumulative_[rows[i]] < targets[i]) ++rows[i];
    }
  }

  /// Draws from the kernel at bandwidth 1, held axis after axis.
  void draw_offsets(detail::RandomStream& random, std::size_t count, double* offsets) const {
    const std::size_t d = kde_.dims();
    const Shape shape = kde_.kernel().shape();
    for (std::size_t k = 0; k < d; ++k) {
      double* axis = offsets + k * block;
      for (std::size_t i = 0; i < count; ++i) axis[i] = shape == Shape::box ? random.uniform() - 0.5 : random.normal();
    }
    if (shape == Shape::gaussian || shape == Shape::box) return;
    for (std::size_t i = 0; i < count; ++i) {
      double squares = 0;
      for (std::size_t k = 0; k < d; ++k) squares += offsets[k * block + i] * offsets[k * block + i];
      if (!law_) {
        double product = 1;
        for (int power = 0; power <= kde_.kernel().rim_order(); ++power) product *= random.uniform();
        squares -= 2 * std::log(product);
      }
      const double stretch = (law_ ? law_->radius_beyond(random.uniform() / 2) : 1) / std::sqrt(squares);
      for (std::size_t k = 0; k < d; ++k) offsets[k * block + i] *= stretch;
    }
  }

  void draw_block(detail::RandomStream& random, std::size_t count, double* offsets, double* result) const {
    const std::size_t d = kde_.dims();
    const Points centres = kde_.mixture().centres().points();
    const Bandwidth& bandwidth = kde_.bandwidth();
    const std::vector<double>& row_scales = kde_.options().adaptation.scales;
    std::array<RowIndex, block> rows{};
    pick_rows(random, std::span(rows).first(count));
    for (std::size_t i = 0; i < count; ++i) __builtin_prefetch(centres[rows[i]]);
    draw_offsets(random, count, offsets);
    for (std::size_t k = 0; k < d; ++k) {
      std::array<double, block> steps{};
      for (std::size_t j = bandwidth.is_diagonal() ? k : 0; j <= k; ++j) {
        const double factor = bandwidth.factor(k, j);
        for (std::size_t i = 0; i < block; ++i) steps[i] += factor * offsets[j * block + i];
      }
      for (std::size_t i = 0; i < count && !row_scales.empty(); ++i) steps[i] *= row_scales[rows[i]];
      const Extent extent = kde_.domain()[k];
      for (std::size_t i = 0; i < count; ++i) result[i * d + k] = extent.fold(centres[rows[i]][k] + steps[i]);
    }
  }

  Kde kde_;
  std::optional<detail::RadialLaw> law_;
  detail::Buffer<double> cumulative_;  ///< The mass up to and including each row. Empty where all masses are equal.
  std::vector<RowIndex> guide_;        ///< For equal steps of mass, the first row that can reach them.
  double guide_rate_ = 0;
};

}  // namespace parzen
