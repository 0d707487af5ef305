// "auto" in two or more dimensions: a guarded leave-one-out likelihood, with a prior on the kernel's shape.
#pragma once

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>
#include <vector>

#include "parzen/detail/select/covariance.hpp"
#include "parzen/detail/select/cross_validation.hpp"

namespace parzen::detail {

/// A leave-one-out fold whose sources include their nearest images in the domain's ends.
struct MirroredFold {
  Fold fold;
  std::vector<RowIndex> copies_end;

  /// Images lie within `reaches` of the ends. Corners get theirs only where few axes are limited.
  static MirroredFold of(const Sample& sample, const Domain& domain, std::span<const double> reaches) {
    MirroredFold result{Fold::leave_one_out(sample), {}};
    if (!domain.is_limited()) return result;
    const std::size_t d = sample.dims();
    const bool has_corners = limited_axes(domain, d) <= 3;
    RowList sources(d);
    for (std::size_t row = 0; row < sample.size(); ++row) {
      std::vector<double> images(sample.points()[row], sample.points()[row + 1]);
      for (std::size_t k = 0; k < d; ++k) {
        const Extent extent = domain[k];
        const int cell = (images[k] - extent.low < extent.high - images[k]) != extent.periodic ? -1 : 1;
        if (std::min(images[k] - extent.low, extent.high - images[k]) > reaches[k] || images.size() >= 8 * d) continue;
        const std::size_t copied = has_corners ? images.size() : d;
        for (std::size_t at = 0; at < copied; ++at)
          images.push_back(at % d == k ? extent.image(images[at], cell) : +images[at]);
      }
      result.fold.left_out[row] = static_cast<RowIndex>(sources.size());
      for (std::size_t at = 0; at < images.size(); at += d)
        sources.add(&images[at], sample.weight(row), sample.repeat(row));
      result.copies_end.push_back(static_cast<RowIndex>(sources.size()));
    }
    result.fold.sources = std::move(sources).sample();
    return result;
  }
};

/// The bandwidth is H = M M^T + diag(floors^2). The shape of M is learnt on a few thousand rows, its scale on a few
/// tens of thousands, and the rest follows from the rate n^(-1 / (d + 4)).
class AutomaticSearch {
 public:
  AutomaticSearch(const Placed& data, double growth)
      : d_(data.sample.dims()),
        domain_(data.domain),
        survey_(data, std::clamp<std::size_t>(4'000'000 / d_, 2048, 32768), growth),
        few_(thinned(survey_.rows(), shape_rows(), 2)),
        floors_(survey_.floors()),
        start_(Square::diagonal(silverman_rule(survey_.spreads(), few_.effective_size()))),
        guard_(survey_, spot_check(few_, 256), bandwidth_from(start_, floors_)),
        mirrored_(MirroredFold::of(few_, domain_, start_.scaled(4).values())) {
    mirrored_.fold = guard_.applied_to(std::move(mirrored_.fold));
  }

  Selection run(std::optional<MatrixShape> shape, bool wants_curve) {
    Square factor = shape == MatrixShape::isotropic ? best_isotropic() : best_shape(shape);
    const Sample& many = survey_.rows();
    const double thinning = many.effective_size() / few_.effective_size();
    const bool by_error = d_ == 2 && !survey_.has_spikes();
    const bool refines = by_error || (many.size() > 2 * few_.size() && limited_axes(domain_, d_) <= 3);
    if (refines) factor = factor.scaled(rate(thinning));
    const Score score = by_error ? smoothed_score(bandwidth_from(factor, floors_)) : likelihood_score(refines);
    Curve curve(each_scale([&](double scale) { return score(bandwidth_from(factor.scaled(scale), floors_)); }));
    const double step = 0.35 / std::sqrt(dims());
    double best = 0;
    if (refines) {
      curve.scan(-step, step, step);
      curve.extend(step, -0.8 - std::log(std::max(thinning, 1.0)) / 4, by_error ? step : 0.5);
      best = curve.vertex(curve.best());
    }
    if (wants_curve) curve.scan(best - 5 * step, best + 5 * step, step);
    const double final_rate = rate(survey_.growth() * (refines ? 1 : thinning));
    const auto bandwidth_at = [&](double place) {
      return bandwidth_from(factor.scaled(final_rate * std::exp(place)), floors_);
    };
    Selection selection{bandwidth_at(best)};
    for (const auto& [place, value] : curve.scores()) {
      selection.candidates.push_back(typical_h(bandwidth_at(place)));
      selection.scores.push_back(value);
    }
    return selection;
  }

 private:
  using Score = std::function<double(const Bandwidth&)>;

  /// Past this a full matrix costs too much, and is hardly ever supported.
  static constexpr std::size_t max_full_dims = 256;

  double dims() const { return static_cast<double>(d_); }
  double size() const { return few_.effective_size(); }
  double rate(double growth) const { return std::pow(growth, -1 / (dims() + 4)); }

  /// All the rows, or else under half, so that scoring the rest is worth a second stage.
  std::size_t shape_rows() const {
    const auto rows = static_cast<double>(survey_.rows().size());
    const double affordable = 3e4 / std::sqrt(dims());
    if (rows <= std::min(2048.0, affordable)) return survey_.rows().size();
    const double wanted = std::clamp(16 * std::sqrt(rows * survey_.growth()), 1400.0, 4096.0);
    return static_cast<std::size_t>(std::min({wanted, affordable, 0.45 * rows}));
  }

  Slope likelihood(const Bandwidth& bandwidth, bool dense) const {
    return GradientPass(mirrored_.fold, mirrored_.copies_end, bandwidth, dense, false).run();
  }

  /// The guarded likelihood, less a penalty on the distance of `factor`'s shape from that of `prior`: the likelihood
  /// of a few more observations that have the prior's shape, at their best scale.
  Slope posterior(const Square& factor, const Square& prior, Freedom freedom) const {
    const Bandwidth bandwidth = bandwidth_from(factor, floors_);
    const bool dense = freedom == Freedom::full || factor.is_dense();
    Slope slope = likelihood(bandwidth, dense);
    const Square free = Square::inverse_factor_of(bandwidth) * factor;
    slope.gradient = free.transposed() * slope.gradient * free;
    if (freedom == Freedom::scale) return slope;
    const Square relative = factor.inverse() * prior;
    const Square spread = relative * relative.transposed();
    const double strength = (1 + 0.5 * dims() * dims()) / size();
    const double mean = spread.trace() / dims();
    for (std::size_t i = 0; i < d_; ++i) {
      slope.score -= strength * (std::log(mean) / 2 - std::log(relative(i, i)));
      for (std::size_t j = dense ? 0 : i; j <= i; ++j)
        slope.gradient.at(i, j) += strength * (spread(i, j) / mean - (i == j ? 1 : 0));
    }
    return slope;
  }

  Summit climb(const Square& start, const Square& prior, Freedom freedom) const {
    const auto slope_at = [&](const Square& factor) {
      for (std::size_t k = 0; k < d_; ++k) {
        double length = 0;
        for (std::size_t j = 0; factor.is_dense() && j < k; ++j) length += std::pow(factor(k, j) / factor(k, k), 2);
        const bool is_sound = length < 1e11 && factor(k, k) > 1e-12 * start(k, k) &&
                              factor(k, k) < std::max(start(k, k), domain_[k].width() / 5);
        if (!is_sound && &factor != &start) return Slope{-infinity, Square(d_, false)};
      }
      return posterior(factor, prior, freedom);
    };
    return ascend(slope_at, start, Chart(freedom, d_), freedom == Freedom::scale ? 0.05 : 0.03, 40);
  }

  /// The guarded likelihood of the few rows, or of some rows under all that the survey kept.
  Score likelihood_score(bool of_many) const {
    if (!of_many) return [this](const Bandwidth& bandwidth) { return likelihood(bandwidth, false).score; };
    const std::size_t queries = d_ == 2 ? survey_.rows().size() : std::clamp<std::size_t>(16384 / d_, 512, 3072);
    return [this, fold = guard_.applied_to(spot_check(survey_.rows(), queries))](const Bandwidth& bandwidth) {
      return fold.score(bandwidth, {.rtol = 1e-4, .domain = domain_});
    };
  }

  /// The score that serves one column, in units of 1 / det L at `typical`. In the plane it finds a scale of smaller
  /// squared error than the likelihood does, which attends to the tails.
  Score smoothed_score(const Bandwidth& typical) const {
    return [this, log_unit = -typical.log_det()](const Bandwidth& bandwidth) {
      const Sample& rows = survey_.rows();
      double score =
          -normal_roughness * normal_roughness * std::exp(-bandwidth.log_det() - log_unit) / rows.effective_size();
      for (const auto [weight, stretch] : {SmoothedTerm::cross(), SmoothedTerm::square()}) {
        const Fold fold{.sources = rows,
                        .queries = rows,
                        .link = Link::density,
                        .weight = weight,
                        .stretch = stretch,
                        .log_unit = log_unit};
        score += fold.score(bandwidth, {.rtol = 1e-5, .domain = domain_});
      }
      return score;
    };
  }

  void raise_floor(std::size_t axis, double floor) { floors_[axis] = std::max(floors_[axis], floor); }

  /// Clusters far apart also look collinear, and their columns' spreads dwarf the detail that each shows alone.
  double width_across_plane(std::size_t axis) const {
    const double spread = survey_.spreads()[axis];
    if (is_rounding_gap(few_.low()[axis], few_.high()[axis])) return 0.02 * spread;
    return std::min(0.02 * spread, 0.5 * Line(few_, axis, spread, domain_[axis]).choose(1).h);
  }

  /// A spike is hidden by the kernel's whole width on its axis, of which correlations with other axes supply a part.
  void relax_floors(const Square& factor, bool is_singular) {
    const Square inverse = factor.inverse().transposed();
    for (std::size_t k = 0; k < d_ && !is_singular; ++k) {
      const auto length = [&](const Square& m) {
        return std::sqrt(std::inner_product(&m.values()[k * d_], &m.values()[k * d_] + d_, &m.values()[k * d_], 0.0));
      };
      floors_[k] /= length(factor) * length(inverse);
      raise_floor(k, survey_.rounding_floors()[k]);
    }
  }

  Square best_isotropic() {
    floors_.assign(d_, *std::max_element(floors_.begin(), floors_.end()));
    const Square start = Square::diagonal(std::vector<double>(d_, typical_h(bandwidth_from(start_))));
    return climb(start, start, Freedom::scale).factor;
  }

  Square best_shape(std::optional<MatrixShape> shape) {
    const bool may_be_full = shape == MatrixShape::full || (!shape && d_ <= max_full_dims);
    if (!may_be_full) return climb(start_, start_, Freedom::diagonal).factor;
    const ShrunkCovariance covariance(few_, survey_);
    // Without a floor, the kernel would flatten into the plane in which such data lie.
    for (std::size_t k = 0; covariance.is_singular() && k < d_; ++k) raise_floor(k, width_across_plane(k));
    const Summit upright = climb(start_, start_, Freedom::diagonal);
    const double correlations = dims() * (dims() - 1) / 2;
    const bool can_learn = shape == MatrixShape::full || size() > 4 * dims();
    if (covariance.factor()) {
      const Square start = covariance.factor()->scaled(start_(0, 0) / survey_.spreads()[0]);
      const std::vector<double> upright_floors = floors_;
      relax_floors(start, covariance.is_singular());
      const Summit tilted = climb(start, start, Freedom::scale);
      if (tilted.score - covariance.optimism() > upright.score) {
        return can_learn ? climb(tilted.factor, start, Freedom::full).factor : tilted.factor;
      }
      floors_ = upright_floors;
    }
    if (!can_learn) return upright.factor;
    const Summit full = climb(upright.factor, start_, Freedom::full);
    const bool is_supported = (full.score - upright.score) * size() > 0.7 * correlations;
    return shape == MatrixShape::full || is_supported ? full.factor : upright.factor;
  }

  std::size_t d_;
  Domain domain_;
  Survey survey_;
  Sample few_;
  std::vector<double> floors_;
  Square start_;
  Guard guard_;
  MirroredFold mirrored_;
};

}  // namespace parzen::detail
