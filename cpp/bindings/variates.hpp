// Random numbers from a NumPy generator.
#pragma once

#include <parzen/variates.hpp>

#include "common.hpp"

namespace parzen::bindings {

/// An (n, dims) array that density.sample() fills. `draw` is a generator's method that takes `out=`.
template <class Density>
Array sampled(const Density& density, std::size_t n, py::handle draw) {
  Array points({n, density.dims()});
  const std::span<double> out = as_output(points);
  const Variates variates = [draw](std::span<double> values) {
    const py::gil_scoped_acquire gil;
    draw(py::arg("out") = Array(static_cast<py::ssize_t>(values.size()), values.data(), py::none()));
  };
  without_gil([&] { density.sample(variates, out); });
  return points;
}

}  // namespace parzen::bindings
