// A view of the caller's points.
#pragma once

#include <cstddef>
#include <span>
#include <stdexcept>

namespace parzen {

/// `size()` points of `dims()` coordinates each, stored row after row. The memory stays the caller's.
class Points {
 public:
  Points() = default;
  Points(const double* values, std::size_t size, std::size_t dims) : values_(values), size_(size), dims_(dims) {
    if (dims == 0) throw std::invalid_argument("points need at least one column");
  }
  explicit Points(std::span<const double> values, std::size_t dims = 1)
      : Points(values.data(), dims == 0 ? 0 : values.size() / dims, dims) {
    if (values.size() % dims != 0) throw std::invalid_argument("the number of values is not a multiple of dims");
  }

  std::size_t size() const { return size_; }
  std::size_t dims() const { return dims_; }
  const double* data() const { return values_; }
  const double* operator[](std::size_t row) const { return values_ + row * dims_; }
  Points rows(std::size_t begin, std::size_t end) const { return {(*this)[begin], end - begin, dims_}; }

 private:
  const double* values_ = nullptr;
  std::size_t size_ = 0;
  std::size_t dims_ = 1;
};

}  // namespace parzen
