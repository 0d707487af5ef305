// Kernel sums over the sources to one side of each query, in one pass along a sorted line.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <numbers>
#include <span>

#include "parzen/detail/sort.hpp"
#include "parzen/kernel.hpp"

namespace parzen::detail {

/// Ascending sources and queries as one side sees them. The upper side sees both mirrored, and not the sources that lie
/// on a query.
class SweepSide {
 public:
  /// `masses` may be empty. `results` has one place per query.
  SweepSide(bool is_upper, std::span<const double> sources, std::span<const double> masses,
            std::span<const KeyedRow> queries, double* results)
      : is_upper_(is_upper), sources_(sources), masses_(masses), queries_(queries), results_(results) {}

  std::size_t queries() const { return queries_.size(); }
  double query(std::size_t i) const { return sign() * queries_[place(i, queries())].key; }
  double& result(std::size_t i) const { return results_[place(i, queries())]; }
  double source(std::size_t j) const { return sign() * sources_[place(j, sources_.size())]; }
  double mass(std::size_t j) const { return masses_.empty() ? 1 : masses_[place(j, sources_.size())]; }

  bool precedes(std::size_t j, double at) const {
    return j < sources_.size() && (is_upper_ ? source(j) < at : source(j) <= at);
  }
  /// The number of sources that precede a place.
  std::size_t rank(double at) const {
    std::size_t count = 0;
    for (std::size_t step = std::bit_floor(sources_.size()); step > 0; step /= 2) {
      if (precedes(count + step - 1, at)) count += step;
    }
    return count;
  }

 private:
  double sign() const { return is_upper_ ? -1 : 1; }
  std::size_t place(std::size_t i, std::size_t count) const { return is_upper_ ? count - 1 - i : i; }

  bool is_upper_;
  std::span<const double> sources_, masses_;
  std::span<const KeyedRow> queries_;
  double* results_;
};

/// A bounded kernel as a polynomial in the depth t = 1 - r, over which it keeps its relative accuracy at the rim.
struct RimPolynomial {
  static constexpr std::size_t max_size = 13;

  std::array<double, max_size> powers{};
  std::size_t size = 1;
  double truncation = 0;  ///< Its relative error.
  double radius;
  bool includes_rim;

  RimPolynomial(const Kernel& kernel, double its_radius)
      : radius(its_radius), includes_rim(kernel.shape() == Shape::box) {
    if (kernel.shape() == Shape::cosine) {  // sin(pi t / 2)
      constexpr double rate = std::numbers::pi / 2;
      powers[1] = rate;
      for (std::size_t k = 3; k < max_size; k += 2)
        powers[k] = -powers[k - 2] * rate * rate / static_cast<double>(k * (k - 1));
      size = max_size - 1;
      truncation = 6e-8;
    } else if (kernel.shape() == Shape::triangular) {
      powers[1] = 1;
      size = 2;
    } else {  // a power of t (2 - t)
      powers[0] = 1;
      for (int order = 0; order < kernel.rim_order(); ++order, size += 2) {
        for (std::size_t k = size + 1; k > 0; --k) powers[k] = 2 * powers[k - 1] - (k > 1 ? powers[k - 2] : 0);
        powers[0] = 0;
      }
    }
  }

  bool reaches(double gap) const { return includes_rim ? gap <= radius : gap < radius; }

  double at(double gap) const {
    double value = 0;
    for (std::size_t k = size; reaches(gap) && k-- > 0;) value = value * ((radius - gap) / radius) + powers[k];
    return value;
  }

  /// The kernel's share of its mass that lies beyond each depth.
  RimPolynomial tail() const {
    RimPolynomial result = *this;
    double whole = 0;
    for (std::size_t k = 0; k < size; ++k) whole += 2 * powers[k] / static_cast<double>(k + 1);
    result.powers[0] = 0;
    for (std::size_t k = 0; k < size; ++k) result.powers[k + 1] = powers[k] / static_cast<double>(k + 1) / whole;
    ++result.size;
    return result;
  }

  /// By how much its terms can exceed its value.
  double cancellation() const {
    double total = 0;
    for (const double power : powers) total += std::abs(power);
    return total / at(0);
  }
};

/// Sums of mass * t^k. Depths and shifts are never negative, so nothing in them cancels.
template <std::size_t Size>
class DepthMoments {
 public:
  void add(double mass, double depth) {
#pragma GCC unroll 16
    for (std::size_t k = 0; k < Size; ++k) {
      sums_[k] += mass;
      mass *= depth;
    }
  }

  void deepen(double shift) {
#pragma GCC unroll 16
    for (std::size_t least = 1; least < Size; ++least) {
#pragma GCC unroll 16
      for (std::size_t k = Size - 1; k >= least; --k) sums_[k] += shift * sums_[k - 1];
    }
  }

  double of(const RimPolynomial& kernel) const {
    double total = 0;
#pragma GCC unroll 16
    for (std::size_t k = 0; k < Size; ++k) total += kernel.powers[k] * sums_[k];
    return total;
  }

 private:
  std::array<double, Size> sums_{};
};

/// Writes the sums for the queries from `begin` to `end`. Those within a radius of the first share it as a pivot.
/// Going up, they gain the sources above the pivot, and going down those below, so no source is ever taken away.
template <std::size_t Size>
void sweep_polynomial(const SweepSide side, const RimPolynomial kernel, std::size_t begin, std::size_t end) {
  const double rate = 1 / kernel.radius;
  Pacer pacer;
  std::size_t above = side.rank(side.query(begin));
  for (std::size_t first = begin, last = begin; first < end; first = last) {
    const double pivot = side.query(first);
    for (; side.precedes(above, pivot); ++above) pacer.step();
    std::size_t below = above;
    DepthMoments<Size> moments;
    for (; last < end && side.query(last) - pivot < kernel.radius; ++last, pacer.step()) {
      const double at = side.query(last);
      for (; side.precedes(above, at); ++above, pacer.step())
        moments.add(side.mass(above), (side.source(above) - pivot) * rate);
      DepthMoments<Size> here = moments;
      here.deepen((kernel.radius - (at - pivot)) * rate);
      side.result(last) = here.of(kernel);
    }
    moments = {};
    for (std::size_t i = last; i-- > first; pacer.step()) {
      const double at = side.query(i);
      if (i + 1 < last) moments.deepen((side.query(i + 1) - at) * rate);
      for (; below > 0 && kernel.reaches(at - side.source(below - 1)); --below, pacer.step())
        moments.add(side.mass(below - 1), (kernel.radius - (at - side.source(below - 1))) * rate);
      side.result(i) += moments.of(kernel);
    }
  }
}

inline void sweep_bounded(const SweepSide& side, const RimPolynomial& kernel, std::size_t begin, std::size_t end) {
  if (kernel.size == 1) return sweep_polynomial<1>(side, kernel, begin, end);
  if (kernel.size <= 4) return sweep_polynomial<4>(side, kernel, begin, end);
  if (kernel.size <= 8) return sweep_polynomial<8>(side, kernel, begin, end);
  sweep_polynomial<RimPolynomial::max_size>(side, kernel, begin, end);
}

}  // namespace parzen::detail
