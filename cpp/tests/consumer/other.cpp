#include <parzen/parzen.hpp>

std::string_view isa_elsewhere() { return parzen::config().isa; }
