// How to divide one axis into bins.
#pragma once

#include <array>
#include <cstddef>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace parzen {

/// The most bins that the axes of one histogram may have, added together.
inline constexpr std::size_t max_bins = std::size_t{1} << 24;

/// The most cells that a histogram holds, or hands out, as a dense array: 1 GiB of doubles.
inline constexpr std::size_t max_dense_cells = std::size_t{1} << 27;

/// The most bins that a rule gives one axis of data with `dims` columns.
constexpr std::size_t max_rule_bins(std::size_t dims) { return dims == 1 ? 10'000 : dims == 2 ? 1'000 : 100; }

/// `automatic` and `loo` allow for the number of axes. The others are NumPy's, and see each column alone.
enum class BinRule : unsigned char { automatic, loo, fd, scott, doane, sturges, rice, sqrt, stone };

inline BinRule bin_rule(std::string_view name) {
  constexpr std::array<std::string_view, 9> names{"auto",    "loo",  "fd",   "scott", "doane",
                                                  "sturges", "rice", "sqrt", "stone"};
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (names[i] == name) return static_cast<BinRule>(i);
  }
  std::string known;
  for (const std::string_view other : names) known.append(known.empty() ? "" : ", ").append(other);
  throw std::invalid_argument("bins names the unknown rule '" + std::string(name) + "'; use one of: " + known);
}

/// This many equal bins from one end of the range to the other.
struct BinCount {
  std::size_t count;
};

/// Edges at origin + k * width, as many as cover the range. The default origin is the range's given low end, or 0.
struct BinWidth {
  double width;
  std::optional<double> origin{};
};

/// Finite and strictly increasing.
using BinEdges = std::vector<double>;

/// The bins of one axis. An end of the range that is not given is the data's.
struct Bins {
  std::variant<BinRule, BinCount, BinWidth, BinEdges> choice = BinRule::automatic;
  std::optional<double> low{};
  std::optional<double> high{};
};

}  // namespace parzen
