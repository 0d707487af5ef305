// The mass of a box under any kernel and matrix, by randomised quasi-Monte Carlo over directions.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <numeric>
#include <span>
#include <vector>

#include "parzen/detail/distribution/interval.hpp"
#include "parzen/detail/distribution/random_stream.hpp"
#include "parzen/kde.hpp"

namespace parzen::detail {

/// One side of a box: an axis that it restricts.
struct Side {
  std::size_t axis;
  Interval interval;
};

/// A line through a kernel's centre meets a box in a segment, whose mass the radial law gives exactly. That is averaged
/// over directions from a Halton sequence. Each group of centres shifts the sequence at random, in several independent
/// runs, whose spread measures the error.
class RaySum {
 public:
  /// A point of the kernel is `bandwidth`'s factor times u, and side i restricts its row rows[i].
  /// `law` is that of the kernel in the bandwidth's dimensions.
  RaySum(const Kde& kde, std::span<const Side> sides, const Bandwidth& bandwidth, std::vector<std::size_t> rows,
         const RadialLaw& law, double atol)
      : kde_(kde), sides_(sides), bandwidth_(bandwidth), rows_(std::move(rows)), law_(law), atol_(atol) {
    const Sample& centres = kde.mixture().centres();
    const std::vector<double>& scales = kde.options().adaptation.scales;
    const double radii = law.radius_beyond(atol / (kde.kernel().custom() != nullptr ? 100 : 1e4));
    const double widest = scales.empty() ? 1 : *std::max_element(scales.begin(), scales.end());
    std::size_t boxes = 1;
    for (std::size_t i = 0; i < sides.size(); ++i) {
      const std::size_t axis = sides[i].axis;
      reaches_.push_back(radii * axis_reach(kde.kernel(), bandwidth, rows_[i]));
      std::vector<Interval>& images = images_.emplace_back();
      sides[i].interval.for_each_image(
          kde.domain()[axis], centres.low()[axis], centres.high()[axis],
          [&](double gap) { return gap < widest * reaches_[i]; },
          [&](const Interval& image) { images.push_back(image); });
      if ((boxes *= images.size()) > Domain::max_images) refuse_images();
    }
    for (std::size_t number = 2; bases_.size() <= bandwidth.dims(); ++number) {
      if (std::none_of(bases_.begin(), bases_.end(), [&](std::size_t base) { return number % base == 0; })) {
        bases_.push_back(number);
      }
    }
  }

  /// Doubles the directions until four standard errors are within atol.
  double mass() const {
    const Sums census = pass(0, 0);
    const double whole = census.whole / kde_.mixture().centres().total_mass();
    if (census.cut_kernels == 0) return whole;
    std::size_t done = 0;
    std::size_t directions = 2;
    while (directions < 2048 && static_cast<double>(directions * runs) * census.cut_kernels < 2e5) directions *= 2;
    // The runs may all miss a narrow range of directions and agree, so a single direction must not weigh too much.
    const double least = 3 * census.heaviest_group / (kde_.mixture().centres().total_mass() * runs * atol_);
    while (static_cast<double>(directions) < least) directions *= 2;
    for (std::array<double, runs> totals{};; done = std::exchange(directions, 2 * directions)) {
      if (static_cast<double>(directions * runs) * (census.cut_kernels + group) > 1e10) {
        throw std::invalid_argument("atol " + text(atol_) + " needs over 1e10 steps for this box; pass a larger one");
      }
      const Sums sums = pass(done, directions);
      for (std::size_t run = 0; run < runs; ++run) totals[run] += sums.cut[run];
      const double unit = 1 / (static_cast<double>(directions) * kde_.mixture().centres().total_mass());
      const double mean = std::accumulate(totals.begin(), totals.end(), 0.0) / runs;
      double squares = 0;
      for (const double total : totals) squares += (total - mean) * (total - mean);
      if (4 * unit * std::sqrt(squares / (runs * (runs - 1))) <= atol_) return std::min(whole + unit * mean, 1.0);
    }
  }

 private:
  static constexpr std::size_t runs = 16;
  static constexpr std::size_t group = 32;

  struct Sums {
    double whole = 0;        ///< The mass of the kernels that lie within the box.
    double cut_kernels = 0;  ///< The number of those that its faces cut.
    double heaviest_group = 0;
    std::array<double, runs> cut{};
  };

  Sums pass(std::size_t first_direction, std::size_t end_direction) const {
    const std::size_t n = kde_.sample().size();
    const std::size_t chunk = group * (1 + n / 65536);
    std::vector<Sums> parts(ceil_div(n, chunk));
    const auto each = static_cast<double>(10 + 20 * runs * (end_direction - first_direction));
    parallel_ranges(n, chunk, each, [&](std::size_t begin, std::size_t end) {
      Sums sums;
      std::vector<double> terms;
      std::vector<double> ends(2 * sides_.size());
      for (std::size_t first = begin; first < end; first += group) {
        terms.clear();
        double mass = 0;
        for (std::size_t row = first; row < std::min(end, first + group); ++row) {
          const std::size_t before = terms.size();
          classify(row, 0, true, ends, terms, sums);
          if (terms.size() > before) mass += terms[before];
        }
        sums.heaviest_group = std::max(sums.heaviest_group, mass);
        if (!terms.empty()) trace(first, terms, first_direction, end_direction, sums);
      }
      parts[begin / chunk] = sums;
    });
    Sums total;
    for (const Sums& part : parts) {
      total.whole += part.whole;
      total.heaviest_group = std::max(total.heaviest_group, part.heaviest_group);
      total.cut_kernels += part.cut_kernels;
      for (std::size_t run = 0; run < runs; ++run) total.cut[run] += part.cut[run];
    }
    return total;
  }

  /// For each image of the box that cuts the row's kernel, appends the mass and the box's ends seen from the centre.
  // NOLINTNEXTLINE(misc-no-recursion)
  void classify(std::size_t row, std::size_t side, bool is_whole, std::vector<double>& ends, std::vector<double>& terms,
                Sums& sums) const {
    const Sample& centres = kde_.mixture().centres();
    if (side == sides_.size()) {
      (is_whole ? sums.whole : sums.cut_kernels) += is_whole ? centres.mass(row) : 1;
      if (is_whole) return;
      terms.push_back(centres.mass(row));
      terms.insert(terms.end(), ends.begin(), ends.end());
      return;
    }
    const double centre = centres.points()[row][sides_[side].axis];
    const double scale = kde_.scale(row);
    for (const Interval& image : images_[side]) {
      const double gap = image.gap(centre, centre) / scale;
      if (gap >= reaches_[side]) continue;
      ends[2 * side] = (image.low - centre) / scale;
      ends[2 * side + 1] = (image.high - centre) / scale;
      classify(row, side + 1, is_whole && -gap >= reaches_[side], ends, terms, sums);
    }
  }

  void trace(std::size_t stream, std::span<const double> terms, std::size_t first, std::size_t end, Sums& sums) const {
    RandomStream random(0, stream);
    std::vector<double> shifts(bases_.size());
    std::vector<double> u(bases_.size());
    std::vector<double> rates(sides_.size());
    for (std::size_t run = 0; run < runs && first < end; ++run) {
      for (double& shift : shifts) shift = random.uniform();
      for (std::size_t index = first; index < end; ++index) {
        direction(index, shifts, u);
        for (std::size_t i = 0; i < rates.size(); ++i) {
          double slope = 0;
          for (std::size_t j = 0; j <= rows_[i]; ++j) slope += bandwidth_.factor(rows_[i], j) * u[j];
          rates[i] = 1 / (slope != 0 ? slope : 1e-300);
        }
        sums.cut[run] += line_mass(terms, rates);
        if (index % 64 == 0) checkpoint();
      }
    }
  }

  /// A point of radius 1, spread as the kernel's points of that radius are.
  void direction(std::size_t index, std::span<const double> shifts, std::span<double> u) const {
    for (std::size_t j = 0; j < u.size(); ++j) {
      double place = 1;
      u[j] = shifts[j];
      for (std::size_t rest = index; rest > 0; rest /= bases_[j]) {
        u[j] += static_cast<double>(rest % bases_[j]) * (place /= static_cast<double>(bases_[j]));
      }
      u[j] -= std::floor(u[j]);
    }
    const std::size_t d = bandwidth_.dims();
    const bool is_box = kde_.kernel().shape() == Shape::box;
    for (std::size_t j = 0; j < d && !is_box; j += 2) {
      const double angle = (j == 0 ? 1 : 2) * std::numbers::pi * u[j];  // a line serves its opposite too
      const double radius = std::sqrt(-std::log1p(-u[j + 1]) + 1e-200);
      u[j] = radius * std::cos(angle);
      u[j + 1] = radius * std::sin(angle);
    }
    double r2 = 0;
    for (std::size_t j = 0; j < d; ++j) {
      if (is_box) u[j] -= 0.5;
      r2 = is_box ? std::max(r2, 4 * u[j] * u[j]) : r2 + u[j] * u[j];
    }
    for (std::size_t j = 0; j < d; ++j) u[j] /= std::sqrt(r2);
  }

  double line_mass(std::span<const double> terms, std::span<const double> rates) const {
    const auto below = [&](double t) { return t < 0 ? law_.tail(-t) : 1 - law_.tail(t); };
    double sum = 0;
    for (std::size_t at = 0; at < terms.size(); at += 1 + 2 * rates.size()) {
      double enters = -infinity;
      double leaves = infinity;
      for (std::size_t i = 0; i < rates.size(); ++i) {
        const double low = terms[at + 1 + 2 * i] * rates[i];
        const double high = terms[at + 2 + 2 * i] * rates[i];
        enters = std::max(enters, std::min(low, high));
        leaves = std::min(leaves, std::max(low, high));
      }
      if (enters >= leaves) continue;
      sum += terms[at] * (enters > 0 ? law_.tail(enters) - law_.tail(leaves) : below(leaves) - below(enters));
    }
    return sum;
  }

  const Kde& kde_;
  std::span<const Side> sides_;
  const Bandwidth& bandwidth_;
  std::vector<std::size_t> rows_;
  const RadialLaw& law_;
  double atol_;
  std::vector<double> reaches_;  ///< Per side, how far an unscaled kernel reaches.
  std::vector<std::vector<Interval>> images_;
  std::vector<std::size_t> bases_;
};

}  // namespace parzen::detail
