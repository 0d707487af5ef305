// Views of the caller's table, of any number type and layout.
#pragma once

#include <cstddef>
#include <cstdint>
#include <iterator>
#include <stdexcept>
#include <type_traits>
#include <utility>
#include <vector>

#include "parzen/points.hpp"

namespace parzen {

/// `size()` numbers that lie `stride()` bytes apart, at any alignment. The memory stays the caller's.
class Column {
 public:
  enum class Kind : unsigned char { floating, signed_integer, unsigned_integer, boolean };

  Column() = default;

  /// Numbers of `item_size` bytes each: 4 or 8 for floating point; 1, 2, 4 or 8 for integers; 1 for booleans, of
  /// which any byte but zero is 1.
  Column(const void* values, std::size_t size, std::ptrdiff_t stride, Kind kind, std::size_t item_size)
      : values_(static_cast<const char*>(values)), size_(size), stride_(stride), item_size_(item_size), kind_(kind) {
    const bool is_short = kind != Kind::floating && (item_size == 1 || item_size == 2);
    if (!is_short && item_size != 4 && item_size != 8) {
      throw std::invalid_argument("a column holds float, double or integers of up to 64 bits; convert it first");
    }
    if (kind == Kind::boolean && item_size != 1) throw std::invalid_argument("a column of booleans has one byte each");
    if (values == nullptr && size > 0) throw std::invalid_argument("a column with rows needs a pointer to them");
  }

  /// values[0], values[step], values[2 * step] and so on.
  template <class T>
    requires std::is_arithmetic_v<T>
  Column(const T* values, std::size_t size, std::ptrdiff_t step = 1)
      : Column(values, size, step * static_cast<std::ptrdiff_t>(sizeof(T)),
               std::is_floating_point_v<T> ? Kind::floating
               : std::is_signed_v<T>       ? Kind::signed_integer
                                           : Kind::unsigned_integer,
               sizeof(T)) {}

  /// A vector, array or span of numbers.
  template <class Values>
    requires requires(const Values& values) { Column(std::data(values), std::size(values), 1); }
  Column(const Values& values) : Column(std::data(values), std::size(values), 1) {}  // NOLINT(*-explicit-*)

  std::size_t size() const { return size_; }
  std::ptrdiff_t stride() const { return stride_; }
  std::size_t item_size() const { return item_size_; }
  Kind kind() const { return kind_; }
  const char* address(std::size_t row) const { return values_ + static_cast<std::ptrdiff_t>(row) * stride_; }

 private:
  const char* values_ = nullptr;
  std::size_t size_ = 0;
  std::ptrdiff_t stride_ = sizeof(double);
  std::size_t item_size_ = sizeof(double);
  Kind kind_ = Kind::floating;
};

/// One Column per axis, all of the same length.
class Columns {
 public:
  explicit Columns(std::vector<Column> columns) : columns_(std::move(columns)) {
    if (columns_.empty()) throw std::invalid_argument("data need at least one column");
    for (const Column& column : columns_) {
      if (column.size() != size()) throw std::invalid_argument("the columns of data must have the same length");
    }
  }

  /// `size` rows of `dims` numbers each, stored row after row.
  template <class T>
  Columns(const T* values, std::size_t size, std::size_t dims) : Columns(split(values, size, dims)) {}
  Columns(const Points& points) : Columns(points.data(), points.size(), points.dims()) {}  // NOLINT(*-explicit-*)
  Columns(const Column& column) : columns_(1, column) {}                                   // NOLINT(*-explicit-*)

  std::size_t size() const { return columns_.front().size(); }
  std::size_t dims() const { return columns_.size(); }
  const Column& operator[](std::size_t axis) const { return columns_[axis]; }

 private:
  template <class T>
  static std::vector<Column> split(const T* values, std::size_t size, std::size_t dims) {
    std::vector<Column> columns;
    for (std::size_t axis = 0; axis < dims; ++axis) {
      columns.emplace_back(values == nullptr || size == 0 ? values : values + axis, size,
                           static_cast<std::ptrdiff_t>(dims));
    }
    return columns;
  }

  std::vector<Column> columns_;
};

}  // namespace parzen
