template <class V, std::size_t... Lane>
PARZEN_INLINE auto joined(V a, V b, std::index_sequence<Lane...> /*lanes*/) {
  return __builtin_shufflevector(a, b, Lane...);
}

/// `Pairs` pairs of adjacent doubles, `stride` bytes apart, as one vector.
template <std::size_t Pairs>
PARZEN_INLINE auto load_pairs(const char* from, std::ptrdiff_t stride) {
  using Pair = double __attribute__((vector_size(16)));
  if constexpr (Pairs == 1) {
    return load<Pair>(from);
  } else {
    return joined(load_pairs<Pairs / 2>(from, stride),
                  load_pairs<Pairs / 2>(from + static_cast<std::ptrdiff_t>(Pairs / 2) * stride, stride),
                  std::make_index_sequence<2 * Pairs>{});
  }
}

template <std::size_t Half, std::size_t... Lane>
PARZEN_INLINE Vec unpacked(Vec even_rows, Vec odd_rows, std::index_sequence<Lane...> /*lanes*/) {
  return __builtin_shufflevector(even_rows, odd_rows, (Lane / 2 * 2 + Lane % 2 * lanes + Half)...);
}

/// Two adjacent columns of doubles, with half the loads that they would take apart.
PARZEN_INLINE void load_two_columns(const char* from, std::ptrdiff_t stride, Vec& left, Vec& right) {
  const Vec even_rows = load_pairs<lanes / 2>(from, 2 * stride);
  const Vec odd_rows = load_pairs<lanes / 2>(from + stride, 2 * stride);
  left = unpacked<0>(even_rows, odd_rows, std::make_index_sequence<lanes>{});
  right = unpacked<1>(even_rows, odd_rows, std::make_index_sequence<lanes>{});
}

/// The high (Half = 1) or low words of the doubles in a and b, in the order that takes one instruction: by turns, two
/// from a and two from b.
template <std::size_t Half, std::size_t... Lane>
PARZEN_INLINE Indices interleaved_words(Vec a, Vec b, std::index_sequence<Lane...> /*lanes*/) {
  using Floats = float __attribute__((vector_size(lanes * 8)));
  return (Indices)__builtin_shufflevector((Floats)a, (Floats)b,
                                          (Lane / 4 * 4 + Lane % 2 * 2 + Lane % 4 / 2 * 2 * lanes + Half)...);
}

/// Puts interleaved words in order: a's, then b's.
template <std::size_t... Pair>
PARZEN_INLINE Indices in_order(Indices words, std::index_sequence<Pair...> /*pairs*/) {
  return (Indices)__builtin_shufflevector((Bits)words, (Bits)words, (2 * Pair % lanes + 2 * Pair / lanes)...);
}

/// Puts in order what two rounds of interleaving leave of a table of two columns: each quarter of its rows by turns.
template <std::size_t... Row>
PARZEN_INLINE Indices pairs_in_order(Indices words, std::index_sequence<Row...> /*rows*/) {
  return __builtin_shufflevector(words, words, (Row % (lanes / 2) * 4 + Row / (lanes / 2))...);
}

/// The cells of 2 * lanes rows, in interleaved order.
struct CellKeys {
  Indices key;
  Indices outside;
};

/// The extremes that tell whether any position so far was near an edge, or not finite.
template <NearEdges Near>
struct EdgeDoubts {
  Indices least_fraction;
  Indices largest;
};

template <NearEdges Near>
PARZEN_INLINE bool are_none(const EdgeDoubts<Near>& doubts, std::uint32_t margin) {
  constexpr std::uint32_t infinity_word = 0x7FF00000;
  return !any_bits((Bits)((doubts.least_fraction <= 2 * margin) | (doubts.largest >= 2 * infinity_word)));
}

/// The EvenBins of each lane.
struct LaneBins {
  Vec low, scale, shift, step, count, top, past_top;
};

template <std::size_t... Lane>
PARZEN_INLINE Vec alternating(double even, double odd, std::index_sequence<Lane...> /*lanes*/) {
  return Vec{(Lane % 2 == 0 ? even : odd)...};
}

PARZEN_INLINE LaneBins by_turns(const EvenBins& x, const EvenBins& y) {
  constexpr auto each_lane = std::make_index_sequence<lanes>{};
  return {alternating(x.low, y.low, each_lane),          alternating(x.scale, y.scale, each_lane),
          alternating(x.shift, y.shift, each_lane),      alternating(x.step, y.step, each_lane),
          alternating(x.count, y.count, each_lane),      alternating(x.top, y.top, each_lane),
          alternating(x.past_top, y.past_top, each_lane)};
}

/// All ones where x belongs one bin lower than its position: below the edge that this has reached, or on the top one.
template <NearEdges Near>
PARZEN_INLINE Vec falls_short(const LaneBins& bins, Vec x, Vec position) {
  if constexpr (Near != NearEdges::compare) return (Vec)(x == bins.top);
  const Vec reached = (Vec)((Bits)position & ~std::uint64_t{0xFFFFFFFF}) - fixed_point_shift;
  const Vec edge = max(reached * bins.step, Vec{}) + bins.low;  // max keeps the product and the sum from fusing
  return (Vec)(x < (reached == bins.count ? bins.past_top : edge));
}

/// The bins of two vectors of numbers, interleaved. Any outside are at least the number of bins.
template <NearEdges Near>
PARZEN_INLINE Indices bins_of(const LaneBins& bins, Vec a, Vec b, EdgeDoubts<Near>& doubts) {
  constexpr auto each_word = std::make_index_sequence<2 * lanes>{};
  constexpr std::uint32_t shift_word = 0x41300000;
  const Vec at_a = (a - bins.low) * bins.scale + bins.shift;
  const Vec at_b = (b - bins.low) * bins.scale + bins.shift;
  const Indices high = interleaved_words<1>(at_a, at_b, each_word);
  doubts.largest = greater(doubts.largest, high + high);  // doubling drops the sign
  if constexpr (Near == NearEdges::trust_if_whole) {
    const Mask are_whole = ((a + integer_shift) - integer_shift == a) & ((b + integer_shift) - integer_shift == b);
    doubts.least_fraction &= (Indices)are_whole;
  }
  if constexpr (Near != NearEdges::doubt) {
    return high - shift_word +
           interleaved_words<1>(falls_short<Near>(bins, a, at_a), falls_short<Near>(bins, b, at_b), each_word);
  } else {
    doubts.least_fraction = lesser(doubts.least_fraction, interleaved_words<0>(at_a, at_b, each_word));
    return high - shift_word;
  }
}

template <bool First>
PARZEN_INLINE void include_bins(Indices bins, std::uint32_t count, CellKeys& cells) {
  if constexpr (First) {
    cells = {lesser(bins, Indices{} + count), Indices{}};
  } else {
    cells = {cells.key * count + bins, cells.outside | (Indices)(bins >= count)};
  }
}

template <bool First, NearEdges Near>
PARZEN_INLINE void include_axis(const EvenBins& even, Vec a, Vec b, CellKeys& cells, EdgeDoubts<Near>& doubts) {
  include_bins<First>(bins_of(by_turns(even, even), a, b, doubts), even.count, cells);
}

/// Includes both columns of a packed table of two, which are read as they lie and parted only as bins.
template <class T, NearEdges Near>
PARZEN_INLINE void include_packed(const EvenColumn* columns, std::size_t row, CellKeys& cells,
                                  EdgeDoubts<Near>& doubts) {
  constexpr auto each_lane = std::make_index_sequence<lanes>{};
  constexpr auto each_word = std::make_index_sequence<2 * lanes>{};
  constexpr std::size_t part_bytes = lanes * sizeof(T);
  const EvenBins& x = columns[0].bins;
  const EvenBins& y = columns[1].bins;
  const char* first = columns[0].values + row * 2 * sizeof(T);
  for (std::size_t byte = 0; byte < 4 * part_bytes; byte += 64) {
    prefetch_address(reinterpret_cast<std::uintptr_t>(first) + bin_block * 2 * sizeof(T) + byte);
  }
  Vec parts[4];  // NOLINT(*-avoid-c-arrays): std::array would drop the vector's attributes
#pragma GCC unroll 4
  for (std::size_t k = 0; k < 4; ++k) parts[k] = load_numbers<T>(first + k * part_bytes, sizeof(T), each_lane);
  const LaneBins both = by_turns(x, y);
  const auto a = (Vec)bins_of(both, parts[0], parts[1], doubts);
  const auto b = (Vec)bins_of(both, parts[2], parts[3], doubts);
  include_bins<true>(interleaved_words<0>(a, b, each_word), x.count, cells);
  include_bins<false>(interleaved_words<1>(a, b, each_word), y.count, cells);
}

/// Includes the column at `column`, and if `Width` is 2, the one beside it too.
template <class T, std::size_t Width, bool First, NearEdges Near>
PARZEN_INLINE void include_columns(const EvenColumn* column, std::size_t row, std::ptrdiff_t stride, CellKeys& cells,
                                   EdgeDoubts<Near>& doubts) {
  constexpr auto each_lane = std::make_index_sequence<lanes>{};
  constexpr std::size_t step_bytes = 2 * lanes * sizeof(T);
  const char* first = column->values + static_cast<std::ptrdiff_t>(row) * stride;
  const char* second = first + static_cast<std::ptrdiff_t>(lanes) * stride;
  const std::uintptr_t upcoming = reinterpret_cast<std::uintptr_t>(first) + column->ahead + column->place * step_bytes;
  for (std::size_t byte = 0; byte < Width * step_bytes; byte += 64) prefetch_address(upcoming + byte);
  if constexpr (Width == 1) {
    include_axis<First>(column->bins, load_numbers<T>(first, stride, each_lane),
                        load_numbers<T>(second, stride, each_lane), cells, doubts);
  } else {
    Vec a_left, a_right, b_left, b_right;  // NOLINT(readability-isolate-declaration)
    load_two_columns(first, stride, a_left, a_right);
    load_two_columns(second, stride, b_left, b_right);
    include_axis<First>(column[0].bins, from_words<T>(a_left), from_words<T>(b_left), cells, doubts);
    include_axis<false>(column[1].bins, from_words<T>(a_right), from_words<T>(b_right), cells, doubts);
  }
}

template <class T, EvenLayout Layout, NearEdges Near, class Count>
inline bool locate_even_as(const EvenColumns& table, std::size_t begin, std::size_t count, std::uint32_t* keys,
                           const Scatter<Count>& scatter) {
  constexpr std::size_t width = Layout == EvenLayout::pairs || (Layout == EvenLayout::rows && sizeof(T) == 8) ? 2 : 1;
  const Scatter<Count> earlier = scatter;  // local copies, which no store below can alias
  std::array<EvenColumn, width> leading;
  std::copy_n(table.columns, width, leading.begin());
  const EvenColumn* const rest = table.columns + width;
  const EvenColumn* const end = table.columns + table.dims;
  const std::ptrdiff_t stride = Layout == EvenLayout::columns ? static_cast<std::ptrdiff_t>(sizeof(T)) : table.stride;
  const Indices outside = Indices{} + table.cells;
  EdgeDoubts<Near> doubts{~Indices{}, Indices{}};
  for (std::size_t i = 0; i < count; i += 2 * lanes) {
    CellKeys cells;
    if constexpr (Layout == EvenLayout::pairs) {
      include_packed<T>(leading.data(), begin + i, cells, doubts);
    } else {
      include_columns<T, width, true>(leading.data(), begin + i, stride, cells, doubts);
    }
    if constexpr (Layout != EvenLayout::pairs) {
      const EvenColumn* column = rest;
      for (; end - column >= static_cast<std::ptrdiff_t>(width); column += width) {
        include_columns<T, width, false>(column, begin + i, stride, cells, doubts);
      }
      if (width == 2 && column != end) include_columns<T, 1, false>(column, begin + i, stride, cells, doubts);
    }
    const Indices key = lesser(cells.key | cells.outside, outside);
    store(keys + i, Layout == EvenLayout::pairs ? pairs_in_order(key, std::make_index_sequence<2 * lanes>{})
                                                : in_order(key, std::make_index_sequence<lanes>{}));
    earlier.template add<2 * lanes>(i);
  }
  return are_none(doubts, table.margin);
}

template <class T, NearEdges Near, class Count>
inline bool locate_even_of(const EvenColumns& table, std::size_t begin, std::size_t count, std::uint32_t* keys,
                           const Scatter<Count>& scatter) {
  constexpr auto item = static_cast<std::ptrdiff_t>(sizeof(T));
  if (table.stride == item) return locate_even_as<T, EvenLayout::columns, Near>(table, begin, count, keys, scatter);
  return table.dims == 2 && table.stride == 2 * item
             ? locate_even_as<T, EvenLayout::pairs, Near>(table, begin, count, keys, scatter)
             : locate_even_as<T, EvenLayout::rows, Near>(table, begin, count, keys, scatter);
}

template <class Long, class Short, NearEdges Near, class Count>
inline bool locate_even_by(const EvenColumns& table, std::size_t begin, std::size_t count, std::uint32_t* keys,
                           const Scatter<Count>& scatter) {
  return table.item_size == sizeof(Long) ? locate_even_of<Long, Near>(table, begin, count, keys, scatter)
                                         : locate_even_of<Short, Near>(table, begin, count, keys, scatter);
}

/// Writes the row-major cell of `count` rows, a multiple of bin_step, or `table.cells` for those outside. Returns
/// false, with `keys` unusable, if any number is not finite or is in doubt. Integers are always trusted.
/// Meanwhile it runs `scatter` on as many earlier rows: reading, arithmetic and counting then all overlap.
template <class Count>
inline bool locate_even(Tag /*isa*/, const EvenColumns& table, NearEdges near, std::size_t begin, std::size_t count,
                        std::uint32_t* keys, const Scatter<Count>& scatter) {
  if (table.is_integer)
    return locate_even_by<std::int64_t, std::int32_t, NearEdges::trust>(table, begin, count, keys, scatter);
  const auto locate = near == NearEdges::doubt     ? locate_even_by<double, float, NearEdges::doubt, Count>
                      : near == NearEdges::compare ? locate_even_by<double, float, NearEdges::compare, Count>
                                                   : locate_even_by<double, float, NearEdges::trust_if_whole, Count>;
  return locate(table, begin, count, keys, scatter);
}

/// Writes each number's bin, or `bins.count` if it is outside, and returns whether all are finite. The bins have a
/// step, and `count` is a multiple of bin_step.
inline bool locate_spaced(Tag /*isa*/, const EvenBins& bins, const double* x, std::size_t count, std::uint32_t* found) {
  const LaneBins each = by_turns(bins, bins);
  const Indices outside = Indices{} + bins.count;
  EdgeDoubts<NearEdges::compare> doubts{~Indices{}, Indices{}};
  for (std::size_t i = 0; i < count; i += 2 * lanes) {
    prefetch_address(reinterpret_cast<std::uintptr_t>(x + i) + bin_block * sizeof(double));
    const Indices own = lesser(bins_of(each, load(x + i), load(x + i + lanes), doubts), outside);
    store(found + i, in_order(own, std::make_index_sequence<lanes>{}));
  }
  bool finite = true;
  if (are_none(doubts, 0)) return finite;
  for (std::size_t i = 0; i < count; ++i) finite = finite && std::isfinite(x[i]);  // a position may just overflow
  return finite;
}
