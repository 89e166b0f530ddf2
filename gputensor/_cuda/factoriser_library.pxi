# Batches of SVD, eigenvalue and QR problems, fed to cuSOLVER one matrix at a time.


cdef void take_corner(View* corner, const View* view, int64_t rows, int64_t columns) noexcept:
    copy_view(corner, view)
    corner.shape[1] = rows
    corner.shape[2] = columns


cdef Outcome library_svd(
    Solver solver, bint polar, const View* u, const View* s, const View* vh, const View* a
) except RAISED:
    cdef Device device = solver.device
    cdef int64_t m = a.shape[1], n = a.shape[2], index
    cdef Columns work = copy_to_columns(device, a)
    cdef Columns left = new_columns(device, a, m, n), right = new_columns(device, a, n, n)
    cdef const View* source = &right.view
    cdef Session session
    with Session(solver) as session:
        for index in range(a.shape[0]):
            if polar:
                session.svd_polar(
                    work.at(index), item(s, index), left.at(index).data, right.at(index).data
                )
            else:
                session.svd_iterated(
                    work.at(index), item(s, index), left.at(index).data, right.at(index).data
                )
        if not session.succeeded():
            return UNSOLVED
    device.copy(u, &left.view)
    if polar:
        # The polar driver returns V itself.
        right.view.strides[1], right.view.strides[2] = n, 1
        right.view.invmapper[:3] = [0, 1, 2]
    if polar and is_complex(a.dtype):
        device.map("conjugate", a.dtype, vh, &source, 1)
    else:
        device.copy(vh, source)
    return SOLVED


cdef Outcome library_eigh(
    Solver solver, const View* values, const View* vectors, const View* a, bint lower
) except RAISED:
    cdef Device device = solver.device
    cdef Columns work = copy_to_columns(device, a)
    cdef int64_t index
    cdef Session session
    with Session(solver) as session:
        for index in range(a.shape[0]):
            session.eigh(work.at(index), item(values, index), lower)
        device.copy(vectors, &work.view)
        return SOLVED if session.succeeded() else UNSOLVED


cdef Outcome library_eig(
    Solver solver, const View* values, const View* vectors, const View* a
) except RAISED:
    cdef Device device = solver.device
    cdef Columns work = copy_to_columns(device, a), found = None
    cdef UnpackParams params
    cdef int64_t index
    cdef Session session
    if vectors != NULL:
        found = new_columns(device, a, a.shape[1], a.shape[1])
    with Session(solver) as session:
        for index in range(a.shape[0]):
            session.eig(
                work.at(index),
                item(values, index),
                values.dtype,
                <char*>NULL if found is None else found.at(index).data,
            )
        if not session.succeeded():
            return UNSOLVED
    if found is not None and is_complex(a.dtype):
        device.copy(vectors, &found.view)
    elif found is not None:
        params = UnpackParams(
            <void*>vectors.data, found.view.data, values.data, a.shape[0], a.shape[1]
        )
        spread(device, kernels_for(a).unpack, &params, size_of(a))
    return SOLVED


cdef Outcome library_qr(Solver solver, const View* q, const View* r, const View* a) except RAISED:
    cdef Device device = solver.device
    cdef int64_t m = a.shape[1], n = a.shape[2], width = r.shape[1], index
    cdef Columns work = new_columns(device, a, m, max(n, width))
    cdef Columns tau = new_columns(device, a, min(m, n), 1)
    cdef View corner
    cdef Dense matrix
    cdef Session session
    take_corner(&corner, &work.view, m, n)
    device.copy(&corner, a)
    with Session(solver) as session:
        for index in range(a.shape[0]):
            matrix = work.at(index)
            matrix.columns = n
            session.reflect(matrix, tau.at(index).data)
        take_corner(&corner, &work.view, width, n)
        device.copy(r, &corner)
        if q != NULL:
            for index in range(a.shape[0]):
                matrix = work.at(index)
                matrix.columns = width
                session.expand_reflectors(matrix, min(m, n), tau.at(index).data)
            take_corner(&corner, &work.view, m, width)
            device.copy(q, &corner)
        return SOLVED if session.succeeded() else UNSOLVED
