// Views of NumPy arrays in their own type and layout.
#pragma once

#include <parzen/columns.hpp>
#include <parzen/sample.hpp>
#include <utility>
#include <vector>

#include "common.hpp"

namespace parzen::bindings {

inline Column column_of(const py::array& array, py::ssize_t axis = 0) {
  const char kind = array.dtype().kind();
  return {static_cast<const char*>(array.data()) + (axis > 0 ? axis * array.strides(1) : 0),
          static_cast<std::size_t>(array.shape(0)), array.strides(0),
          kind == 'f'   ? Column::Kind::floating
          : kind == 'i' ? Column::Kind::signed_integer
          : kind == 'b' ? Column::Kind::boolean
                        : Column::Kind::unsigned_integer,
          static_cast<std::size_t>(array.itemsize())};
}

/// The array itself: a converted copy would not outlive the view of it.
inline py::array in_place(py::handle values) {
  if (!py::isinstance<py::array>(values)) throw py::type_error("expected a NumPy array");
  return py::reinterpret_borrow<py::array>(values);
}

inline Column optional_column(py::handle values) { return values.is_none() ? Column() : column_of(in_place(values)); }

/// `table` is an (n,) or (n, d) array, or a list of (n,) arrays.
inline Columns columns_of(py::handle table) {
  std::vector<Column> columns;
  if (py::isinstance<py::list>(table)) {
    for (const py::handle column : table) columns.push_back(column_of(in_place(column)));
  } else {
    const py::array array = in_place(table);
    const py::ssize_t dims = array.ndim() == 2 ? array.shape(1) : 1;
    check_size(0, static_cast<std::size_t>(dims));
    columns.reserve(static_cast<std::size_t>(dims));
    for (py::ssize_t axis = 0; axis < dims; ++axis) columns.push_back(column_of(array, axis));
  }
  return Columns(std::move(columns));
}

}  // namespace parzen::bindings
