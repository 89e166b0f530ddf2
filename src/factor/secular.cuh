// Solves the secular equation, 1 + sum of z^2 / (pole - x) = 0, for one root.
//
// For singular values the poles and the root are squares, which are never formed: only their
// differences are.
#pragma once

#include "common/mma.cuh"
#include "common/reciprocal.cuh"
#include "factor/params.h"

enum class Spectrum { SINGULAR_VALUES, EIGENVALUES };

// Stands for value + nudge. The nudges are far below the rounding error of the matrix, and they
// descend with the poles, so that no two poles coincide and nothing needs deflating.
struct alignas(16) Pole {
  double value;
  double nudge;

  GT_DEVICE double rounded() const { return value + nudge; }
};

// How far `pole` lies above `origin`, to full relative accuracy however close they are.
template <Spectrum SPECTRUM>
GT_DEVICE double distance(Pole pole, Pole origin) {
  double difference = (pole.value - origin.value) + (pole.nudge - origin.nudge);
  if constexpr (SPECTRUM == Spectrum::EIGENVALUES) return difference;
  return difference * (difference + 2 * origin.rounded());
}

// The terms of the sum, and their derivatives, for the poles on either side of x.
struct SecularSums {
  double below;
  double above;
  double slope_below;
  double slope_above;
};

// `LANES` lanes work on each root, and every lane of the warp must come.
template <Spectrum SPECTRUM, int LANES>
class SecularEquation {
  static constexpr int MAX_ROUNDS = 160;     // enough for the bisections alone
  static constexpr int TRUSTED_ROUNDS = 16;  // after which every other one is a bisection
  static constexpr double NEAREST_ROOT = 1e-140;
  static constexpr double TOLERANCE = 5e-16;
  static constexpr double STALL_RATIO = 0.1;

  const Pole* poles;  // descending
  const double* weights;
  int size;
  int member = threadIdx.x % LANES;

 public:
  // Lanes that have no root to find give a size of 0.
  GT_DEVICE SecularEquation(const Pole* poles, const double* weights, int size)
      : poles(poles), weights(weights), size(size) {}

  // The root just above pole k.
  //
  // x is its distance from the nearer pole. If that is the upper one, the axis is mirrored about
  // it, so that the same steps serve: x is positive, and the function rises from -infinity at 0.
  GT_DEVICE SecularRoot solve(int k) const {
    int origin = k;
    double direction = 1;
    double gap = interval(k);
    double x = 0.5 * gap;
    double lower = NEAREST_ROOT;
    double upper = x;
    double previous = 0;
    bool fixes_weight = false;
    bool solving = size > 0;
    for (int round = 0; round < MAX_ROUNDS && __any_sync(ALL_LANES, solving); ++round) {
      SecularSums sums = evaluate(solving ? size : 0, poles[origin], direction, x);
      if (!solving) continue;
      double f = direction + sums.below + sums.above;
      if (round == 0 && k > 0 && f < 0) {
        origin = k - 1;
        direction = -1;
        f = -f;
        sums = {-sums.above, -sums.below, sums.slope_above, sums.slope_below};
      }
      lower = f < 0 ? x : lower;
      upper = f < 0 ? upper : x;

      // Li's "middle way" crawls on multiplets. So on a stall swap to or from the model that gives
      // the nearer pole its true weight, as LAPACK does.
      fixes_weight ^= f * previous > 0 && fabs(f) > STALL_RATIO * fabs(previous);
      previous = f;
      double slope_near = sums.slope_below;
      double slope_far = sums.slope_above;
      if (fixes_weight) {
        slope_near = weights[origin] * weights[origin] * quick_reciprocal(x * x);
        slope_far += fmax(sums.slope_below - slope_near, 0.0);
      }
      double next = root_of_model(x, gap, f, slope_near, slope_far);

      // Halving the range of bit patterns finds a root of any magnitude in 64 steps.
      long long lower_bits = __double_as_longlong(lower);
      long long patterns = __double_as_longlong(upper) - lower_bits;
      bool trusted = lower < next && next < upper && (round < TRUSTED_ROUNDS || round % 2);
      // NaN fails this test too.
      solving = fabs(f) > TOLERANCE * (1 + sums.above - sums.below) && patterns > 1;
      if (solving) x = trusted ? next : __longlong_as_double(lower_bits + patterns / 2);
    }
    return {direction * x, origin};
  }

 private:
  // From pole k to the next above. The top root lies within |z|^2 of its pole.
  GT_DEVICE double interval(int k) const {
    double squares = 0;
    if (k == 0) {
      GT_NO_UNROLL
      for (int i = member; i < size; i += LANES) squares += weights[i] * weights[i];
    }
    squares = mma_sum<LANES>(squares);
    return k == 0 ? 4 * squares : distance<SPECTRUM>(poles[k - 1], poles[k]);
  }

  GT_DEVICE SecularSums evaluate(int count, Pole origin, double direction, double x) const {
    SecularSums sums = {};
#pragma unroll 4
    for (int i = member; i < count; i += LANES) {
      double separation = fma(direction, distance<SPECTRUM>(poles[i], origin), -x);
      double ratio = weights[i] * quick_reciprocal(separation);
      if (separation < 0) {
        sums.below += ratio * weights[i];
        sums.slope_below += ratio * ratio;
      } else {
        sums.above += ratio * weights[i];
        sums.slope_above += ratio * ratio;
      }
    }
    return {mma_sum<LANES>(sums.below), mma_sum<LANES>(sums.above),
            mma_sum<LANES>(sums.slope_below), mma_sum<LANES>(sums.slope_above)};
  }

  // Matches constant - near / y + far / (gap - y) to the function at x, and finds its zero.
  static GT_DEVICE double root_of_model(double x, double gap, double f, double slope_near,
                                        double slope_far) {
    double rest = gap - x;
    double near = x * x * slope_near;
    double far = rest * rest * slope_far;
    double constant = f + x * slope_near - rest * slope_far;
    double linear = constant * gap + near + far;
    double discriminant = fabs(linear * linear - 4 * constant * near * gap);
    double root = discriminant > 0 ? discriminant * quick_rsqrt(discriminant) : 0;
    // Of the two forms of the quadratic formula, this takes the one that does not cancel.
    double numerator = linear > 0 ? 2 * near * gap : linear - root;
    return numerator * quick_reciprocal(linear > 0 ? linear + root : 2 * constant);
  }
};
