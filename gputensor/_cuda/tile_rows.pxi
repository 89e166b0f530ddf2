# Divides a tile into each operand's rows, and places them in shared memory. Part of tiles.pyx.

cdef enum:
    # Every axis of an output row but the slowest goes into a table, with at most this many entries.
    MAX_PERIOD = 512
    MAX_ALIGNED_PERIOD = 256  # rows of whole sectors gain too little for a longer table

    SWIZZLE_SAMPLES = 6
    MANY_TILES = 3000  # enough to hide the time that those take


# How the box's axes divide for one operand.
cdef struct Rows:
    AxisList along  # within a row
    AxisList across  # from row to row
    int64_t count
    int64_t nbytes
    int64_t below  # bytes that negative strides put before the row's first element
    int64_t alignment  # of every row's lowest byte, in every tile
    int64_t place_stride[MAX_RANK]  # of an input, in shared memory


cdef inline bint fits_period(const Box* box, int64_t row_bytes) noexcept:
    if row_bytes % SECTOR_BYTES:
        return row_bytes <= MAX_PERIOD * box.sizes[0]
    return row_bytes <= MAX_ALIGNED_PERIOD * box.sizes[0]


cdef void find_rows(Rows* rows, const Box* box, int operand, const AxisList* row_order) noexcept:
    cdef bint is_along[MAX_RANK]
    cdef int64_t stride, address_bits = LINE_BYTES
    cdef int i, k
    memset(is_along, 0, box.space.rank * sizeof(bint))
    rows.along.count = 0
    rows.nbytes = box.sizes[operand]
    rows.below = 0
    for i in range(box.space.rank):
        k = box.order[operand].at[i]
        stride = stride_of(box, operand, k)
        if stride == 0:
            continue
        if box.extent[k] == 1 or not continues_row(operand, stride, rows.nbytes):
            break
        if operand == 0 and k != box.seam_axis and not fits_period(box, rows.nbytes):
            break
        append(&rows.along, k)
        is_along[k] = True
        rows.nbytes += (box.extent[k] - 1) * llabs(stride)
        rows.below += (box.extent[k] - 1) * max(-stride, 0)
        if not is_whole(box, k):
            address_bits |= stride * step_along(box, k)
            break

    rows.across.count = 0
    rows.count = 1
    for i in range(box.space.rank):
        k = row_order.at[i]
        stride = stride_of(box, operand, k)
        rows.place_stride[k] = stride
        if is_along[k] or stride == 0:
            continue
        address_bits |= stride
        if box.extent[k] > 1:
            append(&rows.across, k)
            rows.count *= box.extent[k]
    rows.alignment = lowest_bit(address_bits | <int64_t>box.space.data[operand] - rows.below)


cdef void trim_rows(Rows* rows, const Box* box) noexcept:
    """Leave out an input's last rows, if they lie further into the next tile than any seam."""
    cdef int i, k = box.seam_axis
    if rows.across.count == 0 or rows.across.at[rows.across.count - 1] != k:
        return
    cdef int64_t reach = step_along(box, k) * stride_of(box, 0, k) + SECTOR_BYTES - 1
    cdef int64_t steps, last = 0
    for i in range(rows.across.count - 1, -1, -1):
        k = rows.across.at[i]
        steps = min(reach // stride_of(box, 0, k), box.extent[k] - 1)
        reach -= steps * stride_of(box, 0, k)
        last = last * box.extent[k] + steps
    rows.count = last + 1


cdef int64_t place_rows(Rows* rows, const Box* box) noexcept:
    """Give an input's rows places that share no word, and return the bytes that they need."""
    cdef int64_t alignment = min(rows.alignment, WORD_BYTES)
    cdef int64_t row_bytes = round_up(rows.nbytes, alignment) + WORD_BYTES - alignment
    cdef int64_t taken = row_bytes
    cdef int i, k
    for i in range(rows.across.count):
        k = rows.across.at[i]
        rows.place_stride[k] = taken + ((rows.place_stride[k] - taken) & (WORD_BYTES - 1))
        taken += (box.extent[k] - 1) * rows.place_stride[k]
    if box.seam_axis >= 0:
        taken = place_at(rows.count - 1, &rows.across, rows, box) + row_bytes
    # The first row may start inside a word, and an unaligned load may read past the last.
    return round_up(taken + 2 * WORD_BYTES, LINE_BYTES)


cdef int64_t place_at(
    uint32_t index, const AxisList* axes, const Rows* rows, const Box* box
) noexcept:
    cdef int64_t place = 0
    cdef uint32_t extent
    cdef int i = 0
    while index and i < axes.count:
        extent = box.extent[axes.at[i]]
        place += index % extent * rows.place_stride[axes.at[i]]
        index //= extent
        i += 1
    return place


cdef int bank_conflicts(const uint32_t* places, int size, int shift) noexcept:
    """About how many passes shared memory needs for these lanes, with a swizzle of this shift."""
    cdef int bank_shift = bit_length(max(size, 4)) - 1
    cdef int lanes = LINE_BYTES >> bank_shift
    cdef uint32_t latest[WARP_SIZE]
    cdef uint8_t passes[WARP_SIZE]
    cdef uint32_t word
    cdef int lane, bank, most = 0
    memset(passes, 0, sizeof(passes))
    for lane in range(lanes):
        word = (places[lane] ^ (places[lane] >> shift & 0x70 if shift else 0)) >> bank_shift
        bank = word & (lanes - 1)
        if passes[bank] == 0 or latest[bank] != word:
            latest[bank] = word
            passes[bank] += 1
            most = max(most, passes[bank])
    return most


cdef void sample_places(
    uint32_t* places,
    int lanes,
    int sample,
    const TileWalk* walk,
    const Rows* output,
    const Rows* rows,
    const Box* box,
    int count,
) noexcept:
    """Where a warp's lanes read an input. Each sample is of other rows and columns."""
    cdef int strip_words = walk.output.strips.width.extent
    cdef int height = walk.output.strips.height.extent
    cdef int64_t column = 0, row_place = 0, start
    cdef int lane, row, word = 0, piece = 0
    for lane in range(lanes):
        if word == 0:
            row = piece % height + sample * (lanes // strip_words)
            row_place = rows.below + place_at(row, &output.across, rows, box)
            start = <int64_t>walk.output.data + place_at(row, &output.across, output, box)
            column = (-start & walk.strip_alignment - 1) >> walk.element_shift
            column += (piece // height + sample % 2) * strip_words * count + 5 * sample % count
        places[lane] = row_place + place_at(column + word * count, &output.along, rows, box)
        word += 1
        if word == strip_words:
            word = 0
            piece += 1


cdef int best_swizzle(
    const TileWalk* walk, const Rows* output, const Rows* rows, const Box* box, int size, int count
) noexcept:
    """The shift, or 0 for none, that suits some reads best. Narrow elements have most to lose."""
    cdef uint32_t places[SWIZZLE_SAMPLES][WARP_SIZE]
    cdef int samples = SWIZZLE_SAMPLES if size <= 2 and walk.tile_count >= MANY_TILES else 1
    cdef int lanes = LINE_BYTES // max(size, 4)
    cdef int sample, shift, conflicts, best = 0, fewest = INT32_MAX
    for sample in range(samples):
        sample_places(places[sample], lanes, sample, walk, output, rows, box, count)
    for shift in [0, 3, 4, 5, 6, 7, 8, 9]:
        conflicts = 0
        for sample in range(samples):
            conflicts += bank_conflicts(places[sample], size, shift)
        if conflicts < fewest:
            best, fewest = shift, conflicts
        if fewest <= min(size, 2) * samples:
            break
    return best
