// Stage 4: carries a panel of vectors through the reduction's reflectors, and writes it out.
//
// The vectors stay in registers, as the results of matrix instructions: quad g holds vector g.
// The reflectors come a panel at a time, last first. Their products with the vectors and with each
// other take one sum across the rows, after which an 8 x 8 substitution gives the same result as
// applying them one by one.
#pragma once

#include "common/mma.cuh"
#include "common/prefetch.cuh"
#include "factor/job.cuh"
#include "factor/scalars.cuh"

// An 8 x 8 matrix of sums of conj(a) b, as two chains of instructions that can overlap.
template <class T>
struct InnerProducts {
  double chains[2][2] = {};  // of even and of odd rows

  GT_DEVICE void add(int parity, T a, T b) { mma_8x8x4(chains[parity], a, b); }

  GT_DEVICE Pair<T> total() const {
    return {chains[0][0] + chains[1][0], chains[0][1] + chains[1][1]};
  }
};

// The four products of parts are kept apart, so that `a` serves as it was loaded, with no copies.
template <>
struct InnerProducts<complex128> {
  double re_re[2] = {};
  double im_re[2] = {};
  double re_im[2] = {};
  double im_im[2] = {};

  GT_DEVICE void add(int, complex128 a, complex128 b) {
    mma_16x8(re_re, im_re, a.re, a.im, b.re);
    mma_16x8(re_im, im_im, a.re, a.im, b.im);
  }

  GT_DEVICE Pair<complex128> total() const {
    auto entry = [&](int k) { return complex128{re_re[k] + im_im[k], re_im[k] - im_re[k]}; };
    return {entry(0), entry(1)};
  }
};

// `WARPS` warps share the rows, in tiles of 8.
template <class T, int MAX_ROWS, int WARPS>
class BackTransformer {
  static constexpr int TILES = MAX_ROWS / PANEL / WARPS;  // of one warp
  static constexpr int GROUP = TILES < 4 ? TILES : 4;     // tiles that are loaded together
  static constexpr int TILE_STEP = WARPS * PANEL;
  static constexpr int SQUARE = PANEL * PANEL;

 public:
  // Each holds the products with the vectors, and then those among the reflectors.
  struct Shared {
    Pair<T> parts[WARPS][SQUARE];
    T totals[2 * SQUARE];
  };
  static constexpr int THREADS = WARPS * WARP_SIZE;
  static constexpr int SHARED_BYTES = back_transform_shared_bytes(WARPS, sizeof(T));
  static_assert(sizeof(Shared) == SHARED_BYTES);

 private:
  struct Reach {
    int start;  // counted from the warp's first row
    unsigned rows;

    GT_DEVICE bool covers(int tile) const { return unsigned(tile * TILE_STEP - start) < rows; }
  };

  const Job& job;
  const FactorParams& p = job.p;
  const FactorSide& side;
  Shared& shared;
  int first_vector;
  int pitch = side.pitch;
  int lane = threadIdx.x % WARP_SIZE;
  int warp = threadIdx.x / WARP_SIZE % WARPS;
  int quad = lane / QUAD_SIZE;
  int pair = lane % QUAD_SIZE * 2;
  T x[TILES][2] = {};  // rows `pair` and `pair + 1` of each tile

 public:
  GT_DEVICE BackTransformer(const Job& job, const FactorSide& side, int first_vector,
                            Shared& shared)
      : job(job), side(side), shared(shared), first_vector(first_vector) {}

  GT_DEVICE void run() {
    load_seed();
    // A column of the identity is zero where later reflectors act.
    int last_panel = p.seed == SEED_IDENTITY ? first_vector : (p.order - 1) & -PANEL;
    for (int first = last_panel; first >= 0; first -= PANEL) {
      find_products(first);
      T amounts[2];
      substitute(amounts);
      add_reflectors(first, amounts);
    }
    write_vectors();
  }

 private:
  GT_DEVICE int tile_start(int tile) const { return tile * TILE_STEP + warp * PANEL; }

  // Calls `use(row, entry)` for each of this thread's entries.
  //
  // Unrolling this would double the time to compile the kernel, and only constant indices keep x
  // in registers. So the tiles take turns in the first places.
  template <class Use>
  GT_DEVICE void visit_entries(Use use) {
    GT_NO_UNROLL
    for (int group = 0; group < TILES; group += GROUP) {
      T visited[GROUP][2];
      GT_UNROLL
      for (int k = 0; k < GROUP; ++k) {
        GT_UNROLL
        for (int half = 0; half < 2; ++half) {
          visited[k][half] = x[k][half];
          use(tile_start(group + k) + pair + half, visited[k][half]);
        }
      }
      GT_UNROLL
      for (int k = 0; k < TILES; ++k) {
        const T* next = k + GROUP < TILES ? x[k + GROUP] : visited[k + GROUP - TILES];
        x[k][0] = next[0];
        x[k][1] = next[1];
      }
    }
  }

  // Fills x with `entry(row, vector)` times the row's phase. With no branch, the loads overlap.
  template <class Entry>
  GT_DEVICE void fill(Entry entry) {
    int vector = min(first_vector + quad, p.order - 1);
    visit_entries([&](int row, T& x) {
      int i = min(row, p.order - 1);
      x = or_zero(entry(i, vector) * job.at<T>(side.phases)[i], i == row);
    });
  }

  GT_DEVICE void load_seed() {
    if (p.seed == SEED_GIVEN) {
      fill([&](int row, int vector) { return Matrix<T, T>{p.given, job.matrix}.get(row, vector); });
      return;
    }
    fill([&](int row, int vector) -> double {
      if (p.seed == SEED_IDENTITY) return row == vector;
      return job.at<double>(side.vectors[0])[panel_index(row, vector, round_up_to_panel(p.order))];
    });
  }

  GT_DEVICE const T* reflector(int index) const {
    return job.at<T>(side.reflectors) + index * pitch + warp * PANEL;
  }

  // The rows that were saved of reflector `index` of the panel from `first` on. The rest are zero.
  GT_DEVICE Reach reach_of(int first, int index) const {
    bool exists = (side.first_reflector <= index) & (index < p.order);
    return {first - warp * PANEL, exists ? unsigned(pitch - first) : 0};
  }

  GT_DEVICE bool reaches_group(int first, int group) const {
    return first < (group + GROUP) * TILE_STEP && group * TILE_STEP < pitch;
  }

  GT_DEVICE void prefetch(int first) const {
    constexpr int SECTOR = 32 / sizeof(T);
    const T* own = job.at<T>(side.reflectors) + (first + quad) * pitch;
    int start = first + (warp * QUAD_SIZE + lane % QUAD_SIZE) * SECTOR;
    GT_NO_UNROLL
    for (int row = start; row < pitch; row += WARPS * QUAD_SIZE * SECTOR) prefetch_to_l1(own + row);
  }

  GT_DEVICE void find_products(int first) {
    const T* own = reflector(first + quad) + pair;
    Reach reach = reach_of(first, first + quad);
    InnerProducts<T> with_vectors;
    InnerProducts<T> with_reflectors;
    GT_UNROLL
    for (int group = 0; group < TILES; group += GROUP) {
      if (!reaches_group(first, group)) continue;
      Pair<T> v[GROUP];
      GT_UNROLL
      for (int k = 0; k < GROUP; ++k) {
        auto* address = reinterpret_cast<const Pair<T>*>(own + (group + k) * TILE_STEP);
        v[k] = reach.covers(group + k) ? *address : Pair<T>{};
      }
      GT_UNROLL
      for (int k = 0; k < GROUP; ++k) {
        GT_UNROLL
        for (int half = 0; half < 2; ++half) {
          with_vectors.add(half, v[k].at[half], x[group + k][half]);
          with_reflectors.add(half, v[k].at[half], v[k].at[half]);
        }
      }
    }
    // A lone warp has its reflectors in shared memory.
    if (WARPS > 1 && first > 0) prefetch(first - PANEL);
    shared.parts[warp][lane] = with_vectors.total();
    shared.parts[warp][WARP_SIZE + lane] = with_reflectors.total();
    sync_warps<WARPS>();
    for (int k = warp * WARP_SIZE + lane; k < 2 * SQUARE; k += WARPS * WARP_SIZE) {
      shared.totals[k] = tree_sum<WARPS>([&](int w) { return shared.parts[w][k / 2].at[k % 2]; });
    }
    sync_warps<WARPS>();
  }

  // How much of reflectors `pair` and `pair + 1` the quad's vector gains.
  GT_DEVICE void substitute(T (&own_amounts)[2]) const {
    const T* with_vector = shared.totals + quad;
    const T* with_reflectors = shared.totals + SQUARE;
    T amounts[PANEL];
    GT_UNROLL
    for (int a = PANEL - 1; a >= 0; --a) {
      amounts[a] = -with_vector[a * PANEL];
      GT_UNROLL
      for (int b = PANEL - 1; b > a; --b) {
        amounts[a] = multiply_add(-with_reflectors[a * PANEL + b], amounts[b], amounts[a]);
      }
      if (a >= pair) own_amounts[a % 2] = amounts[a];
    }
  }

  GT_DEVICE void add_reflectors(int first, const T (&amounts)[2]) {
    GT_UNROLL
    for (int group = 0; group < TILES; group += GROUP) {
      if (!reaches_group(first, group)) continue;
      GT_UNROLL
      for (int half = 0; half < 2; ++half) {
        int index = first + pair + half;
        const T* own = reflector(index) + quad;
        GT_UNROLL
        for (int tile = group; tile < group + GROUP; ++tile) {
          T v = reach_of(first, index).covers(tile) ? own[tile * TILE_STEP] : T{};
          mma_8x8x4(x[tile], amounts[half], v);
        }
      }
    }
  }

  GT_DEVICE void write_vectors() {
    int vector = first_vector + quad;
    if (vector >= p.vector_count) return;
    int length = min(side.length, job.rows());
    with_matrix<T>(job, side.out, [&](auto out) {
      visit_entries([&](int row, T entry) {
        if (row < length) out.set(row, vector, side.conjugate ? conjugate(entry) : entry);
      });
    });
  }
};

// A block for each panel of vectors of each side.
template <class Transformer>
GT_DEVICE void back_transform_panel(const Job& job) {
  auto& shared = *reinterpret_cast<typename Transformer::Shared*>(dynamic_shared());
  int side = job.block % job.p.side_count;
  int first_vector = job.block / job.p.side_count * PANEL;
  Transformer(job, job.p.sides[side], first_vector, shared).run();
}
