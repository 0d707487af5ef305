template <std::size_t Radix>
PARZEN_INLINE void butterfly(Vec (&re)[Radix], Vec (&im)[Radix]) {
  const Vec first_re = re[0];
  const Vec first_im = im[0];
  if constexpr (Radix == 2) {
    re[0] = first_re + re[1];
    im[0] = first_im + im[1];
    re[1] = first_re - re[1];
    im[1] = first_im - im[1];
  } else {
    const Vec sum_re = re[1] + re[2];
    const Vec sum_im = im[1] + im[2];
    const Vec turn_re = std::numbers::sqrt3 / 2 * (im[1] - im[2]);
    const Vec turn_im = std::numbers::sqrt3 / 2 * (re[2] - re[1]);
    re[0] = first_re + sum_re;
    im[0] = first_im + sum_im;
    re[1] = first_re - 0.5 * sum_re + turn_re;
    im[1] = first_im - 0.5 * sum_im + turn_im;
    re[2] = first_re - 0.5 * sum_re - turn_re;
    im[2] = first_im - 0.5 * sum_im - turn_im;
  }
}

template <std::size_t Radix, bool TwiddlesFirst>
void fourier_pass(const FourierPass& pass, double* line) {
  const std::size_t part = pass.span / Radix;
  const std::size_t runs = pass.length / pass.span;
  for (std::size_t j = 0; j < part; ++j) {
    const std::complex<double> roots[3] = {1, pass.roots[j * runs], pass.roots[(Radix - 1) * j * runs]};
    for (std::size_t at = 0; at < runs * bundle; at += lanes) {
      double* first = line + 2 * bundle * (at / bundle * pass.span + j) + at % bundle;
      Vec re[Radix];
      Vec im[Radix];
#pragma GCC unroll 3
      for (std::size_t q = 0; q < Radix; ++q) {
        re[q] = load(first + 2 * bundle * q * part);
        im[q] = load(first + 2 * bundle * q * part + bundle);
      }
      if constexpr (!TwiddlesFirst) butterfly(re, im);
#pragma GCC unroll 3
      for (std::size_t q = 1; q < Radix; ++q) {
        const Vec turned = re[q] * roots[q].real() - im[q] * roots[q].imag();
        im[q] = re[q] * roots[q].imag() + im[q] * roots[q].real();
        re[q] = turned;
      }
      if constexpr (TwiddlesFirst) butterfly(re, im);
#pragma GCC unroll 3
      for (std::size_t q = 0; q < Radix; ++q) {
        store(first + 2 * bundle * q * part, re[q]);
        store(first + 2 * bundle * q * part + bundle, im[q]);
      }
    }
  }
}

/// Passes of falling span shuffle the frequencies. With `unshuffles`, passes of rising span take them in that order.
inline void fourier_pass(Tag /*isa*/, const FourierPass& pass, bool unshuffles, double* line) {
  if (pass.radix == 2) return unshuffles ? fourier_pass<2, true>(pass, line) : fourier_pass<2, false>(pass, line);
  unshuffles ? fourier_pass<3, true>(pass, line) : fourier_pass<3, false>(pass, line);
}
