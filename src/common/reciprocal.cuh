// 1 / x and 1 / sqrt(x) to about an ulp, for normal x whose result is normal too.
//
// They leave out the special cases of the library's forms, and with them a branch and half of the
// latency. Each refines the hardware's 20-bit estimate by one step of third order.
#pragma once

#include "common/kernel.cuh"

GT_DEVICE double quick_reciprocal(double x) {
  double estimate;
#ifdef __CUDACC__
  asm("rcp.approx.ftz.f64 %0,%1;" : "=d"(estimate) : "d"(x));
#else
  estimate = __hiloint2double(__double2hiint(1 / x), 0);
#endif
  double error = fma(-x, estimate, 1.0);
  return fma(fma(error, error, error), estimate, estimate);
}

GT_DEVICE double quick_rsqrt(double x) {
  double estimate;
#ifdef __CUDACC__
  asm("rsqrt.approx.ftz.f64 %0,%1;" : "=d"(estimate) : "d"(x));
#else
  estimate = __hiloint2double(__double2hiint(1 / sqrt(x)), 0);
#endif
  double error = fma(-x * estimate, estimate, 1.0);
  return fma(fma(0.375, error, 0.5), error * estimate, estimate);
}
