#include <parzen/config.hpp>

#include "common.hpp"

namespace py = pybind11;

PYBIND11_MODULE(_core, module) {
  parzen::config();  // a bad PARZEN_ISA fails the import, not some later call
  module.def("config", [] {
    const parzen::Config config = parzen::config();
    return py::dict(py::arg("isa") = config.isa, py::arg("available_isas") = config.available_isas,
                    py::arg("threads") = config.threads);
  });
  for (const auto bind : parzen::bindings::Topic::all()) bind(module);
}
