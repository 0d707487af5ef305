// The density on a limited domain: the plain one summed over the images of each point.
#pragma once

#include <algorithm>
#include <atomic>
#include <cmath>
#include <span>
#include <utility>
#include <vector>

#include "parzen/detail/domain/axis_sweep.hpp"
#include "parzen/detail/domain/image_rule.hpp"
#include "parzen/detail/domain/images.hpp"
#include "parzen/detail/domain/product_sum.hpp"

namespace parzen::detail {

/// The points themselves are summed first. Each then lends half of its total to its images, in equal parts, as their
/// running totals. However many they are, the mixture's errors so add up to at most 1.5 times its tolerance.
class ImageSum {
 public:
  /// The share of rtol for the mixture. Images that are passed over take the last quarter.
  static constexpr double mixture_share = 0.5;

  ImageSum(const Mixture& mixture, const Domain& domain, double rtol)
      : mixture_(mixture),
        domain_(domain),
        images_(mixture, domain, std::max(rtol / 8, 1e-13)),
        log_share_(std::log(std::max(rtol / 8, 1e-17))) {}

  const Images& images() const { return images_; }

  /// Fills `logs`, which hold -infinity, with the log-density at each query.
  void evaluate(Queries queries, std::span<double> logs, double log_floor) const {
    Buffer<double> moved;
    queries.points = within_domain(queries.points, moved);
    const Images::Axis& axis = images_.axes().front();
    if (images_.axes().size() == 1 && ImageRule::suits(mixture_, axis.extent, axis.index, logs.size())) {
      return mixture_.add(queries, {logs, 0, log_floor},
                          [&](const KernelSum& sum, const Queries& at, const Totals& to) {
                            ImageRule::add_sums(sum, axis.extent, axis.index, at, to);
                          });
    }
    log_floor -= 3 * std::numbers::ln2;  // each pass may spend it again
    mixture_.add(queries, {logs, 0, log_floor});
    if (images_.axes().size() == 1) return AxisSweep(mixture_, images_, queries, log_floor, log_share_).add(logs);
    const std::size_t chunk = std::max<std::size_t>(256, ceil_div(logs.size(), 32));
    std::vector<Part> parts(ceil_div(logs.size(), chunk));
    for (std::size_t i = 0; i < parts.size(); ++i) {
      parts[i].next = i * chunk;
      parts[i].end = std::min(logs.size(), (i + 1) * chunk);
    }
    while (!parts.empty()) {
      add_batch(parts, queries, logs, log_floor);
      std::erase_if(parts, [](const Part& part) { return part.next == part.end; });
    }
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
  /// A range of queries, and the images of those that are in the current batch.
  struct Part {
    struct Owner {
      RowIndex query, images;
    };
    std::size_t next = 0, end = 0, offset = 0;
    std::vector<Owner> owners;
    std::vector<RowIndex> crowded;  ///< Queries with so many images that a product sum costs less.
    std::vector<double> coordinates;
  };

  static constexpr std::size_t part_capacity = 1 << 17;

  void collect(Part& part, Points points, std::span<const double> logs, double log_floor) const {
    const std::size_t d = points.dims();
    part.owners.clear();
    part.crowded.clear();
    const bool has_product = images_.is_product() && d > max_lattice_dims;
    const std::size_t most = has_product ? std::min(40 * images_.axes().size(), Domain::max_images - 1) : SIZE_MAX;
    part.coordinates.clear();
    std::vector<double> point(d);
    std::size_t i = part.next;
    for (; i < part.end && part.coordinates.size() < part_capacity && part.crowded.size() < 1024; ++i) {
      const double log_error = std::max(logs[i], log_floor) + log_share_;
      if (!images_.may_matter(points[i], log_error)) continue;
      bool finite = true;
      for (std::size_t k = 0; k < d; ++k) finite &= std::isfinite(point[k] = points[i][k]);
      if (!finite) continue;
      RowIndex count = 0;
      const auto list = [&] {
        for (const double x : point) part.coordinates.push_back(x);
        ++count;
      };
      if (!images_.for_each(point.data(), log_error, log_share_, list, most)) {
        part.coordinates.resize(part.coordinates.size() - count * d);
        part.crowded.push_back(static_cast<RowIndex>(i));
      } else if (count > 0) {
        part.owners.push_back({static_cast<RowIndex>(i), count});
      }
    }
    part.next = i;
  }

  void sum_crowded(const std::vector<Part>& parts, const Queries& queries, std::span<double> logs) const {
    std::vector<RowIndex> ids;
    for (const Part& part : parts) ids.insert(ids.end(), part.crowded.begin(), part.crowded.end());
    const double each = 30 * static_cast<double>(mixture_.centres().size() * queries.points.dims());
    parallel_for(ids.size(), each * static_cast<double>(ids.size()), [&](std::size_t task, std::size_t) {
      const RowIndex left_out = queries.left_out.empty() ? no_row : queries.left_out[ids[task]];
      logs[ids[task]] = log_product_sum(mixture_, domain_, queries.points[ids[task]], left_out);
    });
  }

  void add_batch(std::vector<Part>& parts, const Queries& queries, std::span<double> logs, double log_floor) const {
    const std::size_t d = queries.points.dims();
    parallel_for(parts.size(), 10 * static_cast<double>(logs.size()),
                 [&](std::size_t task, std::size_t) { collect(parts[task], queries.points, logs, log_floor); });
    sum_crowded(parts, queries, logs);
    std::size_t size = 0;
    for (Part& part : parts) part.offset = std::exchange(size, size + part.coordinates.size() / d);
    if (size == 0) return;
    Buffer<double> points(size * d);
    Buffer<double> totals(size);
    Buffer<RowIndex> left_out(queries.left_out.empty() ? 0 : size);
    std::vector<RowIndex> most(parts.size(), 1);
    parallel_for(parts.size(), 5 * static_cast<double>(size), [&](std::size_t task, std::size_t) {
      std::size_t at = parts[task].offset;
      std::copy(parts[task].coordinates.begin(), parts[task].coordinates.end(), points.data() + at * d);
      for (const auto [query, images] : parts[task].owners) {
        const double loan = logs[query] - (images == 1 ? std::numbers::ln2 : std::log(2.0 * images));
        for (const std::size_t end = at + images; at < end; ++at) {
          totals[at] = loan;
          if (!left_out.empty()) left_out[at] = queries.left_out[query];
        }
        if (images > most[task]) most[task] = images;
      }
    });
    const double image_floor = log_floor - std::log(std::max(1.0, *std::max_element(most.begin(), most.end()) / 7.0));
    mixture_.add({{points.data(), size, d}, left_out, logs.size()}, {totals, 0, image_floor});
    parallel_for(parts.size(), 15 * static_cast<double>(size), [&](std::size_t task, std::size_t) {
      std::size_t at = parts[task].offset;
      for (const auto [query, images] : parts[task].owners) {
        logs[query] = log_sum(logs[query] - std::numbers::ln2, std::span(totals).subspan(at, images));
        at += images;
      }
    });
  }

  static double log_sum(double top, std::span<const double> logs) {
    double sum = 1;
    for (const double value : logs) {
      if (value == -infinity) continue;
      const double ratio = std::exp(-std::abs(value - top));
      sum = value > top ? sum * ratio + 1 : sum + ratio;
      top = std::max(top, value);
    }
    return top + std::log(sum);
  }

  const Mixture& mixture_;
  const Domain& domain_;
  Images images_;
  double log_share_;
};

}  // namespace parzen::detail
