// Sums on a 1-D grid for the built-in kernels other than the Gaussian. The line is cut at every node and at both ends
// of every node's kernel. Each kernel is smooth on each piece, so a few proxies replace a piece's sources.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <span>
#include <vector>

#include "parzen/detail/engine/proxies.hpp"
#include "parzen/detail/log_profile.hpp"
#include "parzen/detail/scatter.hpp"
#include "parzen/detail/simd/splat.hpp"

namespace parzen::detail {

class LineGrid {
 public:
  /// `nodes` are evenly spaced and ascending. Sums are within `tolerance` of the largest.
  LineGrid(const Geometry& geometry, std::span<const double> nodes, double tolerance)
      : sample_(geometry.sample()), kernel_(geometry.kernel()), size_(nodes.size()) {
    const Shape shape = kernel_.shape();
    const double step = (nodes.back() - nodes.front()) / static_cast<double>(size_ - 1);
    extent_ = axis_reach(kernel_, geometry.bandwidth(), 0) / step;
    // The exponential kernel has no end, so its pieces hold every source.
    before_ = std::ceil(decays() ? std::max(0.0, (nodes.front() - sample_.low()[0]) / step) : extent_) + 1;
    const double after = decays() ? std::ceil(std::max(0.0, (sample_.high()[0] - nodes.back()) / step)) + 1 : before_;
    const double steps = before_ + static_cast<double>(size_) + after;
    const double rounding = 4 * epsilon * (std::max(-nodes.front(), nodes.back()) / step + steps);
    const double cut = decays() ? 0 : std::min(extent_ - std::floor(extent_), std::ceil(extent_) - extent_);
    const bool is_polynomial = !decays() && shape != Shape::cosine;
    const std::size_t order = is_polynomial && kernel_.rim_order() <= 1 ? 4 : 8;
    const bool jumps = kernel_.rim_order() == 0;
    pieces_ = {nodes.front() - before_ * step, 1 / step, steps, cut, 1 - cut, jumps ? 4 * rounding : 0, order};

    const double interpolation_error = is_polynomial ? 0 : std::pow(0.4 / extent_, 8) / 1000;
    applies_ = geometry.dims() == 1 && shape != Shape::gaussian && shape != Shape::custom && extent_ >= 1 &&
               steps < 4 * static_cast<double>(size_) + static_cast<double>(sample_.size()) / 24 &&
               100 * rounding * (decays() ? steps / extent_ + 1 : 1) + interpolation_error < tolerance / 4 &&
               tolerance >= 1e-9;
  }

  /// Estimated nanoseconds on one core, or infinity where this method does not apply.
  double cost() const {
    if (!applies_) return infinity;
    const auto per_step = static_cast<double>(3 * pieces_.stride);
    const double window = decays() ? 4 : 2 * before_;
    return per_step * (pieces_.steps + window * (25 + 0.1 * static_cast<double>(size_))) +
           0.4 * static_cast<double>(sample_.size() * pieces_.stride);
  }

  /// The sum at each node, but for the sources that lie on a kernel's jump to rounding. Those are added to `on_jumps`.
  Buffer<double> sums(std::vector<RowIndex>& on_jumps) const {
    const Buffer<double> masses = pieces_.stride == 4 ? condense<4>(on_jumps) : condense<8>(on_jumps);
    return decays() ? sweep(masses) : slide(masses);
  }

 private:
  bool decays() const { return kernel_.shape() == Shape::exponential; }

  /// The proxies' masses, step after step.
  template <std::size_t Order>
  Buffer<double> condense(std::vector<RowIndex>& on_jumps) const {
    const auto coefficients = Interpolation(Order).coefficients<Order>();
    std::vector<unsigned char> is_on_jump(pieces_.margin > 0 ? sample_.size() : 0, 0);
    const auto add_batch = [&](std::size_t begin, std::size_t end, double* sums) {
      Located located;
      const double* masses = sample_.masses().empty() ? nullptr : &sample_.masses()[begin];
      dispatch([&](auto isa) {
        const bool any_on_jump = locate_pieces(isa, pieces_, sample_.points()[begin], end - begin, located);
        spread<1>(isa, coefficients, located, masses, end - begin, &pieces_.stride, sums);
        for (std::size_t i = begin; any_on_jump && i < end; ++i)
          is_on_jump[i] = located.nodes[i - begin] == Pieces::on_jump ? 1 : 0;
      });
    };
    Buffer<double> masses = sum_over_shares(sample_.size(), lattice_batch, 3,
                                            static_cast<std::size_t>(pieces_.steps) * 3 * Order, add_batch);
    for (std::size_t at = 0; at < is_on_jump.size(); ++at) {
      const void* found = std::memchr(&is_on_jump[at], 1, is_on_jump.size() - at);
      if (found == nullptr) break;
      at = static_cast<std::size_t>(static_cast<const unsigned char*>(found) - is_on_jump.data());
      on_jumps.push_back(static_cast<RowIndex>(at));
    }
    return masses;
  }

  /// The kernel at the proxies of `steps` steps, the first of which starts `first` steps above the kernel's centre.
  std::vector<double> weights(double first, std::size_t steps) const {
    const std::size_t order = pieces_.stride;
    const Interpolation interpolation(order);
    const std::array<double, 4> cuts{0, pieces_.first_cut, pieces_.second_cut, 1};
    std::vector<double> r2;
    for (std::size_t piece = 0; piece < 3 * steps; ++piece) {
      const std::size_t whole_steps = piece / 3;
      for (std::size_t j = 0; j < order; ++j) {
        const double within = std::lerp(cuts[piece % 3], cuts[piece % 3 + 1], interpolation.node(j));
        r2.push_back(std::pow((first + static_cast<double>(whole_steps) + within) / extent_, 2));
      }
    }
    const std::size_t count = r2.size();
    r2.resize(round_up(count, max_lanes));
    std::vector<double> result(r2.size(), 0.0);
    dispatch([&](auto isa) { add_profile(isa, kernel_.shape(), {r2.data(), nullptr, r2.size()}, 0, result.data()); });
    result.resize(count);
    return result;
  }

  static double dot(const std::vector<double>& weights, const double* masses) {
    return dispatch([&](auto isa) { return dot_product(isa, weights.data(), masses, weights.size()); });
  }

  /// A bounded kernel sees the same window of proxies from every node. Nodes that see no source are passed over.
  Buffer<double> slide(const Buffer<double>& masses) const {
    const std::vector<double> window = weights(-before_, 2 * static_cast<std::size_t>(before_));
    Buffer<double> result(size_, 0.0);
    const auto node_at = [&](double x, double steps) {
      const double node = (x - pieces_.origin) * pieces_.inverse_step + steps;
      return static_cast<std::size_t>(std::clamp(node, 0.0, static_cast<double>(size_)));
    };
    const std::size_t first = node_at(sample_.low()[0], -2 * before_);
    const double each = 5 + 0.1 * static_cast<double>(window.size());
    parallel_ranges(node_at(sample_.high()[0], 2) - first, chunk_for(each), each,
                    [&](std::size_t begin, std::size_t end) {
                      for (std::size_t i = first + begin; i < first + end; ++i)
                        result[i] = dot(window, &masses[i * 3 * pieces_.stride]);
                    });
    return result;
  }

  /// The exponential kernel's sum from one side shrinks by the same factor at every step.
  Buffer<double> sweep(const Buffer<double>& masses) const {
    const auto steps = static_cast<std::size_t>(pieces_.steps);
    const auto first = static_cast<std::size_t>(before_);
    const double decay = std::exp(-1 / extent_);
    Buffer<double> result(size_, 0.0);
    for (const bool upwards : {true, false}) {
      const std::vector<double> nearest = weights(upwards ? -1 : 0, 1);
      double sum = 0;
      for (std::size_t i = 0; i < steps; ++i) {
        const std::size_t step = upwards ? i : steps - 1 - i;
        sum = sum * decay + dot(nearest, &masses[step * nearest.size()]);
        const std::size_t node = upwards ? step + 1 : step;
        if (node >= first && node < first + size_) result[node - first] += sum;
      }
    }
    return result;
  }

  const Sample& sample_;
  const Kernel& kernel_;
  std::size_t size_;
  double extent_ = 0;  ///< From a kernel's centre to r = 1, in steps.
  double before_ = 0;  ///< Steps before the first node.
  Pieces pieces_{};
  bool applies_ = false;
};

}  // namespace parzen::detail
