// How many singular values a truncation keeps. The host and the GPU compile this same rule.
#pragma once

#include <float.h>
#include <stdint.h>

#ifdef __CUDACC__
#define GT_ANYWHERE __device__ inline
#else
#include <math.h>
#define GT_ANYWHERE inline
#endif

enum CutoffMode : int {
  CUTOFF_ABS,
  CUTOFF_REL,
  CUTOFF_SUM2,
  CUTOFF_RSUM2,
  CUTOFF_SUM1,
  CUTOFF_RSUM1
};

struct TruncationRule {
  double cutoff;
  CutoffMode mode;
  int32_t renorm;
  int64_t min_bond;
  int64_t max_bond;
};

struct TruncationParams {
  TruncationRule rule;
  void* values;     // (batch, count), dense, each row descending
  void* discarded;  // (batch,)
  int64_t batch;
  int64_t count;
  int32_t* kept;
};

// Sums are taken in units of the largest value, so that squares stay in range.
template <class R>
struct Spectrum {
  R* values;
  int count;
  double inverse_unit;

  GT_ANYWHERE Spectrum(const TruncationParams& p, int64_t matrix)
      : values(static_cast<R*>(p.values) + matrix * p.count),
        count(int(p.count)),
        inverse_unit(1 / fmax(double(values[0]), DBL_MIN)) {}

  GT_ANYWHERE double weight(int index, bool squared) const {
    double value = values[index] * inverse_unit;
    return squared ? value * value : value;
  }

  GT_ANYWHERE double weight_between(int first, int last, bool squared) const {
    double sum = 0;
    for (int index = last - 1; index >= first; --index) sum += weight(index, squared);
    return sum;
  }

  GT_ANYWHERE int kept_by_cutoff(const TruncationRule& rule) const {
    int kept = count;
    if (rule.mode == CUTOFF_ABS || rule.mode == CUTOFF_REL) {
      double threshold = rule.cutoff * (rule.mode == CUTOFF_REL ? double(values[0]) : 1.0);
      while (kept > 0 && values[kept - 1] <= threshold) --kept;
      return kept;
    }
    bool squared = rule.mode == CUTOFF_SUM2 || rule.mode == CUTOFF_RSUM2;
    bool relative = rule.mode == CUTOFF_RSUM2 || rule.mode == CUTOFF_RSUM1;
    double allowance = relative ? rule.cutoff * weight_between(0, count, squared)
                                : rule.cutoff * inverse_unit * (squared ? inverse_unit : 1.0);
    for (double dropped = 0; kept > 0; --kept) {
      dropped += weight(kept - 1, squared);
      if (dropped > allowance) break;
    }
    return kept;
  }

  // Whether keeping `kept` values would part two that are equal to rounding. Rounding is relative
  // to the largest value; the second bound stops a whole tail of tiny values from counting as one.
  GT_ANYWHERE bool splits_multiplet(int kept) const {
    if (kept == 0 || kept == count) return false;
    double epsilon = sizeof(R) == sizeof(float) ? FLT_EPSILON : DBL_EPSILON;
    double rounding = 8 * sqrt(double(count)) * epsilon * values[0];
    return values[kept - 1] - values[kept] < fmin(rounding, 0.01 * values[kept - 1]);
  }

  // Returns the discarded share of the squared norm, and renormalises if the rule asks for it.
  GT_ANYWHERE double cut(const TruncationRule& rule, int kept) const {
    if (kept == count || values[0] == 0) return 0;
    double head = weight_between(0, kept, true);
    double tail = weight_between(kept, count, true);
    if (rule.renorm) {
      double factor = sqrt(1 + tail / head);
      if (rule.mode == CUTOFF_SUM1 || rule.mode == CUTOFF_RSUM1) {
        factor = 1 + weight_between(kept, count, false) / weight_between(0, kept, false);
      }
      for (int index = 0; index < kept; ++index) values[index] = R(values[index] * factor);
    }
    return tail / (head + tail);
  }
};

// The workers that share out a batch. Here there is only one; a kernel has a warp.
struct LoneWorker {
  static constexpr int size = 1;
  int rank = 0;
  GT_ANYWHERE int largest(int value) const { return value; }
};

// Every matrix of a batch keeps as many values as the one that needs most.
template <class R, class Team = LoneWorker>
GT_ANYWHERE void apply_truncation(const TruncationParams& p, Team team = {}) {
  int kept = int(p.count);
  if (p.rule.cutoff > 0) {
    kept = 0;
    for (int64_t matrix = team.rank; matrix < p.batch; matrix += team.size) {
      int needed = Spectrum<R>(p, matrix).kept_by_cutoff(p.rule);
      kept = needed > kept ? needed : kept;
    }
    for (kept = team.largest(kept); kept < p.rule.max_bond; ++kept) {
      int splits = 0;
      for (int64_t matrix = team.rank; matrix < p.batch; matrix += team.size) {
        splits |= Spectrum<R>(p, matrix).splits_multiplet(kept);
      }
      if (!team.largest(splits)) break;
    }
  }
  if (kept < p.rule.min_bond) kept = int(p.rule.min_bond < p.count ? p.rule.min_bond : p.count);
  if (kept > p.rule.max_bond) kept = int(p.rule.max_bond);

  for (int64_t matrix = team.rank; matrix < p.batch; matrix += team.size) {
    static_cast<R*>(p.discarded)[matrix] = R(Spectrum<R>(p, matrix).cut(p.rule, kept));
  }
  if (team.rank == 0) *p.kept = kept;
}
