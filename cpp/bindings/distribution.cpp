// What a kernel estimate offers beyond its density.
#include <memory>
#include <parzen/cumulative.hpp>
#include <parzen/levels.hpp>
#include <parzen/marginal.hpp>
#include <parzen/probability.hpp>
#include <parzen/sampler.hpp>
#include <parzen/standard_error.hpp>

#include "common.hpp"

namespace parzen::bindings {
namespace {

using Axes = std::vector<std::size_t>;

/// Makes a value that shares the estimate, whose Python object owns the data.
template <class Value>
py::class_<Value> bind_over_kde(py::module_& module, const char* name) {
  const auto make = [](const Kde& kde) { return without_gil([&] { return std::make_unique<Value>(kde); }); };
  return py::class_<Value>(module, name).def(py::init(make), py::keep_alive<1, 2>());
}

template <class Fill>
Array filled(Array result, py::handle progress, const Fill& fill) {
  const std::span<double> values = as_output(result);
  without_gil([&] { fill(values); }, progress);
  return result;
}

template <auto Method>
Array map_values(const Cumulative& cumulative, const Array& array, py::handle progress) {
  const std::span<const double> x = as_span(array);
  return filled(new_array(x.size()), progress, [&](std::span<double> result) { (cumulative.*Method)(x, result); });
}

/// What Python needs to make the same estimate, as in its stored form.
py::dict parts_of(const Kde& kde) {
  const auto unless_empty = [](const std::vector<double>& values) {
    return values.empty() ? std::nullopt : std::optional(to_array(values));
  };
  const Points rows = kde.sample().points();
  py::dict parts;
  parts["data"] = Array({rows.size(), rows.dims()}, rows.data(), py::cast(kde));  // a view, which Python copies
  parts["weights"] = unless_empty(detail::weights_of(kde.sample()));
  parts["repeats"] = unless_empty(detail::repeats_of(kde.sample()));
  parts["kernel"] = kde.kernel().name();
  parts["bandwidth"] = kde.bandwidth();
  parts["adaptation"] = kde.options().adaptation.empty() ? std::nullopt : std::optional(kde.options().adaptation);
  parts["domain"] = kde.domain();
  return parts;
}

void bind_distribution(py::module_& module) {
  bind_over_kde<Sampler>(module, "Sampler")
      .def("draw", [](const Sampler& sampler, std::uint64_t seed, std::size_t count, std::size_t dims,
                      py::handle progress) {
        return filled(Array({count, dims}), progress, [&](std::span<double> result) { sampler.draw(seed, result); });
      });

  bind_over_kde<Cumulative>(module, "Cumulative")
      .def("cdf", &map_values<&Cumulative::cdf>)
      .def("sf", &map_values<&Cumulative::sf>)
      .def("ppf", &map_values<&Cumulative::ppf>)
      .def("between",
           [](const Cumulative& cumulative, const Array& low, const Array& high, double atol, py::handle progress) {
             detail::check_atol(atol);
             return filled(new_array(as_span(low).size()), progress,
                           [&](std::span<double> result) { cumulative.between(as_span(low), as_span(high), result); });
           });

  module.def("probability", [](const Kde& kde, const Array& low, const Array& high, double atol, py::handle progress) {
    const Points lows = as_points(low);
    const Points highs = as_points(high);
    return filled(new_array(lows.size()), progress,
                  [&](std::span<double> result) { probability(kde, lows, highs, result, atol); });
  });
  module.def("standard_error", [](const Kde& kde, const Array& array, py::handle progress) {
    const Points points = as_points(array);
    return filled(new_array(points.size()), progress,
                  [&](std::span<double> result) { standard_error(kde, points, result); });
  });
  module.def("levels", [](const Kde& kde, const Array& shares, bool of_data, py::handle progress) {
    const ShareOf share_of = of_data ? ShareOf::data : ShareOf::estimate;
    return to_array(without_gil([&] { return levels(kde, as_span(shares), share_of); }, progress));
  });
  module.def("intervals_above", [](const Kde& kde, double level, py::handle progress) {
    return without_gil([&] { return intervals_above(kde, level); }, progress);
  });
  module.def("marginal", [](const Kde& kde, const Axes& axes) {
    return parts_of(without_gil([&] { return marginal(kde, axes); }));
  });
  module.def("conditional", [](const Kde& kde, const Axes& axes, const std::vector<double>& values) {
    return parts_of(without_gil([&] { return conditional(kde, axes, values); }));
  });
}

const Topic distribution_topic(bind_distribution);

}  // namespace
}  // namespace parzen::bindings
