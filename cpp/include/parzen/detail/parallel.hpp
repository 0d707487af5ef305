// The one user of OpenMP.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <exception>
#include <thread>
#include <utility>
#ifdef _OPENMP
#include <omp.h>
#include <pthread.h>
#endif

#include "parzen/monitor.hpp"

namespace parzen::detail {

/// Work shorter than this, in nanoseconds on one core, is not worth waking a thread for.
inline constexpr double parallel_threshold = 40e3;

/// The shared state of one parallel_for.
struct Team {
  std::size_t tasks = 0;
  std::atomic<std::size_t> next_task{0};
  std::atomic<int> finished_threads{0};
  std::atomic<bool> failed{false};
  std::exception_ptr error{};

  static Team*& current() {
    static thread_local Team* team = nullptr;
    return team;
  }
  double done() const { return std::min(1.0, static_cast<double>(next_task.load()) / static_cast<double>(tasks)); }
  void fail() {
    if (!failed.exchange(true)) error = std::current_exception();
  }
};

/// Unwinds a task after another one has failed.
struct Abandoned : std::exception {};

/// Lets the user's Monitor report or cancel. Any loop that can run for over 20 ms calls it now and then.
inline void checkpoint() {
  const Team* team = Team::current();
  if (team != nullptr && team->failed.load(std::memory_order_relaxed)) throw Abandoned{};
  Monitor::poll(team != nullptr ? team->done() : 0);
}

/// Threads that a parallel_for started here may use.
inline std::size_t max_threads() {
#ifdef _OPENMP
  // A forked child would wait for ever on its parent's pool, so the pool is released before each fork.
  static std::atomic<bool> pool_released{true};
  static std::atomic<bool> pool_lost{false};
  [[maybe_unused]] static const int registered =
      pthread_atfork([] { pool_released = omp_pause_resource_all(omp_pause_soft) == 0; }, nullptr,
                     [] { pool_lost = pool_lost || !pool_released; });
  if (!pool_lost && Team::current() == nullptr && omp_in_parallel() == 0) {
    return static_cast<std::size_t>(omp_get_max_threads());
  }
#endif
  return 1;
}

/// Threads that parallel_for uses for `tasks` tasks that take `nanoseconds` in all.
inline std::size_t team_size(std::size_t tasks, double nanoseconds) {
  return tasks < 2 || nanoseconds < parallel_threshold ? 1 : std::min(tasks, max_threads());
}

/// A reference to a task, which keeps the threading code out of every caller's template.
struct TaskRef {
  const void* body;
  void (*call)(const void* body, std::size_t task, std::size_t thread);
};

inline void run_share(Team& team, TaskRef task, std::size_t thread) {
  Team* const outer = std::exchange(Team::current(), &team);
  try {
    for (std::size_t i = team.next_task++; i < team.tasks; i = team.next_task++) {
      task.call(task.body, i, thread);
      checkpoint();
    }
  } catch (...) {
    team.fail();
  }
  Team::current() = outer;
  ++team.finished_threads;
}

inline void run_tasks(std::size_t tasks, std::size_t threads, TaskRef task) {
  if (Team::current() != nullptr || tasks == 1) {  // an enclosing loop owns the threads and the progress
    for (std::size_t i = 0; i < tasks; ++i) {
      task.call(task.body, i, 0);
      if (tasks > 1) checkpoint();
    }
    return;
  }
  Team team{.tasks = tasks};
  if (threads == 1) {
    run_share(team, task, 0);
  } else {
#ifdef _OPENMP
    // The whole pool enters the region: libgomp would destroy and recreate the threads left out.
#pragma omp parallel
    {
      const auto thread = static_cast<std::size_t>(omp_get_thread_num());
      if (thread < threads) run_share(team, task, thread);
      const int workers = std::min(omp_get_num_threads(), static_cast<int>(threads));
      while (thread == 0 && team.finished_threads < workers && !team.failed) {
        try {
          Monitor::poll(1);  // only the calling thread can, so it keeps at it while the others finish
        } catch (...) {
          team.fail();
        }
        std::this_thread::yield();
      }
    }
#endif
  }
  if (team.error) std::rethrow_exception(team.error);
}

/// Calls body(task, thread) for each task below `tasks`, with thread < team_size(tasks, nanoseconds).
/// Any thread may take any task, so a result must depend on the task alone. The first exception reaches the caller.
template <class Body>
void parallel_for(std::size_t tasks, double nanoseconds, const Body& body) {
  const auto call = [](const void* erased, std::size_t task, std::size_t thread) {
    (*static_cast<const Body*>(erased))(task, thread);
  };
  run_tasks(tasks, team_size(tasks, nanoseconds), {&body, call});
}

constexpr std::size_t ceil_div(std::size_t count, std::size_t size) { return (count + size - 1) / size; }
constexpr std::size_t round_up(std::size_t count, std::size_t size) { return ceil_div(count, size) * size; }

/// How many items of this cost make a task that is worth handing out.
inline std::size_t chunk_for(double nanoseconds_each) { return 1 + static_cast<std::size_t>(20e3 / nanoseconds_each); }

/// Calls body(begin, end) on consecutive ranges of `chunk` items, each item taking `nanoseconds_each`.
template <class Body>
void parallel_ranges(std::size_t count, std::size_t chunk, double nanoseconds_each, const Body& body) {
  parallel_for(ceil_div(count, chunk), static_cast<double>(count) * nanoseconds_each,
               [&](std::size_t task, std::size_t) { body(task * chunk, std::min(count, (task + 1) * chunk)); });
}

}  // namespace parzen::detail
