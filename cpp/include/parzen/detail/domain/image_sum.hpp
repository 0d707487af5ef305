// The density on a limited domain: the plain one summed over the images of each point.
#pragma once

#include <algorithm>
#include <atomic>
#include <cmath>
#include <deque>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "parzen/detail/domain/axis_sweep.hpp"
#include "parzen/detail/domain/exponential_images.hpp"
#include "parzen/detail/domain/image_batches.hpp"
#include "parzen/detail/domain/image_line.hpp"
#include "parzen/detail/domain/image_rule.hpp"
#include "parzen/detail/domain/images.hpp"

namespace parzen::detail {

/// A query goes to the first that can serve it: a lattice that takes in the images, one visit to each pair that does,
/// or a plain sum at each image.
class ImageSum {
 public:
  /// The share of rtol for the mixture. Summing at each image spends it 1.5 times, and passes over the last quarter.
  static constexpr double mixture_share = 0.5;

  ImageSum(const Mixture& mixture, const Domain& domain, double rtol)
      : mixture_(mixture),
        domain_(domain),
        images_(mixture, domain, std::max(rtol / 8, 1e-13)),
        log_share_(std::log(std::max(rtol / 8 / static_cast<double>(mixture.layers().size()), 1e-17))) {
    for (const Layer& layer : mixture.layers()) {
      Shortcuts& shortcuts = shortcuts_.emplace_back();
      const KernelSum& sum = layer.sum;
      const auto ends = sum.has_lattices() ? LatticeEnds::of(sum.geometry(), domain) : std::nullopt;
      if (ends) shortcuts.lattices.emplace(sum.pairs(), sum.tolerance() / mixture_share, sum.forces_lattices(), *ends);
    }
  }

  const Images& images() const { return images_; }

  /// KernelSum::add for one layer, over the images of points that come from within_domain.
  void add(std::size_t layer, const Queries& queries, const Totals& totals, Writing writing) const {
    const Shortcuts& shortcuts = shortcuts_[layer];
    const KernelSum& sum = mixture_.layers()[layer].sum;
    const auto add_rest = [&](std::span<RowIndex> ids, double priced) {
      if (suits_rule(layer, priced)) {
        const Images::Axis& axis = images_.axes().front();
        const ShortAxis& line = shortcuts.axis.get([&] { return ShortAxis(sum, axis.extent, axis.index); });
        ids = ImageRule::add_sums(sum, line, queries, ids, priced, totals);
      }
      with_some(queries, ids, totals, [&](const Queries& at, const Totals& to) { add_at_images(layer, at, to); });
    };
    KernelSum::evaluate(shortcuts.lattices ? &*shortcuts.lattices : nullptr, queries, totals, writing, add_rest);
  }

  /// ExponentialImages::add for a layer to which that applies.
  void add_exponential_images(std::size_t layer, const Queries& queries, const Totals& totals) const {
    const auto build = [&] { return ExponentialImages(mixture_.layers()[layer].sum.geometry(), domain_[0]); };
    shortcuts_[layer].exponential.get(build).add(queries, totals);
  }

  /// The points with periodic axes wrapped, and those outside the bounds sent to infinity. Copies only if it must.
  Points within_domain(Points points, Buffer<double>& copy) const {
    const std::size_t d = points.dims();
    std::atomic<bool> inside{true};
    parallel_ranges(
        points.size(), 1 + 32768 / d, 0.3 * static_cast<double>(d), [&](std::size_t begin, std::size_t end) {
          std::vector<double> low(d, infinity);
          std::vector<double> high(d, -infinity);
          bool fits = dispatch(
              [&](auto isa) { return widen_box(isa, points[begin], end - begin, d, low.data(), high.data()); });
          for (std::size_t k = 0; k < d; ++k)
            fits = fits && domain_[k].contains(low[k]) && domain_[k].contains(high[k]);
          if (!fits) inside = false;
        });
    if (inside) return points;
    copy.resize(points.size() * d);
    parallel_ranges(points.size(), 1 + 16384 / d, static_cast<double>(d), [&](std::size_t begin, std::size_t end) {
      for (std::size_t k = 0; k < d; ++k) {
        const Extent extent = domain_[k];
        for (std::size_t i = begin; i < end; ++i) {
          const double x = points[i][k];
          copy[i * d + k] = extent.contains(x) || !std::isfinite(x) ? x : (extent.periodic ? extent.fold(x) : infinity);
        }
      }
    });
    return {copy.data(), points.size(), d};
  }

 private:
  using FarTotals = std::vector<std::pair<RowIndex, double>>;

  struct Shortcuts {
    std::optional<LatticeEngine> lattices;
    Lazy<ShortAxis> axis;
    Lazy<ExponentialImages> exponential;
  };

  bool suits_rule(std::size_t layer, double queries) const {
    const KernelSum& sum = mixture_.layers()[layer].sum;
    const Images::Axis& axis = images_.axes().front();
    if (images_.axes().size() > 1 || !ShortAxis::may_apply(sum.geometry(), axis.extent, axis.index)) return false;
    if (sum.geometry().dims() > max_lattice_dims) return true;
    // In few dimensions the rule lacks the plain sum's lattices and proxies.
    const bool lattices_remain = sum.has_lattices() && !shortcuts_[layer].lattices;
    return sum.pairs().cheapest(queries) == Engine::tiles &&
           (!lattices_remain || sum.pairs().cheapest_cost(queries) < 1e5);
  }

  /// For finite queries. Images are judged by what they add to the density, so the totals are first put in its units.
  void add_at_images(std::size_t layer, const Queries& queries, const Totals& totals) const {
    const double shift = totals.log_factor - mixture_.layers()[layer].log_factor;
    const auto move_by = [&](double step) {
      for (std::size_t i = 0; step != 0 && i < totals.logs.size(); ++i) totals.logs[i] += step;
    };
    move_by(-shift);
    // Each pass may spend the floor again.
    add_densities(layer, queries,
                  {totals.logs, totals.log_factor - shift, totals.log_floor - shift - 3 * std::numbers::ln2});
    move_by(shift);
  }

  void add_densities(std::size_t layer, const Queries& queries, const Totals& totals) const {
    const KernelSum& sum = mixture_.layers()[layer].sum;
    if (images_.axes().size() > 1) return ImageBatches(sum, domain_, images_, queries, totals, log_share_).add();
    const Images::Axis& axis = images_.axes().front();
    const Kernel& kernel = sum.geometry().kernel();
    const bool has_line = axis.extent.is_closed() && queries.points.dims() > 1 && kernel.custom() == nullptr &&
                          kernel.support() == infinity;
    const Buffer<double> before(totals.logs.begin(), has_line ? totals.logs.end() : totals.logs.begin());
    sum.add(queries, totals);
    if (ExponentialImages::applies(sum.geometry(), domain_[0])) return add_exponential_images(layer, queries, totals);
    FarTotals far;
    if (has_line) far = sum_far_points(sum, queries, totals, before);
    AxisSweep(sum, images_, queries, totals, log_share_).add();
    for (const auto& [id, total] : far) totals.logs[id] = total;
    const Sample& rows = sum.geometry().sample();
    for (std::size_t i = 0; i < totals.logs.size() && !images_.far_field().heights.empty(); ++i) {
      const RowIndex row = queries.left_out.empty() ? no_row : queries.left_out[i];
      const double share = row == no_row ? 1 : rows.mass_without(row) / rows.total_mass();
      totals.logs[i] = log_add(totals.logs[i], std::log(share * images_.far_field().heights[layer]));
    }
  }

  /// Returns the new totals of the queries that are so faint that an ImageLine costs less than a pass for each image.
  /// Their running totals become so large that no image matters to them.
  FarTotals sum_far_points(const KernelSum& sum, const Queries& queries, const Totals& totals,
                           std::span<const double> before) const {
    const Images::Axis& axis = images_.axes().front();
    const double passes =
        std::clamp(ImageLine::cost(sum.geometry()) / sum.pairs().far_query_cost(), 16.0, Domain::max_images / 2.0);
    const double gap = std::max(passes / 2 * axis.extent.width() * axis.unit, 3 * sum.pairs().reach());
    FarTotals far;
    const double log_tail = images_.log_tail(gap * gap);
    const double faint = log_tail + images_.log_peak() - log_share_;
    if (totals.log_floor >= faint || images_.log_least() + log_share_ >= log_tail) return far;
    for (RowIndex i = 0; i < totals.logs.size(); ++i) {
      if (totals.logs[i] < faint) far.emplace_back(i, before[i]);
    }
    const ImageLine line(sum.geometry(), axis.extent, axis.index);
    parallel_for(far.size(), ImageLine::cost(sum.geometry()) * static_cast<double>(far.size()),
                 [&](std::size_t task, std::size_t) {
                   const RowIndex id = far[task].first;
                   const double log_sum =
                       line.log_sum(queries.points[id], queries.left_out.empty() ? no_row : queries.left_out[id]);
                   far[task].second = log_add(far[task].second, log_sum + totals.log_factor);
                   totals.logs[id] = images_.log_peak() - log_share_ + 100;
                 });
    return far;
  }

  const Mixture& mixture_;
  const Domain& domain_;
  Images images_;
  double log_share_;
  std::deque<Shortcuts> shortcuts_;  ///< Per layer.
};

}  // namespace parzen::detail
