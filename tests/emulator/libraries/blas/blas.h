// Shared by the cuBLAS routines.
#pragma once

#include "libraries/library.h"

namespace emulator {

// An alpha or beta: read at the call from the host, but when the work runs from the device.
template <class T>
class Scalar {
 public:
  Scalar(const Handle& handle, const void* address) {
    VALID(address);
    if (handle.scalars_on_device) {
      on_device_ = Matrix<T>(address, 1).data;
    } else {
      VALID(!is_device_memory(address));
      value_ = *static_cast<const T*>(address);
    }
  }

  T get() const { return on_device_ ? *on_device_ : value_; }

 private:
  const T* on_device_ = nullptr;
  T value_ = {};
};

}  // namespace emulator
