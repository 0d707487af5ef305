// An estimate as layers of kernels, each layer at one bandwidth.
#pragma once

#include <algorithm>
#include <cmath>
#include <deque>
#include <functional>
#include <stdexcept>
#include <vector>

#include "parzen/adaptation.hpp"
#include "parzen/detail/columns.hpp"
#include "parzen/detail/engine/kernel_sum.hpp"
#include "parzen/detail/pacer.hpp"

namespace parzen::detail {

struct Layer {
  Layer(Sample sample, Bandwidth bandwidth, const Kernel& kernel, double tolerance, Engine engine, double its_share)
      : sum(std::move(sample), std::move(bandwidth), kernel, tolerance, engine),
        share(its_share),
        log_factor(std::log(share / sum.geometry().sample().total_mass()) - sum.geometry().bandwidth().log_det() -
                   kernel.log_volume(sum.geometry().dims())) {}

  KernelSum sum;
  double share;       ///< Of the whole estimate's mass.
  double log_factor;  ///< Turns the layer's sum into its part of the density.
};

class Mixture {
 public:
  /// The density is within `tolerance` once each layer has added its sums.
  Mixture(const Sample& sample, const Bandwidth& bandwidth, const Kernel& kernel, const Adaptation& adaptation,
          double tolerance, Engine engine)
      : centres_(adapt(sample, adaptation)) {
    const std::vector<double> scales = distinct_scales(adaptation);
    if (scales.size() == 1) {
      layers_.emplace_back(centres_, scales[0] == 1 ? bandwidth : bandwidth.scaled(scales[0]), kernel, tolerance,
                           engine, 1);
      return;
    }
    std::vector<std::vector<RowIndex>> members(scales.size());
    places_.reserve(sample.size());
    Pacer pacer;
    for (RowIndex row = 0; row < sample.size(); ++row, pacer.step()) {
      const auto layer = std::lower_bound(scales.begin(), scales.end(), adaptation.scales[row]) - scales.begin();
      std::vector<RowIndex>& rows = members[static_cast<std::size_t>(layer)];
      places_.push_back({static_cast<RowIndex>(layer), static_cast<RowIndex>(rows.size())});
      rows.push_back(row);
    }
    for (std::size_t layer = 0; layer < scales.size(); ++layer) {
      const Sample part = centres_.subset(members[layer]);
      layers_.emplace_back(part, bandwidth.scaled(scales[layer]), kernel,
                           tolerance / static_cast<double>(scales.size()), engine,
                           part.total_mass() * part.weight_scale() / centres_.total_mass());
    }
  }

  /// The kernels' centres and masses, row for row with the sample.
  const Sample& centres() const { return centres_; }
  /// In ascending order of bandwidth.
  const std::deque<Layer>& layers() const { return layers_; }

  /// Adds or writes one layer's sums, as KernelSum::add does.
  using AddLayer = std::function<void(std::size_t layer, const Queries&, const Totals&, Writing)>;

  /// Writes the log-density at each query. What is left out is not made up for by normalising.
  void write_logs(const Queries& queries, std::span<double> logs, double log_floor, const AddLayer& add_layer) const {
    const auto add_in_turn = [&](const Queries& at, const Totals& to) {
      clear_totals(to.logs);
      for_each_layer(at, to, Writing::add_logs, add_layer);
    };
    if (layers_.size() == 1 || !layers_.back().sum.has_lattices()) return add_in_turn(queries, {logs, 0, log_floor});
    // A layer's lattice would have to go deep for all the queries that lie among the other layers. So errors are first
    // measured against a hundredth of one kernel's height, and the few queries under that are summed again.
    const Layer& widest = layers_.back();
    const double log_level = widest.log_factor - std::log(100 * widest.sum.geometry().sample().weight_scale());
    const double log_unit = std::max(log_level, log_floor);
    write_in_units(queries, logs, log_unit, add_layer);
    Buffer<RowIndex> faint;
    Pacer pacer;
    for (RowIndex i = 0; i < logs.size(); ++i, pacer.step()) {
      if ((logs[i] < 1 && log_unit > log_floor) || logs[i] == infinity) faint.push_back(i);
    }
    parallel_ranges(logs.size(), 4096, 6, [&](std::size_t begin, std::size_t end) {
      for (std::size_t i = begin; i < end; ++i) logs[i] = std::log(logs[i]) + log_unit;
    });
    with_some(queries, faint, {logs, 0, log_floor}, add_in_turn);
  }

 private:
  struct Place {
    RowIndex layer, row;
  };

  /// Writes the densities in units of exp(log_unit), with errors as on a density of one unit at least.
  void write_in_units(const Queries& queries, std::span<double> sums, double log_unit,
                      const AddLayer& add_layer) const {
    Buffer<double> part(sums.size());
    std::fill(sums.begin(), sums.end(), 0.0);
    const auto accumulate = [&](std::size_t layer, const Queries& at, const Totals& to, Writing writing) {
      add_layer(layer, at, to, writing);
      parallel_ranges(sums.size(), 16384, 0.5, [&](std::size_t begin, std::size_t end) {
        for (std::size_t i = begin; i < end; ++i) sums[i] += part[i];
      });
    };
    for_each_layer(queries, {part, -log_unit, 0}, Writing::new_densities, accumulate);
  }

  /// The widest layer comes first. It reaches every query, and its total then spares the narrow ones their far tails.
  void for_each_layer(const Queries& queries, const Totals& totals, Writing writing, const AddLayer& add_layer) const {
    Buffer<RowIndex> left_out(places_.empty() ? 0 : queries.left_out.size());
    for (std::size_t layer = layers_.size(); layer-- > 0;) {
      paced_for(left_out.size(), [&](std::size_t i) {
        const RowIndex row = queries.left_out[i];
        left_out[i] = row != no_row && places_[row].layer == layer ? places_[row].row : no_row;
      });
      add_layer(layer, {queries.points, places_.empty() ? queries.left_out : left_out, queries.priced_as},
                {totals.logs, totals.log_factor + layers_[layer].log_factor, totals.log_floor}, writing);
    }
  }

  static Sample adapt(const Sample& sample, const Adaptation& adaptation) {
    const std::size_t n = sample.size();
    const auto fits = [](const std::vector<double>& values, std::size_t size, double above) {
      const auto is_valid = [&](double value) { return value > above && value < infinity; };
      return values.empty() || (values.size() == size && std::all_of(values.begin(), values.end(), is_valid));
    };
    if (!fits(adaptation.centres, n * sample.dims(), -infinity) || !fits(adaptation.factors, n, 0) ||
        !fits(adaptation.scales, n, 0)) {
      throw std::invalid_argument("adaptation needs a finite centre and a positive factor and scale for each row");
    }
    if (adaptation.centres.empty() && adaptation.factors.empty()) return sample;
    std::vector<double> centres = paced_copy(
        {adaptation.centres.empty() ? sample.points().data() : adaptation.centres.data(), n * sample.dims()});
    const bool weighted = !adaptation.factors.empty() || !sample.masses().empty();
    std::vector<double> weights = tabulated(weighted ? n : 0, [&](std::size_t i) {
      return sample.weight(i) * (adaptation.factors.empty() ? 1 : adaptation.factors[i]);
    });
    const double least = weighted ? 1e-307 * *std::max_element(weights.begin(), weights.end()) : 0;
    for (double& weight : weights) weight = std::max(weight, least);  // no row may round to absent
    return Sample::owning(std::move(centres), sample.dims(), weights, repeats_of(sample));
  }

  static std::vector<double> distinct_scales(const Adaptation& adaptation) {
    std::vector<double> scales;
    Pacer pacer;
    for (const double scale : adaptation.scales) {
      pacer.step();
      const auto place = std::lower_bound(scales.begin(), scales.end(), scale);
      if (place == scales.end() || *place != scale) scales.insert(place, scale);
      if (scales.size() > Adaptation::max_scales) throw std::invalid_argument("adaptation has over 64 distinct scales");
    }
    return scales.empty() ? std::vector<double>{1} : scales;
  }

  Sample centres_;
  std::deque<Layer> layers_;
  std::vector<Place> places_;  ///< Per row, where there are several layers.
};

}  // namespace parzen::detail
