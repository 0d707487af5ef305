// The images of points on several limited axes, listed and summed in batches.
#pragma once

#include <algorithm>
#include <cmath>
#include <span>
#include <utility>
#include <vector>

#include "parzen/detail/domain/images.hpp"
#include "parzen/detail/domain/product_sum.hpp"

namespace parzen::detail {

/// The points themselves are summed first. Each then lends half of its total to its images, in equal parts, as their
/// running totals. However many they are, the sum's errors so add up to at most 1.5 times its tolerance.
class ImageBatches {
 public:
  ImageBatches(const KernelSum& sum, const Domain& domain, const Images& images, const Queries& queries,
               const Totals& totals, double log_share)
      : sum_(sum),
        domain_(domain),
        images_(images),
        queries_(queries),
        totals_(totals),
        log_share_(log_share),
        before_(totals.logs.begin(), totals.logs.end()) {}

  void add() const {
    sum_.add(queries_, totals_);
    const std::size_t count = totals_.logs.size();
    const std::size_t chunk = std::max<std::size_t>(256, ceil_div(count, 32));
    std::vector<Part> parts(ceil_div(count, chunk));
    for (std::size_t i = 0; i < parts.size(); ++i) {
      parts[i].next = i * chunk;
      parts[i].end = std::min(count, (i + 1) * chunk);
    }
    while (!parts.empty()) {
      add_batch(parts);
      std::erase_if(parts, [](const Part& part) { return part.next == part.end; });
    }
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

  void collect(Part& part) const {
    const Points points = queries_.points;
    const std::size_t d = points.dims();
    part.owners.clear();
    part.crowded.clear();
    const bool has_product = images_.is_product() && d > max_lattice_dims;
    const std::size_t most = has_product ? std::min(40 * images_.axes().size(), Domain::max_images - 1) : SIZE_MAX;
    part.coordinates.clear();
    std::vector<double> point(d);
    std::size_t i = part.next;
    for (; i < part.end && part.coordinates.size() < part_capacity && part.crowded.size() < 1024; ++i) {
      const double log_error = std::max(totals_.logs[i], totals_.log_floor) + log_share_;
      if (!images_.may_matter(points[i], log_error)) continue;
      std::copy_n(points[i], d, point.begin());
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

  void sum_crowded(const std::vector<Part>& parts) const {
    std::vector<RowIndex> ids;
    for (const Part& part : parts) ids.insert(ids.end(), part.crowded.begin(), part.crowded.end());
    const double each = 30 * static_cast<double>(sum_.geometry().sample().size() * queries_.points.dims());
    parallel_for(ids.size(), each * static_cast<double>(ids.size()), [&](std::size_t task, std::size_t) {
      const RowIndex left_out = queries_.left_out.empty() ? no_row : queries_.left_out[ids[task]];
      const double log_sum = log_product_sum(sum_.geometry(), domain_, queries_.points[ids[task]], left_out);
      totals_.logs[ids[task]] = log_add(before_[ids[task]], log_sum + totals_.log_factor);
    });
  }

  void add_batch(std::vector<Part>& parts) const {
    const std::size_t d = queries_.points.dims();
    parallel_for(parts.size(), 10 * static_cast<double>(totals_.logs.size()),
                 [&](std::size_t task, std::size_t) { collect(parts[task]); });
    sum_crowded(parts);
    std::size_t size = 0;
    for (Part& part : parts) part.offset = std::exchange(size, size + part.coordinates.size() / d);
    if (size == 0) return;
    Buffer<double> points(size * d);
    Buffer<double> totals(size);
    Buffer<RowIndex> left_out(queries_.left_out.empty() ? 0 : size);
    std::vector<RowIndex> most(parts.size(), 1);
    parallel_for(parts.size(), 5 * static_cast<double>(size), [&](std::size_t task, std::size_t) {
      std::size_t at = parts[task].offset;
      std::copy(parts[task].coordinates.begin(), parts[task].coordinates.end(), points.data() + at * d);
      for (const auto [query, images] : parts[task].owners) {
        const double loan = totals_.logs[query] - (images == 1 ? std::numbers::ln2 : std::log(2.0 * images));
        for (const std::size_t end = at + images; at < end; ++at) {
          totals[at] = loan;
          if (!left_out.empty()) left_out[at] = queries_.left_out[query];
        }
        if (images > most[task]) most[task] = images;
      }
    });
    const double image_floor =
        totals_.log_floor - std::log(std::max(1.0, *std::max_element(most.begin(), most.end()) / 7.0));
    sum_.add({{points.data(), size, d}, left_out, totals_.logs.size()}, {totals, totals_.log_factor, image_floor});
    parallel_for(parts.size(), 15 * static_cast<double>(size), [&](std::size_t task, std::size_t) {
      std::size_t at = parts[task].offset;
      for (const auto [query, images] : parts[task].owners) {
        totals_.logs[query] = log_sum(totals_.logs[query] - std::numbers::ln2, std::span(totals).subspan(at, images));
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

  const KernelSum& sum_;
  const Domain& domain_;
  const Images& images_;
  const Queries& queries_;
  const Totals& totals_;
  double log_share_;
  Buffer<double> before_;  ///< The totals as they came.
};

}  // namespace parzen::detail
