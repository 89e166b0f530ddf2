# Cholesky and LU factorisations, and the solutions and determinants that come from them.


cdef bint suits_one_block(Device device, const View* a) except -1:
    """Whether to eliminate with a block for each matrix, rather than a cuSOLVER call for each.

    On an H200 the two tie at one float64 matrix of order 48 to 64, and about four of order 128.
    A graph cannot hold a cuSOLVER call.
    """
    cdef int64_t batch = a.shape[0], n = a.shape[1]
    cdef bint faster = n <= 48 or (n <= 512 and n * n < 4096 * batch)
    return choice("linalg.block_per_matrix", faster or device.is_recording())


cdef bint suits_warps(const View* sides) except -1:
    """Whether to solve a triangular system with a warp for each side, rather than by cuBLAS.

    On an H100 that saves up to a fifth for one real matrix. Complex divisions cost it the lead,
    unless cuBLAS would need a call for each of several matrices.
    """
    cdef bint is_small = sides.shape[1] <= 192 and sides.shape[2] <= 2048
    cdef bint is_one_complex = sides.shape[0] == 1 and is_complex(sides.dtype)
    return choice("linalg.warp_per_side", is_small and not is_one_complex)


cdef Columns stage(Device device, const View* a, MatrixPart part, Report report):
    """Copy a part of each matrix to scratch, and report NaN or infinity in it."""
    cdef Columns scratch = new_columns(device, a, a.shape[1], a.shape[2])
    cdef StageParams params
    cdef int axis
    device.uses(a)
    params.target = scratch.view.data
    params.source = a.data
    for axis in range(3):
        params.shape[axis] = a.shape[axis]
        params.strides[axis] = a.strides[axis]
    params.part = part
    params.nonfinite = StatusFlag(&report.words.status, STATUS_NONFINITE)
    spread(device, kernels_for(a).stage, &params, size_of(a))
    return scratch


cdef EliminationParams elimination_of(Columns work, Report report) noexcept:
    return EliminationParams(
        matrices=work.view.data,
        pivots=NULL,
        sides=NULL,
        signs=NULL,
        logarithms=NULL,
        batch=work.view.shape[0],
        n=work.view.shape[1],
        side_count=0,
        singular=StatusFlag(&report.words.status, STATUS_SINGULAR),
    )


cdef Outcome find_cholesky(Solver solver, const View* factor, const View* a) except RAISED:
    cdef Device device = solver.device
    cdef Report report = new_report(device)
    cdef Columns work = stage(device, a, PART_LOWER, report)
    cdef EliminationParams params = elimination_of(work, report)
    cdef int64_t index
    cdef Session session
    if suits_one_block(device, a):
        spread(device, kernels_for(a).factor_cholesky, &params, params.batch * LINALG_THREADS)
        device.copy(factor, &work.view)
        return report.read()
    if report.read() == NONFINITE:
        return NONFINITE
    with Session(solver) as session:
        for index in range(params.batch):
            session.cholesky(work.at(index))
        device.copy(factor, &work.view)
        return SOLVED if session.succeeded() else SINGULAR


cdef int eliminate(
    Solver solver, Columns work, EliminationParams* params, Columns sides, Report report
) except -1:
    """Factorise if there are pivots to fill, solve for any `sides`, and read the diagonal."""
    cdef Device device = solver.device
    cdef Kernels kernels = kernels_for(&work.view)
    cdef int64_t* pivots = params.pivots
    cdef int64_t index
    cdef Session session
    if suits_one_block(device, &work.view) or (pivots == NULL and suits_warps(&sides.view)):
        if pivots != NULL:
            spread(device, kernels.factor_lu, params, params.batch * LINALG_THREADS)
        if sides is not None:
            params.sides = sides.view.data
            params.side_count = sides.view.shape[2]
            warps = params.batch * params.side_count
            spread(device, kernels.substitute, params, warps * WARP_SIZE)
    elif pivots == NULL:
        with Session(solver) as session:
            for index in range(params.batch):
                session.solve_upper(work.at(index), sides.at(index))
    elif report.read() == NONFINITE:
        return 0
    else:
        with Session(solver) as session:
            for index in range(params.batch):
                pivots = params.pivots + index * params.n
                session.lu(work.at(index), pivots)
                if sides is not None:
                    session.substitute(work.at(index), pivots, sides.at(index))
            # The only failure is a zero pivot, which the diagonal shows too.
            session.succeeded()
    report.settled = False
    return spread(device, kernels.read_diagonal, params, params.batch * WARP_SIZE)


cdef Outcome find_solutions(
    Solver solver, const View* x, const View* a, const View* b, MatrixPart part
) except RAISED:
    cdef Device device = solver.device
    cdef Report report = new_report(device)
    cdef Storage pivots
    cdef Columns work = stage(device, a, part, report), sides = stage(device, b, PART_WHOLE, report)
    cdef EliminationParams params = elimination_of(work, report)
    if part == PART_WHOLE:
        pivots = device.allocate(params.batch * params.n * sizeof(int64_t))
        params.pivots = <int64_t*>pivots.data
    eliminate(solver, work, &params, sides, report)
    device.copy(x, &sides.view)
    return report.read()


cdef Outcome find_determinants(
    Solver solver, const View* sign, const View* logarithm, const View* a
) except RAISED:
    cdef Device device = solver.device
    cdef Report report = new_report(device)
    cdef Columns work = stage(device, a, PART_WHOLE, report)
    cdef EliminationParams params = elimination_of(work, report)
    cdef Storage pivots = device.allocate(params.batch * params.n * sizeof(int64_t))
    params.pivots = <int64_t*>pivots.data
    params.signs = <void*>sign.data
    params.logarithms = <double*>logarithm.data
    eliminate(solver, work, &params, None, report)
    return report.read(NULL, STATUS_SINGULAR)
