// The few assertions that the C++ tests need.
#pragma once

#include <cmath>
#include <cstdio>
#include <initializer_list>
#include <parzen/config.hpp>
#include <stdexcept>

namespace check {

inline int failures = 0;

inline void that(bool holds, const char* what, const char* file = __builtin_FILE(), int line = __builtin_LINE()) {
  if (holds) return;
  ++failures;
  std::printf("%s:%d: failed: %s\n", file, line, what);
}

inline void near(double value, double right, double tolerance, const char* file = __builtin_FILE(),
                 int line = __builtin_LINE()) {
  if (value == right || std::abs(value - right) <= tolerance) return;
  ++failures;
  std::printf("%s:%d: %.17g is not within %g of %.17g\n", file, line, value, tolerance, right);
}

template <class Error = std::invalid_argument, class Call>
void throws(const Call& call, const char* file = __builtin_FILE(), int line = __builtin_LINE()) {
  try {
    call();
  } catch (const Error&) {
    return;
  }
  that(false, "expected an exception", file, line);
}

/// Runs the tests and returns the exit code: 77 where PARZEN_ISA names a set that this CPU lacks.
inline int run(std::initializer_list<void (*)()> tests) {
  try {
    parzen::config();
  } catch (const std::invalid_argument&) {
    return 77;
  }
  for (const auto test : tests) test();
  return failures == 0 ? 0 : 1;
}

}  // namespace check
