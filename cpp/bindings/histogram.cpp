#include <parzen/detail/histogram/bin_growth.hpp>
#include <parzen/histogram.hpp>

#include "common.hpp"
#include "tables.hpp"
#include "variates.hpp"

namespace parzen::bindings {
namespace {

using BinArray = py::array_t<std::uint32_t, py::array::c_style>;

/// `entry` is (choice, low, high), and the choice a count, a rule's name, (width, origin) or an array of edges.
Bins bins_of(py::handle entry) {
  using Number = std::optional<double>;
  const auto parts = entry.cast<py::tuple>();
  const auto number = [&](std::size_t k) {
    const py::object part = parts[k];
    return part.is_none() ? Number() : static_cast<double>(py::float_(part));
  };
  const py::object choice = parts[0];
  const Number low = number(1);
  const Number high = number(2);
  if (py::isinstance<py::int_>(choice)) return {BinCount{choice.cast<std::size_t>()}, low, high};
  if (py::isinstance<py::str>(choice)) return {bin_rule(choice.cast<std::string>()), low, high};
  if (py::isinstance<py::tuple>(choice)) {
    const auto [width, origin] = choice.cast<std::pair<double, Number>>();
    return {BinWidth{width, origin}, low, high};
  }
  const auto edges = choice.cast<Array>();
  detail::binning::check_bin_total(static_cast<double>(edges.size()) - 1);
  return {BinEdges(edges.data(), edges.data() + edges.size()), low, high};
}

std::vector<Bins> all_bins(const py::list& entries) {
  std::vector<Bins> bins;
  bins.reserve(entries.size());
  for (const py::handle entry : entries) bins.push_back(bins_of(entry));
  return bins;
}

/// Straight through NumPy's C interface: at a thousand rows, pybind11's array constructor takes as long as the
/// counting.
template <class T>
py::array read_only_view(const T* values, std::span<const Py_intptr_t> shape, py::handle owner) {
  using Api = py::detail::npy_api;
  const Api& api = Api::get();
  static const T nothing{};
  auto view = py::reinterpret_steal<py::array>(api.PyArray_NewFromDescr_(
      api.PyArray_Type_, py::dtype::of<T>().release().ptr(), static_cast<int>(shape.size()), shape.data(), nullptr,
      const_cast<T*>(values != nullptr ? values : &nothing), Api::NPY_ARRAY_C_CONTIGUOUS_, nullptr));
  if (!view || api.PyArray_SetBaseObject_(view.ptr(), owner.inc_ref().ptr()) != 0) throw py::error_already_set();
  return view;
}

template <class T>
py::array read_only_view(std::span<const T> values, py::handle owner) {
  const auto size = static_cast<Py_intptr_t>(values.size());
  return read_only_view(values.data(), {&size, 1}, owner);
}

py::tuple as_arrays(OccupiedCells cells) {
  auto owned = std::make_unique<OccupiedCells>(std::move(cells));
  const py::capsule owner(owned.get(), [](void* held) { delete static_cast<OccupiedCells*>(held); });
  const OccupiedCells* held = owned.release();
  return py::make_tuple(read_only_view<std::uint32_t>(held->bins, owner), read_only_view<double>(held->counts, owner));
}

void check_dense_axes(const Histogram& histogram) {
  if (histogram.dims() <= 64) return;
  throw py::value_error("a dense array has at most 64 axes; use occupied(), pdf() or marginal() instead");
}

Array per_cell(const Histogram& histogram, void (Histogram::*fill)(std::span<double>) const) {
  check_dense_axes(histogram);
  Array values = new_array(histogram.cells());
  without_gil([&, out = as_output(values)] { (histogram.*fill)(out); });
  return values;
}

py::array counts_of(py::handle self) {
  const auto& histogram = self.cast<const Histogram&>();
  check_dense_axes(histogram);
  std::vector<Py_intptr_t> shape(histogram.dims());
  for (std::size_t axis = 0; axis < shape.size(); ++axis) shape[axis] = std::ssize(histogram.edges(axis)) - 1;
  if (const auto stored = histogram.stored_counts(); !stored.empty()) return read_only_view(stored.data(), shape, self);
  const Array expanded = per_cell(histogram, &Histogram::counts);
  return read_only_view(expanded.data(), shape, expanded);
}

auto per_point(void (Histogram::*fill)(const Columns&, std::span<double>) const) {
  return [fill](const Histogram& histogram, py::handle table) {
    const Columns points = columns_of(table);
    Array values = new_array(points.size());
    without_gil([&, out = as_output(values)] { (histogram.*fill)(points, out); });
    return values;
  };
}

Histogram count_rows(py::handle table, const py::list& entries, py::handle weights, py::handle repeats,
                     std::size_t shifts, bool allow_empty) {
  const Columns data = columns_of(table);
  const std::vector<Bins> bins = all_bins(entries);
  const HistogramOptions options{optional_column(weights), optional_column(repeats), shifts, allow_empty};
  return without_gil([&] { return Histogram(data, bins, options); });
}

/// A plain NumPy array of native floats with one or two axes, and not empty.
bool is_plain_table(py::handle values) {
  if (Py_TYPE(values.ptr()) != py::detail::npy_api::get().PyArray_Type_) return false;
  const auto array = py::reinterpret_borrow<py::array>(values);
  const py::dtype type = array.dtype();
  return (type.char_() == 'd' || type.char_() == 'f') && type.byteorder() == '=' && array.size() > 0 &&
         (array.ndim() == 1 || array.ndim() == 2);
}

/// A float, or an int so small that it surely is one.
std::optional<double> plain_number(PyObject* value) {
  if (PyFloat_CheckExact(value)) return PyFloat_AS_DOUBLE(value);
  int overflow = 1;
  const long whole = PyLong_CheckExact(value) ? PyLong_AsLongAndOverflow(value, &overflow) : 0;
  return overflow == 0 && -(1L << 30) < whole && whole < 1L << 30 ? std::optional<double>(whole) : std::nullopt;
}

/// The commonest call, with arguments that need no conversion; else None. On a few hundred rows, converting them in
/// Python and releasing the GIL would take as long as the counting.
py::object count_plain_rows(py::handle table, py::handle count, py::handle span, py::handle weights) {
  const double number = PyLong_CheckExact(count.ptr()) ? plain_number(count.ptr()).value_or(0) : 0;
  if (number < 1 || !is_plain_table(table)) return py::none();
  Bins bins{BinCount{static_cast<std::size_t>(number)}};
  if (!span.is_none()) {
    if (!PyTuple_CheckExact(span.ptr()) || PyTuple_GET_SIZE(span.ptr()) != 2) return py::none();
    bins.low = plain_number(PyTuple_GET_ITEM(span.ptr(), 0));
    bins.high = plain_number(PyTuple_GET_ITEM(span.ptr(), 1));
    if (!bins.low || !bins.high) return py::none();
  }
  const Columns data = columns_of(table);
  if (!weights.is_none()) {
    if (!is_plain_table(weights) || in_place(weights).ndim() != 1 || py::len(weights) != data.size()) return py::none();
  }
  const HistogramOptions options{.weights = optional_column(weights)};
  const auto build = [&] { return Histogram(data, bins, options); };
  const bool is_brief = data.dims() == 1 && data.size() <= 4096 && number <= 4096;
  return py::cast(is_brief ? build() : without_gil(build));
}

std::vector<BinEdges> grown_edges(py::handle table, const py::list& entries, py::handle weights, py::handle repeats,
                                  std::size_t shifts, const std::vector<std::pair<double, double>>& whole,
                                  double growth) {
  const Columns data = columns_of(table);
  const std::vector<Bins> bins = all_bins(entries);
  const detail::binning::BinRows part(data, optional_column(weights), optional_column(repeats));
  return without_gil([&] { return detail::binning::grown_edges(part, bins, shifts, whole, growth); });
}

Histogram restore(const std::vector<Array>& edges, std::size_t shifts, const BinArray& bins, const Array& counts,
                  double outside, double total, double effective_size) {
  HistogramState state{{}, shifts, {}, outside, total, effective_size};
  for (const Array& axis : edges) state.edges.emplace_back(axis.data(), axis.data() + axis.size());
  state.cells.bins.assign(bins.data(), bins.data() + bins.size());
  state.cells.counts.assign(counts.data(), counts.data() + counts.size());
  return without_gil([&] { return Histogram(std::move(state)); });
}

void bind_histogram(py::module_& module) {
  py::class_<Histogram>(module, "Histogram")
      .def("dims", &Histogram::dims)
      .def("shifts", &Histogram::shifts)
      .def("total", &Histogram::total)
      .def("outside", &Histogram::outside)
      .def("edges", [](py::handle self,
                       std::size_t axis) { return read_only_view(self.cast<const Histogram&>().edges(axis), self); })
      .def("counts", &counts_of)
      .def("density", [](const Histogram& self) { return per_cell(self, &Histogram::density); })
      .def("cell_errors", [](const Histogram& self) { return per_cell(self, &Histogram::standard_error); })
      .def("pdf", per_point(&Histogram::pdf))
      .def("logpdf", per_point(&Histogram::logpdf))
      .def("stderr", per_point(&Histogram::standard_error))
      .def("occupied", [](const Histogram& self) { return as_arrays(without_gil([&] { return self.occupied(); })); })
      .def("sample", &sampled<Histogram>)
      .def("marginal",
           [](const Histogram& self, const std::vector<std::size_t>& axes) {
             return without_gil([&] { return self.marginal(axes); });
           })
      .def("add", [](const Histogram& a, const Histogram& b) { return without_gil([&] { return a + b; }); })
      .def("state", [](const Histogram& self) {
        HistogramState state = without_gil([&] { return self.state(); });
        const py::tuple cells = as_arrays(std::move(state.cells));
        return py::make_tuple(cells[0], cells[1], state.outside, state.total, state.effective_size);
      });
  module.def("count_rows", &count_rows);
  module.def("count_plain_rows", &count_plain_rows);
  module.def("grown_edges", &grown_edges);
  module.def("restore_histogram", &restore);
  module.def("extents", [](py::handle table, py::handle weights, py::handle repeats) {
    const Columns data = columns_of(table);
    const Column weight_column = optional_column(weights);
    const Column repeat_column = optional_column(repeats);
    return without_gil([&] { return extents(data, weight_column, repeat_column); });
  });
}

const Topic histogram_topic(bind_histogram);

}  // namespace
}  // namespace parzen::bindings
