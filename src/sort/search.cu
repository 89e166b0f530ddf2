// Binary search in the sorts' order.

#include "sort/keys.cuh"

// NumPy orders complex numbers by which of their parts are NaN, and then by the parts.
template <class Bits, Encoding ENCODING>
struct Key {
  static constexpr int PARTS = ENCODING == ENCODING_COMPLEX ? 2 : 1;
  Bits real;
  Bits imag;

  static GT_DEVICE Key at(const Bits* parts) {
    return {key_of(parts[0], ENCODING), PARTS == 2 ? key_of(parts[1], ENCODING) : 0};
  }

  GT_DEVICE int nans() const {
    return ENCODING < ENCODING_FLOAT ? 0 : 2 * (real == ~Bits(0)) + (imag == ~Bits(0));
  }

  GT_DEVICE bool operator<(const Key& other) const {
    if (PARTS == 1) return real < other.real;
    if (nans() != other.nans()) return nans() < other.nans();
    return real != other.real ? real < other.real : imag < other.imag;
  }
};

// Every search takes the same steps, so a thread's needles share a loop and overlap their loads.
template <class Bits, Encoding ENCODING, bool RIGHT>
GT_DEVICE void search_from_side(const Search& p) {
  using K = Key<Bits, ENCODING>;
  int64_t first = int64_t(blockIdx.x) * (SEARCH_ITEMS * SEARCH_THREADS) + threadIdx.x;
  if (first >= p.count) return;
  const Bits* haystack = reinterpret_cast<const Bits*>(p.haystack);
  K needles[SEARCH_ITEMS];
  const Bits* lowest[SEARCH_ITEMS];
  GT_UNROLL
  for (int i = 0; i < SEARCH_ITEMS; ++i) {
    int64_t item = first + i * SEARCH_THREADS;
    needles[i] = K::at(reinterpret_cast<const Bits*>(p.needles) +
                       (item < p.count ? item : first) * K::PARTS);
    lowest[i] = haystack;
  }
  auto is_before = [&](K key, int i) { return RIGHT ? !(needles[i] < key) : key < needles[i]; };

  // The first element that is not before a needle stays in range, unless there is none.
  GT_NO_UNROLL
  for (uint64_t range = p.length; range > 1; range -= range / 2) {
    GT_UNROLL
    for (int i = 0; i < SEARCH_ITEMS; ++i) {
      const Bits* middle = lowest[i] + range / 2 * K::PARTS;
      if (is_before(K::at(middle - K::PARTS), i)) lowest[i] = middle;
    }
  }

  GT_UNROLL
  for (int i = 0; i < SEARCH_ITEMS; ++i) {
    int64_t item = first + i * SEARCH_THREADS;
    if (item >= p.count) break;
    K key = K::at(lowest[i]);
    if (p.answer == IS_PRESENT) {
      p.out[item] = key.real == needles[i].real && key.imag == needles[i].imag && !key.nans();
    } else {
      reinterpret_cast<int64_t*>(p.out)[item] =
          (lowest[i] - haystack) / K::PARTS + is_before(key, i);
    }
  }
}

template <class Bits, Encoding ENCODING>
GT_DEVICE void search_if_encoded(const Search& p) {
  if (p.encoding != ENCODING) return;
  if (p.answer == LAST_PLACE) return search_from_side<Bits, ENCODING, true>(p);
  search_from_side<Bits, ENCODING, false>(p);
}

template <class Bits>
GT_DEVICE void search(const Search& p) {
  search_if_encoded<Bits, ENCODING_UNSIGNED>(p);
  search_if_encoded<Bits, ENCODING_SIGNED>(p);
  search_if_encoded<Bits, ENCODING_FLOAT>(p);
  search_if_encoded<Bits, ENCODING_COMPLEX>(p);
}

GT_KERNEL(search_4, Search, SEARCH_THREADS) { search<uint32_t>(p); }
GT_KERNEL(search_8, Search, SEARCH_THREADS) { search<uint64_t>(p); }
