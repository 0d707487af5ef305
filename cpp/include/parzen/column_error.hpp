// An error that particular columns of the data cause.
#pragma once

#include <algorithm>
#include <cstddef>
#include <functional>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

namespace parzen {

/// what() gives the columns by index. A caller who has their names gets the same words from describe().
class ColumnError : public std::invalid_argument {
 public:
  using Label = std::function<std::string(std::size_t)>;

  ColumnError(std::string before, std::vector<std::size_t> columns, std::string after)
      : std::invalid_argument(before + listed(columns, [](std::size_t axis) { return std::to_string(axis); }) + after),
        before_(std::move(before)),
        columns_(std::move(columns)),
        after_(std::move(after)) {}

  const std::vector<std::size_t>& columns() const { return columns_; }
  std::string describe(const Label& label) const { return before_ + listed(columns_, label) + after_; }

 private:
  static std::string listed(const std::vector<std::size_t>& columns, const Label& label) {
    constexpr std::size_t most = 20;
    std::string text = columns.size() == 1 ? "column " : "columns ";
    for (std::size_t i = 0; i < std::min(most, columns.size()); ++i)
      text.append(i > 0 ? ", " : "") += label(columns[i]);
    return columns.size() > most ? text + " and " + std::to_string(columns.size() - most) + " more" : text;
  }

  std::string before_;
  std::vector<std::size_t> columns_;
  std::string after_;
};

/// A column has no spread to take a bandwidth from.
class ConstantColumn : public ColumnError {
 public:
  explicit ConstantColumn(std::size_t column,
                          const char* consequence = "no bandwidth can be chosen for it; drop it or give a bandwidth")
      : ColumnError("data ", {column}, std::string(" is constant, so ") + consequence) {}
  std::size_t column() const { return columns().front(); }
};

}  // namespace parzen
