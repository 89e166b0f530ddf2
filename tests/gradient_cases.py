"""Every public operation: how to call it for a gradient, or why it has none.

A row is the operations' names, the operands' shapes, and `call(operation, *operands)`.
"""

import io
from unittest.mock import MagicMock

import numpy as np

import gputensor as gt

CUBE = (2, 3, 4)
SQUARE = (2, 4, 4)
TALL = (2, 5, 3)
WIDE = (2, 3, 5)
MASK = np.arange(24).reshape(CUBE) % 3 > 0
ORDER = np.array([[[2, 0, 0, 3]]])


def plain(operation, *operands):
    return operation(*operands)


def in_place(write):
    """A call that returns the first operand after `write` has changed it."""

    def call(operation, target, *others):
        write(operation, target, *others)
        return target

    return call


def seeded(draw, offset, scale):
    gt.random.seed(0)
    return draw(offset.real, 5 + scale.real)


def positive_definite(a):
    return a @ a.H + gt.eye(a.shape[-1])


def svd_invariants(u, s, vh, *others):
    """Functions of the factors that do not depend on the phases of the vectors."""
    k = s.shape[-1]
    u, vh, complement = u[..., :k], vh[..., :k, :], (u[..., k:], vh[..., k:, :].H)
    weights = np.arange(1, k + 1)
    projectors = [part @ part.H for part in complement]
    return s, (u * weights) @ vh, abs(u), abs(vh), projectors, others


def qr_invariants(q, r):
    k = min(r.shape[-2:])
    return q[..., :k], r, q[..., k:] @ q[..., k:].H


def absorbed(left, _, right, discarded):
    return left @ right, left @ left.H, right.H @ right, discarded


VIEWS = [
    ("real imag ravel flip matrix_transpose transpose copy array asarray", [CUBE], plain),
    ("ascontiguousarray from_dlpack tril triu Tensor conj conjugate", [CUBE], plain),
    ("T mT H contiguous flatten", [CUBE], plain),
    ("transpose permute", [CUBE], lambda f, a: f(a, (1, 2, 0))),
    ("swapaxes moveaxis", [CUBE], lambda f, a: f(a, 0, 2)),
    ("reshape", [CUBE], lambda f, a: (f(a, (4, 6)), f(a, (6, 4), order="F"), f(a, (6, 2, 2)))),
    ("squeeze", [(2, 1, 3)], plain),
    ("expand_dims", [CUBE], lambda f, a: f(a, (0, 2))),
    ("broadcast_to", [(3, 1)], lambda f, a: (f(a, CUBE), f(a[::2], (2, 5))[:, 1:])),
    ("broadcast_arrays", [(3, 1), (2, 1, 4)], plain),
    ("diagonal", [CUBE], lambda f, a: (f(a), f(a, offset=1))),
    ("diag", [(3,), (3, 4)], lambda f, v, a: (f(v, -1), f(a, 1))),
    ("astype", [CUBE], lambda f, a: f(a, gt.complex128)),
    ("to to_device", [CUBE], lambda f, a: f(f(a, "cpu") ** 2, a.device)),
    ("full", [()], lambda f, a: f((2, 3), a)),
    ("full_like", [CUBE, (4,)], plain),
    ("fill", [CUBE, ()], in_place(lambda f, a, b: f(a[0], b))),
    ("concatenate", [(2, 3), (2, 2)], lambda f, a, b: (f([a, b, a], 1), f([a, b], None))),
    ("stack", [(2, 3), (2, 3)], lambda f, a, b: (f([a, b], 1), f([a.sum(), b[0, 0]]))),
    ("hstack vstack column_stack array asarray", [(3,), (3,)], lambda f, *a: f(a)),
    ("append meshgrid", [(3,), (2,)], plain),
    ("atleast_1d atleast_2d", [()], plain),
    ("unstack angle diff nan_to_num round around", [CUBE], plain),
    ("split array_split tile roll", [CUBE], lambda f, a: f(a, 2)),
    ("pad", [(2, 3), ()], lambda f, a, b: (f(a, 1, constant_values=b), f(a, 2, "reflect"))),
    ("copyto", [CUBE, (4,)], in_place(lambda f, a, b: f(a, b, where=MASK))),
    ("linspace logspace", [(), ()], lambda f, a, b: f(a, b, 4)),
    ("divmod", [CUBE, (4,)], lambda f, a, b: f(a.real, b.real)),
    ("where", [CUBE, (3, 1)], lambda f, a, b: (f(MASK, a, b), f(b.real > 0, 2.0, a))),
    ("clip", [CUBE, (4,), (3, 1)], lambda f, *a: f(*[each.real for each in a])),
    ("random.normal random.uniform", [(3,), (3,)], seeded),
    ("stop_gradient", [CUBE], lambda f, a: a + 0 * f(a)),
    ("capture checkpoint", [CUBE], lambda f, a: f(gt.sin)(a)),
]

REDUCTIONS = [
    ("sum prod mean var std max min amax amin linalg.norm", [CUBE], plain),
    ("sum prod mean var std max min", [CUBE], lambda f, a: (f(a, 1), f(a, (0, -1), keepdims=True))),
    ("sum prod mean var std", [CUBE], lambda f, a: f(a, (0, 2), where=MASK)),
    ("sum prod max", [CUBE, ()], lambda f, a, b: f(a, 1, initial=b.real)),
    ("sum prod mean max", [()], plain),
    ("var std", [CUBE], lambda f, a: f(a, -1, ddof=1)),
    ("trace", [CUBE], lambda f, a: (f(a), f(a, -1, 2, 1), f(a[0]))),
    ("vdot", [CUBE, (6, 4)], plain),
    ("cumsum cumprod", [CUBE], lambda f, a: (f(a), f(a, 1))),
    ("cumulative_sum cumulative_prod", [CUBE], lambda f, a: f(a, axis=0, include_initial=True)),
    ("unique unique_values unique_counts unique_inverse unique_all", [CUBE], plain),
    ("sort", [CUBE], lambda f, a: (f(a, 1), f(a, None), f(a, descending=True))),
]

INDEXING = [
    ("__getitem__", [CUBE], lambda f, a: (a[1], a[:, ::-2, None, 1:], a[1, 2, 3], *a[0])),
    ("__getitem__", [CUBE], lambda f, a: (a[[0, 0, 1], :, [3, 3, 1]], a[:, [[2], [2]]], a[MASK])),
    ("__setitem__", [CUBE, (1, 1, 4)], in_place(lambda f, a, b: f(a, np.s_[0, 1:], b))),
    ("__setitem__", [CUBE, (3, 1)], in_place(lambda f, a, b: f(a, np.s_[:, [2, 0, 2]], b))),
    ("__setitem__", [CUBE, (16,)], in_place(lambda f, a, b: f(a, MASK, b))),
    ("__setitem__", [CUBE, ()], in_place(lambda f, a, b: f(a, gt.asarray(MASK), b))),
    ("index_put_", [CUBE, (3, 4)], in_place(lambda f, a, b: f(a, (1, [2, 0, 2]), b))),
    ("index_put_", [CUBE, (4,)], in_place(lambda f, a, b: f(a, (1, [2, 0, 2]), b, True))),
    ("take", [CUBE], lambda f, a: (f(a, [5, 5, 1]), f(a, [[2, 0]], 1))),
    ("take_along_axis", [CUBE], lambda f, a: f(a, ORDER, -1)),
    ("put_along_axis", [CUBE, CUBE], in_place(lambda f, a, b: f(a, ORDER, b, -1))),
    ("repeat", [CUBE], lambda f, a: (f(a, 2), f(a, [2, 0, 3], 1), f(a, gt.arange(4), 2))),
]

CONTRACTIONS = [
    ("matmul dot", [(2, 3, 4), (2, 4, 5)], plain),
    ("matmul", [(2, 1, 3, 4), (5, 4, 2)], plain),
    ("matmul dot inner vecdot outer", [(4,), (4,)], plain),
    ("matmul dot inner vecdot kron", [CUBE, (4,)], plain),
    ("kron", [(2, 1, 3), (2, 4)], plain),
    ("tensordot", [CUBE, (4, 5, 2)], lambda f, a, b: (f(a, b, ([0, 2], [2, 0])), f(a, b, 0))),
    ("tensordot", [(2, 0), (0, 3), (3,)], lambda f, a, b, c: f(a, b, 1) * c),
    ("einsum", [CUBE, (4, 3), (3, 3)], lambda f, *a: (f("abc,cb,bb->a", *a), f("abc,de,fg", *a))),
    ("einsum", [CUBE, (1, 4, 5)], lambda f, *a: (f("...bc,...cd->...", *a), f("abc,ecd->d", *a))),
    ("einsum", [SQUARE], lambda f, a: (f("abb", a), f("abb->ba", a), f("abc,abc", a, a))),
    ("einsum", [(4, 4)], lambda f, a: f("ab,bc,cd,de->ae", a, a, a, a, memory_limit=128)),
    ("ncon", [CUBE, (4, 3, 5)], lambda f, *a: f(a, [[-2, 1, 2], [2, 1, -1]])),
]

LINALG = [
    ("inv det slogdet expm eigvalsh matrix_norm vector_norm", [SQUARE], plain),
    ("expm", [SQUARE], lambda f, a: f(a * np.array([0.01, 1.5])[:, None, None])),
    ("diagonal trace matrix_transpose", [SQUARE], plain),
    ("cross outer matmul vecdot", [(3,), (3,)], plain),
    ("tensordot", [(2, 3), (2, 3)], plain),
    ("matrix_power", [SQUARE], lambda f, a: (f(a, 3), f(a, -2))),
    ("solve solve_triangular", [SQUARE, (4,)], plain),
    ("solve", [(4, 4), (2, 4, 3)], plain),
    ("solve_triangular", [SQUARE, (4, 3)], lambda f, *a: (f(*a, "C", True), f(*a, 1, False, True))),
    ("cholesky", [SQUARE, SQUARE], lambda f, a, b: f(positive_definite(a) + b / 10)),
    ("cholesky", [SQUARE], lambda f, a: f(positive_definite(a), upper=True)),
    ("norm", [CUBE], lambda f, a: [f(a, order, 1) for order in (None, 0, 1, 3, -1, np.inf)]),
    ("norm", [CUBE], lambda f, a: [f(a, order, (2, 1)) for order in (1, 2, -2, "nuc", np.inf)]),
    (
        "eigh",
        [SQUARE],
        lambda f, a: [(w, abs(v), v[..., 1:] @ v[..., 1:].H) for w, v in (f(a), f(a, "U"))],
    ),
    ("svd", [SQUARE], lambda f, a: f(a, hermitian=True, compute_uv=False)),
    ("svd_truncated", [(3, 2, 4)], lambda f, a: gt.tensordot(*f(a, 2, left_axes=(2, 0))[:3:2], 1)),
    *[
        row
        for shape in (SQUARE, TALL, WIDE)
        for row in [
            ("svdvals pinv", [shape], plain),
            ("lstsq", [shape, (shape[1], 2)], plain),
            ("svd", [shape], lambda f, a: svd_invariants(*f(a, full_matrices=False))),
            ("svd", [shape], lambda f, a: svd_invariants(*f(a))),
            ("svd", [shape], lambda f, a: (f(a).S, abs(f(a, False).U), abs(f(a, False).Vh))),
            ("qr", [shape], lambda f, a: (f(a), f(a, "r"), f(a, nonnegative=True).Q)),
            ("qr", [shape], lambda f, a: qr_invariants(*f(a, "complete"))),
            ("svd_truncated", [shape], lambda f, a: svd_invariants(*f(a))),
            ("svd_truncated", [shape], lambda f, a: svd_invariants(*f(a, 2))),
            ("svd_truncated", [shape], lambda f, a: absorbed(*f(a, 2, absorb="left", renorm=True))),
            ("svd_truncated", [shape], lambda f, a: absorbed(*f(a, 1, absorb="right"))),
            (
                "svd_truncated",
                [shape],
                lambda f, a: absorbed(
                    *f(a, 2, 0.3, cutoff_mode="rsum1", absorb="both", renorm=True)
                ),
            ),
        ]
    ],
]

DIFFERENTIABLE = [
    *VIEWS,
    *REDUCTIONS,
    *INDEXING,
    *CONTRACTIONS,
    *[(" ".join(f"linalg.{name}" for name in names.split()), *rest) for names, *rest in LINALG],
]

# These raise GradientError.
REFUSED = [
    ("linalg.eig linalg.eigvals numpy tolist", [SQUARE], plain),
    ("item", [()], plain),
    ("arange", [()], plain),
    ("save savez savez_compressed", [CUBE], lambda f, a: f(io.BytesIO(), a)),
    ("linalg.eigsh linalg.eigs linalg.expm_multiply", [(6,)], lambda f, v: f(gt.flip, v)),
    ("linalg.eigsh linalg.expm_multiply", [(6,)], lambda f, a: f(lambda v: a * v, gt.ones(6))),
    ("linalg.expm_multiply", [()], lambda f, t: f(gt.flip, gt.ones(6), t)),
    ("distributed.einsum", [(3,)], lambda f, a: f("a,a", a, a, client=MagicMock())),
    ("grad value_and_grad", [()], lambda f, a: f(abs)(a)),
    ("vjp", [()], lambda f, a: f(abs, a)),
]

# These take traced tensors freely, and their results are constants.
CONSTANT = [
    ("all any argmax argmin argsort argwhere count_nonzero flatnonzero nonzero", [CUBE], plain),
    ("zeros_like ones_like empty_like linalg.matrix_rank", [CUBE], plain),
    ("allclose isclose isin array_equal shares_memory may_share_memory", [CUBE, CUBE], plain),
    ("searchsorted", [(4,), (3,)], lambda f, a, b: f(gt.sort(a), b)),
    ("einsum_path", [(3, 3)], lambda f, a: f("ab,bc", a, a)[0]),
    ("device dtype invmapper is_contiguous itemsize mapper nbytes ndim shape size", [CUBE], plain),
    ("strides iscomplexobj isrealobj result_type finfo", [CUBE], plain),
]

# These take no tensors.
WITHOUT_OPERANDS = """
    broadcast_shapes can_cast empty eye get_default_device identity ones promote_types
    set_default_device synchronize zeros load tri iinfo isdtype issubdtype indices
    random.default_rng random.seed random.random random.standard_normal random.rand random.randn
    random.randint
"""
