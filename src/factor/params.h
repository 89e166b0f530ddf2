// What the planner tells the factorisation kernels. Every stage takes the same struct.
#pragma once

#include <stdint.h>

enum FactorStatus : int { FACTOR_NONFINITE = 1, FACTOR_TIMED_OUT = 2 };

// Matrices in the caller's memory. Strides are in elements.
struct MatrixBatch {
  char* data;
  int64_t batch_stride;
  int64_t row_stride;
  int64_t column_stride;
  bool single;  // The kernels convert: they always compute in double precision.
};

// One set of vectors: U or V of an SVD, the eigenvectors, or Q. Each is a column of `out`.
struct FactorSide {
  MatrixBatch out;
  bool conjugate;
  int length;
  int pitch;            // `length` rounded up to a whole panel
  int first_reflector;  // Reflector i acts on entries i and up.
  int reflectors;       // workspace: `order` rows of `pitch`
  int phases;           // workspace: the diagonal factor that made the reduced matrix real
  int vectors[2];       // workspace: of the reduced matrix; the last merge leaves them in [0]
};

// What the back-transformation applies the reflectors to.
enum FactorSeed : int { SEED_MERGED_VECTORS, SEED_IDENTITY, SEED_GIVEN };

// A field marked "workspace" is an offset in bytes into one matrix's share of it.
struct FactorParams {
  MatrixBatch input;
  int rows;
  int columns;
  int order;        // min(rows, columns)
  int last_matrix;  // It alone has `last_rows` rows, so that a batch can be the slices of a matrix.
  int last_rows;

  // A reduction may stop early, and leave the rest to a launch that suits its smaller size.
  int stop;            // how many columns this one finishes
  bool resumes;        // The input is such a rest, and the offsets below start where it does.
  int first_resident;  // A streamed reduction has a block's columns from here on in shared memory.
  int span;            // of the nodes that a launch of the staged divide and conquer merges

  MatrixBatch values;  // a column of values, or R
  int value_count;
  bool nonnegative;

  FactorSide sides[2];
  int side_count;  // 0 for values only
  int vector_count;
  FactorSeed seed;
  MatrixBatch given;

  int first_matrix;  // of this launch
  int blocks_per_matrix;
  int patience;  // how many polls of one thread may come back empty
  int* status;

  char* mail;  // Every bit is set at first.
  int64_t mail_stride;

  char* workspace;
  int64_t workspace_stride;
  int streamed;      // workspace: column-major, with the pitch of the reflectors
  int rest;          // workspace: column-major
  int merge;         // workspace: what a merge keeps in shared memory unless it is staged
  int diagonal;      // workspace
  int off_diagonal;  // workspace
  int node_values;   // workspace
  int roots;         // workspace
  int weights;       // workspace
  int unscales;      // workspace: of the columns of a large QR
  int summary;       // workspace
};

// The back-transformation of one side of a large matrix, around its matrix products.
struct BlockReflectorParams {
  FactorParams factors;
  int side;
  void* vectors;  // (rows, vector_count), row-major
};

struct InversionParams {
  const void* overlaps;  // (blocks, REFLECTOR_BLOCK, REFLECTOR_BLOCK), column-major
  void* inverses;        // the same
};

// What the reduction leaves for the divide and conquer, beside the two diagonals.
struct alignas(16) FactorSummary {
  double unscale;
  int arrivals;  // at the barrier between blocks
};

// A root of the secular equation, held exactly as its distance from the nearer pole.
struct alignas(16) SecularRoot {
  double shift;
  int origin;
};
