// Solves the secular equation, 1 + sum of z^2 / (pole - x) = 0, for one root.
//
// For singular values the poles and the root are squares, which are never formed: only their
// differences are.
#pragma once

#include "common/mma.cuh"
#include "factor/batches.cuh"
#include "factor/params.h"
#include "factor/scalars.cuh"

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

constexpr int POLE_BATCH = 4;  // terms that a lane works on at once

// The terms of the sum, and their derivatives, for the poles on either side of x.
struct SecularSums {
  double below;
  double above;
  double slope_below;
  double slope_above;
};

// Positive bounds on a root. Halving the bit patterns between them, and not the interval, finds a
// root of any magnitude in 64 steps.
struct Bracket {
  double lower;
  double upper;

  // For a rising function whose value at x is f.
  GT_DEVICE void narrow(double x, double f) {
    lower = f < 0 ? x : lower;
    upper = f < 0 ? upper : x;
  }

  GT_DEVICE bool contains(double x) const { return (lower < x) & (x < upper); }

  GT_DEVICE long long patterns() const {
    return __double_as_longlong(upper) - __double_as_longlong(lower);
  }

  GT_DEVICE double middle() const {
    return __longlong_as_double(__double_as_longlong(lower) + (patterns() >> 1));
  }
};

// `LANES` lanes work on each root, and every lane of the warp must come. Conditions are joined with
// & and not &&, since a branch costs a lone warp more than the work that it skips.
template <Spectrum SPECTRUM, int LANES>
class SecularEquation {
  static constexpr int MAX_ROUNDS = 160;     // enough for the bisections alone
  static constexpr int TRUSTED_ROUNDS = 16;  // after which every other one is a bisection
  static constexpr double NEAREST_ROOT = 1e-140;
  static constexpr double TOLERANCE = 5e-16;
  // No pole is nearer to x than x is to 0. So a Newton step of this relative size leaves an error
  // of at most its square, and needs no check.
  static constexpr double FINAL_STEP = 5e-9;
  static constexpr double STALL_RATIO = 0.1;

  const Pole* poles;  // descending
  const double* weights;
  int size;
  bool is_short;  // No lane of the warp has more than one pole.
  int member = threadIdx.x % LANES;

 public:
  // Lanes that have no root to find give a size of 0.
  GT_DEVICE SecularEquation(const Pole* poles, const double* weights, int size, bool is_short)
      : poles(poles), weights(weights), size(size), is_short(is_short) {}

  // The root just above pole k.
  //
  // x is its distance from the nearer pole. If that is the upper one, the axis is mirrored about
  // it, so that the same steps serve: x is positive, and the function rises from -infinity at 0.
  GT_DEVICE SecularRoot solve(int k) const {
    int origin = k;
    double direction = 1;
    double gap = interval(k);
    double x = 0.5 * gap;
    Bracket bracket = {NEAREST_ROOT, x};
    double previous = 0;
    Pair<double> final_step = {0, 1};  // the function and its slope
    bool fixes_weight = false;
    bool solving = size > 0;
    for (int round = 0; round < MAX_ROUNDS; ++round) {
      SecularSums sums = evaluate(solving ? size : 0, poles[origin], direction, x);
      double f = direction + sums.below + sums.above;
      if (round == 0 && k > 0 && f < 0) {
        origin = k - 1;
        direction = -1;
        f = -f;
        sums = {-sums.above, -sums.below, sums.slope_above, sums.slope_below};
      }
      bracket.narrow(x, f);

      double slope = sums.slope_below + sums.slope_above;
      bool is_close = fabs(f) < FINAL_STEP * x * slope;
      bool is_noise = !(fabs(f) > TOLERANCE * (1 + sums.above - sums.below));  // or NaN
      if (solving & is_close) final_step = {f, slope};
      solving &= !is_close & !is_noise & (bracket.patterns() > 1);
      if (!__any_sync(ALL_LANES, solving)) break;

      // Li's "middle way" crawls on multiplets. So on a stall swap to or from the model that gives
      // the nearer pole its true weight, as LAPACK does.
      fixes_weight ^= (f * previous > 0) & (fabs(f) > STALL_RATIO * fabs(previous));
      previous = f;
      fix_weight_if(fixes_weight, sums, weights[origin], x);
      double next = root_of_model(x, gap, f, sums.slope_below, sums.slope_above);
      bool trusted = bracket.contains(next) & (round < TRUSTED_ROUNDS || round % 2);
      if (solving) x = trusted ? next : bracket.middle();
    }
    x -= final_step.at[0] * quick_reciprocal(final_step.at[1]);
    return {direction * x, origin};
  }

 private:
  // From pole k to the next above. The top root lies within |z|^2 of its pole: in the lower half.
  GT_DEVICE double interval(int k) const {
    double squares = 0;
    in_batches<LANES, POLE_BATCH>(
        member, k == 0 ? size : 0, is_short, [&](int i) { return weights[i]; },
        [&](int, double weight, bool counts) { squares += or_zero(weight, counts) * weight; });
    squares = mma_sum<LANES>(squares);
    return k == 0 ? 2.001 * squares : distance<SPECTRUM>(poles[k - 1], poles[k]);
  }

  GT_DEVICE SecularSums evaluate(int count, Pole origin, double direction, double x) const {
    SecularSums sums = {};
    auto fetch = [&](int i) {
      return Pair<double>{fma(direction, distance<SPECTRUM>(poles[i], origin), -x), weights[i]};
    };
    in_batches<LANES, POLE_BATCH>(member, count, is_short, fetch, [&](int, auto term, bool counts) {
      double separation = term.at[0];
      double weight = or_zero(term.at[1], counts);
      double ratio = weight * quick_reciprocal(separation);
      if (__double2hiint(separation) < 0) {
        sums.below += ratio * weight;
        sums.slope_below += ratio * ratio;
      } else {
        sums.above += ratio * weight;
        sums.slope_above += ratio * ratio;
      }
    });
    return {mma_sum<LANES>(sums.below), mma_sum<LANES>(sums.above),
            mma_sum<LANES>(sums.slope_below), mma_sum<LANES>(sums.slope_above)};
  }

  // Leaves the nearer pole only its own part of the slope, and gives the rest to the farther one.
  static GT_DEVICE void fix_weight_if(bool fixes, SecularSums& sums, double weight, double x) {
    double own_slope = weight * weight * quick_reciprocal(x * x);
    double others = sums.slope_below - own_slope;
    sums.slope_above += or_zero(others, fixes & (others > 0));
    sums.slope_below = fixes ? own_slope : sums.slope_below;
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
    double root = or_zero(discriminant * quick_rsqrt(discriminant), discriminant > 0);
    // Of the two forms of the quadratic formula, this takes the one that does not cancel.
    double numerator = linear > 0 ? 2 * near * gap : linear - root;
    return numerator * quick_reciprocal(linear > 0 ? linear + root : 2 * constant);
  }
};
