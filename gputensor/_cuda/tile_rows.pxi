# Divides a tile into each operand's rows, and places them in shared memory. Part of tiles.pyx.


# How the box's axes divide for one operand.
cdef struct Rows:
    AxisList along  # within a row
    AxisList across  # from row to row
    int64_t count
    int64_t nbytes
    int64_t below  # bytes that negative strides put before the row's first element
    int64_t alignment  # of every row's lowest byte, in every tile
    int64_t place_stride[MAX_RANK]  # of an input, in shared memory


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
        if operand == 0 and rows.nbytes > MAX_PERIOD * box.sizes[0]:
            break
        append(&rows.along, k)
        is_along[k] = True
        rows.nbytes += (box.extent[k] - 1) * llabs(stride)
        rows.below += (box.extent[k] - 1) * max(-stride, 0)
        if not is_whole(box, k):
            address_bits |= stride * box.extent[k]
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


cdef int64_t place_rows(Rows* rows, const Box* box) noexcept:
    """Give an input's rows places that share no word, and return the bytes that they need."""
    cdef int64_t alignment = min(rows.alignment, WORD_BYTES)
    cdef int64_t taken = round_up(rows.nbytes, alignment) + WORD_BYTES - alignment
    cdef int i, k
    for i in range(rows.across.count):
        k = rows.across.at[i]
        rows.place_stride[k] = taken + ((rows.place_stride[k] - taken) & (WORD_BYTES - 1))
        taken += (box.extent[k] - 1) * rows.place_stride[k]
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


cdef int best_swizzle(
    const TileWalk* walk, const Rows* output, const Rows* rows, const Box* box, int size, int count
) noexcept:
    """The shift, or 0 for none, that suits the first warp's first read."""
    cdef uint32_t places[WARP_SIZE]
    cdef int strip_words = walk.output.strips.width.extent
    cdef int height = walk.output.strips.height.extent
    cdef int lane, shift, conflicts, word = 0, row = 0, strip = 0
    for lane in range(LINE_BYTES // max(size, 4)):
        places[lane] = rows.below + place_at(row, &output.across, rows, box) + place_at(
            (strip * strip_words + word) * count, &output.along, rows, box
        )
        word += 1
        if word == strip_words:
            word = 0
            row += 1
        if row == height:
            row = 0
            strip += 1
    cdef int best = 0
    cdef int fewest = bank_conflicts(places, size, 0)
    for shift in range(3, 10):
        if fewest <= min(size, 2):
            break
        conflicts = bank_conflicts(places, size, shift)
        if conflicts < fewest:
            best = shift
            fewest = conflicts
    return best
