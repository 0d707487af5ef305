// The cyclic convolution of two real arrays, by fast Fourier transforms. Its error is absolute, so it serves grids
// only.
#pragma once

#include <algorithm>
#include <cmath>
#include <complex>
#include <cstring>
#include <numbers>
#include <span>
#include <vector>

#include "parzen/detail/buffer.hpp"
#include "parzen/detail/parallel.hpp"
#include "parzen/detail/simd/fourier.hpp"

namespace parzen::detail {

class CyclicConvolution {
 public:
  /// The least length from this one on that an axis may have: `bundle` times powers of 2 and 3.
  static double fitting_length(double least) {
    double best = infinity;
    for (const double odd : {1, 3, 9, 27}) {
      best = std::min(best, bundle * odd * std::exp2(std::max(0.0, std::ceil(std::log2(least / (bundle * odd))))));
    }
    return best;
  }

  /// For two or more axes, the last running fastest. The result is deconvolved along each by the symmetric filter whose
  /// weights at 0, 1, 2, ... steps are given.
  CyclicConvolution(std::span<const std::size_t> lengths, std::span<const double> filter) {
    for (std::size_t k = lengths.size(); k-- > 0; size_ *= lengths[k]) axes_.emplace_back(lengths[k], size_, filter);
  }

  /// Replaces `first` by the convolution, and spoils `second`. Rounding is least where their norms are alike.
  /// The square of first + i second holds twice the convolution as its imaginary part, which saves a transform.
  void apply(double* first, double* second) const {
    for (const Axis& axis : axes_) {
      for_each_bundle(axis, first, second, [&](double* line) {
        axis.transform(line, false);
        if (&axis != &axes_.back()) return;
        square_and_conjugate(line, axis.length);
        axis.deconvolve_and_return(line);
      });
    }
    for (std::size_t k = axes_.size() - 1; k-- > 0;) {
      for_each_bundle(axes_[k], first, second, [&](double* line) { axes_[k].deconvolve_and_return(line); });
    }
  }

 private:
  struct Axis {
    Axis(std::size_t its_length, std::size_t its_stride, std::span<const double> filter)
        : length(its_length), stride(its_stride), gains(length) {
      for (std::size_t j = 0; j < length; ++j) {
        roots.push_back(std::polar(1.0, -2 * std::numbers::pi * static_cast<double>(j) / static_cast<double>(length)));
      }
      for (std::size_t span = length; span > 1; span /= radix(span)) spans.push_back(span);
      for (std::size_t j = 0; j < length; ++j) {
        std::size_t frequency = 0;
        for (const std::size_t span : spans) frequency += j % span / (span / radix(span)) * (length / span);
        double response = filter[0];
        for (std::size_t i = 1; i < filter.size(); ++i)
          response += 2 * filter[i] * roots[i * frequency % length].real();
        gains[j] = 1 / (response * static_cast<double>(length));
      }
    }

    static std::size_t radix(std::size_t span) { return span % 3 == 0 ? 3 : 2; }

    void transform(double* line, bool unshuffles) const {
      for (std::size_t i = 0; i < spans.size(); ++i) {
        const std::size_t span = spans[unshuffles ? spans.size() - 1 - i : i];
        dispatch([&](auto isa) { fourier_pass(isa, {length, span, radix(span), roots.data()}, unshuffles, line); });
      }
    }

    void deconvolve_and_return(double* line) const {
      for (std::size_t j = 0; j < length; ++j) {
        const double gain = gains[j];
        for (std::size_t i = 0; i < 2 * bundle; ++i) line[2 * bundle * j + i] *= gain;
      }
      transform(line, true);
    }

    std::size_t length, stride;
    std::vector<std::size_t> spans;
    std::vector<std::complex<double>> roots;
    std::vector<double> gains;  ///< In the shuffled order of the frequencies.
  };

  /// Writes the conjugate of z^2 / 2i, whose forward transform has the convolution as its real part.
  static void square_and_conjugate(double* line, std::size_t length) {
    for (double* entry = line; entry < line + 2 * bundle * length; entry += 2 * bundle) {
      for (std::size_t i = 0; i < bundle; ++i) {
        const double re = entry[i];
        const double im = entry[bundle + i];
        entry[i] = re * im;
        entry[bundle + i] = (re * re - im * im) / 2;
      }
    }
  }

  /// Calls `body` on a copy of each bundle of lines along an axis, and stores the result.
  template <class Body>
  void for_each_bundle(const Axis& axis, double* re, double* im, const Body& body) const {
    const std::size_t count = axis.length * bundle;
    const double each = 8 * static_cast<double>(count);
    parallel_ranges(size_ / count, chunk_for(each), each, [&](std::size_t begin, std::size_t end) {
      Buffer<double> line(2 * count);
      for (std::size_t task = begin; task < end; ++task) {
        const std::size_t start = task * bundle / axis.stride * axis.stride * axis.length + task * bundle % axis.stride;
        exchange<false>(axis, re + start, line.data());
        exchange<false>(axis, im + start, line.data() + bundle);
        body(line.data());
        exchange<true>(axis, re + start, line.data());
        exchange<true>(axis, im + start, line.data() + bundle);
      }
    });
  }

  template <bool Back>
  static void exchange(const Axis& axis, double* array, double* line) {
    for (std::size_t j = 0; j < axis.length; ++j, array += axis.stride, line += 2 * bundle) {
      if (axis.stride > 1) {
        std::memcpy(Back ? array : line, Back ? line : array, bundle * sizeof(double));
        continue;
      }
#pragma GCC unroll 8
      for (std::size_t i = 0; i < bundle; ++i)
        (Back ? array[i * axis.length] : line[i]) = Back ? line[i] : array[i * axis.length];
    }
  }

  std::vector<Axis> axes_;  ///< From the last to the first.
  std::size_t size_ = 1;
};

}  // namespace parzen::detail
