// Cache-hinted accesses, fences and atomics. Threads switch only where they wait, so all are plain.
#pragma once

#include <type_traits>

namespace emulator {

// Takes part in no deduction, so an argument converts to the type that the pointer names.
template <class T>
using Same = std::remove_cv_t<T>;

template <class T>
T exchange(T* address, Same<T> value) {
  T old = *address;
  *address = value;
  return old;
}

}  // namespace emulator

#define GT_LOAD(name)        \
  template <class T>         \
  T name(const T* address) { \
    return *address;         \
  }
GT_LOAD(__ldg)
GT_LOAD(__ldca)
GT_LOAD(__ldcg)
GT_LOAD(__ldcs)
GT_LOAD(__ldcv)
GT_LOAD(__ldlu)
#undef GT_LOAD

#define GT_STORE(name)                             \
  template <class T>                               \
  void name(T* address, emulator::Same<T> value) { \
    *address = value;                              \
  }
GT_STORE(__stcg)
GT_STORE(__stcs)
GT_STORE(__stwb)
GT_STORE(__stwt)
#undef GT_STORE

inline void __threadfence() {}
inline void __threadfence_block() {}
inline void __threadfence_system() {}

#define GT_ATOMIC(name, updated)                                                       \
  template <class T>                                                                   \
  T name(T* address, emulator::Same<T> value) {                                        \
    static_assert(std::is_integral_v<T>, "floating-point atomics are not repeatable"); \
    T old = *address;                                                                  \
    return emulator::exchange(address, updated);                                       \
  }                                                                                    \
  template <class T>                                                                   \
  T name##_system(T* address, emulator::Same<T> value) {                               \
    return name(address, value);                                                       \
  }
GT_ATOMIC(atomicExch, value)
GT_ATOMIC(atomicAdd, old + value)
GT_ATOMIC(atomicSub, old - value)
GT_ATOMIC(atomicMin, (value < old ? value : old))
GT_ATOMIC(atomicMax, (value > old ? value : old))
GT_ATOMIC(atomicAnd, (old & value))
GT_ATOMIC(atomicOr, old | value)
GT_ATOMIC(atomicXor, old ^ value)
GT_ATOMIC(atomicInc, old >= value ? 0 : old + 1)
GT_ATOMIC(atomicDec, old == 0 || old > value ? value : old - 1)
#undef GT_ATOMIC

template <class T>
T atomicCAS(T* address, emulator::Same<T> expected, emulator::Same<T> value) {
  return emulator::exchange(address, *address == expected ? value : *address);
}

template <class T>
T atomicCAS_system(T* address, emulator::Same<T> expected, emulator::Same<T> value) {
  return atomicCAS(address, expected, value);
}
