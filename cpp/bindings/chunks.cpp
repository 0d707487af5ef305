// What data that come in chunks need beyond the in-memory calls.
#include <parzen/detail/statistics.hpp>

#include "common.hpp"

namespace parzen::bindings {
namespace {

void bind_chunks(py::module_& module) {
  module.def("box",
             [](const Sample& sample) { return py::make_tuple(to_array(sample.low()), to_array(sample.high())); });
  module.def("input_rows",
             [](const Sample& sample) { return Array({sample.input().size(), sample.dims()}, sample.input().data()); });
  module.def("moments", [](const Sample& sample) {
    const detail::Moments moments = without_gil([&] { return detail::moments(sample); });
    return py::make_tuple(to_array(moments.mean), to_array(moments.deviation));
  });
}

const Topic chunks_topic(bind_chunks);

}  // namespace
}  // namespace parzen::bindings
