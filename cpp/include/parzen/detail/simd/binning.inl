using Indices = std::uint32_t __attribute__((vector_size(lanes * 8)));
using HalfIndices = std::int32_t __attribute__((vector_size(lanes * 4)));

PARZEN_INLINE Indices lesser(Indices a, Indices b) { return a < b ? a : b; }
PARZEN_INLINE Indices greater(Indices a, Indices b) { return a > b ? a : b; }

PARZEN_INLINE bool any_bits(Bits bits) {
  std::uint64_t any = 0;
  for (std::size_t lane = 0; lane < lanes; ++lane) any |= bits[lane];
  return any != 0;
}

/// The numbers whose bits these are. Most instruction sets cannot convert 64-bit integers, so that is done by an
/// addition, and any of 2^51 or more become NaN.
template <class T>
PARZEN_INLINE Vec from_words(Vec words) {
  if constexpr (std::is_integral_v<T>) {
    const Vec x = (Vec)((Bits)words + (Bits)splat(integer_shift)) - integer_shift;
    return (Vec)((Bits)x | (Bits)(abs(x) >= 0x1p51));
  } else {
    return words;
  }
}

template <class T, std::size_t... Lane>
PARZEN_INLINE Vec load_numbers(const char* from, std::ptrdiff_t stride, std::index_sequence<Lane...> /*lanes*/) {
  using Word = std::conditional_t<sizeof(T) == 8, double, T>;
  const Vec x{static_cast<double>(load<Word>(from + static_cast<std::ptrdiff_t>(Lane) * stride))...};
  return sizeof(T) == 8 ? from_words<T>(x) : x;
}

/// Converts the whole vectors among `count` numbers, and returns how many numbers that is: 0 if an integer is too
/// large. It fetches as many bytes from `upcoming`.
template <class T>
inline std::size_t convert_vectors(Tag /*isa*/, const char* from, std::ptrdiff_t stride, std::size_t count,
                                   std::uintptr_t upcoming, double* to) {
  constexpr auto each_lane = std::make_index_sequence<lanes>{};
  const std::size_t whole = count / lanes * lanes;
  Bits lost{};
  for (std::size_t i = 0; i < whole; i += lanes) {
    prefetch_address(upcoming + i * sizeof(T));
    const char* first = from + static_cast<std::ptrdiff_t>(i) * stride;
    const Vec x =
        stride == sizeof(T) ? load_numbers<T>(first, sizeof(T), each_lane) : load_numbers<T>(first, stride, each_lane);
    if constexpr (std::is_same_v<T, std::int64_t>) lost |= (Bits)(x != x);  // NOLINT(misc-redundant-expression)
    store(to + i, x);
  }
  return any_bits(lost) ? 0 : whole;
}

/// Writes map(x) for each x, and returns whether all are finite. `count` is a multiple of bin_step.
inline bool map_to_slots(Tag /*isa*/, SlotMap map, const double* x, std::size_t count, std::uint32_t* slots) {
  Bits not_finite{};
  for (std::size_t i = 0; i < count; i += lanes) {
    prefetch_address(reinterpret_cast<std::uintptr_t>(x + i) + bin_block * sizeof(double));
    const Vec value = load(x + i);
    not_finite |= (Bits)(value * 0);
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
    prefetch_address(upcoming + i * sizeof(double));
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

/// The sum and the sum of squares of a whole block of weights. The latter is -1 if any has a minus sign.
inline std::pair<double, double> sum_weights(Tag /*isa*/, const double* x) {
  Bits signs{};
  Vec sum{};
  Vec squares{};
  for (std::size_t i = 0; i < bin_block; i += 4 * lanes) {
    const Vec a = load(x + i);
    const Vec b = load(x + i + lanes);
    const Vec c = load(x + i + 2 * lanes);
    const Vec d = load(x + i + 3 * lanes);
    signs |= (Bits)a | (Bits)b | (Bits)c | (Bits)d;
    sum += (a + b) + (c + d);
    squares += a * a + b * b + c * c + d * d;
  }
  return {sum_lanes(sum), any_bits(signs >> 63) ? -1 : sum_lanes(squares)};
}
