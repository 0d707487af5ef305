// What every binding file shares: array views, and running the core without the GIL.
#pragma once

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <optional>
#include <parzen/monitor.hpp>
#include <parzen/points.hpp>
#include <span>
#include <string>
#include <vector>

namespace parzen::bindings {

namespace py = pybind11;

using Array = py::array_t<double, py::array::c_style>;

/// A static Topic in a binding file adds that file's names to the module.
struct Topic {
  using Binder = void (*)(py::module_&);
  explicit Topic(Binder bind) noexcept { all().push_back(bind); }
  static std::vector<Binder>& all() {
    static std::vector<Binder> binders;
    return binders;
  }
};

inline Points as_points(const Array& array) {
  if (array.ndim() != 2) throw py::value_error("expected an (n, d) array");
  return {array.data(), static_cast<std::size_t>(array.shape(0)), static_cast<std::size_t>(array.shape(1))};
}

inline std::span<const double> as_span(const Array& array) {
  return {array.data(), static_cast<std::size_t>(array.size())};
}

inline std::span<const double> as_span(const std::optional<Array>& array) {
  return array ? as_span(*array) : std::span<const double>{};
}

inline std::span<double> as_output(Array& array) {
  return {array.mutable_data(), static_cast<std::size_t>(array.size())};
}

inline Array new_array(std::size_t size) { return Array(static_cast<py::ssize_t>(size)); }

inline Array to_array(std::span<const double> values) {
  return Array(static_cast<py::ssize_t>(values.size()), values.data());
}

/// The enumerator at this position, of those up to `last`.
template <class Enum>
Enum as_enum(int position, Enum last, const char* argument) {
  if (position < 0 || position > static_cast<int>(last)) {
    throw py::value_error(std::string(argument) + " must be from 0 to " + std::to_string(static_cast<int>(last)));
  }
  return static_cast<Enum>(position);
}

/// Runs `work` with the GIL released. Ctrl-C cancels it, and `progress`, unless None, is told the finished share.
template <class Work>
decltype(auto) without_gil(const Work& work, py::handle progress = py::handle()) {
  const Monitor monitor([progress](double done) {
    const py::gil_scoped_acquire gil;
    if (PyErr_CheckSignals() != 0) throw py::error_already_set();
    if (progress && !progress.is_none()) progress(done);
  });
  const py::gil_scoped_release released;
  return work();
}

}  // namespace parzen::bindings
