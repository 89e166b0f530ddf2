"""Turns one factorisation of a batch into launches of the kernels in src/factor."""

cimport cython
from libc.limits cimport INT_MAX
from libc.stdint cimport int64_t

from gputensor._cuda.factor_reflectors cimport (
    apply_reflectors,
    entry_blocks,
    reflect_later_columns,
    reflector_kernel,
)
from gputensor._cuda.launch cimport ceil_div
from gputensor._cuda.tuning cimport choice

import functools

cdef enum:
    PATIENCE = 1 << 24  # polls, or several seconds: enough even under compute-sanitizer
    SCRATCH_BYTES = 256 << 20  # A batch that needs more goes in parts.
    ALIGNMENT = 128
    WARP_SIZE = 32
    MOST_QR_ENTRIES = 1 << 25  # so that offsets in the workspace fit 32 bits
    # A step gets 0.3 to 1.4 us faster on an H100 when the rows halve, and a launch costs 7 us.
    FEWEST_HANDOVER_COLUMNS = 32

# By Method.
cdef tuple METHOD_NAMES = ("svd", "eigh", "qr")
cdef tuple REDUCTIONS = ("bidiagonalise", "tridiagonalise", "triangularise")
cdef tuple SPECTRA = ("SINGULAR_VALUES", "EIGENVALUES")
cdef tuple CONQUESTS = tuple([Kernel(f"factor/conquer-{each}", "conquer") for each in SPECTRA])


@functools.cache
def _kernel(str entry, bint is_complex, variant):
    if variant == MAX_REAL_QR_ROWS:
        return Kernel("factor/tall_qr", entry)
    return Kernel(f"factor/{entry}-{'complex128' if is_complex else 'float64'}-{variant}", entry)


@functools.lru_cache
def _stream_kernel(str entry, bint is_complex, int size):
    return Kernel(f"factor/stream-{'complex128' if is_complex else 'float64'}-{size}", entry)


@functools.lru_cache
def _merge_kernel(str entry, str spectrum):
    return Kernel(f"factor/conquer_staged-{spectrum}", entry)


cdef inline int64_t round_up(int64_t count, int64_t step) noexcept:
    return ceil_div(count, step) * step


cdef inline int sides_of(Method method) noexcept:
    return 2 if method == SVD else 1


cdef inline int64_t mail_for(int partials, int rows, int item_bytes) noexcept:
    return MAIL_HEADER_BYTES + 2 * (2 + partials) * rows * item_bytes


cdef int stream_size(int64_t rows, bint is_complex, int capacity) noexcept:
    """The first that takes `rows` with the blocks that suit `capacity` rows, or STREAM_SIZES."""
    cdef int size
    for size in range(STREAM_SIZES):
        if rows * MAX_SQUARE_ROWS <= stream_rows(size, is_complex) * capacity:
            return size
    return STREAM_SIZES


cdef inline int take(int64_t* used, int64_t nbytes) noexcept:
    cdef int offset = used[0]
    used[0] += round_up(nbytes, ALIGNMENT)
    return offset


@cython.final
cdef class Stage:
    """A kernel, and what it takes for each matrix."""

    cdef bint fits(self, Device device) except -1:
        if self.shared_bytes > device.max_shared_bytes:
            return False
        self.most_matrices = INT_MAX // self.blocks
        if self.cooperative:
            self.most_matrices = (
                self.kernel.resident_blocks(device, self.threads, self.shared_bytes) // self.blocks
            )
        return self.most_matrices > 0

    cdef int launch(self, Device device, FactorParams* params, int first, int stop) except -1:
        cdef int64_t count
        params.blocks_per_matrix = self.blocks
        params.first_resident = self.first_resident
        params.span = self.span
        while first < stop:
            count = min(stop - first, self.most_matrices)
            params.first_matrix = first
            self.kernel.launch(
                device, params, count * self.blocks, self.threads, self.shared_bytes,
                self.cooperative,
            )
            first += count
        return 0


cdef Stage new_stage(Kernel kernel, int blocks, int threads, int shared_bytes, bint waits):
    """`waits` says whether the blocks of one matrix wait for each other."""
    cdef Stage stage = Stage.__new__(Stage)
    stage.kernel = kernel
    stage.blocks = blocks
    stage.threads = threads
    stage.shared_bytes = shared_bytes
    stage.cooperative = waits and blocks > 1
    return stage


@cython.final
cdef class Plan:
    """The caller fills in the input and outputs in `params`, and then chooses the stages."""

    cdef bint choose_stages(self) except -1:
        """False if the device cannot run them."""
        cdef int needed = choice("factor.least_rows", SMALL_ROWS)
        cdef int capacity = SMALL_ROWS
        cdef int most = choice("factor.most_rows", MAX_SQUARE_ROWS)
        cdef Stage stage
        if self.method != QR:
            self.streams = self.params.rows > most
        if self.params.columns > SMALL_ROWS or self.params.seed == SEED_GIVEN:
            capacity *= 2
        while capacity < max(needed, self.params.rows):
            capacity *= 2
        if self.streams:
            if not (self.plan_large_qr() if self.method == QR else self.plan_large(most)):
                return False
        elif capacity == SMALL_ROWS:
            self.plan_small()
        else:
            self.params.workspace_stride = self.lay_out_workspace(0)
            self.plan_reductions(capacity, 0)
            self.plan_later_stages(capacity)
        for stage in self.reductions + self.later_stages:
            if not stage.fits(self.device):
                return False
        return True

    cdef int plan_small(self) except -1:
        """The stages take turns in the start of shared memory, and the workspace follows."""
        cdef TileShape shape = tile_shape(SMALL_ROWS, self.is_complex)
        cdef int padded_order = round_up(self.params.order, PANEL)
        cdef int stage_bytes = max(
            shape.shared_bytes(self.item_bytes),
            shape.threads() // WARP_SIZE * back_transform_shared_bytes(1, self.item_bytes),
        )
        if self.method != QR:
            stage_bytes = max(
                stage_bytes, conquer_shared_bytes(padded_order, SMALL_ROWS, sides_of(self.method))
            )
        kernel = _kernel("small", self.is_complex, METHOD_NAMES[self.method])
        shared_bytes = self.lay_out_workspace(stage_bytes)
        cdef Stage stage = new_stage(kernel, 1, shape.threads(), shared_bytes, waits=False)
        stage.stop = self.params.columns
        self.reductions.append(stage)
        return 0

    cdef bint plan_large(self, int capacity) except -1:
        """Stream a square matrix until `capacity` rows are left. False if it is too large.

        Each launch spreads the rest anew, so that more of it lies in shared memory.
        """
        cdef FactorParams* p = &self.params
        cdef int blocks = capacity // PANEL
        cdef int end = round_up(p.rows - capacity, PANEL)
        cdef int start, size
        if p.rows != p.columns or stream_size(p.rows, self.is_complex, capacity) == STREAM_SIZES:
            return False
        p.workspace_stride = self.lay_out_workspace(0)
        for start in range(0, end, blocks):
            size = stream_size(p.rows - start, self.is_complex, capacity)
            self.add_stream(size, blocks, start, min(start + blocks, end))
        self.plan_reductions(capacity, end)
        self.plan_staged_merges()
        return True

    cdef bint plan_large_qr(self) except -1:
        """A launch for each block of reflectors. False if the matrix is too large."""
        cdef FactorParams* p = &self.params
        cdef int size = stream_size(p.rows, self.is_complex, MAX_SQUARE_ROWS)
        cdef int start, stop, width
        cdef Stage stage
        if size == STREAM_SIZES or <int64_t>p.rows * p.columns > MOST_QR_ENTRIES:
            return False
        p.workspace_stride = self.lay_out_workspace(0)
        kernel = _stream_kernel("load_columns", self.is_complex, size)
        self.reductions.append(
            new_stage(kernel, p.columns, STREAM_THREADS, STREAM_SHARED_BYTES, waits=False)
        )
        for start in range(0, p.order, REFLECTOR_BLOCK):
            stop = min(start + REFLECTOR_BLOCK, p.order)
            size = stream_size(p.rows - start, self.is_complex, MAX_SQUARE_ROWS)
            width = block_columns(stream_rows(size, self.is_complex), self.item_bytes)
            kernel = _stream_kernel(REDUCTIONS[self.method], self.is_complex, size)
            stage = new_stage(
                kernel, ceil_div(stop - start, width), STREAM_THREADS, STREAM_SHARED_BYTES, True
            )
            stage.start = start
            stage.stop = stop
            self.reductions.append(stage)
        kernel = reflector_kernel("write_r", self.is_complex)
        self.later_stages.append(
            new_stage(kernel, entry_blocks(p.order, p.columns), REFLECTOR_THREADS, 0, waits=False)
        )
        return True

    cdef Stage add_stream(self, int size, int blocks, int start, int stop):
        cdef FactorParams* p = &self.params
        cdef int column_bytes = round_up(p.rows - start, PANEL) * self.item_bytes
        cdef int slots = ceil_div(p.columns - start, blocks)
        cdef int room = (self.device.max_shared_bytes - STREAM_SHARED_BYTES) // column_bytes
        cdef int residents = min(slots, choice("factor.residents", room))
        cdef int shared_bytes = STREAM_SHARED_BYTES + residents * column_bytes
        kernel = _stream_kernel(REDUCTIONS[self.method], self.is_complex, size)
        cdef Stage stage = new_stage(kernel, blocks, STREAM_THREADS, shared_bytes, waits=True)
        stage.start = start
        stage.stop = stop
        stage.first_resident = slots - residents
        cdef int64_t nbytes = mail_for(
            blocks if self.method == SVD else 0, stream_rows(size, self.is_complex), self.item_bytes
        )
        if start == 0:
            p.mail_stride = nbytes
        else:
            stage.stale_mail = nbytes
        self.reductions.append(stage)
        return stage

    cdef int plan_staged_merges(self) except -1:
        cdef FactorParams* p = &self.params
        cdef int panels = ceil_div(p.order, CONQUER_SLOTS)
        cdef int span = 2
        cdef Stage stage
        launches = [("start", panels, span)]
        while span < 2 * p.order:
            launches.append(("sort", ceil_div(p.order, max(span, CONQUER_SLOTS)), span))
            launches.append(("find_roots", panels, span))
            if span < p.order or p.side_count:
                launches += [("find_weights", panels, span), ("combine", panels, span)]
            if span >= PRODUCT_SPAN and p.side_count:
                tiles = ceil_div(min(span, p.order), PRODUCT_COLUMNS)
                tiles *= ceil_div(p.order, PRODUCT_ROWS)
                launches.append(("multiply", p.side_count * tiles, span))
            span *= 2
        for entry, blocks, span in launches:
            kernel = _merge_kernel(entry, SPECTRA[self.method])
            stage = new_stage(kernel, blocks, CONQUER_THREADS, 0, waits=False)
            stage.span = span
            self.later_stages.append(stage)
        return 0

    cdef int plan_reductions(self, int capacity, int start) except -1:
        """The first hands over to a second as soon as the rows left fit half its capacity.

        A third would gain 2 to 4%, but is one more module for the driver to compile on first use.
        """
        cdef FactorParams* p = &self.params
        cdef Stage first = self.add_reduction(capacity, start), second
        first.source_pitch = p.sides[0].pitch
        first.source = p.streamed + start * (first.source_pitch + 1) * self.item_bytes
        cdef int half = capacity // 2
        start = round_up(p.rows - half, PANEL) if p.rows > half else 0
        cdef bint pays = p.columns - start >= FEWEST_HANDOVER_COLUMNS
        if self.method != QR and half > SMALL_ROWS and start > 0 and pays:
            p.rest = take(&p.workspace_stride, half * half * self.item_bytes)
            first.stop = start
            second = self.add_reduction(half, start)
            second.source = p.rest
            second.source_pitch = p.rows - start
        return 0

    cdef Stage add_reduction(self, int capacity, int start):
        cdef FactorParams* p = &self.params
        cdef TileShape shape = tile_shape(capacity, self.is_complex)
        cdef int senders = ceil_div(p.columns - start, shape.columns())
        cdef int blocks = senders
        if self.method == SVD and senders > 1 and shape.scatters():
            blocks = ceil_div(p.rows - start, shape.columns())
        kernel = _kernel(REDUCTIONS[self.method], self.is_complex, capacity)
        cdef Stage stage = new_stage(
            kernel, blocks, shape.threads(), shape.shared_bytes(self.item_bytes), waits=True
        )
        stage.start = start
        stage.stop = p.columns
        stage.mail_offset = p.mail_stride
        p.mail_stride += self.mail_bytes(shape, senders)
        self.reductions.append(stage)
        return stage

    cdef int64_t mail_bytes(self, TileShape shape, int senders) noexcept:
        cdef int partials = max(senders, shape.direct_senders) if self.method == SVD else 0
        if senders == 1:
            return 0
        if self.method == QR:
            return self.params.order * self.params.sides[0].pitch * self.item_bytes
        return mail_for(partials, shape.rows(), self.item_bytes)

    cdef int plan_later_stages(self, int capacity) except -1:
        cdef FactorParams* p = &self.params
        cdef int warps = back_transform_warps(capacity)
        cdef int blocks, shared_bytes
        if self.method != QR:
            blocks = ceil_div(p.order, CONQUER_SLOTS)
            shared_bytes = conquer_shared_bytes(
                round_up(p.order, PANEL), CONQUER_SLOTS, sides_of(self.method)
            )
            self.later_stages.append(
                new_stage(CONQUESTS[self.method], blocks, CONQUER_THREADS, shared_bytes, waits=True)
            )
        if p.side_count:
            kernel = _kernel("back_transform", self.is_complex, capacity)
            blocks = p.side_count * ceil_div(p.vector_count, PANEL)
            shared_bytes = back_transform_shared_bytes(warps, self.item_bytes)
            self.later_stages.append(
                new_stage(kernel, blocks, warps * WARP_SIZE, shared_bytes, waits=False)
            )
        return 0

    cdef int64_t lay_out_workspace(self, int start) noexcept:
        """Set the offsets, from `start` on, and return where they end."""
        cdef FactorParams* p = &self.params
        cdef int64_t used = round_up(start, ALIGNMENT)
        cdef int padded_order = round_up(p.order, PANEL)
        cdef FactorSide* side
        cdef int index
        for index in range(sides_of(self.method)):
            side = &p.sides[index]
            side.length = p.columns if index else p.rows
            side.pitch = round_up(side.length, PANEL)
            side.first_reflector = index == 1 or self.method == EIGH
            side.reflectors = take(&used, self.reflector_bytes(index))
            side.phases = take(&used, p.order * self.item_bytes)
            if self.method != QR:
                side.vectors[0] = take(&used, padded_order * padded_order * sizeof(double))
                side.vectors[1] = take(&used, padded_order * padded_order * sizeof(double))
        if self.method != QR:
            p.diagonal = take(&used, p.order * sizeof(double))
            p.off_diagonal = take(&used, p.order * sizeof(double))
            p.node_values = take(&used, p.order * sizeof(double))
            p.weights = take(&used, p.order * sizeof(double))
            p.roots = take(&used, p.order * sizeof(SecularRoot))
            p.summary = take(&used, sizeof(FactorSummary))
        if self.streams:
            p.streamed = take(&used, p.columns * p.sides[0].pitch * self.item_bytes)
        if self.streams and self.method == QR:
            p.diagonal = take(&used, p.order * sizeof(double))
            p.unscales = take(&used, p.columns * sizeof(double))
        elif self.streams:
            p.merge = take(
                &used, conquer_shared_bytes(padded_order, padded_order, sides_of(self.method))
            )
        return used

    cdef int64_t reflector_bytes(self, int side) noexcept:
        cdef int count = round_up(self.params.order, REFLECTOR_BLOCK if self.streams else 1)
        return count * self.params.sides[side].pitch * self.item_bytes

    cdef int run(self) except -1:
        cdef int64_t each = max(self.params.workspace_stride + self.params.mail_stride, 1)
        cdef int64_t room = 0 if self.streams else choice("factor.scratch_bytes", SCRATCH_BYTES)
        cdef int64_t part = max(room // each, 1)
        cdef int first = 0
        cdef int stop
        while first < self.batch:
            stop = min(first + part, self.batch)
            self.reduce(first, stop)
            self.finish(first, stop)
            first = stop
        return 0

    cdef int reduce(self, int first, int stop) except -1:
        """Launch the first stage for these matrices. Its scratch memory stays for `finish`."""
        cdef FactorParams* p = &self.params
        cdef int64_t workspace_bytes = (stop - first) * p.workspace_stride
        cdef int64_t mail_bytes = (stop - first) * p.mail_stride
        cdef FactorParams narrowed
        cdef Stage reduction
        cdef int side
        if workspace_bytes:
            self.scratch = self.device.allocate(workspace_bytes + mail_bytes)
            # Kernels count matrices from the start of the batch.
            p.workspace = self.scratch.data - first * p.workspace_stride
            p.mail = self.scratch.data + workspace_bytes - first * p.mail_stride
        if mail_bytes:
            self.device.set_bytes(self.scratch.data + workspace_bytes, 0xff, mail_bytes)
        for side in range(sides_of(self.method) if self.streams else 0):
            # Matrix products read all of each reflector, and whole blocks of them.
            self.device.set_bytes(
                self.scratch.data + p.sides[side].reflectors, 0, self.reflector_bytes(side)
            )
        for reduction in self.reductions:
            if reduction.stale_mail:
                self.device.set_bytes(
                    self.scratch.data + workspace_bytes, 0xff, reduction.stale_mail
                )
            narrowed = self.params
            self.narrow(&narrowed, reduction)
            reduction.launch(self.device, &narrowed, first, stop)
            if self.streams and self.method == QR and 0 < narrowed.stop < narrowed.columns:
                reflect_later_columns(self.device, &narrowed, self.is_complex, self.scratch)
        return 0

    cdef void narrow(self, FactorParams* p, Stage reduction) noexcept:
        """Make `p` describe the part of the matrix that is left when `reduction` starts."""
        cdef int start = reduction.start
        cdef int index
        p.stop = reduction.stop - start
        p.mail += reduction.mail_offset
        if start == 0:
            return
        p.resumes = True
        p.rows = p.last_rows = p.rows - start
        p.columns = p.order = p.columns - start
        p.input = MatrixBatch(
            data=p.workspace + reduction.source,
            batch_stride=p.workspace_stride // self.item_bytes,
            row_stride=1,
            column_stride=reduction.source_pitch,
            single=False,
        )
        p.streamed += start * (p.sides[0].pitch + 1) * self.item_bytes
        p.diagonal += start * sizeof(double)
        p.off_diagonal += start * sizeof(double)
        for index in range(sides_of(self.method)):
            p.sides[index].reflectors += start * (p.sides[index].pitch + 1) * self.item_bytes
            p.sides[index].phases += start * self.item_bytes

    cdef int finish(self, int first, int stop) except -1:
        cdef Stage stage
        for stage in self.later_stages:
            stage.launch(self.device, &self.params, first, stop)
        if self.streams:
            apply_reflectors(self.device, &self.params, first, self.is_complex, self.scratch)
        self.scratch = None
        return 0


cdef Plan new_plan(
    Device device, Method method, bint is_complex, int batch, int rows, int columns, int* status
):
    cdef Plan plan = Plan.__new__(Plan)
    plan.device = device
    plan.method = method
    plan.is_complex = is_complex
    plan.item_bytes = sizeof(double) * (1 + is_complex)
    plan.batch = batch
    plan.reductions = []
    plan.later_stages = []
    plan.params.rows = rows
    plan.params.columns = columns
    plan.params.order = min(rows, columns)
    plan.params.last_matrix = batch - 1
    plan.params.last_rows = rows
    plan.params.seed = SEED_IDENTITY if method == QR else SEED_MERGED_VECTORS
    plan.params.patience = choice("factor.patience", PATIENCE)
    plan.params.status = status
    return plan
