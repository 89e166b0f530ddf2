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
  const Job& job;
  const FactorParams& p = job.p;
  const FactorSide& side;
  Shared& shared;
  int first_vector;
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
  // in registers. So the groups take turns in the first place.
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
    return job.at<T>(side.reflectors) + index * side.pitch + warp * PANEL;
  }

  GT_DEVICE bool exists(int index) const {
    return side.first_reflector <= index && index < p.order;
  }

  // Whether the panel of reflectors from `first` on reaches a tile.
  GT_DEVICE bool reaches(int first, int tile) const {
    return first <= tile_start(tile) && tile_start(tile) < side.pitch;
  }

  GT_DEVICE bool reaches_group(int first, int group) const {
    return first < (group + GROUP) * TILE_STEP && group * TILE_STEP < side.pitch;
  }

  GT_DEVICE void find_products(int first) {
    const T* own = reflector(first + quad) + pair;
    // Even and odd rows have their own sums, which halves the chains of dependent instructions.
    T with_vectors[2][2] = {};
    T with_reflectors[2][2] = {};
    GT_UNROLL
    for (int group = 0; group < TILES; group += GROUP) {
      if (!reaches_group(first, group)) continue;
      Pair<T> v[GROUP];
      GT_UNROLL
      for (int k = 0; k < GROUP; ++k) {
        auto* address = reinterpret_cast<const Pair<T>*>(own + (group + k) * TILE_STEP);
        v[k] = reaches(first, group + k) && exists(first + quad) ? *address : Pair<T>{};
      }
      GT_UNROLL
      for (int k = 0; k < GROUP; ++k) {
        GT_UNROLL
        for (int half = 0; half < 2; ++half) {
          T entry = v[k].at[half];
          mma_8x8x4_twice(with_vectors[half], with_reflectors[half], x[group + k][half], entry,
                          conjugate(entry));
        }
      }
    }
    if (WARPS > 1 && first > 0) {  // A lone warp has its reflectors in shared memory.
      GT_UNROLL
      for (int tile = 0; tile < TILES; ++tile) {
        if (!reaches(first - PANEL, tile)) continue;
        prefetch_to_l1(own - PANEL * side.pitch + tile * TILE_STEP);
      }
    }
    shared.parts[warp][lane] = both_halves(with_vectors);
    shared.parts[warp][WARP_SIZE + lane] = both_halves(with_reflectors);
    sync_warps<WARPS>();
    for (int k = warp * WARP_SIZE + lane; k < 2 * SQUARE; k += WARPS * WARP_SIZE) {
      shared.totals[k] = tree_sum<WARPS>([&](int w) { return shared.parts[w][k / 2].at[k % 2]; });
    }
    sync_warps<WARPS>();
  }

  static GT_DEVICE Pair<T> both_halves(const T (&sums)[2][2]) {
    return {sums[0][0] + sums[1][0], sums[0][1] + sums[1][1]};
  }

  // How much of reflectors `pair` and `pair + 1` the quad's vector gains.
  GT_DEVICE void substitute(T (&own_amounts)[2]) const {
    const T* with_vector = shared.totals + quad * PANEL;
    const T* with_reflectors = shared.totals + SQUARE;
    T amounts[PANEL];
    GT_UNROLL
    for (int a = PANEL - 1; a >= 0; --a) {
      amounts[a] = -with_vector[a];
      GT_UNROLL
      for (int b = PANEL - 1; b > a; --b) {
        amounts[a] = multiply_add(-with_reflectors[b * PANEL + a], amounts[b], amounts[a]);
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
          T v = reaches(first, tile) && exists(index) ? own[tile * TILE_STEP] : T{};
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
