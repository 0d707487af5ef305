// The mass of a box under any kernel and matrix, by randomised quasi-Monte Carlo.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <span>
#include <utility>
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

/// Independent runs, whose spread measures the error.
inline constexpr std::size_t box_runs = 16;

/// What one pass asks of a group of kernels.
struct BoxTask {
  /// For each box that cuts a kernel: its mass, then each side's low and high end, from its centre and over its scale.
  std::span<const double> terms;
  std::size_t first, end;  ///< The steps of the sequence. Each is zero or a power of two from 2 on.
  RandomStream random;     ///< The same in every pass, for the shifts.
};

/// Each group of Integrand::group centres shifts a quasi-random sequence at random, once for each run.
/// `integrand.add(task, sums, scratch)` adds, for each run, an estimate of the terms' mass in the box at each step.
template <class Integrand>
class BoxIntegral {
 public:
  /// `law` is that of the kernel over the axes that the integrand spans.
  BoxIntegral(const Kde& kde, std::span<const Side> sides, Integrand integrand, const RadialLaw& law, double atol)
      : kde_(kde), sides_(sides), integrand_(std::move(integrand)), atol_(atol) {
    const Sample& centres = kde.mixture().centres();
    const std::vector<double>& scales = kde.options().adaptation.scales;
    const double radii = law.radius_beyond(atol / (kde.kernel().custom() != nullptr ? 100 : 1e4));
    const double widest = scales.empty() ? 1 : *std::max_element(scales.begin(), scales.end());
    std::size_t boxes = 1;
    for (std::size_t i = 0; i < sides.size(); ++i) {
      const std::size_t axis = sides[i].axis;
      reaches_.push_back(radii * axis_reach(kde.kernel(), kde.bandwidth(), axis));
      std::vector<Interval>& images = images_.emplace_back();
      sides[i].interval.for_each_image(
          kde.domain()[axis], centres.low()[axis], centres.high()[axis],
          [&](double gap) { return gap < widest * reaches_[i]; },
          [&](const Interval& image) { images.push_back(image); });
      if ((boxes *= images.size()) > Domain::max_images) refuse_images();
    }
  }

  /// Doubles the steps until four standard errors are within atol.
  double mass() const {
    const Sums census = pass(0, 0);
    const double whole = census.whole / kde_.mixture().centres().total_mass();
    if (census.cut_kernels == 0) return whole;
    std::size_t done = 0;
    std::size_t steps = 2;
    while (steps < 2048 && static_cast<double>(steps * runs) * census.cut_kernels < 2e5) steps *= 2;
    // The runs may all miss a narrow region and agree, so a single step must not weigh too much.
    const double least = 3 * census.heaviest_group / (kde_.mixture().centres().total_mass() * runs * atol_);
    while (static_cast<double>(steps) < least) steps *= 2;
    for (std::array<double, runs> totals{};; done = std::exchange(steps, 2 * steps)) {
      if (static_cast<double>(steps * runs) * (census.cut_kernels + group) > 1e10) {
        throw std::invalid_argument("atol " + text(atol_) + " needs over 1e10 steps for this box; pass a larger one");
      }
      const Sums sums = pass(done, steps);
      for (std::size_t run = 0; run < runs; ++run) totals[run] += sums.cut[run];
      const double unit = 1 / (static_cast<double>(steps) * kde_.mixture().centres().total_mass());
      const double mean = std::accumulate(totals.begin(), totals.end(), 0.0) / runs;
      double squares = 0;
      for (const double total : totals) squares += (total - mean) * (total - mean);
      if (4 * unit * std::sqrt(squares / (runs * (runs - 1))) <= atol_) return std::min(whole + unit * mean, 1.0);
    }
  }

 private:
  static constexpr std::size_t runs = box_runs;
  static constexpr std::size_t group = Integrand::group;

  struct Sums {
    double whole = 0;        ///< The mass of the kernels that lie within the box.
    double cut_kernels = 0;  ///< The number of those that its faces cut.
    double heaviest_group = 0;
    std::array<double, runs> cut{};
  };

  Sums pass(std::size_t first_step, std::size_t end_step) const {
    const std::size_t n = kde_.sample().size();
    const std::size_t chunk = group * (1 + n / (256 * group));
    std::vector<Sums> parts(ceil_div(n, chunk));
    const auto each = static_cast<double>(10 + 20 * runs * (end_step - first_step));
    parallel_ranges(n, chunk, each, [&](std::size_t begin, std::size_t end) {
      Sums sums;
      typename Integrand::Scratch scratch;
      std::vector<double> terms;
      std::vector<double> ends(2 * sides_.size());
      for (std::size_t first = begin; first < end; first += group) {
        if (first > begin && (first - begin) % 256 == 0) checkpoint();
        terms.clear();
        double mass = 0;
        for (std::size_t row = first; row < std::min(end, first + group); ++row) {
          const std::size_t before = terms.size();
          classify(row, 0, true, ends, terms, sums);
          if (terms.size() > before) mass += terms[before];
        }
        sums.heaviest_group = std::max(sums.heaviest_group, mass);
        if (!terms.empty() && end_step > 0)
          integrand_.add({terms, first_step, end_step, {0, first}}, sums.cut, scratch);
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

  const Kde& kde_;
  std::span<const Side> sides_;
  Integrand integrand_;
  double atol_;
  std::vector<double> reaches_;  ///< Per side, how far an unscaled kernel reaches.
  std::vector<std::vector<Interval>> images_;
};

}  // namespace parzen::detail
