// Values built on first use.
#pragma once

#include <atomic>
#include <memory>
#include <mutex>

namespace parzen::detail {

/// A value that the first caller builds while any others wait. If building throws, the next caller tries again.
template <class T>
class Lazy {
 public:
  template <class Build>
  const T& get(const Build& build) const {
    if (!ready_.load(std::memory_order_acquire)) [[unlikely]] {
      const std::scoped_lock lock(mutex_);
      if (!value_) value_.reset(new T(build()));  // NOLINT(modernize-make-unique): T need not be movable
      ready_.store(true, std::memory_order_release);
    }
    return *value_;
  }

 private:
  mutable std::atomic<bool> ready_{false};
  mutable std::unique_ptr<T> value_;
  mutable std::mutex mutex_;
};

}  // namespace parzen::detail
