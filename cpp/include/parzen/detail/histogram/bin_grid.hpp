// The cells of a histogram, and the key that names each.
#pragma once

#include <cstdint>
#include <limits>
#include <optional>
#include <utility>
#include <vector>

#include "parzen/detail/histogram/bin_axis.hpp"

namespace parzen::detail::binning {

/// A cell's key is its bins as the digits of a mixed-radix number, first axis first, split into 31-bit words.
/// A key of one word is the cell's place in a row-major array.
class BinGrid {
 public:
  struct Word {
    std::size_t begin;  ///< Its axes are those from `begin` up to `end`.
    std::size_t end;
    std::uint32_t outside;  ///< One more than the largest value of any cell.
  };

  explicit BinGrid(std::vector<BinEdges> edges) {
    axes_.reserve(edges.size());
    for (BinEdges& axis_edges : edges) {
      const std::size_t axis = axes_.size();
      const std::uint32_t bins = axes_.emplace_back(std::move(axis_edges)).size();
      if (words_.empty() || std::uint64_t{words_.back().outside} * bins > std::uint64_t{1} << 31) {
        words_.push_back({axis, axis, 1});
      }
      words_.back().end = axis + 1;
      words_.back().outside *= bins;
    }
  }

  std::size_t dims() const { return axes_.size(); }
  const BinAxis& operator[](std::size_t axis) const { return axes_[axis]; }
  const std::vector<Word>& words() const { return words_; }

  bool fits_dense() const { return words_.size() == 1 && words_[0].outside <= max_dense_cells; }
  /// The number of cells, if fits_dense().
  std::size_t cells() const { return words_[0].outside; }

  /// Writes one word of the keys of `count` rows, or `word.outside`. Returns an axis that is not finite, if any.
  /// visit(axis, bins) sees each axis's bins.
  template <class Visit>
  std::optional<std::size_t> locate(const Word& word, const Columns& data, std::size_t begin, std::size_t count,
                                    std::uint32_t* keys, const Visit& visit) const {
    std::optional<std::size_t> not_finite;
    Block<std::uint32_t> digits;
    std::uint32_t outside = 1;
    for (std::size_t axis = word.begin; axis < word.end; ++axis) {
      std::uint32_t* bins = axis == word.begin ? keys : digits.data();
      if (!axes_[axis].locate(data, axis, begin, count, bins) && !not_finite) not_finite = axis;
      visit(axis, bins);
      const std::uint32_t radix = axes_[axis].size();
      outside *= radix;
      if (axis == word.begin) continue;
      dispatch([&](auto isa) { append_digits(isa, bins, radix, outside, round_up(count, bin_step), keys); });
    }
    return not_finite;
  }

  /// The same for data, which must be finite.
  void locate_data(const Word& word, const Columns& data, std::size_t begin, std::size_t count,
                   std::uint32_t* keys) const {
    const auto not_finite = locate(word, data, begin, count, keys, [](std::size_t, const std::uint32_t*) {});
    if (not_finite) refuse_non_finite(*not_finite);
  }

  /// Copies one row's key out of a block per word, and returns whether the row is inside the grid.
  bool gather_key(const Block<std::uint32_t>* blocks, std::size_t row, std::uint32_t* key) const {
    bool inside = true;
    for (std::size_t w = 0; w < words_.size(); ++w) {
      key[w] = blocks[w][row];
      inside &= key[w] != words_[w].outside;
    }
    return inside;
  }

  void encode(const std::uint32_t* bins, std::uint32_t* key) const {
    for (const Word& word : words_) {
      std::uint32_t value = 0;
      for (std::size_t axis = word.begin; axis < word.end; ++axis) value = value * axes_[axis].size() + bins[axis];
      *key++ = value;
    }
  }

  void decode(const std::uint32_t* key, std::uint32_t* bins) const {
    for (const Word& word : words_) {
      std::uint32_t value = *key++;
      for (std::size_t axis = word.end - 1; axis > word.begin; --axis) {
        bins[axis] = value % axes_[axis].size();
        value /= axes_[axis].size();
      }
      bins[word.begin] = value;
    }
  }

 private:
  std::vector<BinAxis> axes_;
  std::vector<Word> words_;
};

}  // namespace parzen::detail::binning
