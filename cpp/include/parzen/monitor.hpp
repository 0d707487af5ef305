// Progress reports and cancellation for long calls.
#pragma once

#include <chrono>
#include <functional>
#include <utility>

namespace parzen {

/// While it lives, long parzen calls on the creating thread invoke `callback` on that thread about every 40 ms,
/// with the finished share of the current pass over the data. To cancel the call, throw from the callback:
/// the exception reaches the caller and every object stays usable.
class Monitor {
 public:
  explicit Monitor(std::function<void(double)> callback)
      : callback_(std::move(callback)), outer_(std::exchange(current(), this)) {}
  Monitor(const Monitor&) = delete;
  Monitor& operator=(const Monitor&) = delete;
  ~Monitor() { current() = outer_; }

  /// Invokes this thread's callback, if there is one and it is due.
  static void poll(double done) {
    Monitor* monitor = current();
    if (monitor == nullptr || Clock::now() < monitor->due_) return;
    monitor->callback_(done);
    monitor->due_ = Clock::now() + interval;
  }

 private:
  using Clock = std::chrono::steady_clock;
  static constexpr std::chrono::milliseconds interval{40};

  static Monitor*& current() {
    static thread_local Monitor* monitor = nullptr;
    return monitor;
  }

  std::function<void(double)> callback_;
  Monitor* outer_;
  Clock::time_point due_ = Clock::now() + interval;
};

}  // namespace parzen
