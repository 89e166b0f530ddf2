# Turns the indices of each position into one key. Part of index.pyx.


cdef void _measure_keys(Keys* keys, const Selection* selection, const View* shaped) noexcept:
    """Fill in all but the memory of the keys."""
    cdef int size = itemsize(selection.base.dtype)
    cdef int64_t span = 0
    cdef int64_t stride
    cdef int k
    keys.origin = <char*>selection.base.data
    keys.unit = 0
    for k in range(selection.count):
        stride = _step(selection, k) * size
        keys.unit = gcd(keys.unit, stride)
        keys.origin += min(stride, 0) * (selection.base.shape[k] - 1)
        span += llabs(stride) * (selection.base.shape[k] - 1)
    keys.unit = keys.unit or <int64_t>1 << 40  # with only the key 0, as slow and aligned as any
    keys.limit = span // keys.unit + 1
    copy_axes(&keys.view, shaped)
    keys.view.dtype = DT_INT64
    keys.view.ndim = selection.ndim
    set_c_order(&keys.view)
    set_dense_strides(&keys.view)


cdef int _size_table(str operation, Claims* claims, int64_t limit) except -1:
    """Give each key a slot if that takes little room. Otherwise leave half the slots free."""
    cdef int bits = 1
    if claims.count > UINT32_MAX:
        raise ValueError(f"{operation}: {claims.count:,} indices are above the limit of 2**32 - 1")
    while <uint64_t>1 << bits < 2 * claims.count:
        bits += 1
    claims.hash_shift = 64 - bits if choice("scatter.hashed", limit >> bits != 0) else 0
    claims.slots = <int64_t>1 << bits if claims.hash_shift else limit
    return 0


cdef Storage locate(
    Device device,
    str operation,
    Keys* keys,
    const Selection* selection,
    const View* shaped,
    bint keep_only_last,
):
    cdef Locate params
    cdef Claims claims
    cdef View views[MAX_OPERANDS]
    cdef Space space
    cdef Kernel kernel
    cdef int k
    _measure_keys(keys, selection, shaped)
    cdef int64_t unit = keys.unit // itemsize(selection.base.dtype)
    memset(&claims, 0, sizeof(claims))
    claims.count = size_of(&keys.view)
    if keep_only_last:
        _size_table(operation, &claims, keys.limit)
    cdef Storage storage = device.allocate(8 * (claims.count + 1) + 4 * claims.slots)
    keys.view.data = storage.data
    claims.keys = <int64_t*>storage.data
    keys.rejected = params.rejected = <int32_t*>(claims.keys + claims.count)
    params.claims = claims
    params.first_key = (selection.base.data - keys.origin) // keys.unit
    params.lookups.errors = NULL
    cdef int64_t blocks = _blocks(claims.count, INDEX_ITEMS)
    # Single elements are collected by the table alone. One block would rather zero that itself.
    cdef bint is_single = size_of(shaped) == size_of(&keys.view)
    cdef bint collects = keep_only_last and is_single and not claims.hash_shift
    cdef bint only_claims = collects and blocks > 1
    if blocks > 1:
        device.set_bytes(<char*>params.rejected, 0, 8 + 4 * claims.slots * only_claims)

    # Operand 0 counts keys, not bytes.
    copy_view(&views[0], &keys.view)
    views[0].dtype = DT_UINT8
    cdef int remaining = selection.count
    for k in range(selection.ndim):
        views[0].strides[k] = 0
        if k < selection.count and selection.indices[k] == NULL:
            views[0].strides[k] = _step(selection, k) // unit
            remaining -= 1

    cdef int indices = 0
    for k in range(selection.count):
        if selection.indices[k] == NULL:
            continue
        look_up(device, operation, &params.lookups, indices, selection, k)
        params.lookups.at[indices].stride = _step(selection, k) // unit
        indices += 1
        remaining -= 1
        _align(&views[indices], selection.indices[k], selection.ndim, selection.ndim)
        if remaining and indices < MAX_LOOKUPS:
            continue
        if keep_only_last and not remaining:
            params.claims.table = <uint32_t*>(claims.keys + claims.count + 1)
        _plan_lookups(&space, &params.lookups, views, indices)
        _add_operands(&space, MAX_OPERANDS)
        write_axes(&params.axes, &space, FULL_RANK)
        kernel = LOCATE_WINNERS if only_claims and not remaining else LOCATE
        kernel.launch(device, &params, blocks, INDEX_THREADS)
        # Any further launch starts from the keys so far.
        params.first_key = 0
        memset(views[0].strides, 0, sizeof(int64_t) * selection.ndim)
        copy_view(&views[1], &keys.view)
        look_up_keys(&params.lookups, 1)
        indices = 1
    keys.winners = params.claims.table if collects else <uint32_t*>NULL
    if keep_only_last and blocks > 1 and not only_claims:
        CLAIM_KEYS.launch(device, &params.claims, _blocks(claims.count, 1), INDEX_THREADS)
    return storage
