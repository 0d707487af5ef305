// What the core runs on.
#pragma once

#include <cstddef>
#include <string_view>
#include <vector>

#include "parzen/detail/isa.hpp"
#include "parzen/detail/parallel.hpp"

namespace parzen {

struct Config {
  std::string_view isa;                          ///< The instruction set in use.
  std::vector<std::string_view> available_isas;  ///< Those that PARZEN_ISA may name on this CPU, narrowest first.
  std::size_t threads;                           ///< Threads that a large call from this thread uses.
};

/// Throws std::invalid_argument if PARZEN_ISA names a set that this CPU lacks.
inline Config config() {
  const auto* const names = detail::isa_names.data();
  return {names[static_cast<std::size_t>(detail::active_isa())],
          {names, names + static_cast<std::size_t>(detail::widest_isa()) + 1},
          detail::max_threads()};
}

}  // namespace parzen
