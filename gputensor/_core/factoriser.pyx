"""The matrix factorisations that a device must supply."""


cdef class Factoriser:
    """One device's factorisations.

    Views are not empty and, but for the Krylov solvers, have one leading batch axis. Inputs have
    any strides and are only read; outputs are fresh and in C order. Vectors that are not wanted
    are NULL, which only the DIRECT driver allows. A method returns once its outcome is known;
    while a graph is recorded it returns SOLVED, and a failure raises at the next read.
    """

    cdef Outcome svd(
        self,
        Driver driver,
        const View* u,
        const View* s,
        const View* vh,
        const View* a,
        const TruncationParams* truncation,
    ) except RAISED:
        """Write every singular value, and as many vectors as `u` and `vh` have room for.

        DIRECT also applies `truncation`, if there is one, which saves a second wait. The other
        drivers take no wide matrix, and write the reduced factors.
        """
        raise NotImplementedError

    cdef int truncate(self, const View* s, const TruncationParams* truncation) except -1:
        """Apply the rule to the values in `s`.

        The number kept goes to an int on the host, which comes set to the answer for no cutoff.
        """
        raise NotImplementedError

    cdef Outcome eigh(
        self, Driver driver, const View* values, const View* vectors, const View* a, bint lower
    ) except RAISED:
        """Diagonalise the Hermitian matrices that one triangle of `a` stands for."""
        raise NotImplementedError

    cdef Outcome qr(
        self, Driver driver, const View* q, const View* r, const View* a, bint nonnegative
    ) except RAISED:
        """Write the reduced or the complete factors, as the shape of `r` says.

        Only DIRECT heeds `nonnegative`. Other drivers may leave anything below R's diagonal.
        """
        raise NotImplementedError

    cdef Outcome eig(self, const View* values, const View* vectors, const View* a) except RAISED:
        """Write complex eigenvalues and unit right eigenvectors, given finite, scaled input."""
        raise NotImplementedError

    cdef Outcome cholesky(self, const View* factor, const View* a) except RAISED:
        """Write the lower factor, reading the lower triangle."""
        raise NotImplementedError

    cdef Outcome solve(
        self, const View* x, const View* a, const View* b, MatrixPart part
    ) except RAISED:
        """Solve a @ x = b, reading all of `a` or its upper triangle."""
        raise NotImplementedError

    cdef Outcome slogdet(
        self, const View* sign, const View* logarithm, const View* a
    ) except RAISED:
        """Write each determinant's sign, and the logarithm of its magnitude as a float64."""
        raise NotImplementedError

    cdef int extend_basis(
        self, const View* basis, const View* coefficients, const View* vector
    ) except -1:
        """Make `vector` the last of the orthonormal rows of `basis`, without waiting.

        Afterwards vector = coefficients @ basis. If the earlier rows span the vector, the last
        row and coefficient are zero. All three views are dense.
        """
        raise NotImplementedError

    cdef Outcome extreme_pair(
        self,
        const View* value,
        const View* weights,
        const View* coefficients,
        bint highest,
        double breakdown,
    ) except RAISED:
        """Write the lowest or highest eigenpair of a Lanczos matrix, without waiting.

        Each dense row of `coefficients` is from `extend_basis`. The matrix ends at a coupling of
        up to `breakdown` times the largest of them. Bad data raises at the next read. A device
        that never makes the host wait need not take this on.
        """
        return UNSOLVED
