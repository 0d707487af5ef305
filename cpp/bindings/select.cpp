#include <parzen/adapt.hpp>
#include <parzen/select.hpp>

#include "common.hpp"

namespace parzen::bindings {
namespace {

py::tuple select(const Sample& sample, const std::string& method, const SelectOptions& options, py::handle progress) {
  Selection selection = without_gil([&] { return select_bandwidth(sample, method, options); }, progress);
  return py::make_tuple(std::move(selection.bandwidth), to_array(selection.candidates), to_array(selection.scores));
}

void bind_select(py::module_& module) {
  py::class_<SelectOptions>(module, "SelectOptions")
      .def(py::init([](const Kernel& kernel, const Domain& domain, bool wants_curve) {
             return SelectOptions{.kernel = kernel, .domain = domain, .wants_curve = wants_curve};
           }),
           py::keep_alive<1, 2>())
      .def("set_shape",
           [](SelectOptions& options, int shape) { options.shape = as_enum(shape, MatrixShape::full, "shape"); })
      .def_readwrite("candidates", &SelectOptions::candidates)
      .def_readwrite("size", &SelectOptions::size)
      .def_readwrite("splits", &SelectOptions::splits)
      .def_readwrite("share", &SelectOptions::share)
      .def_readwrite("seed", &SelectOptions::seed);
  module.def("select_bandwidth", &select);
  module.def("choose_adaptation", [](const Sample& sample, const Bandwidth& bandwidth, const Kernel& kernel,
                                     const Domain& domain, py::handle progress) {
    return without_gil([&] { return choose_adaptation(sample, bandwidth, kernel, domain); }, progress);
  });
}

const Topic select_topic(bind_select);

}  // namespace
}  // namespace parzen::bindings
