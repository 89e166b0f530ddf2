// Matrix products.
#include <climits>

#include "libraries/library.h"

namespace emulator {
namespace {

enum ComputeType { COMPUTE_32F = 68, COMPUTE_32F_PEDANTIC, COMPUTE_64F, COMPUTE_64F_PEDANTIC };

template <class T>
constexpr int compute_code = sizeof(RealOf<T>) == 4 ? COMPUTE_32F : COMPUTE_64F;

struct BFloat16 {
  BFloat16(float value) {
    auto wide = __builtin_bit_cast(uint32_t, value);
    bits = value != value ? 0x7fff : (wide + 0x7fff + (wide >> 16 & 1)) >> 16;
  }
  operator float() const { return __builtin_bit_cast(float, uint32_t(bits) << 16); }

  uint16_t bits;
};

struct Operand {
  const void* address;
  cudaDataType type;
  int64_t ld;
  long long stride;
};

struct Product {
  int operation_a, operation_b;
  int64_t m, n, k;
  const void* alpha;
  Operand a, b;
  const void* beta;
  Operand c;
  int64_t batch;
  int compute_type;
};

// A matrix as SciPy can take it: in the compute type, with a 32-bit leading dimension.
template <class T>
struct Staged {
  template <class Stored>
  explicit Staged(Matrix<Stored> matrix) : data(reinterpret_cast<T*>(matrix.data)), ld(matrix.ld) {
    if (std::is_same_v<Stored, T> && ld <= INT_MAX) return;
    matrix.for_each([&](int64_t, int64_t, Stored value) { copy.push_back(T(value)); });
    data = copy.data();
    ld = std::max<int64_t>(matrix.rows, 1);
  }

  T* data;
  int64_t ld;
  std::vector<T> copy;
};

// Checks the first and last matrices of the batch, and returns the first.
template <class T>
Matrix<T> first_matrix(Operand operand, char operation, int64_t rows, int64_t columns,
                       int64_t batch) {
  if (operation != 'N') std::swap(rows, columns);
  Matrix<T> first(operand.address, rows, batch ? columns : 0, operand.ld);
  Matrix<T>(first.data + (batch - 1) * operand.stride, rows, first.columns, operand.ld);
  return first;
}

template <class T>
T host_scalar(const void* address) {
  VALID(address && !is_device_memory(address));
  return *static_cast<const T*>(address);
}

template <class T>
Matrix<T> moved(Matrix<T> matrix, int64_t elements) {
  matrix.data += elements;
  return matrix;
}

template <class T, class Input = T, class Output = Input>
void multiply(const Handle& handle, const Product& p) {
  VALID(p.m >= 0 && p.n >= 0 && p.k >= 0 && p.batch >= 0);
  VALID(p.batch <= 1 || p.c.stride != 0);
  char operation_a = operation_letter(p.operation_a), operation_b = operation_letter(p.operation_b);
  auto a = first_matrix<Input>(p.a, operation_a, p.m, p.k, p.batch);
  auto b = first_matrix<Input>(p.b, operation_b, p.k, p.n, p.batch);
  auto c = first_matrix<Output>(p.c, 'N', p.m, p.n, p.batch);
  T alpha = host_scalar<T>(p.alpha), beta = host_scalar<T>(p.beta);
  enqueue(handle.stream, [=] {
    for (int64_t i = 0; i < p.batch; ++i) {
      Matrix<Output> target = moved(c, i * p.c.stride);
      Staged<T> left(moved(a, i * p.a.stride)), right(moved(b, i * p.b.stride)), result(target);
      fortran<T>("gemm", operation_a, operation_b, p.m, p.n, p.k, alpha, left.data, left.ld,
                 right.data, right.ld, beta, result.data, result.ld);
      if (result.copy.empty()) continue;
      const T* next = result.data;
      target.for_each([&](int64_t, int64_t, Output& value) { value = Output(*next++); });
    }
  });
}

template <class Half>
void multiply_halves(const Handle& handle, const Product& p) {
  SUPPORTED(p.compute_type == COMPUTE_32F || p.compute_type == COMPUTE_32F_PEDANTIC);
  if (p.c.type == CUDA_R_32F) return multiply<float, Half, float>(handle, p);
  SUPPORTED(p.c.type == p.a.type);
  multiply<float, Half>(handle, p);
}

// The compute types that lose precision are left out on purpose.
int gemm(const char* name, Handle* handle, const Product& p) {
  return library_call(name, [&] {
    SUPPORTED(p.a.type == p.b.type);
    if (p.a.type == CUDA_R_16F) return multiply_halves<_Float16>(use(handle), p);
    if (p.a.type == CUDA_R_16BF) return multiply_halves<BFloat16>(use(handle), p);
    with_type(p.a.type, [&](auto zero) {
      using T = decltype(zero);
      SUPPORTED(p.c.type == p.a.type);
      SUPPORTED(p.compute_type == compute_code<T> || p.compute_type == compute_code<T> + 1);
      multiply<T>(use(handle), p);
    });
  });
}

}  // namespace

EXPORTED int cublasGemmEx_64(Handle* handle, int op_a, int op_b, int64_t m, int64_t n, int64_t k,
                             const void* alpha, const void* a, cudaDataType type_a, int64_t lda,
                             const void* b, cudaDataType type_b, int64_t ldb, const void* beta,
                             void* c, cudaDataType type_c, int64_t ldc, int compute_type,
                             int /*algorithm*/) {
  Operand left = {a, type_a, lda}, right = {b, type_b, ldb}, out = {c, type_c, ldc};
  return gemm(__func__, handle,
              {op_a, op_b, m, n, k, alpha, left, right, beta, out, 1, compute_type});
}

EXPORTED int cublasGemmStridedBatchedEx_64(Handle* handle, int op_a, int op_b, int64_t m, int64_t n,
                                           int64_t k, const void* alpha, const void* a,
                                           cudaDataType type_a, int64_t lda, long long stride_a,
                                           const void* b, cudaDataType type_b, int64_t ldb,
                                           long long stride_b, const void* beta, void* c,
                                           cudaDataType type_c, int64_t ldc, long long stride_c,
                                           int64_t batch, int compute_type, int /*algorithm*/) {
  Operand left = {a, type_a, lda, stride_a}, right = {b, type_b, ldb, stride_b};
  Operand out = {c, type_c, ldc, stride_c};
  return gemm(__func__, handle,
              {op_a, op_b, m, n, k, alpha, left, right, beta, out, batch, compute_type});
}

}  // namespace emulator
