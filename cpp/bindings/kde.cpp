#include <parzen/kde.hpp>

#include "common.hpp"

namespace parzen::bindings {
namespace {

std::vector<double> to_vector(const std::optional<Array>& values) {
  const std::span<const double> view = as_span(values);
  return {view.begin(), view.end()};
}

std::optional<Array> unless_empty(const std::vector<double>& values) {
  return values.empty() ? std::nullopt : std::optional(to_array(values));
}

Adaptation copy_of(const Adaptation& given) {
  return {detail::paced_copy(given.centres), detail::paced_copy(given.factors), detail::paced_copy(given.scales)};
}

template <bool Logarithm>
Array density(const Kde& kde, const Array& points, py::handle progress) {
  const Points queries = as_points(points);
  Array result = new_array(queries.size());
  const std::span<double> values = as_output(result);
  without_gil([&] { Logarithm ? kde.logpdf(queries, values) : kde.pdf(queries, values); }, progress);
  return result;
}

void bind_kde(py::module_& module) {
  module.attr("ENGINE_FOR_ONE_CALL") = static_cast<int>(detail::Engine::once);

  using Values = const std::optional<Array>&;
  py::class_<Adaptation>(module, "Adaptation")
      .def(py::init([](Values centres, Values factors, Values scales) {
        return Adaptation{to_vector(centres), to_vector(factors), to_vector(scales)};
      }))
      .def("arrays", [](const Adaptation& adaptation) {
        return py::make_tuple(unless_empty(adaptation.centres), unless_empty(adaptation.factors),
                              unless_empty(adaptation.scales));
      });

  py::class_<Domain>(module, "Domain")
      .def(py::init([](const std::vector<std::tuple<double, double, bool>>& axes) {
        std::vector<Extent> extents;
        for (const auto& [low, high, periodic] : axes) extents.push_back({low, high, periodic});
        return Domain(std::move(extents));
      }))
      .def_property_readonly("is_limited", &Domain::is_limited)
      .def("extent",
           [](const Domain& domain, std::size_t axis) {
             return std::tuple(domain[axis].low, domain[axis].high, domain[axis].periodic);
           })
      .def("admit", &Domain::admit, py::keep_alive<0, 2>());

  py::class_<Kde>(module, "Kde")
      .def(py::init([](const Sample& sample, const Bandwidth& bandwidth, const Kernel& kernel, double rtol,
                       const Adaptation* adaptation, const Domain& domain, int engine) {
             return without_gil([&] {
               return Kde(sample, bandwidth,
                          {.kernel = kernel,
                           .rtol = rtol,
                           .adaptation = adaptation != nullptr ? copy_of(*adaptation) : Adaptation{},
                           .domain = domain,
                           .engine = as_enum(engine, detail::Engine::once, "engine")});
             });
           }),
           py::keep_alive<1, 2>(), py::keep_alive<1, 4>())
      .def("pdf", &density<false>)
      .def("logpdf", &density<true>)
      .def("loo_logpdf", [](const Kde& kde, py::handle progress) {
        Array result = new_array(kde.sample().input().size());
        const std::span<double> values = as_output(result);
        without_gil([&] { kde.loo_logpdf(values); }, progress);
        return result;
      });
}

const Topic kde_topic(bind_kde);

}  // namespace
}  // namespace parzen::bindings
