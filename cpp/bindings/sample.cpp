// The values that estimates and selectors are made from.
#include <parzen/bandwidth.hpp>
#include <parzen/kernel.hpp>
#include <parzen/sample.hpp>

#include "common.hpp"

namespace parzen::bindings {
namespace {

/// The kernel only borrows `function`, so that it can be destroyed without the GIL. The binding keeps it alive.
Kernel custom_kernel(py::handle function) {
  const auto evaluate = [function](std::span<double> radii) {
    const py::gil_scoped_acquire gil;
    const auto values = function(to_array(radii)).cast<Array>();
    if (static_cast<std::size_t>(values.size()) != radii.size())
      throw py::value_error("kernel must keep the shape of r");
    std::copy_n(values.data(), radii.size(), radii.begin());
  };
  return Kernel::radial_batch(evaluate, false);
}

Array bandwidth_matrix(const Bandwidth& bandwidth) {
  const std::size_t d = bandwidth.dims();
  Array matrix({d, d});
  const std::span<double> entries = as_output(matrix);
  for (std::size_t at = 0; at < entries.size(); ++at) entries[at] = bandwidth.matrix(at / d, at % d);
  return matrix;
}

/// One thread cannot fill the memory bus, and the copy is a third of a large 1-D estimate's time.
Array copy_array(const Array& values) {
  Array copy(std::vector<py::ssize_t>(values.shape(), values.shape() + values.ndim()));
  const std::span<const double> from = as_span(values);
  const std::span<double> to = as_output(copy);
  without_gil([&] {
    detail::parallel_ranges(from.size(), 32768, 0.5, [&](std::size_t begin, std::size_t end) {
      std::copy_n(&from[begin], end - begin, &to[begin]);
    });
  });
  return copy;
}

void bind_sample(py::module_& module) {
  module.def("check_size", &check_size);
  module.def("copy_array", &copy_array, py::arg("values").noconvert());

  py::class_<Sample>(module, "Sample")
      .def(py::init([](const Array& rows, const std::optional<Array>& weights, const std::optional<Array>& repeats) {
             return without_gil([&] { return Sample(as_points(rows), as_span(weights), as_span(repeats)); });
           }),
           py::arg("rows").noconvert(), py::arg("weights").noconvert(), py::arg("repeats").noconvert(),
           py::keep_alive<1, 2>(), py::keep_alive<1, 4>())
      .def_property_readonly("count", &Sample::count)
      .def_property_readonly("effective_size", &Sample::effective_size);

  py::class_<Kernel>(module, "Kernel")
      .def_static("named", &Kernel::named)
      .def_static("custom", &custom_kernel, py::keep_alive<0, 1>())
      .def("equivalent_scale", &Kernel::equivalent_scale)
      .def("variance", &Kernel::variance);

  py::class_<Bandwidth>(module, "Bandwidth")
      .def_static("isotropic", &Bandwidth::isotropic)
      .def_static("diagonal", [](const Array& per_axis) { return Bandwidth::diagonal(as_span(per_axis)); })
      .def_static("full",
                  [](const Array& matrix) {
                    return without_gil([&] { return Bandwidth::full(as_span(matrix), as_points(matrix).dims()); });
                  })
      .def_property_readonly("is_diagonal", &Bandwidth::is_diagonal)
      .def("per_axis", [](const Bandwidth& bandwidth) { return to_array(bandwidth.per_axis()); })
      .def("matrix", &bandwidth_matrix);
}

const Topic sample_topic(bind_sample);

}  // namespace
}  // namespace parzen::bindings
