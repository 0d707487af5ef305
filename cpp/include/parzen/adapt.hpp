// Choosing how the smoothing varies with the data.
#pragma once

#include <algorithm>
#include <cmath>
#include <stdexcept>
#include <vector>

#include "parzen/adaptation.hpp"
#include "parzen/detail/select/neighbour_scales.hpp"

namespace parzen {

/// The adaptation that suits a Kde of this sample, bandwidth, kernel and domain. The scales are multiples of
/// `bandwidth`, which should suit a fixed estimate. The result does not depend on the order of the rows.
/// Throws ConstantColumn if a column has no spread.
inline Adaptation choose_adaptation(const Sample& sample, const Bandwidth& bandwidth, const Kernel& kernel = {},
                                    const Domain& domain = {}) {
  const std::size_t d = sample.dims();
  if (bandwidth.dims() != d) {
    throw std::invalid_argument("bandwidth has " + std::to_string(bandwidth.dims()) + " axes, but the data have " +
                                std::to_string(d));
  }
  const detail::Placed data = detail::unwrapped(sample, domain);
  for (std::size_t k = 0; k < d; ++k) {
    if (!detail::is_rounding_gap(data.sample.low()[k], data.sample.high()[k])) continue;
    throw ConstantColumn(k, "the smoothing cannot adapt to it; drop it or leave adaptive off");
  }
  const double equivalent = kernel.equivalent_scale(d);
  const Bandwidth gaussian = bandwidth.scaled(1 / equivalent);
  const detail::Survey survey(data, d <= 2 ? sample.size() : 8192, 1);
  const detail::Ladder ladder(gaussian, domain, survey.floors());
  if (d > 2) return {.scales = detail::NeighbourScales(survey, gaussian, data.domain, ladder).at(data.sample)};

  const Sample& rows = survey.rows();
  const Sample some = detail::thinned(rows, 65536, 2);
  const double widening = std::pow(rows.effective_size() / some.effective_size(), 1 / static_cast<double>(d + 4));
  const detail::LocalScales local(some, rows.effective_size(), gaussian.scaled(widening), data.domain, ladder);
  Adaptation adaptation{.scales = local.at(data.sample.points())};
  // The bias to undo is in proportion to the kernel's variance.
  const double strength = std::min(kernel.variance(d) * equivalent * equivalent, 1.2);
  adaptation.centres = detail::sharpened(rows, local.at(rows.points()), data.sample.points(), adaptation.scales,
                                         gaussian, data.domain, ladder, strength);
  detail::paced_for(domain.is_limited() ? adaptation.centres.size() : 0,
                    [&](std::size_t at) { adaptation.centres[at] = domain[at % d].fold(adaptation.centres[at]); });
  return adaptation;
}

}  // namespace parzen
