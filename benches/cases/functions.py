"""Every public function, on a small and on a large input."""

import functools
import io
import operator
from collections.abc import Iterator
from typing import Any

import numpy as np
import scipy.linalg

import gputensor as gt
from benches import Case
from benches.calls import OPERANDS, SMALL, Call, Function, by_name, custom, ours_only, plain

LARGE_PRODUCT = 512
LARGE_FACTORISATION = 192
LARGE_KRONECKER = 32


def _creation() -> Iterator[Function]:
    def on_device(name: str, call: Call, torch: Call | None = None) -> Function:
        def in_torch(xp: Any, n: int, a: Any) -> Any:
            return (torch or call)(xp, n, device=a.device, dtype=a.dtype)

        return custom(name, "v", lambda xp, n, a: call(xp, n), torch=in_torch)

    yield on_device("empty", lambda xp, n, **on: xp.empty((n, n), **on).shape)
    yield on_device("zeros", lambda xp, n, **on: xp.zeros((n, n), **on))
    yield on_device("ones", lambda xp, n, **on: xp.ones((n, n), **on))
    yield on_device("full", lambda xp, n, **on: xp.full((n, n), 2.5, **on))
    yield on_device("eye", lambda xp, n, **on: xp.eye(n, **on))
    yield on_device("identity", lambda xp, n: xp.identity(n), lambda xp, n, **on: xp.eye(n, **on))
    yield on_device("tri", lambda xp, n: xp.tri(n), lambda xp, n, **on: xp.ones(n, n, **on).tril_())
    yield on_device("arange", lambda xp, n, **on: xp.arange(n * n, **on))
    yield on_device("linspace", lambda xp, n, **on: xp.linspace(0, 1, n * n, **on))
    yield on_device("logspace", lambda xp, n, **on: xp.logspace(0, 1, n * n, **on))
    yield custom("indices", "", lambda xp, n: xp.indices((n, n)), torch=None)
    yield custom("meshgrid", "vv", by_name("meshgrid", indexing="ij"), torch=None)
    yield custom("empty_like", "m", lambda xp, n, a: xp.empty_like(a).shape)
    yield from plain("zeros_like ones_like tril triu copy array=clone asarray from_dlpack", "m")
    yield from plain("full_like", "m", 2.5)
    yield from plain("diag", "v")
    yield from plain("astype", "m", "float32")
    yield from plain("ascontiguousarray=contiguous", "t")
    yield custom("copyto", "mm", by_name("copyto"), torch=lambda xp, n, a, b: [a.copy_(b)][1:])
    host = functools.cache(lambda n: np.ones((n, n)))
    yield custom(
        "asarray",
        "",
        lambda xp, n: xp.asarray(host(n)),
        label="of NumPy's",
        numpy=lambda xp, n: xp.array(host(n)),
    )
    yield custom("asarray", "", lambda xp, n: xp.asarray([0.5] * n), label="of a list")


def _views() -> Iterator[Function]:
    yield from plain("real imag", "z")
    yield from plain("ravel squeeze diagonal atleast_1d atleast_2d matrix_transpose=t", "m")
    yield from plain("unstack=unbind ndim=Tensor.dim size=numel shape=Tensor.size", "m")
    yield from plain("transpose", "m", (1, 0))
    yield from plain("reshape", "m", (2, -1))
    yield from plain("swapaxes moveaxis", "m", 0, 1)
    yield from plain("expand_dims=unsqueeze", "m", 1)
    yield from plain("flip", "m", (0,))
    yield from plain("split=tensor_split array_split=tensor_split", "m", 4)
    yield from plain("broadcast_arrays=broadcast_tensors", "mv")
    yield custom("broadcast_to", "v", lambda xp, n, a: xp.broadcast_to(a, (n, n)))
    yield custom("broadcast_shapes", "", lambda xp, n: xp.broadcast_shapes((n, 1), (n,)))
    for name in "may_share_memory", "shares_memory":
        yield custom(name, "mm", by_name(name), torch=None)


def _joins() -> Iterator[Function]:
    for name in "concatenate", "stack", "hstack", "vstack", "column_stack":
        yield custom(name, "mm", lambda xp, n, *pair, name=name: getattr(xp, name)(pair))
    for name in "concatenate", "stack":
        join = operator.attrgetter(name)
        yield custom(name, "v" * 50, lambda xp, n, *rows, f=join: f(xp)(rows), label="of 50")
    yield custom("append", "mm", by_name("append"), torch=None)
    yield from plain("tile", "v", (64, 2))
    yield from plain("roll", "m", 3, 1)
    yield custom("pad", "m", by_name("pad", 2), torch=by_name("nn.functional.pad", (2,) * 4))


def _elementwise() -> Iterator[Function]:
    yield from plain("absolute ceil floor rint=round round trunc sign signbit square", "m")
    yield from plain("negative positive reciprocal isfinite isinf isnan nan_to_num diff", "m")
    yield from plain("exp exp2 expm1 sin cos tan sinh cosh tanh arctan arcsinh", "m")
    yield from plain("sqrt log log2 log10 log1p", "p")
    yield from plain("arcsin arccos arctanh", "u")
    yield from plain("arccosh", "g")
    yield from plain("conjugate=conj angle", "z")
    yield from plain("add subtract multiply divide floor_divide remainder fmod power", "pp")
    yield from plain("arctan2 hypot logaddexp copysign nextafter maximum minimum", "mm")
    yield from plain("equal not_equal less less_equal greater greater_equal", "mm")
    yield from plain("isclose", "mm")
    for name, in_torch in ("allclose", "allclose"), ("array_equal", "Tensor.equal"):
        call = by_name(name)
        # CuPy leaves its answer on the device, where the others return a bool.
        yield custom(
            name, "mm", lambda *arguments, f=call: bool(f(*arguments)), torch=by_name(in_torch)
        )
    yield from plain("logical_and logical_or logical_xor", "bb")
    yield from plain("logical_not", "b")
    yield from plain("bitwise_and bitwise_or bitwise_xor", "ii")
    yield from plain("left_shift=bitwise_left_shift right_shift=bitwise_right_shift", "ic")
    yield from plain("invert=bitwise_not", "i")
    yield from plain("where", "bmm")
    yield from plain("clip", "m", -0.5, 0.5)
    yield custom("divmod", "pp", by_name("divmod"), torch=lambda xp, n, a, b: (a // b, a % b))


def _reductions() -> Iterator[Function]:
    yield from plain("sum mean var std max min argmax argmin count_nonzero trace", "m")
    yield from plain("prod", "u")
    yield from plain("all any", "b")
    yield from plain("vdot", "mm")


def _selection() -> Iterator[Function]:
    def assign(xp: Any, n: int, a: Any, rows: Any, b: Any) -> Any:
        a[rows] = b
        return a

    yield from plain("take=Tensor.__getitem__", "vj")
    yield from plain("take_along_axis=take_along_dim", "mk", 1)
    yield from plain("argwhere", "b")
    yield custom(
        "flatnonzero", "b", by_name("flatnonzero"), torch=lambda xp, n, a: a.ravel().nonzero()[:, 0]
    )
    yield custom("nonzero", "b", by_name("nonzero"), torch=by_name("nonzero", as_tuple=True))
    yield from plain("repeat", "m", 2, 0)
    yield custom(
        "put_along_axis",
        "mkm",
        by_name("put_along_axis", 1),
        torch=lambda xp, n, a, k, b: [a.scatter_(1, k, b)][1:],
    )
    yield custom(
        "index_put_",
        "mjm",
        lambda xp, n, a, rows, b: a.index_put_((rows,), b),
        numpy=assign,
        cupy=assign,
    )
    yield from plain("cumsum cumprod cumulative_sum=cumsum cumulative_prod=cumprod", "u", axis=1)
    yield from plain("argsort", "m")
    yield custom("sort", "m", by_name("sort"), torch=lambda xp, n, a: a.sort().values)
    yield from plain("searchsorted", "om", large=LARGE_PRODUCT)
    yield from plain("isin", "ij")
    yield from plain("unique", "i")
    in_order = by_name("unique")  # NumPy's own unique_values does not sort
    yield custom("unique_values", "i", by_name("unique_values"), numpy=in_order, torch=in_order)
    for name, *wanted in (
        ("unique_counts", "return_counts"),
        ("unique_inverse", "return_inverse"),
        ("unique_all", "return_index", "return_inverse", "return_counts"),
    ):
        theirs = by_name("unique", **dict.fromkeys(wanted, True))
        in_torch = None if "return_index" in wanted else theirs
        yield custom(name, "i", by_name(name), LARGE_PRODUCT, cupy=theirs, torch=in_torch)


def _products() -> Iterator[Function]:
    yield from plain("matmul dot=matmul inner", "mm", large=LARGE_PRODUCT)
    yield from plain("tensordot", "mm", 1, large=LARGE_PRODUCT)
    yield from plain("vecdot", "mm")
    yield from plain("outer linalg.outer=outer", "vv")
    yield from plain("kron", "mm", large=LARGE_KRONECKER)
    yield from plain("linalg.cross", "33")
    yield from plain("linalg.diagonal linalg.trace=trace", "m")
    yield custom(
        "einsum",
        "mm",
        lambda xp, n, a, b: xp.einsum("ij,jk->ik", a, b),
        LARGE_PRODUCT,
        numpy=lambda xp, n, a, b: xp.einsum("ij,jk->ik", a, b, optimize=n > SMALL),
    )
    yield ours_only("einsum_path", "mm", lambda xp, n, a, b: len(xp.einsum_path("ij,jk", a, b)))
    yield ours_only(
        "ncon", "mm", lambda xp, n, a, b: xp.ncon([a, b], [(-1, 1), (1, -2)]), LARGE_PRODUCT
    )


def _linalg() -> Iterator[Function]:
    large = LARGE_FACTORISATION

    def compared(name: str, part: Call) -> Function:
        """Only a part of the result is the same in every library."""
        whole = by_name(f"linalg.{name}")
        return custom(f"linalg.{name}", "h", lambda xp, n, a: part(xp, whole(xp, n, a)), large)

    yield from plain("linalg.norm linalg.vector_norm linalg.matrix_norm", "m")
    for name in "cholesky det slogdet inv pinv matrix_rank eigvalsh svdvals".split():  # noqa: SIM905
        yield from plain(f"linalg.{name}", "h", large=large)
    yield from plain("linalg.solve", "hm", large=large)
    yield from plain("linalg.matrix_power", "h", 5, large=large)
    yield compared("svd", lambda xp, factors: factors[1])
    yield compared("eigh", lambda xp, factors: factors[0])
    yield compared("qr", lambda xp, factors: abs(factors[1]))
    yield compared("eig", lambda xp, factors: factors[0].sum())
    yield compared("eigvals", lambda xp, values: values.sum())
    yield custom("linalg.lstsq", "hm", lambda xp, n, a, b: xp.linalg.lstsq(a, b)[0], large)
    yield custom(
        "linalg.expm",
        "h",
        by_name("linalg.expm"),
        large,
        numpy=lambda xp, n, a: scipy.linalg.expm(a),
        torch=by_name("linalg.matrix_exp"),
        cupy=None,
    )
    yield custom(
        "linalg.solve_triangular",
        "hm",
        by_name("linalg.solve_triangular"),
        large,
        numpy=lambda xp, n, a, b: scipy.linalg.solve_triangular(a, b),
        torch=by_name("linalg.solve_triangular", upper=True),
        cupy=None,
    )
    # The linalg suite compares these with their counterparts.
    yield ours_only("linalg.svd_truncated", "m", by_name("linalg.svd_truncated", 4), large)
    for name, arguments in ("eigsh", ()), ("eigs", ()), ("expm_multiply", (0.5,)):
        solver = by_name(f"linalg.{name}", *arguments)
        yield ours_only(
            f"linalg.{name}", "hv", lambda xp, n, a, v, f=solver: f(xp, n, a.dot, v), large
        )


def _transforms() -> Iterator[Function]:
    def loss(a: gt.Tensor) -> gt.Tensor:
        return (a * a).sum()

    calls: dict[str, Call] = {
        "grad": gt.grad(loss),
        "value_and_grad": gt.value_and_grad(loss),
        "checkpoint": gt.grad(gt.checkpoint(loss)),
        "vjp": lambda a: gt.vjp(loss, a)[1](1.0),
        "stop_gradient": gt.stop_gradient,
        "capture": gt.capture(loss),
    }
    for name, call in calls.items():
        yield ours_only(name, "m", lambda xp, n, a, f=call: f(a))


def _random() -> Iterator[Function]:
    """Libraries draw different numbers, so only the shapes are compared."""

    def draw(name: str, call: Call, in_torch: Call) -> Function:
        return custom(
            f"random.{name}",
            "v",
            lambda xp, n, a: call(getattr(xp.random, name), (n, n)).shape,
            torch=lambda xp, n, a: in_torch(a.new_empty((n, n))).shape,
        )

    for name in "random", "uniform":
        yield draw(name, lambda f, shape: f(size=shape), lambda a: a.uniform_())
    for name in "standard_normal", "normal":
        yield draw(name, lambda f, shape: f(size=shape), lambda a: a.normal_())
    yield draw("rand", lambda f, shape: f(*shape), lambda a: a.uniform_())
    yield draw("randn", lambda f, shape: f(*shape), lambda a: a.normal_())
    yield draw("randint", lambda f, shape: f(0, 9, shape), lambda a: a.random_(0, 9))
    yield custom("random.seed", "", lambda xp, n: xp.random.seed(n), torch=None)
    yield custom(
        "random.default_rng", "", lambda xp, n: xp.random.default_rng(n).random(n).shape, torch=None
    )


def _files() -> Iterator[Function]:
    @functools.cache
    def saved(n: int) -> bytes:
        np.save(file := io.BytesIO(), np.ones((n, n)))
        return file.getvalue()

    for name in "save", "savez", "savez_compressed":
        find = operator.attrgetter(name)
        yield custom(
            name, "i", lambda xp, n, a, f=find: f(xp)(io.BytesIO(), a), LARGE_PRODUCT, torch=None
        )
    yield custom("load", "", lambda xp, n: xp.load(io.BytesIO(saved(n))), LARGE_PRODUCT, torch=None)


def _dtypes() -> Iterator[Function]:
    """These read no elements. Each call ends in a number, which can be compared."""
    calls: dict[str, Call] = {
        "can_cast": lambda xp, n, a: xp.can_cast(a.dtype, xp.complex128),
        "finfo": lambda xp, n, a: xp.finfo(a.dtype).bits,
        "iinfo": lambda xp, n, a: xp.iinfo(xp.int32).max,
        "promote_types": lambda xp, n, a: xp.promote_types(a.dtype, xp.int32).itemsize,
        "result_type": lambda xp, n, a: xp.result_type(a, 1j).itemsize,
    }
    for name, call in calls.items():
        yield custom(name, "m", call)
    yield from plain("iscomplexobj=is_complex isrealobj=is_floating_point", "m")
    yield custom("isdtype", "m", lambda xp, n, a: xp.isdtype(a.dtype, "integral"), torch=None)
    yield custom("issubdtype", "m", lambda xp, n, a: xp.issubdtype(a.dtype, np.inexact), torch=None)


GROUPS = {
    "creation": _creation,
    "shapes": _views,
    "joins": _joins,
    "ufuncs": _elementwise,
    "reducing": _reductions,
    "selection": _selection,
    "products": _products,
    "matrices": _linalg,
    "transforms": _transforms,
    "random": _random,
    "files": _files,
    "dtypes": _dtypes,
}


def _at_size(call: Call, n: int) -> Call:
    return lambda xp, *operands: call(xp, n, *operands)


def cases(rng: np.random.Generator) -> Iterator[Case]:
    for size in "small", "large":
        for group, functions in GROUPS.items():
            for function in functions():
                n = SMALL if size == "small" else function.large
                peers = {name: call and _at_size(call, n) for name, call in function.peers.items()}
                yield Case(
                    " ".join(filter(None, [function.name, function.label, f"n={n}"])),
                    [OPERANDS[letter](n) for letter in function.operands],
                    _at_size(function.call, n),
                    group=f"{size} {group}",
                    peers={"jax": None, **peers},
                    launches=0,
                )
