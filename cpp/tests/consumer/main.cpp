#include <parzen/parzen.hpp>

std::string_view isa_elsewhere();

int main() { return parzen::config().isa == isa_elsewhere() ? 0 : 1; }
