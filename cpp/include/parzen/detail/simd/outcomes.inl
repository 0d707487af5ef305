/// Adds the ones at each of the `width` places of some consecutive stripes to `counts`, which must not overflow.
/// Returns whether all other numbers are zero. Count is the unsigned type of T's size. As a bool, any byte but zero
/// is 1.
template <class T, class Count>
inline bool count_ones(Tag /*isa*/, const char* from, std::size_t stripes, std::size_t width, Count* counts) {
  using Number = std::conditional_t<std::is_same_v<T, bool>, Count, T>;
  using Numbers [[gnu::vector_size(lanes * 8)]] = Number;
  using Counts [[gnu::vector_size(lanes * 8)]] = Count;
  Counts others{};
  for (std::size_t stripe = 0; stripe < stripes; ++stripe) {
    for (std::size_t i = 0; i < width; i += sizeof(Numbers) / sizeof(T), from += sizeof(Numbers)) {
      prefetch_address(reinterpret_cast<std::uintptr_t>(from) + 2048);
      const auto x = load<Numbers>(from);
      const auto is_one = std::is_same_v<T, bool> ? (Counts)(x != 0) : (Counts)(x == 1);
      others |= ~(is_one | (Counts)(x == 0));
      store(counts + i, load<Counts>(counts + i) - is_one);
    }
  }
  return !any_bits((Bits)others);
}
