// Binary search in the sorts' order.

#include "common/prefix.cuh"
#include "sort/keys.cuh"

// NumPy orders complex numbers by which of their parts are NaN, and then by the parts.
template <class Bits>
struct Key {
  int nans;
  Bits real;
  Bits imag;

  GT_DEVICE Key(const char* data, int64_t index, Encoding encoding) : nans(0), imag(0) {
    bool is_complex = encoding == ENCODING_COMPLEX;
    const Bits* parts = reinterpret_cast<const Bits*>(data) + (index << is_complex);
    real = key_of(parts[0], encoding);
    if (!is_complex) return;
    imag = key_of(parts[1], encoding);
    nans = 2 * (real == ~Bits(0)) + (imag == ~Bits(0));
  }

  GT_DEVICE bool operator<(const Key& other) const {
    if (nans != other.nans) return nans < other.nans;
    return real != other.real ? real < other.real : imag < other.imag;
  }
};

template <class Bits>
GT_DEVICE void search(const Search& p) {
  int64_t item = int64_t(blockIdx.x) * SEARCH_THREADS + threadIdx.x;
  if (item >= p.count) return;
  Key<Bits> needle(p.needles, item, p.encoding);
  p.out[item] = partition_point(0, p.length, [&](int64_t index) {
    Key<Bits> key(p.haystack, index, p.encoding);
    return p.right ? !(needle < key) : key < needle;
  });
}

GT_KERNEL(search_4, Search, SEARCH_THREADS) { search<uint32_t>(p); }
GT_KERNEL(search_8, Search, SEARCH_THREADS) { search<uint64_t>(p); }
