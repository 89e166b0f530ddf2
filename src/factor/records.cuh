// Writes down the reduced matrix, and the running product of phases that makes it real.
//
// One thread of a reduction calls these, and keeps `phase` from step to step.
#pragma once

#include "factor/householder.cuh"

template <class T>
GT_DEVICE void record_left_reflector(const Job& job, T& phase, int step, const Reflector<T>& left) {
  job.at<double>(job.p.diagonal)[step] = left.norm;
  phase = phase_product(phase, -left.phase);
  job.at<T>(job.p.sides[0].phases)[step] = phase;
}

// The right reflection that came before this step, and acts on columns `step` and up.
template <class T>
GT_DEVICE void record_right_reflector(const Job& job, T& phase, int step,
                                      const Reflector<T>& right) {
  if (step > 0) {
    job.at<double>(job.p.off_diagonal)[step - 1] = right.norm;
    phase = -(phase * conjugate(right.phase));
  }
  job.at<T>(job.p.sides[1].phases)[step] = phase;
}

template <class T>
GT_DEVICE void start_hermitian_record(const Job& job, T& phase) {
  T& first_phase = job.at<T>(job.p.sides[0].phases)[0];
  if (job.p.resumes) phase = first_phase;
  first_phase = phase;
}

template <class T>
GT_DEVICE void record_hermitian_reflector(const Job& job, T& phase, int pivot,
                                          const Reflector<T>& reflector) {
  phase = phase_product(phase, -reflector.phase);
  job.at<T>(job.p.sides[0].phases)[pivot] = phase;
  job.at<double>(job.p.off_diagonal)[pivot - 1] = reflector.norm;
}

// How a QR factorisation splits what a reflection leaves on the diagonal.
template <class T>
struct RealDiagonal {
  double entry;  // of R
  T phase;       // Q's column takes it, and R's row gives it up.

  // Unless the entry is to be non-negative, its sign is chosen by LAPACK's rule.
  GT_DEVICE RealDiagonal(const Job& job, const Reflector<T>& reflector, bool is_flip) {
    bool is_negative = (real(reflector.phase) < 0) == is_flip;
    double sign = is_negative && !job.p.nonnegative && reflector.norm != 0 ? -1 : 1;
    entry = sign * reflector.norm;
    phase = reflector.norm == 0 ? convert<T>(1.0) : -sign * reflector.phase;
  }
};
