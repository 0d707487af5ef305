// Run-time choice of instruction set. The loops under simd/ are compiled once for each.
#pragma once

#include <array>
#include <cstdlib>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

// PARZEN_EMULATE_ISAS compiles the wide loops for the baseline target, so that any CPU can test their logic.
#if defined(__x86_64__) || defined(PARZEN_EMULATE_ISAS)
#define PARZEN_WIDE_ISAS
#endif

namespace parzen::detail {

enum class Isa : unsigned char { baseline, avx2, avx512 };
inline constexpr std::array<std::string_view, 3> isa_names{"baseline", "avx2", "avx512"};

// A loop takes its namespace's Tag first, so that argument-dependent lookup finds the right copy.
namespace baseline {
struct Tag {
  static constexpr std::size_t lanes = 2;
};
}  // namespace baseline
namespace avx2 {
struct Tag {
  static constexpr std::size_t lanes = 4;
};
}  // namespace avx2
namespace avx512 {
struct Tag {
  static constexpr std::size_t lanes = 8;
};
}  // namespace avx512

/// Doubles in the widest vector of any instruction set.
inline constexpr std::size_t max_lanes = avx512::Tag::lanes;

inline Isa widest_isa() {
#if defined(PARZEN_EMULATE_ISAS)
  return Isa::avx512;
#elif defined(PARZEN_WIDE_ISAS)
  __builtin_cpu_init();
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) return Isa::baseline;
  const bool has_avx512 = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
                          __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw");
  return has_avx512 ? Isa::avx512 : Isa::avx2;
#else
  return Isa::baseline;
#endif
}

inline Isa requested_isa() {
  const char* request = std::getenv("PARZEN_ISA");
  if (request == nullptr || *request == '\0') return widest_isa();
  std::string available;
  for (std::size_t i = 0; i <= static_cast<std::size_t>(widest_isa()); ++i) {
    if (isa_names[i] == request) return static_cast<Isa>(i);
    available += (i == 0 ? "" : ", ") + std::string(isa_names[i]);
  }
  throw std::invalid_argument("PARZEN_ISA is '" + std::string(request) + "', but this CPU runs only: " + available);
}

inline Isa active_isa() {
  static const Isa isa = requested_isa();
  return isa;
}

/// Calls `body` with the active set's tag: `dispatch([&](auto isa) { return some_loop(isa, ...); })`.
template <class Body>
decltype(auto) dispatch(const Body& body) {
#ifdef PARZEN_WIDE_ISAS
  const Isa isa = active_isa();
  if (isa == Isa::avx512) return body(avx512::Tag{});
  if (isa == Isa::avx2) return body(avx2::Tag{});
#endif
  return body(baseline::Tag{});
}

}  // namespace parzen::detail
