// Accesses by which running blocks talk to each other through global memory.
#pragma once

#include "common/complex.cuh"

#ifdef __CUDACC__

GT_DEVICE double load_relaxed(const double* address) {
  double x;
  asm volatile("ld.relaxed.gpu.global.f64 %0,[%1];"
               : "=d"(x)
               : "l"(__cvta_generic_to_global(address)));
  return x;
}

// Each part is atomic, but the pair is not.
GT_DEVICE Complex<double> load_relaxed(const Complex<double>* address) {
  Complex<double> x;
  asm volatile("ld.relaxed.gpu.global.v2.f64 {%0,%1},[%2];"
               : "=d"(x.re), "=d"(x.im)
               : "l"(__cvta_generic_to_global(address)));
  return x;
}

GT_DEVICE void store_relaxed(double* address, double x) {
  asm volatile("st.relaxed.gpu.global.f64 [%0],%1;" ::"l"(__cvta_generic_to_global(address)),
               "d"(x));
}

GT_DEVICE void store_relaxed(Complex<double>* address, Complex<double> x) {
  asm volatile(
      "st.relaxed.gpu.global.v2.f64 [%0],{%1,%2};" ::"l"(__cvta_generic_to_global(address)),
      "d"(x.re), "d"(x.im));
}

GT_DEVICE int load_acquire(const int* address) {
  int x;
  asm volatile("ld.acquire.gpu.global.s32 %0,[%1];"
               : "=r"(x)
               : "l"(__cvta_generic_to_global(address))
               : "memory");
  return x;
}

GT_DEVICE void increment_release(int* address) {
  asm volatile("red.release.gpu.global.add.s32 [%0],1;" ::"l"(__cvta_generic_to_global(address))
               : "memory");
}

// Goes between two polls. Other warps run anyway on a GPU, and a sleep would only add latency.
GT_DEVICE void let_others_run() {}

#else

template <class T>
GT_DEVICE T load_relaxed(const T* address) {
  return *address;
}

template <class T>
GT_DEVICE void store_relaxed(T* address, T x) {
  *address = x;
}

GT_DEVICE int load_acquire(const int* address) { return *address; }

GT_DEVICE void increment_release(int* address) { ++*address; }

GT_DEVICE void let_others_run() { emulator::yield(); }

#endif
