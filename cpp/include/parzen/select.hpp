// Choosing a bandwidth from the data.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "parzen/detail/select/automatic.hpp"
#include "parzen/selection.hpp"

namespace parzen {

inline constexpr std::array<std::string_view, 8> method_names{
    "auto", "loo", "holdout", "lscv", "sheather-jones", "silverman", "silverman-robust", "scott"};

namespace detail {

inline void check_selection(const Sample& sample, const std::string& method, const SelectOptions& options) {
  if (std::find(method_names.begin(), method_names.end(), method) == method_names.end()) {
    std::string known;
    for (const std::string_view name : method_names) known += (known.empty() ? "" : ", ") + std::string(name);
    throw std::invalid_argument("bandwidth method '" + method + "' is unknown; use one of " + known);
  }
  const bool cross_validates = method == "loo" || method == "holdout" || method == "lscv";
  const bool has_shape = sample.dims() > 1 && options.shape.has_value();
  if (!options.candidates.empty() && !cross_validates) {
    throw std::invalid_argument("candidates are scored by 'loo', 'holdout' or 'lscv', not by '" + method + "'");
  }
  if (!options.candidates.empty() && has_shape && options.shape != MatrixShape::isotropic) {
    throw std::invalid_argument("candidates are isotropic bandwidths; leave shape out, or search without candidates");
  }
  if (has_shape && options.shape != MatrixShape::diagonal && !cross_validates && method != "auto") {
    throw std::invalid_argument("shape is always diagonal for '" + method + "'; use 'auto' or 'loo' for another");
  }
  if (method == "sheather-jones" && sample.dims() > 1) {
    throw std::invalid_argument("bandwidth 'sheather-jones' is for one column, but the data have " +
                                std::to_string(sample.dims()) + "; use 'auto'");
  }
  if (options.shape == MatrixShape::full && sample.dims() > 1000) {
    throw std::invalid_argument("shape 'full' is limited to 1000 columns; use 'diagonal'");
  }
  if (options.size && !(*options.size >= 1 && *options.size < infinity)) {
    throw std::invalid_argument("size must be finite and at least 1, not " + text(*options.size));
  }
  if (options.splits == 0 || options.splits > 1'000'000)
    throw std::invalid_argument("splits must be from 1 to 1000000");
  if (!(options.share > 0 && options.share < 1)) {
    throw std::invalid_argument("share must lie between 0 and 1, not " + text(options.share));
  }
  if (sample.count() < 2) {
    throw std::invalid_argument("data has one observation, so it is constant and no bandwidth can be chosen; give one");
  }
}

inline Selection scaled(Selection selection, double factor) {
  if (factor == 1) return selection;
  selection.bandwidth = selection.bandwidth.scaled(factor);
  for (double& candidate : selection.candidates) candidate *= factor;
  return selection;
}

inline Selection from_line(const LineChoice& choice) {
  return with_curve(Bandwidth::isotropic(choice.h, 1), choice.scores, 1);
}

/// The Gaussian kernel's "auto".
inline Selection automatic(const Placed& data, const SelectOptions& options, double growth) {
  const std::vector<double> spreads = deviations(data.sample);
  if (spreads.size() > 1) return AutomaticSearch(data, growth).run(options.shape, options.wants_curve);
  return from_line(Line(data.sample, 0, spreads[0], data.domain[0]).choose(growth));
}

/// Another kernel is scored as the Gaussian one that smooths as much.
inline Selection least_squares(const Placed& data, const SelectOptions& options) {
  const std::size_t d = data.sample.dims();
  const MatrixShape shape = options.shape.value_or(MatrixShape::isotropic);
  // The score is a density, so it is searched in units of one that is typical of the data.
  const std::vector<double> spreads = moments(data.sample).deviation;
  const double widest = *std::max_element(spreads.begin(), spreads.end());
  double log_unit = 0;
  for (const double spread : spreads)
    log_unit -= widest > 0 ? std::log(3.5 * (shape == MatrixShape::isotropic || spread == 0 ? widest : spread)) : 0;
  const CrossValidation search(Criterion::least_squares(data.sample, data.domain, log_unit), "lscv");
  const double scale = options.kernel.equivalent_scale(d);
  Selection selection = options.candidates.empty() ? scaled(search.search(shape, options.wants_curve), scale)
                                                   : search.among(options.candidates, 1 / scale);
  for (double& score : selection.scores) score = std::copysign(std::exp(std::log(std::abs(score)) + log_unit), score);
  return selection;
}

inline Selection most_likely(const Placed& data, const std::string& method, const SelectOptions& options) {
  const CrossValidation search(
      method == "loo" ? Criterion::leave_one_out(data.sample, options.kernel, data.domain)
                      : Criterion::holdout(data.sample, options.kernel, data.domain,
                                           Splitter(data.sample, options.share, options.seed), options.splits),
      method);
  if (!options.candidates.empty()) return search.among(options.candidates, 1);
  return search.search(options.shape.value_or(MatrixShape::isotropic), options.wants_curve);
}

inline Selection by_rule(const Sample& sample, const std::string& method, double size) {
  if (method == "silverman-robust") return {Bandwidth::diagonal(robust_silverman_rule(sample, size))};
  return {Bandwidth::diagonal((method == "scott" ? scott_rule : silverman_rule)(deviations(sample), size))};
}

}  // namespace detail

/// Chooses a bandwidth for `options.kernel` by one of method_names. The same call always gives the same result.
/// Throws std::invalid_argument where the method has no answer: ConstantColumn if a column has no spread.
inline Selection select_bandwidth(const Sample& sample, std::string_view name = "auto",
                                  const SelectOptions& options = {}) {
  const std::string method(name);
  detail::check_selection(sample, method, options);
  const detail::Placed data = detail::unwrapped(sample, options.domain);
  const double size = options.size.value_or(sample.effective_size());
  const double growth = size / sample.effective_size();
  const double rate = std::pow(growth, -1 / static_cast<double>(sample.dims() + 4));
  if (method == "loo" || method == "holdout") return detail::scaled(detail::most_likely(data, method, options), rate);
  if (method == "lscv") return detail::scaled(detail::least_squares(data, options), rate);
  const double scale = options.kernel.equivalent_scale(sample.dims());
  if (method == "auto") return detail::scaled(detail::automatic(data, options, growth), scale);
  if (method != "sheather-jones") return detail::scaled(detail::by_rule(data.sample, method, size), scale);
  return detail::scaled(detail::from_line(detail::sheather_jones(data.sample, data.domain[0])), scale * rate);
}

}  // namespace parzen
