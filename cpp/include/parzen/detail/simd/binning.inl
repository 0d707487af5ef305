using Indices = std::uint32_t __attribute__((vector_size(lanes * 8)));
using HalfIndices = std::int32_t __attribute__((vector_size(lanes * 4)));

PARZEN_INLINE Indices lesser(Indices a, Indices b) { return a < b ? a : b; }
PARZEN_INLINE Indices greater(Indices a, Indices b) { return a > b ? a : b; }

template <class T, bool Contiguous, std::size_t... Lane>
PARZEN_INLINE Vec load_numbers(const char* from, std::ptrdiff_t stride, std::index_sequence<Lane...> /*lanes*/) {
  const std::ptrdiff_t step = Contiguous ? static_cast<std::ptrdiff_t>(sizeof(T)) : stride;
  return Vec{static_cast<double>(load<T>(from + static_cast<std::ptrdiff_t>(Lane) * step))...};
}

/// The high (Half = 1) or low words of the doubles in a and b, in order.
template <std::size_t Half, std::size_t... Lane>
PARZEN_INLINE Indices words_in_order(Vec a, Vec b, std::index_sequence<Lane...> /*lanes*/) {
  return __builtin_shufflevector((Indices)a, (Indices)b, (2 * Lane + Half)...);
}

/// The low words of the doubles in a and b, in the order that takes one instruction.
template <std::size_t... Lane>
PARZEN_INLINE Indices low_words(Vec a, Vec b, std::index_sequence<Lane...> /*lanes*/) {
  return __builtin_shufflevector((Indices)a, (Indices)b, (Lane / 4 * 4 + Lane % 2 * 2 + Lane % 4 / 2 * 2 * lanes)...);
}

/// Writes each number's bin, or `even.count` if it is outside. `count` is a multiple of bin_step.
/// Returns false, with `bins` unusable, if any number is not finite or too near an edge to tell.
template <class T, bool Contiguous>
inline bool locate_even(Tag /*isa*/, EvenBins even, Strided from, std::size_t count, std::uint32_t* bins) {
  constexpr auto each_lane = std::make_index_sequence<lanes>{};
  constexpr auto each_word = std::make_index_sequence<2 * lanes>{};
  constexpr std::uint32_t shift_word = 0x41300000;
  constexpr std::uint32_t infinity_word = 0x7FF00000;
  const std::ptrdiff_t stride = Contiguous ? static_cast<std::ptrdiff_t>(sizeof(T)) : from.stride;
  const double shift = fixed_point_shift + even.margin * 0x1p-32;
  const Indices outside = Indices{} + even.count;
  Indices least_fraction = ~Indices{};
  Indices largest{};
  for (std::size_t i = 0; i < count; i += 2 * lanes) {
    for (std::size_t byte = 0; byte < 2 * lanes * sizeof(T); byte += 64) {
      __builtin_prefetch(reinterpret_cast<const void*>(from.upcoming + i * sizeof(T) + byte));  // NOLINT(*-int-to-ptr)
    }
    const char* first = from.values + static_cast<std::ptrdiff_t>(i) * stride;
    const char* second = first + static_cast<std::ptrdiff_t>(lanes) * stride;
    const Vec a = (load_numbers<T, Contiguous>(first, stride, each_lane) - even.low) * even.scale + shift;
    const Vec b = (load_numbers<T, Contiguous>(second, stride, each_lane) - even.low) * even.scale + shift;
    const Indices high = words_in_order<1>(a, b, each_word);
    least_fraction = lesser(least_fraction, low_words(a, b, each_word));
    largest = greater(largest, high + high);  // doubling drops the sign
    store(bins + i, lesser(high - shift_word, outside));
  }
  const Bits doubtful = (Bits)((least_fraction <= 2 * even.margin) | (largest >= 2 * infinity_word));
  std::uint64_t any = 0;
  for (std::size_t lane = 0; lane < lanes; ++lane) any |= doubtful[lane];
  return any == 0;
}

/// Writes map(x) for each x, and returns whether all are finite. `count` is a multiple of bin_step.
inline bool map_to_slots(Tag /*isa*/, SlotMap map, const double* x, std::size_t count, std::uint32_t* slots) {
  Bits not_finite{};
  for (std::size_t i = 0; i < count; i += lanes) {
    const Vec value = load(x + i);
    not_finite |= (Bits)abs(value * 0);
    const Vec position = (min(max(value, splat(map.low)), splat(map.high)) - map.origin) * map.scale;
    store(slots + i, __builtin_convertvector(position, HalfIndices));
  }
  return sum_lanes((Vec)not_finite) == 0;
}

/// Appends the digit `bins` in base `radix` to `keys`. A digit of `radix` makes the key `outside`, and it stays so.
inline void append_digits(Tag /*isa*/, const std::uint32_t* bins, std::uint32_t radix, std::uint32_t outside,
                          std::size_t count, std::uint32_t* keys) {
  for (std::size_t i = 0; i < count; i += 2 * lanes) {
    const auto digit = load<Indices>(bins + i);
    const Indices key = load<Indices>(keys + i) * radix + digit;
    store(keys + i, lesser(key | (Indices)(digit == radix), Indices{} + outside));
  }
}

/// Fetches ahead too, as x is usually the caller's memory and this is the first loop to read it.
inline BlockSums sum_block(Tag /*isa*/, const double* x, std::size_t count) {
  Vec low = splat(infinity);
  Vec high = splat(-infinity);
  Vec sum{};
  Vec squares{};
  const std::uintptr_t upcoming = reinterpret_cast<std::uintptr_t>(x) + bin_block * sizeof(double);
  std::size_t i = 0;
  for (; i + 2 * lanes <= count; i += 2 * lanes) {
    __builtin_prefetch(reinterpret_cast<const void*>(upcoming + i * sizeof(double)));  // NOLINT(*-int-to-ptr)
    const Vec a = load(x + i);
    const Vec b = load(x + i + lanes);
    low = min(low, min(a, b));
    high = max(high, max(a, b));
    sum += a + b;
    squares += a * a + b * b;
  }
  BlockSums sums{min_lane(low), max_lane(high), sum_lanes(sum), sum_lanes(squares)};
  for (; i < count; ++i) {
    sums = {x[i] < sums.low ? x[i] : sums.low, x[i] > sums.high ? x[i] : sums.high, sums.sum + x[i],
            sums.squares + x[i] * x[i]};
  }
  return sums;
}
