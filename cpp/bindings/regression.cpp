// What the scikit-learn estimators need beyond a density: regression, and leave-one-out scores of some rows.
#include <parzen/kde.hpp>
#include <parzen/regression.hpp>
#include <parzen/regression_bandwidth.hpp>

#include "common.hpp"

namespace parzen::bindings {
namespace {

template <class Fill>
Array predictions(const KernelRegression& regression, std::size_t rows, const Fill& fill) {
  Array result({rows, regression.outputs()});
  const std::span<double> values = as_output(result);
  without_gil([&] { fill(values); });
  return result;
}

void bind_regression(py::module_& module) {
  py::class_<KernelRegression>(module, "KernelRegression")
      .def(py::init([](const Sample& sample, const Array& outputs, const Bandwidth& bandwidth, const Kernel& kernel,
                       double rtol, int engine) {
             const RegressionOptions options{kernel, rtol, as_enum(engine, detail::Engine::once, "engine")};
             return without_gil([&] { return KernelRegression(sample, as_points(outputs), bandwidth, options); });
           }),
           py::keep_alive<1, 2>(), py::keep_alive<1, 5>())
      .def("predict",
           [](const KernelRegression& regression, const Array& array) {
             const Points points = as_points(array);
             return predictions(regression, points.size(), [&](auto values) { regression.predict(points, values); });
           })
      .def("loo_predict", [](const KernelRegression& regression) {
        const std::size_t rows = regression.sample().input().size();
        return predictions(regression, rows, [&](auto values) { regression.loo_predict(values); });
      });

  module.def("select_regression_bandwidth", [](const Sample& sample, const Array& outputs, const Kernel& kernel) {
    return without_gil([&] { return select_regression_bandwidth(sample, as_points(outputs), kernel); });
  });

  module.def(
      "logpdf_without", [](const Kde& kde, const Array& array, const py::array_t<RowIndex, py::array::c_style>& rows) {
        const Points points = as_points(array);
        Array result = new_array(points.size());
        const std::span<double> values = as_output(result);
        without_gil([&] { kde.logpdf_without(points, {rows.data(), static_cast<std::size_t>(rows.size())}, values); });
        return result;
      });
}

const Topic regression_topic(bind_regression);

}  // namespace
}  // namespace parzen::bindings
