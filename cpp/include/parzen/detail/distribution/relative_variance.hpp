// The variance of a kernel estimate between samples, over the estimate's square.
#pragma once

#include <algorithm>
#include <cmath>
#include <deque>
#include <numbers>
#include <numeric>
#include <optional>
#include <span>
#include <stdexcept>
#include <utility>
#include <vector>

#include "parzen/detail/columns.hpp"
#include "parzen/detail/distribution/image_values.hpp"
#include "parzen/kde.hpp"

namespace parzen::detail {

/// The estimate is a weighted mean of kernel values K_i, each summed over the point's images, so its variance is the
/// sum of p_i^2 (K_i - f)^2 for weights p_i that add up to 1. Expanded, that is two densities and a sum of squares.
/// Where they cancel they are taken again more precisely, if that pays. Points where they still cancel visit every
/// source.
class RelativeVariance {
 public:
  /// `logs` are the log-densities at the points, which lie in the domain unless their density is zero.
  RelativeVariance(const Kde& kde, Points points, std::span<const double> logs)
      : kde_(kde),
        d_(kde.dims()),
        points_(points),
        logs_(logs),
        log_share_(std::log(tolerance() / 8)),
        log_unevenness_(std::log(kde.sample().count() / kde.mixture().centres().effective_size())) {}

  /// The variance over the density's square, wherever that is positive.
  std::vector<double> values() const {  // NOLINT(misc-no-recursion)
    const std::vector<double> squares = mean_squares();
    const std::vector<double> reweighted = logs_with_squared_weights();
    const double share = 1 / kde_.mixture().centres().effective_size();
    std::vector<double> result(points_.size(), 0.0);
    const double least_part = 1e4 * std::max(kde_.options().rtol, fine_rtol);
    const double log_faint = log_density_of_lightest_rows();
    std::vector<RowIndex> hard;
    std::vector<RowIndex> cancelled;
    for (RowIndex i = 0; i < result.size(); ++i) {
      if (!(logs_[i] > -infinity)) continue;
      result[i] = squares[i] + share * (reweighted.empty() ? -1 : 1 - 2 * std::exp(reweighted[i] - logs_[i]));
      if (!(squares[i] > 0 && squares[i] < infinity) || logs_[i] < log_faint) {
        hard.push_back(i);
      } else if (!(result[i] > least_part * squares[i])) {
        cancelled.push_back(i);
      }
    }
    if (cancelled.size() > 16 && kde_.sample().size() > 1024 && kde_.options().rtol > fine_rtol) {
      refine(cancelled, result);
    } else {
      hard.insert(hard.end(), cancelled.begin(), cancelled.end());
    }
    if (!hard.empty()) visit_every_source(hard, result);
    return result;
  }

 private:
  static constexpr double fine_rtol = 1e-9;

  struct Pair {
    std::size_t point;
    double distance2, log_count;
  };
  /// Of a run of points.
  struct Pairs {
    std::vector<Pair> pairs;
    std::vector<double> midpoints;
    std::vector<RowIndex> unpaired;
  };

  double tolerance() const { return std::max(kde_.options().rtol, 1e-16); }

  void refine(std::span<const RowIndex> ids, std::span<double> result) const {  // NOLINT(misc-no-recursion)
    std::vector<double> some;
    for (const std::size_t i : ids) some.insert(some.end(), points_[i], points_[i + 1]);
    const Kde fine = kde_.with_rtol(fine_rtol);
    const std::vector<double> logs = fine.logpdf(Points(some, d_));
    const std::vector<double> found = RelativeVariance(fine, Points(some, d_), logs).values();
    for (std::size_t j = 0; j < ids.size(); ++j) result[ids[j]] = found[j];
  }

  /// Writes the point and its images that matter.
  Points images_of(std::size_t i, std::vector<double>& images) const {
    if (kde_.image_sum() == nullptr) return points_.rows(i, i + 1);
    const Images& known = kde_.image_sum()->images();
    if (!known.may_matter(points_[i], logs_[i] + log_share_)) return points_.rows(i, i + 1);
    thread_local std::vector<double> point;
    point.assign(points_[i], points_[i + 1]);
    images = point;
    known.for_each(point.data(), logs_[i] + log_share_, log_share_, [&] {
      for (const double x : point) images.push_back(x);
    });
    return Points(images, d_);
  }

  /// The square of a weight under 1e-150 is rounded up. Such rows can matter only where the density is under this.
  double log_density_of_lightest_rows() const {
    const std::span<const double> masses = kde_.mixture().centres().masses();
    if (masses.empty() || *std::min_element(masses.begin(), masses.end()) > 1e-130) return -infinity;
    const Layer& narrowest = kde_.mixture().layers().front();
    return narrowest.log_factor - std::log(narrowest.sum.geometry().sample().weight_scale()) - 250;
  }

  /// What the images that are never listed add to each source's kernel in a layer.
  double far_value(std::size_t layer) const {
    if (kde_.image_sum() == nullptr || kde_.image_sum()->images().far_field().heights.empty()) return 0;
    const Layer& rows = kde_.mixture().layers()[layer];
    return kde_.image_sum()->images().far_field().heights[layer] * std::exp(-rows.log_factor) /
           rows.sum.geometry().sample().total_mass();
  }

  /// No row may round to absent, or the rows would no longer match their scales.
  static Sample with_squared_weights(const Sample& sample) {
    std::vector<double> weights = weights_of(sample);
    if (weights.empty()) return sample;
    for (double& weight : weights) weight = std::max(weight * weight, 1e-300);
    return Sample::owning({sample.points()[0], sample.points()[sample.size()]}, sample.dims(), weights,
                          repeats_of(sample));
  }

  /// Nothing where the weights are equal.
  std::vector<double> logs_with_squared_weights() const {
    const Sample& centres = kde_.mixture().centres();
    if (centres.total_mass() == centres.count()) return {};
    KdeOptions options = kde_.options();
    options.adaptation.factors.resize(centres.size());
    for (std::size_t i = 0; i < centres.size(); ++i) {
      options.adaptation.factors[i] = std::max(centres.weight(i) / kde_.sample().weight(i) * centres.weight(i), 1e-300);
    }
    return Kde(kde_.sample(), kde_.bandwidth(), std::move(options)).logpdf(points_);
  }

  /// A kernel that the engines sum quickly and that is proportional to the square of the estimate's, and the multiple
  /// of the bandwidth at which it is.
  std::optional<std::pair<Kernel, double>> squared_kernel() const {
    const Kernel& kernel = kde_.kernel();
    if (kernel.shape() == Shape::gaussian) return std::pair(kernel, std::numbers::sqrt2 / 2);
    if (kernel.shape() == Shape::exponential) return std::pair(kernel, 0.5);
    if (kernel.shape() == Shape::box || kernel.shape() == Shape::tophat) return std::pair(kernel, 1.0);
    if (kernel.shape() == Shape::epanechnikov) return std::pair(Kernel(Shape::biweight), 1.0);
    if (kernel.custom() == nullptr) return std::nullopt;
    const double log_height = kernel.log_roughness(d_) + kernel.log_volume(d_);
    const auto square = [kernel, log_height](std::span<double> radii) {
      log_profile(kernel, radii);
      for (double& value : radii) value = std::exp(2 * (value - log_height));
    };
    return std::pair(Kernel::radial_batch(square, kernel.custom()->thread_safe()), 1.0);
  }

  double distance2(const double* a, const double* b) const {
    const Bandwidth& bandwidth = kde_.bandwidth();
    double sum = 0;
    for (std::size_t i = 0; i < d_; ++i) {
      double u = 0;
      for (std::size_t j = bandwidth.is_diagonal() ? i : 0; j <= i; ++j)
        u += bandwidth.inverse_factor(i, j) * (a[j] - b[j]);
      sum += u * u;
    }
    return sum;
  }

  /// The sum of p_i^2 K_i^2 over f^2.
  std::vector<double> mean_squares() const {
    std::vector<double> squares(points_.size(), 0.0);
    const std::vector<Pairs> parts = pair_images();
    add_paired_squares(parts, squares);
    std::vector<RowIndex> unpaired;
    for (const Pairs& part : parts) unpaired.insert(unpaired.end(), part.unpaired.begin(), part.unpaired.end());
    if (!unpaired.empty()) add_unpaired_squares(unpaired, squares);
    return squares;
  }

  /// The product of Gaussians at two images is the squared Gaussian at their midpoint, times a factor that depends on
  /// their distance alone. For other kernels only a point without images has such a form.
  std::vector<Pairs> pair_images() const {
    const bool has_lattices = kde_.mixture().layers().front().sum.has_lattices();
    const bool is_gaussian = kde_.kernel().shape() == Shape::gaussian;
    const std::size_t most_images =
        is_gaussian ? (has_lattices ? 24 : (has_short_axis() ? 1 : 3)) : (squared_kernel() ? 1 : 0);
    const double rate = pair_rate(kde_.mixture().layers().back());
    constexpr std::size_t chunk = 512;
    std::vector<Pairs> parts(ceil_div(points_.size(), chunk));
    parallel_ranges(points_.size(), chunk, 20, [&](std::size_t begin, std::size_t end) {
      Pairs& part = parts[begin / chunk];
      std::vector<double> scratch;
      for (std::size_t i = begin; i < end; ++i) {
        const Points images = logs_[i] > -infinity ? images_of(i, scratch) : Points();
        if (images.size() > most_images) part.unpaired.push_back(static_cast<RowIndex>(i));
        if (images.size() <= most_images) add_pairs(i, images, rate, part);
      }
    });
    return parts;
  }

  /// Passes over the pairs that add a negligible share to the least that the sum of squares can be.
  void add_pairs(std::size_t point, Points images, double rate, Pairs& part) const {
    for (std::size_t a = 0; a < images.size(); ++a) {
      for (std::size_t b = 0; b <= a; ++b) {
        const double gap2 = a == b ? 0 : distance2(images[a], images[b]);
        const std::size_t at = part.midpoints.size();
        for (std::size_t k = 0; k < d_; ++k) part.midpoints.push_back(images[a][k] + (images[b][k] - images[a][k]) / 2);
        if (a > 0) {
          const Images& known = kde_.image_sum()->images();
          const double log_most = 2 * (known.log_peak() - logs_[point]) - rate * gap2 - known.gap2(&part.midpoints[at]);
          if (log_most + log_unevenness_ < log_share_) {
            part.midpoints.resize(at);
            continue;
          }
        }
        part.pairs.push_back({point, gap2, a == b ? 0 : std::numbers::ln2});
      }
    }
  }

  /// What a squared distance between two images is multiplied by in the exponent of their factor.
  double pair_rate(const Layer& layer) const {
    return std::pow(kde_.bandwidth().per_axis()[0] / layer.sum.geometry().bandwidth().per_axis()[0], 2) / 4;
  }

  void add_paired_squares(const std::vector<Pairs>& parts, std::span<double> squares) const {
    Buffer<double> midpoints;
    std::vector<std::size_t> starts{0};
    for (const Pairs& part : parts) starts.push_back(starts.back() + part.pairs.size());
    midpoints.reserve(starts.back() * d_);
    for (const Pairs& part : parts) midpoints.insert(midpoints.end(), part.midpoints.begin(), part.midpoints.end());
    const auto square = squared_kernel();
    if (!square || midpoints.empty()) return;
    Buffer<double> terms(starts.back());
    // Each term starts from a small part of the least that the sum can be, which spares it its own far tail.
    const double loan = kde_.image_sum() != nullptr ? 1 / (64 * kde_.sample().count()) : 0;
    const double log_loan = std::log(loan);
    for (const Layer& layer : kde_.mixture().layers()) {
      const Geometry& geometry = layer.sum.geometry();
      const Layer squared(with_squared_weights(geometry.sample()), geometry.bandwidth().scaled(square->second),
                          square->first, kde_.options().rtol, Engine::automatic, 1);
      const double log_factor = 2 * std::log(layer.share) - std::log(geometry.sample().effective_size()) +
                                kde_.kernel().log_roughness(d_) - geometry.bandwidth().log_det();
      const double rate = pair_rate(layer);
      const auto log_weight = [&](const Pair& pair) {
        return log_factor + pair.log_count - rate * pair.distance2 - 2 * logs_[pair.point];
      };
      const auto for_each_part = [&](const auto& body) {
        parallel_for(parts.size(), 4 * static_cast<double>(terms.size()),
                     [&](std::size_t task, std::size_t) { body(parts[task].pairs, terms.data() + starts[task]); });
      };
      for_each_part([&](const std::vector<Pair>& pairs, double* term) {
        for (std::size_t j = 0; j < pairs.size(); ++j) term[j] = log_loan - log_weight(pairs[j]);
      });
      squared.sum.add({Points(midpoints, d_)}, {terms, squared.log_factor});
      for_each_part([&](const std::vector<Pair>& pairs, double* term) {
        for (std::size_t j = 0; j < pairs.size(); ++j) term[j] += log_weight(pairs[j]);
        dispatch([&](auto isa) { exponentiate(isa, term, pairs.size()); });
        for (std::size_t j = 0; j < pairs.size(); ++j) squares[pairs[j].point] += term[j] - loan;
      });
    }
  }

  /// Calls body(point, images) in parallel, for points that each cost about this many nanoseconds.
  template <class Body>
  void for_each_point(std::span<const RowIndex> ids, double each, const Body& body) const {
    const RadialProfile* custom = kde_.kernel().custom();
    const bool serial = custom != nullptr && !custom->thread_safe();
    parallel_ranges(ids.size(), chunk_for(each), serial ? 0 : each, [&](std::size_t begin, std::size_t end) {
      std::vector<double> scratch;
      for (std::size_t i = begin; i < end; ++i) body(ids[i], images_of(ids[i], scratch));
    });
  }

  bool has_short_axis(std::size_t layer = 0) const {
    if (kde_.image_sum() == nullptr || kde_.image_sum()->images().axes().size() > 1) return false;
    const Images::Axis& axis = kde_.image_sum()->images().axes().front();
    return ShortAxis::may_apply(kde_.mixture().layers()[layer].sum.geometry(), axis.extent, axis.index);
  }

  /// The sum of squares is at least 1 / n, so a kernel that adds the tolerance over n to the density is negligible.
  void add_unpaired_squares(std::span<RowIndex> ids, std::span<double> squares) const {
    const double log_least = std::log(tolerance() / 8 / kde_.sample().count());
    for (std::size_t index = 0; index < kde_.mixture().layers().size(); ++index) {
      const Layer& layer = kde_.mixture().layers()[index];
      const Sample sample = with_squared_weights(layer.sum.geometry().sample());
      const std::span<RowIndex> rest =
          d_ > 1 && has_short_axis(index) ? add_squares_by_rule(layer, sample, ids, squares) : ids;
      if (rest.empty()) continue;
      const SquareSum sum(sample, layer.sum.geometry().bandwidth(), kde_.kernel(), tolerance());
      for_each_point(rest, layer.sum.pairs().tree_cost().per_query, [&](std::size_t i, Points images) {
        squares[i] += sum.at(images, far_value(index), logs_[i] - layer.log_factor, log_least);
      });
    }
  }

  /// Returns the points that the rule does not suit.
  std::span<RowIndex> add_squares_by_rule(const Layer& layer, const Sample& sample, std::span<RowIndex> ids,
                                          std::span<double> squares) const {
    const Images::Axis& axis = kde_.image_sum()->images().axes().front();
    const KernelSum sum(sample, layer.sum.geometry().bandwidth(), kde_.kernel(), kde_.options().rtol);
    Buffer<double> logs(points_.size(), -infinity);
    const std::span<RowIndex> rest =
        ImageRule::add_sums(sum, ShortAxis(sum, axis.extent, axis.index), {points_}, ids,
                            static_cast<double>(ids.size()), {logs, 2 * layer.log_factor}, true);
    for (const RowIndex i : ids.first(ids.size() - rest.size())) squares[i] += std::exp(logs[i] - 2 * logs_[i]);
    return rest;
  }

  void visit_every_source(std::span<const RowIndex> ids, std::span<double> result) const {
    std::deque<TileList> tiles;
    for (const Layer& layer : kde_.mixture().layers()) tiles.emplace_back(layer.sum.geometry());
    for_each_point(ids, 5 * static_cast<double>(kde_.sample().size()),
                   [&](std::size_t i, Points images) { result[i] = by_source(tiles, images, logs_[i]); });
  }

  double by_source(const std::deque<TileList>& tiles, Points images, double log_density) const {
    const std::deque<Layer>& layers = kde_.mixture().layers();
    std::vector<std::size_t> all(images.size());
    std::iota(all.begin(), all.end(), std::size_t{0});
    Buffer<double> kernels;  // over f, and times the layer's factor
    kernels.reserve(kde_.sample().size());
    for (std::size_t layer = 0; layer < layers.size(); ++layer) {
      ImageValues values(layers[layer].sum.geometry(), images, far_value(layer),
                         log_density - layers[layer].log_factor);
      for (const Tile& tile : tiles[layer].tiles()) {
        const double* found = values.at(tile, all);
        kernels.insert(kernels.end(), found, found + tile.size());
        if (tile.members().front() % (64 * tile_capacity) == 0) checkpoint();
      }
    }
    const auto for_each_row = [&](const auto& body) {
      const double* kernel = kernels.data();
      for (const Layer& layer : layers) {
        const Sample& rows = layer.sum.geometry().sample();
        const double unit = layer.share / rows.total_mass();
        for (std::size_t j = 0; j < rows.size(); ++j)
          body(rows.weight(j) * *kernel++, unit * rows.weight(j), rows.repeat(j));
      }
    };
    double mean = 0;
    double variance = 0;
    for_each_row([&](double part, double, double copies) { mean += copies * part; });
    for_each_row(
        [&](double part, double p, double copies) { variance += copies * (part - p * mean) * (part - p * mean); });
    return variance;
  }

  const Kde& kde_;
  std::size_t d_;
  Points points_;
  std::span<const double> logs_;
  double log_share_;       ///< Of the density, that the images which are passed over may add.
  double log_unevenness_;  ///< The sum of p_i^2 over the least that it could be.
};

}  // namespace parzen::detail
