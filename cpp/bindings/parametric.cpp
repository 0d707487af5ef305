#include <parzen/bernoulli.hpp>
#include <parzen/gaussian.hpp>

#include "common.hpp"
#include "tables.hpp"
#include "variates.hpp"

namespace parzen::bindings {
namespace {

std::vector<double> to_vector(const Array& values) { return {values.data(), values.data() + values.size()}; }

template <class Density>
auto per_point(void (Density::*fill)(Points, std::span<double>) const) {
  return [fill](const Density& density, const Array& rows) {
    const Points points = as_points(rows);
    Array values = new_array(points.size());
    without_gil([&, out = as_output(values)] { (density.*fill)(points, out); });
    return values;
  };
}

template <class Density>
py::class_<Density> bind_density(py::module_& module, const char* name) {
  return py::class_<Density>(module, name)
      .def("dims", &Density::dims)
      .def("pdf", per_point(&Density::pdf))
      .def("logpdf", per_point(&Density::logpdf))
      .def("sample", &sampled<Density>)
      .def("marginal", [](const Density& self, const std::vector<std::size_t>& axes) {
        return without_gil([&] { return self.marginal(axes); });
      });
}

void bind_parametric(py::module_& module) {
  bind_density<Gaussian>(module, "Gaussian")
      .def(py::init([](const Array& mean, const Array& deviation, const Array& correlation) {
        return without_gil([&] { return Gaussian(to_vector(mean), to_vector(deviation), to_vector(correlation)); });
      }))
      .def_static("fit",
                  [](const Sample& sample, int kind) {
                    return without_gil([&] { return Gaussian(sample, as_enum(kind, Covariance::spherical, "kind")); });
                  })
      .def("mean", [](const Gaussian& self) { return to_array(self.mean()); })
      .def("deviation", [](const Gaussian& self) { return to_array(self.deviation()); })
      .def("correlation", [](const Gaussian& self) { return to_array(self.correlation()); })
      .def("covariance", [](const Gaussian& self) {
        Array matrix({self.dims(), self.dims()});
        without_gil([&, out = as_output(matrix)] { self.covariance(out); });
        return matrix;
      });

  bind_density<Bernoulli>(module, "Bernoulli")
      .def(py::init([](const Array& p, const Array& q) { return Bernoulli(to_vector(p), to_vector(q)); }))
      .def_static("fit", [](const Sample& sample) { return without_gil([&] { return Bernoulli(sample); }); })
      .def_static("count",
                  [](py::handle table) {
                    const Columns data = columns_of(table);
                    return without_gil([&] { return Bernoulli(data); });
                  })
      .def("p", [](const Bernoulli& self) { return to_array(self.p()); })
      .def("q", [](const Bernoulli& self) { return to_array(self.q()); });
}

const Topic parametric_topic(bind_parametric);

}  // namespace
}  // namespace parzen::bindings
