// Remembering the results of a pure function.
#pragma once

#include <map>

namespace parzen::detail {

/// compute(), or what it gave for `key` at this call site and on this thread before. A few dozen results are kept.
template <class Key, class Compute>
auto memoized(const Key& key, const Compute& compute) {
  static thread_local std::map<Key, decltype(compute())> known;
  if (const auto found = known.find(key); found != known.end()) return found->second;
  if (known.size() >= 64) known.clear();
  return known[key] = compute();
}

}  // namespace parzen::detail
