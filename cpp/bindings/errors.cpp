// A ColumnError becomes a plain ValueError that Python can reword with the columns' names.
#include <exception>
#include <parzen/column_error.hpp>
#include <string>

#include "common.hpp"

namespace parzen::bindings {
namespace {

void translate(std::exception_ptr thrown) {  // NOLINT(performance-unnecessary-value-param): pybind11's signature
  try {
    if (thrown) std::rethrow_exception(thrown);
  } catch (const ColumnError& error) {
    const py::object raised = py::handle(PyExc_ValueError)(error.what());
    raised.attr("_column_pattern") = error.describe([](std::size_t axis) { return '{' + std::to_string(axis) + '}'; });
    py::set_error(PyExc_ValueError, raised);
  }
}

void bind_errors(py::module_& /*module*/) { py::register_local_exception_translator(translate); }

const Topic errors_topic(bind_errors);

}  // namespace
}  // namespace parzen::bindings
