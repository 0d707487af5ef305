inline constexpr std::size_t lanes = Tag::lanes;
using Vec = double __attribute__((vector_size(lanes * 8)));
using Mask = decltype(Vec{} < Vec{});
using Bits = std::uint64_t __attribute__((vector_size(lanes * 8)));

template <class V = Vec, class T>
PARZEN_INLINE V load(const T* from) {
  V value;
  std::memcpy(&value, from, sizeof value);
  return value;
}

template <class T, class V>
PARZEN_INLINE void store(T* to, V value) {
  using Unaligned [[gnu::aligned(alignof(T))]] = V;
  *reinterpret_cast<Unaligned*>(to) = value;
}

PARZEN_INLINE Vec splat(double value) { return value - Vec{}; }

/// 0, 1, 2, ...
PARZEN_INLINE Vec lane_numbers() {
  static constexpr std::array<double, max_lanes> numbers{0, 1, 2, 3, 4, 5, 6, 7};
  return load(numbers.data());
}

// Compilers do not reliably find these instructions from portable code. min and max give `b` if either is NaN.
#if PARZEN_NATIVE_BITS == 512
PARZEN_INLINE Vec min(Vec a, Vec b) { return _mm512_maskz_min_pd(0xFF, a, b); }
PARZEN_INLINE Vec max(Vec a, Vec b) { return _mm512_maskz_max_pd(0xFF, a, b); }
PARZEN_INLINE Vec sqrt(Vec a) { return _mm512_maskz_sqrt_pd(0xFF, a); }
PARZEN_INLINE bool any_at_most(Vec a, double b) { return _mm512_cmp_pd_mask(a, splat(b), _CMP_LE_OQ) != 0; }
#elif PARZEN_NATIVE_BITS == 256
PARZEN_INLINE Vec min(Vec a, Vec b) { return _mm256_min_pd(a, b); }
PARZEN_INLINE Vec max(Vec a, Vec b) { return _mm256_max_pd(a, b); }
PARZEN_INLINE Vec sqrt(Vec a) { return _mm256_sqrt_pd(a); }
PARZEN_INLINE bool any_at_most(Vec a, double b) { return _mm256_movemask_pd((Vec)(a <= b)) != 0; }
#elif PARZEN_NATIVE_BITS == 128
PARZEN_INLINE Vec min(Vec a, Vec b) { return _mm_min_pd(a, b); }
PARZEN_INLINE Vec max(Vec a, Vec b) { return _mm_max_pd(a, b); }
PARZEN_INLINE Vec sqrt(Vec a) { return _mm_sqrt_pd(a); }
PARZEN_INLINE bool any_at_most(Vec a, double b) { return _mm_movemask_pd((Vec)(a <= b)) != 0; }
#else
PARZEN_INLINE Vec min(Vec a, Vec b) { return a < b ? a : b; }
PARZEN_INLINE Vec max(Vec a, Vec b) { return a > b ? a : b; }
PARZEN_INLINE Vec sqrt(Vec a) {
  for (std::size_t i = 0; i < lanes; ++i) a[i] = std::sqrt(a[i]);
  return a;
}
PARZEN_INLINE bool any_at_most(Vec a, double b) {
  bool found = false;
  for (std::size_t i = 0; i < lanes; ++i) found |= a[i] <= b;
  return found;
}
#endif

PARZEN_INLINE Vec abs(Vec a) { return (Vec)((Bits)a & ~(std::uint64_t{1} << 63)); }

/// `a` with lanes i and i ^ Distance exchanged.
template <std::size_t Distance, std::size_t... Lane>
PARZEN_INLINE Vec exchanged(Vec a, std::index_sequence<Lane...> /*lanes*/) {
  return __builtin_shufflevector(a, a, (Lane ^ Distance)...);
}

template <std::size_t Distance = lanes / 2>
PARZEN_INLINE double sum_lanes(Vec a) {
  if constexpr (Distance == 0) {
    return a[0];
  } else {
    return sum_lanes<Distance / 2>(a + exchanged<Distance>(a, std::make_index_sequence<lanes>{}));
  }
}

template <std::size_t Distance = lanes / 2>
PARZEN_INLINE double min_lane(Vec a) {
  if constexpr (Distance == 0) {
    return a[0];
  } else {
    return min_lane<Distance / 2>(min(a, exchanged<Distance>(a, std::make_index_sequence<lanes>{})));
  }
}

PARZEN_INLINE double max_lane(Vec a) { return -min_lane(-a); }

/// Adding this to a double under 2^51 rounds it to an integer, which then stands in the low bits.
inline constexpr double integer_shift = 0x1.8p52;

/// The entries of a table of two vectors at the lowest bits of `index`.
PARZEN_INLINE Bits look_up(const std::uint64_t* table, Bits index) {
#if PARZEN_NATIVE_BITS == 512
  return (Bits)_mm512_permutex2var_epi64(load<__m512i>(table), (__m512i)index, load<__m512i>(table + lanes));
#else
  for (std::size_t i = 0; i < lanes; ++i) index[i] = table[index[i] % (2 * lanes)];
  return index;
#endif
}

/// 2^(x * rate + Boost), for an exponent within [-1021, 1022], at least as precise as a polynomial of that degree.
/// Eight lanes look up a sixteenth power in one instruction, which shortens the polynomial.
template <std::size_t Degree, int Boost = 0>
PARZEN_INLINE Vec exp2(Vec x, double rate) {
  constexpr std::size_t steps = lanes == 8 ? exp2_sixteenths.size() : 1;
  constexpr std::size_t degree = steps > 1 ? Degree / 2 + 1 : Degree;
  constexpr double shift = integer_shift / steps + Boost;
  const Vec shifted = x * rate + shift;
  const Vec fraction = x * rate - (shifted - shift);
  Vec power = splat(exp2_coefficients<degree, steps>[degree]);
#pragma GCC unroll 16
  for (std::size_t k = 1; k <= degree; ++k) power = power * fraction + exp2_coefficients<degree, steps>[degree - k];
  if constexpr (steps == 1) return (Vec)((Bits)power + ((Bits)shifted << 52));
  return power * (Vec)(look_up(exp2_sixteenths.data(), (Bits)shifted) + ((Bits)shifted << 48));
}

/// e^x for any x up to 1400, rounding gradually to zero or infinity. The relative error is (2 + |x|) epsilon.
/// NaN stays NaN.
PARZEN_INLINE Vec exp(Vec x) {
  const Vec half = exp2<10>(max(x, splat(-800)), std::numbers::log2e / 2);
  return x == x ? half * half : x;  // NOLINT(misc-redundant-expression)
}

/// The natural logarithm of a positive, finite, normal x, to rounding.
PARZEN_INLINE Vec log(Vec x) {
  // x = 2^exponent * mantissa, with the mantissa in [1/sqrt 2, sqrt 2).
  const Bits biased = ((Bits)x + ((Bits)splat(1) - (Bits)splat(std::numbers::sqrt2 / 2))) >> 52;
  const Vec mantissa = (Vec)((Bits)x - ((biased - 1023) << 52));
  const Vec exponent = (Vec)(biased | (Bits)splat(0x1p52)) - (0x1p52 + 1023);
  const Vec ratio = (mantissa - 1) / (mantissa + 1);
  const Vec square = ratio * ratio;
  Vec series = splat(2.0 / 19);
#pragma GCC unroll 16
  for (int k = 17; k > 0; k -= 2) series = series * square + 2.0 / k;
  return exponent * std::numbers::ln2 + ratio * series;
}
