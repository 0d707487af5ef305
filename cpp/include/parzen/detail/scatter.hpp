// Adding many items into one array from several threads.
#pragma once

#include <algorithm>
#include <numeric>
#include <span>
#include <vector>

#include "parzen/detail/buffer.hpp"
#include "parzen/detail/pacer.hpp"
#include "parzen/detail/parallel.hpp"

namespace parzen::detail {

/// An array of `size` sums, to which body(begin, end, sums) adds the items of one batch. Each thread takes a fixed
/// share of the items and a copy of the array, so the result depends on the number of threads by rounding alone.
template <class Body>
Buffer<double> sum_over_shares(std::size_t items, std::size_t batch, double nanoseconds_each, std::size_t size,
                               const Body& body) {
  const double work = static_cast<double>(items) * nanoseconds_each;
  const double spare_copies = std::min(work / 2, 0x1p25) / static_cast<double>(size);
  std::vector<Buffer<double>> copies(team_size(1 + static_cast<std::size_t>(spare_copies), work));
  const std::size_t batches_per_check = chunk_for(nanoseconds_each * static_cast<double>(batch));
  parallel_for(copies.size(), work, [&](std::size_t copy, std::size_t) {
    copies[copy] = zeros<double>(size);
    const std::size_t end = items * (copy + 1) / copies.size();
    for (std::size_t at = items * copy / copies.size(), batches = 1; at < end; at += batch, ++batches) {
      body(at, std::min(end, at + batch), copies[copy].data());
      if (batches % batches_per_check == 0) checkpoint();
    }
  });
  parallel_ranges(size, 32768, 0.5 * static_cast<double>(copies.size() - 1), [&](std::size_t begin, std::size_t end) {
    for (std::size_t copy = 1; copy < copies.size(); ++copy) {
      for (std::size_t i = begin; i < end; ++i) copies[0][i] += copies[copy][i];
    }
  });
  return std::move(copies[0]);
}

/// Orders `ids`, or 0, 1, 2, ... if that is null, stably by their keys, and returns where each key starts.
template <class Index>
std::vector<Index> counting_sort(const Buffer<Index>& keys, std::size_t key_count, const Index* ids,
                                 std::span<Index> sorted) {
  std::vector<Index> starts(key_count + 2, 0);
  for (const Index key : keys) ++starts[key + 2];
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  for (std::size_t i = 0; i < keys.size(); ++i) {
    sorted[starts[keys[i] + 1]++] = ids != nullptr ? ids[i] : static_cast<Index>(i);
    if (i % 0x100000 == 0xFFFFF) checkpoint();
  }
  return starts;
}

}  // namespace parzen::detail
