// Large scratch arrays.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <new>
#include <vector>
#ifdef __linux__
#include <sys/mman.h>
#endif

namespace parzen::detail {

/// Aligns to a cache line, leaves numbers uninitialised, and asks for huge pages: on large arrays, page faults
/// otherwise cost more than the arithmetic.
template <class T>
struct BufferAllocator {
  using value_type = T;
  static constexpr std::size_t line = 64;

  BufferAllocator() = default;
  template <class U>
  explicit BufferAllocator(const BufferAllocator<U>& /*other*/) {}

  std::size_t max_size() const { return PTRDIFF_MAX / 2 / sizeof(T); }

  // Aligned by hand, with the offset kept in the byte before: aligned_alloc is slow and fragments the heap.
  T* allocate(std::size_t count) {
    const std::size_t bytes = count * sizeof(T);
    auto* block = static_cast<unsigned char*>(::operator new(bytes + line));
    const auto address = reinterpret_cast<std::uintptr_t>(block);
#ifdef MADV_HUGEPAGE
    constexpr std::size_t page = 4096;
    if (bytes >= std::size_t{4} << 20) madvise(block + page - address % page, bytes - page, MADV_HUGEPAGE);
#endif
    const std::size_t offset = line - address % line;
    block[offset - 1] = static_cast<unsigned char>(offset);
    return reinterpret_cast<T*>(block + offset);
  }
  void deallocate(T* values, std::size_t /*count*/) {
    auto* start = reinterpret_cast<unsigned char*>(values);
    ::operator delete(start - start[-1]);
  }
  template <class U>
  void construct(U* place) {
    ::new (static_cast<void*>(place)) U;
  }
  bool operator==(const BufferAllocator&) const = default;
};

/// A vector whose `Buffer(count)` and `resize(count)` do not zero the new elements.
template <class T>
using Buffer = std::vector<T, BufferAllocator<T>>;

template <class T>
Buffer<T> joined(const std::vector<Buffer<T>>& parts) {
  std::size_t size = 0;
  for (const Buffer<T>& part : parts) size += part.size();
  Buffer<T> whole(size);
  T* next = whole.data();
  for (const Buffer<T>& part : parts) next = std::copy(part.begin(), part.end(), next);
  return whole;
}

}  // namespace parzen::detail
