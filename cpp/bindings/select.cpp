#include <parzen/select.hpp>

#include "common.hpp"

namespace parzen::bindings {
namespace {

void bind_select(py::module_& module) {
  module.def("select_bandwidth", [](const Sample& sample, const std::string& method, const Kernel& kernel) {
    Selection selection = without_gil([&] { return select_bandwidth(sample, method, kernel); });
    return py::make_tuple(std::move(selection.bandwidth), to_array(selection.candidates), to_array(selection.scores));
  });
}

const Topic select_topic(bind_select);

}  // namespace
}  // namespace parzen::bindings
