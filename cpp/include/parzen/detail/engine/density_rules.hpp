// Rules that add up kernel values.
#pragma once

#include <array>
#include <bit>
#include <cmath>
#include <numbers>
#include <vector>

#include "parzen/detail/engine/query_block.hpp"

namespace parzen::detail {

/// A running sum of mass * exp(-rate t), held relative to the least t so far so that it cannot underflow.
/// t is r^2 for the Gaussian kernel and r for the exponential one.
class DecayingSum {
 public:
  DecayingSum() = default;
  /// For the kernel at `stretch` times the squared distances, with each term within `tolerance` / 4.
  DecayingSum(Shape shape, double tolerance, double stretch = 1)
      : root_(shape == Shape::exponential),
        rate_(root_ ? std::sqrt(stretch) : stretch / 2),
        inverse_rate_((1 + 1e-12) / rate_),
        degree_(tolerance >= 5e-7 ? 5 : (tolerance >= 3e-10 ? 7 : 10)) {}

  /// `nearest` is the least of the row. Terms that may cancel need `precisely`.
  void add(const RowValues& row, double nearest, bool precisely = false) {
    double t = root_ ? std::sqrt(std::max(nearest, 0.0)) : nearest;
    if (t == infinity) return;
    if (t < shift_ && shift_ > 0) {
      if (t * rate_ < 40) t = 0;  // near enough never to shift again
      if (sum_ > 0) sum_ = sum_ * std::exp((t - shift_) * rate_ / 2) * std::exp((t - shift_) * rate_ / 2);
      shift_ = t;
    }
    double part = 0;
    measure(RowSet::of(row), precisely, &part);
    add_measured(part);
  }

  /// Writes what each row would add at the present shift. Anchored sums of one kernel may take each other's parts.
  void measure(const RowSet& rows, bool precisely, double* parts) const {
    const int degree = precisely ? 10 : degree_;
    root_ ? measure<true>(rows, degree, parts) : measure<false>(rows, degree, parts);
  }
  void add_measured(double part) { sum_ += part; }

  /// Whether the shift is zero for good, so that `add` ignores `nearest`.
  bool is_anchored() const { return shift_ == 0; }

  double log_value() const {
    if (sum_ == 0) return -infinity;
    const bool tiny = sum_ < 1e-100;
    return (tiny ? std::log(sum_) - decay_boost * std::numbers::ln2 : std::log(sum_ * unboost)) - shift_ * rate_;
  }

  /// At most log_value(), by under 0.06, and much cheaper: a double's bits are close to its logarithm.
  double log_lower_bound() const {
    const double log2_sum = static_cast<double>(std::bit_cast<std::int64_t>(sum_)) * 0x1p-52 - (1023 + decay_boost);
    return sum_ > 0 ? log2_sum * std::numbers::ln2 - shift_ * rate_ : -infinity;
  }

  /// The squared distance beyond which the kernel is under exp(log_level), rounded up.
  double cutoff(double log_level) const {
    const double t = std::max(-log_level * inverse_rate_, -1.0);
    return root_ ? t * std::abs(t) : t;
  }

 private:
  static constexpr double unboost = std::bit_cast<double>(std::uint64_t{1023 - decay_boost} << 52);

  template <bool Root>
  void measure(const RowSet& rows, int degree, double* parts) const {
    const double rate = rate_ * std::numbers::log2e;
    dispatch([&](auto isa) {
      if (degree == 5) return sum_decay<5, Root>(isa, rows, shift_, rate, parts);
      if (degree == 7) return sum_decay<7, Root>(isa, rows, shift_, rate, parts);
      sum_decay<10, Root>(isa, rows, shift_, rate, parts);
    });
  }

  bool root_ = false;
  double rate_ = 0;
  double inverse_rate_ = 0;  ///< Rounded up.
  int degree_ = 0;
  double shift_ = infinity;
  double sum_ = 0;
};

/// Finding the least of a row pays only while it often lets the row be passed over.
class Lookout {
 public:
  bool pays() { return credit_ > 0 || ++unchecked_ % 16 == 0; }

  static double least_of(const Row& row) {
    return dispatch([&](auto isa) { return row_minimum(isa, row.r2, row.size); });
  }

  /// Whether a row must be summed. Proxies always must, because their masses have both signs.
  bool counts(const Row& row, double least, double cutoff) {
    const bool negligible = least > cutoff && !row.of_proxies;
    credit_ = std::clamp(credit_ + (negligible ? 3 : -1), 0, 64);
    return !negligible;
  }

 private:
  int credit_ = 0;
  unsigned unchecked_ = 0;
};

/// Gaussian and exponential kernels. A source is passed over where all the mass at its distance would add less than
/// half the tolerance to what is known of the sum.
class DecayRule final : public Rule {
 public:
  /// `log_floors`: per slot, a size next to which errors count as they do next to the sum itself.
  DecayRule(const Geometry& geometry, double tolerance, std::span<const double> log_floors)
      : log_share_(std::log(std::max(tolerance / 2, 1e-17) / geometry.sample().total_mass())) {
    takes_proxies = true;
    sums_.fill(DecayingSum(geometry.kernel().shape(), tolerance));
    for (std::size_t slot = 0; slot < log_floors.size(); ++slot) {
      cutoffs[slot] = sums_[slot].cutoff(log_floors[slot] + log_share_);
    }
  }

  void add(std::size_t slot, const Row& row) override {
    const bool looks = !sums_[slot].is_anchored() || lookout_.pays();
    const double nearest = looks ? Lookout::least_of(row) : 0;
    if (!looks || lookout_.counts(row, nearest, cutoffs[slot])) add_alone(slot, row, nearest);
  }

  void add_group(RowGroup& group) override {
    const bool looks = lookout_.pays();
    group.filter([&](std::size_t slot, std::size_t i) {
      const bool anchored = sums_[slot].is_anchored();
      if (anchored && !looks) return true;
      const double nearest = Lookout::least_of(group.row(i));
      const bool is_needed = lookout_.counts(group.row(i), nearest, cutoffs[slot]);
      if (!anchored && is_needed) add_alone(slot, group.row(i), nearest);
      return anchored && is_needed;
    });
    if (group.count == 0) return;
    std::array<double, group_queries> parts{};
    sums_[group.slots[0]].measure(group.rows(), group.of_proxies, parts.data());
    for (std::size_t i = 0; i < group.count; ++i) {
      sums_[group.slots[i]].add_measured(parts[i]);
      tighten(group.slots[i]);
    }
  }

  double log_sum(std::size_t slot) const { return sums_[slot].log_value(); }

 private:
  void add_alone(std::size_t slot, const Row& row, double nearest) {
    sums_[slot].add(row, nearest, row.of_proxies);
    tighten(slot);
  }

  void tighten(std::size_t slot) {
    cutoffs[slot] = std::min(cutoffs[slot], sums_[slot].cutoff(sums_[slot].log_lower_bound() + log_share_));
  }

  double log_share_;
  std::array<DecayingSum, block_queries> sums_;
  Lookout lookout_;
};

/// The cutoff for a kernel that ends at `support`, with room for rounding in a box's distance.
inline double rim_cutoff(double support) { return support * support * (1 + 1e-6); }

/// Built-in kernels of bounded support, which are summed exactly.
class CompactRule final : public Rule {
 public:
  explicit CompactRule(Shape shape) : shape_(shape) {
    cutoffs.fill(rim_cutoff(1));
    takes_proxies = true;
  }

  void add(std::size_t slot, const Row& row) override { add_rows(&slot, RowSet::of(row)); }
  void add_group(RowGroup& group) override { add_rows(group.slots.data(), group.rows()); }

  double log_sum(std::size_t slot) const { return std::log(sums_[slot]); }

 private:
  void add_rows(const std::size_t* slots, const RowSet& rows) {
    std::array<double, group_queries> parts{};
    dispatch([&](auto isa) { sum_compact(isa, shape_, rows, parts.data()); });
    for (std::size_t i = 0; i < rows.count; ++i) sums_[slots[i]] += parts[i];
  }

  Shape shape_;
  std::array<double, block_queries> sums_{};
};

/// A user's kernel. Pairs are queued, because a call of the profile may be costly to start.
class CustomRule final : public Rule {
 public:
  explicit CustomRule(const RadialProfile& profile) : profile_(profile) { cutoffs.fill(rim_cutoff(profile.support())); }

  void add(std::size_t slot, const Row& row) override {
    std::size_t end = radii_.size();
    radii_.resize(end + row.size);
    masses_.resize(end + row.size);
    for (std::size_t j = 0; j < row.size; ++j) {
      radii_[end] = std::sqrt(row.r2[j]);
      masses_[end] = row.masses != nullptr ? row.masses[j] : 1;
      end += row.r2[j] < cutoffs[slot] ? 1 : 0;
    }
    radii_.resize(end);
    masses_.resize(end);
    runs_.emplace_back(slot, end);
    if (end > 8192 || runs_.size() > 8192) flush();
  }

  double log_sum(std::size_t slot) {
    flush();
    return std::log(sums_[slot]);
  }

 private:
  void flush() {
    if (!radii_.empty()) profile_.evaluate(radii_);
    std::size_t j = 0;
    for (const auto& [slot, end] : runs_) {
      double sum = 0;
      for (; j < end; ++j) sum += radii_[j] * masses_[j];
      sums_[slot] += sum;
    }
    radii_.clear();
    masses_.clear();
    runs_.clear();
  }

  const RadialProfile& profile_;
  Buffer<double> radii_, masses_;
  std::vector<std::pair<std::size_t, std::size_t>> runs_;  ///< A slot, and where its pairs end in the queue.
  std::array<double, block_queries> sums_{};
};

}  // namespace parzen::detail
