#include <parzen/grid.hpp>
#include <tuple>

#include "common.hpp"

namespace parzen::bindings {
namespace {

using AxisTuples = std::vector<std::tuple<double, double, std::size_t>>;

AxisTuples to_tuples(const std::vector<GridAxis>& axes) {
  AxisTuples result;
  for (const auto& [low, high, size] : axes) result.emplace_back(low, high, size);
  return result;
}

py::tuple grid(const Kde& kde, const AxisTuples& tuples, py::handle progress) {
  std::vector<GridAxis> axes;
  for (const auto& [low, high, size] : tuples) axes.push_back({low, high, size});
  Array density = new_array(grid_size(axes));
  const std::span<double> values = as_output(density);
  without_gil([&] { grid_pdf(kde, axes, values); }, progress);
  py::list nodes;
  for (const GridAxis& axis : axes) nodes.append(to_array(axis.nodes()));
  return py::make_tuple(nodes, density);
}

void bind_grid(py::module_& module) {
  module.def("covering_axes", [](const Kde& kde) { return to_tuples(covering_axes(kde)); });
  module.def("grid", &grid);
}

const Topic grid_topic(bind_grid);

}  // namespace
}  // namespace parzen::bindings
