// The mass of a box under a Gaussian kernel, as an integrand that is smooth.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <numeric>
#include <span>
#include <utility>
#include <vector>

#include "parzen/detail/distribution/box_integral.hpp"
#include "parzen/detail/simd/normal_chain.hpp"

namespace parzen::detail {

/// Genz's separation of variables: each side's mass is exact, given draws within the sides before it. The draws come
/// from a Korobov lattice, which holds the one of half its size.
class NormalIntegrand {
 public:
  static constexpr std::size_t group = 1;

  /// The Cholesky factor of the correlations of some sides, with each row multiplied by the rate that makes its
  /// pivot 1.
  struct Factor {
    std::vector<std::size_t> sides;
    std::vector<double> slopes, rates;
  };

  struct Scratch {
    Factor factor;
    Buffer<double> masses, low, high, shifts, places;
    Pacer pacer;
  };

  /// `bandwidth` is that of the sides' axes.
  NormalIntegrand(const Bandwidth& bandwidth, double atol) : bandwidth_(bandwidth), d_(bandwidth.dims()), atol_(atol) {
    if (d_ <= most_reordered) return;
    shared_.sides.resize(d_);
    std::iota(shared_.sides.begin(), shared_.sides.end(), 0);
    factorise(shared_);
  }

  void add(BoxTask task, std::span<double, box_runs> sums, Scratch& scratch) const {
    const std::size_t boxes = task.terms.size() / (1 + 2 * d_);
    const double negligible = atol_ / (100 * static_cast<double>(boxes));
    for (std::size_t at = 0; at < task.terms.size(); at += 1 + 2 * d_) {
      const Chain chain = chain_of(&task.terms[at + 1], scratch);
      const std::size_t drawn = chain.dims - 1;
      scratch.shifts.resize(drawn * box_runs);
      scratch.places.resize(drawn * chain_points);
      for (double& shift : scratch.shifts) shift = task.random.uniform();
      std::array<double, chain_points> products{};
      std::array<double, chain_points> totals{};
      for (std::size_t step = task.first; step < task.end; step += steps_at_once) {
        place(step, task, drawn, scratch);
        dispatch([&](auto isa) { chain_masses(isa, chain, negligible, scratch.places.data(), products.data()); });
        for (std::size_t i = 0; i < chain_points; ++i) totals[i] += products[i];
        scratch.pacer.step(chain.dims * (16 + chain.dims));
      }
      for (std::size_t i = 0; i < chain_points; ++i) sums[i % box_runs] += task.terms[at] * totals[i];
    }
  }

 private:
  static constexpr std::size_t steps_at_once = chain_points / box_runs;
  /// Of 1500 random multipliers, this had the least worst-case error from 2^3 to 2^18 points in 2 to 12 dimensions.
  static constexpr std::uint64_t multiplier = 440'749;
  /// In standard deviations. An end beyond this is as good as open.
  static constexpr double reach = 8.3;

  /// With more sides, factoring them in each kernel's own order costs more than that saves.
  static constexpr std::size_t most_reordered = 32;

  /// An end of a side, in standard deviations.
  double end_of(const double* ends, std::size_t side, bool is_high) const {
    const double t = ends[2 * side + (is_high ? 1 : 0)] / bandwidth_.per_axis()[side];
    return (is_high ? t : -t) > reach ? std::copysign(infinity, t) : t;
  }

  Chain chain_of(const double* ends, Scratch& scratch) const {
    const Factor& factor = d_ > most_reordered ? shared_ : reordered(ends, scratch);
    const std::size_t d = factor.sides.size();
    scratch.low.resize(d);
    scratch.high.resize(d);
    for (std::size_t i = 0; i < d; ++i) {
      scratch.low[i] = end_of(ends, factor.sides[i], false) * factor.rates[i];
      scratch.high[i] = end_of(ends, factor.sides[i], true) * factor.rates[i];
    }
    return {d,
            scratch.low.data(),
            scratch.high.data(),
            factor.slopes.data(),
            NormalTailSeries::powers().data(),
            NormalQuantileSeries::powers().data()};
  }

  /// Takes the sides that cut off most first, which leaves the least to vary, and drops those that cut nothing.
  const Factor& reordered(const double* ends, Scratch& scratch) const {
    const auto rough_cdf = [](double t) { return 1 / (1 + std::exp(-1.7 * t)); };
    std::vector<std::size_t>& sides = scratch.factor.sides;
    Buffer<double>& masses = scratch.masses;
    sides.resize(d_);
    masses.resize(d_);
    for (std::size_t side = 0; side < d_; ++side) {
      sides[side] = side;
      masses[side] = rough_cdf(end_of(ends, side, true)) - rough_cdf(end_of(ends, side, false));
    }
    std::ranges::sort(sides, {}, [&](std::size_t side) { return std::pair(masses[side], side); });
    while (sides.size() > 1 && masses[sides.back()] == 1) sides.pop_back();
    factorise(scratch.factor);
    return scratch.factor;
  }

  /// In a new order, rounding may make a nearly singular matrix indefinite. Its diagonal is then raised by as little.
  void factorise(Factor& factor) const {
    const std::size_t d = factor.sides.size();
    const std::span<const double> h = bandwidth_.per_axis();
    factor.slopes.resize(d * d);
    factor.rates.resize(d);
    for (double raise = 0;; raise = 4 * raise + epsilon) {
      for (std::size_t i = 0; i < d; ++i) {
        for (std::size_t j = 0; j < i; ++j) {
          const std::size_t a = factor.sides[i];
          const std::size_t b = factor.sides[j];
          factor.slopes[i * d + j] = bandwidth_.matrix(a, b) / (h[a] * h[b]);
        }
        factor.slopes[i * d + i] = 1 + raise;
        if (i >= 256) checkpoint();
      }
      if (cholesky(factor.slopes, d, 0) == d) break;
    }
    for (std::size_t i = 0; i < d; ++i) {
      factor.rates[i] = 1 / factor.slopes[i * d + i];
      for (std::size_t j = 0; j < i; ++j) factor.slopes[i * d + j] *= factor.rates[i];
    }
  }

  /// A first pass takes the whole lattice of task.end points, and a later one the odd points, which are new.
  static void place(std::size_t step, const BoxTask& task, std::size_t drawn, Scratch& scratch) {
    const double unit = 1 / static_cast<double>(task.end);
    for (std::size_t i = 0; i < steps_at_once; ++i) {
      std::uint64_t point = task.first == 0 ? step + i : 2 * (step + i - task.first) + 1;
      for (std::size_t k = 0; k < drawn; ++k, point *= multiplier) {
        const double at = static_cast<double>(static_cast<std::int64_t>(point & (task.end - 1))) * unit;
        const double* shifts = &scratch.shifts[k * box_runs];
        double* places = &scratch.places[k * chain_points + i * box_runs];
        for (std::size_t run = 0; run < box_runs; ++run) places[run] = at + shifts[run];
      }
    }
  }

  const Bandwidth& bandwidth_;
  std::size_t d_;
  double atol_;
  Factor shared_;
};

}  // namespace parzen::detail
