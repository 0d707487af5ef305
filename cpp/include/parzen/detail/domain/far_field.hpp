// The endless images of a heavy-tailed kernel on a closed line, as one flat density.
#pragma once

#include <algorithm>
#include <cmath>
#include <limits>
#include <vector>

#include "parzen/detail/distribution/radial_law.hpp"
#include "parzen/detail/engine/mixture.hpp"
#include "parzen/domain.hpp"

namespace parzen::detail {

/// Far out, the images on the two sides add up to the mass there spread evenly over the extent. First-order terms
/// cancel, so the error is about the kernel's fall over one cell. This needs a tail that falls steadily.
struct FarField {
  static constexpr int endless = std::numeric_limits<int>::max();

  /// The cells on each side that are summed one by one.
  int cells = endless;
  /// Per layer, the density of the others.
  std::vector<double> heights;

  FarField(const Mixture& mixture, const Extent& extent, double tolerance) {
    const Kernel& kernel = mixture.layers().front().sum.geometry().kernel();
    if (kernel.custom() == nullptr || mixture.centres().dims() != 1 || !extent.is_closed()) return;
    const double span =
        std::max(extent.high, mixture.centres().high()[0]) - std::min(extent.low, mixture.centres().low()[0]);
    const auto radius = [](const Layer& layer) { return layer.sum.geometry().bandwidth().per_axis()[0]; };
    int needed = 0;
    for (const Layer& layer : mixture.layers()) {
      needed = std::max(needed, cells_for(kernel, extent.width() / radius(layer), span / extent.width(), tolerance));
    }
    if (needed == endless) return;
    cells = needed;
    const RadialLaw law(kernel, 1);
    for (const Layer& layer : mixture.layers()) {
      heights.push_back(2 * layer.share * law.tail((cells + 0.5) * extent.width() / radius(layer)) / extent.width());
    }
  }

 private:
  /// For cells of this width in radii, and sources up to `span` cells from the points.
  static int cells_for(const Kernel& kernel, double width, double span, double tolerance) {
    std::vector<double> distances;
    for (int step = 0; step < 400; ++step) distances.push_back(std::ceil(4 * span * std::exp2(step / 16.0)));
    std::vector<double> values;
    for (const double distance : distances) values.insert(values.end(), {(distance - 1) * width, distance * width});
    for (int step = 0; step <= 64; ++step) values.push_back((span + step / 32.0) * width);
    kernel.custom()->evaluate(values);
    // Every source has an image among those last distances, so this is under the density everywhere.
    const double least = *std::min_element(values.end() - 65, values.end());
    int cells = endless;
    for (std::size_t i = distances.size() - 1; i-- > 0;) {
      const double fall = values[2 * i] - values[2 * i + 1];
      const bool is_steady = fall >= 0 && values[2 * i + 1] >= values[2 * i + 3];
      if (!is_steady || !(2 * span * span * fall < tolerance * least)) break;
      if (2 * distances[i] < Domain::max_images) cells = static_cast<int>(distances[i]);
    }
    return cells;
  }
};

}  // namespace parzen::detail
