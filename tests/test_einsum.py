"""einsum's notation, paths, slicing and errors."""

import itertools
import random
import tracemalloc

import cotengra
import numpy as np
import opt_einsum
import pytest

import gputensor as gt
from gputensor.contraction import orders, regrouping
from gputensor.contraction.equations import Network
from gputensor.contraction.plans import make_plan
from tests import emulator
from tests.grid import LAYOUTS, assert_same, make
from tests.test_products import small_integers

RING = "ab,bcx,cd,dey,ea->yx"
RING_SHAPES = [(6, 5), (5, 4, 3), (4, 6), (6, 5, 2), (5, 6)]


def operands(shapes, device, dtypes=("float64",), layouts=("permuted", "contiguous")):
    pairs = [
        make(shape, dtypes[i % len(dtypes)], layouts[i % len(layouts)], device, i, small_integers)
        for i, shape in enumerate(shapes)
    ]
    return zip(*pairs, strict=True)


def check(equation, shapes, device, dtypes=("float64",), **options):
    tensors, arrays = operands(shapes, device, dtypes)
    assert_same(gt.einsum(equation, *tensors, **options), np.einsum(equation, *arrays))


def random_network(chooser):
    extents = {label: chooser.choice([1, 2, 2, 3, 4]) for label in "abcdefg"}
    terms = [
        chooser.choices("abcdefg", k=chooser.randint(0, 4)) for _ in range(chooser.randint(1, 5))
    ]
    used = sorted({label for term in terms for label in term})
    output = chooser.sample(used, chooser.randint(0, min(4, len(used))))
    equation = ",".join(map("".join, terms))
    if chooser.random() < 0.8:
        equation += "->" + "".join(output)
    return equation, [tuple(extents[label] for label in term) for term in terms]


@pytest.mark.parametrize("seed", range(6))
def test_random_networks(device, seed):
    chooser = random.Random(seed)
    for _ in range(30):
        equation, shapes = random_network(chooser)
        dtypes = chooser.choice([["float64"], ["int64"], ["float64", "int8", "complex128"]])
        tensors, arrays = operands(shapes, device, dtypes, chooser.sample(LAYOUTS, 3))
        limit = chooser.choice([None, None, 128])
        result = gt.einsum(equation, *tensors, memory_limit=limit)
        assert_same(result, np.einsum(equation, *arrays))


def test_random_networks_laid_out_as_large_ones_are(gpu, monkeypatch):
    for name, value in {"THIN_SIDE": 2, "LIBRARY_PRODUCTS": 1, "SMALL_RESULT": 1}.items():
        monkeypatch.setattr(orders, name, value)
    chooser = random.Random(0)
    for _ in range(150):
        check(*random_network(chooser), "cuda", optimize="greedy")
    make_plan.cache_clear()


@pytest.mark.parametrize(
    ("equation", "shapes"),
    [
        ("ii", [(4, 4)]),
        ("iji->ij", [(3, 2, 3)]),
        ("iii->i", [(3, 3, 3)]),
        ("ba", [(2, 3)]),
        ("aB", [(2, 3)]),
        ("", [()]),
        (",", [(), ()]),
        (" i j , j k -> k i ", [(2, 3), (3, 4)]),
        ("i,i,i->i", [(3,), (3,), (3,)]),
        ("...ij,...jk", [(5, 1, 2, 3), (4, 3, 2)]),
        ("i...,i...->...", [(3, 2, 1), (3, 4)]),
        ("a...b,b->...a", [(2, 3), (3,)]),
        ("...,...", [(1,), (0,)]),
        ("...ii->...i", [(2, 3, 3)]),
        ("ij->...ji", [(2, 3)]),
        ("ij,jk,kl->il", [(2, 0), (0, 3), (3, 2)]),
        ("ij,jk,kl->il", [(0, 2), (2, 3), (3, 2)]),
        ("ij,k->k", [(2, 0), (3,)]),
    ],
)
def test_notation(device, equation, shapes):
    check(equation, shapes, device)


def test_unicode_labels_and_the_interleaved_form(device):
    (a, b), (host_a, host_b) = operands([(2, 3), (3, 4)], device)
    product = host_a @ host_b
    assert_same(gt.einsum("αβ,β字->字α", a, b), product.T)
    assert_same(gt.einsum(a, [7, 1000], b, [1000, 3]), product.T)
    assert_same(gt.einsum(a, [..., 0], host_b, [0, 1], [..., 1]), product)
    assert_same(gt.einsum(a, ["left", ("bond", 1)], b, [("bond", 1), 2.5], ["left", 2.5]), product)


def test_more_than_52_labels(device):
    step = np.array([[1.0, 1.0], [0.0, 1.0]])
    arguments = [each for i in range(60) for each in (gt.asarray(step), [i, i + 1])]
    assert_same(gt.einsum(*arguments), np.array([[1.0, 60.0], [0.0, 1.0]]))


def test_one_operand_gives_a_view_unless_it_is_summed(device):
    a = gt.ones((3, 1, 3))
    for equation, shared in {"ijk->kji": 1, "iji->ij": 1, "ijk->ik": 0, "ijk->i": 0}.items():
        assert gt.shares_memory(gt.einsum(equation, a), a) == shared
    total = gt.einsum("ij->", a[0, :, :1])
    total += 1
    assert_same(a, np.ones((3, 1, 3)))


def test_every_step_is_computed_in_the_common_dtype(device):
    big = gt.full((2, 2), 100, "int8")
    result = gt.einsum("ij,jk,kl->l", big, big, gt.ones((2, 2), "float32"), optimize=False)
    assert_same(result, np.full(2, 80_000, "float32"))
    assert_same(gt.einsum("ij->", big), np.int8(400 - 512))
    assert_same(gt.einsum("ij,k->k", big > 0, gt.asarray([True, False])), np.array([True, False]))


def test_dtype_out_and_order(device):
    big = gt.full((2, 3), 100, "int8")
    assert_same(gt.einsum("ij,ij", big, big, dtype="int32"), np.int32(60_000))
    out = gt.empty(2, "int64")
    assert gt.einsum("ij,ij->i", big, big, out=out) is out
    assert_same(out, np.full(2, 30_000))
    assert gt.einsum("ij->ji", big, order="C").is_contiguous
    assert gt.einsum("ij,ij->ij", big, big, order="F").T.is_contiguous
    with pytest.raises(TypeError, match="cannot cast operand 0 from int8 to bool"):
        gt.einsum("ij", big, dtype=bool)
    with pytest.raises(TypeError, match="cannot cast float64"):
        gt.einsum("ij,j", big, gt.ones(3), out=out)
    with pytest.raises(ValueError, match="order must be"):
        gt.einsum("ij", big, order="X")


def sliced_tree():
    inputs, output = RING.split("->")
    tree = cotengra.array_contract_tree(inputs.split(","), output, shapes=RING_SHAPES)
    return tree.remove_ind(tree.inputs[0][0]).remove_ind(tree.output[0])


@pytest.mark.parametrize(
    "optimize",
    [
        True,
        False,
        None,
        "greedy",
        "dp",
        [(3, 1), (0, 1), (0, 2), (1, 0)],
        ["einsum_path", (2,), (0, 1, 2), (0, 1, 2)],
        opt_einsum.DynamicProgramming(minimize="size"),
        cotengra.GreedyOptimizer(),
        sliced_tree(),
    ],
    ids=lambda optimize: type(optimize).__name__,
)
def test_ways_to_choose_a_path(device, optimize):
    check(RING, RING_SHAPES, device, optimize=optimize)


def test_a_tree_keeps_its_slices():
    tensors, _ = operands(RING_SHAPES, "cpu")
    assert set(gt.einsum_path(RING, *tensors, optimize=sliced_tree())[1].sliced) == {"a", "y"}


def chain_sliced_at(label):
    equation, shapes = "abx,bc,cd,de,ef->af", [(2, 3, 2), (3, 4), (4, 5), (5, 3), (3, 2)]
    inputs = [tuple(term) for term in equation.partition("->")[0].split(",")]
    extents = dict(zip(itertools.chain(*inputs), itertools.chain(*shapes), strict=True))
    path = [(3, 4), (0, 1), (0, 2), (0, 1)]
    tree = cotengra.ContractionTree.from_path(inputs, tuple("af"), extents, path=path)
    return equation, shapes, tree.remove_ind(label)


@pytest.mark.parametrize("label", "abcdefx")
def test_slicing_any_label_gives_the_same_result(device, label):
    equation, shapes, tree = chain_sliced_at(label)
    check(equation, shapes, device, optimize=tree)


@pytest.mark.emulator
def test_steps_that_no_sliced_label_reaches_run_once(gpu):
    equation, shapes, tree = chain_sliced_at("f")
    tensors, _ = operands(shapes, "cuda")
    before = emulator.launched()
    gt.einsum(equation, *tensors, optimize=tree)
    launched = emulator.launched() - before
    assert (
        sum(count for name, count in launched.items() if name.startswith("contract")) == 2 + 2 * 2
    )
    assert sum(count for name, count in launched.items() if name.startswith("reduce")) == 1
    info = gt.einsum_path(equation, *tensors, optimize=tree)[1]
    assert info.flops == 2 * (24 + 40 + 2 * (15 + 10))


def test_results_held_for_all_slices_take_no_more_than_one_intermediate():
    vector, matrix = gt.ones(2, device="cpu"), gt.ones((2, 5000), device="cpu")
    equation = ",".join(["sk", *[f"{label},{label}k" for label in "abcdefghijlm"]]) + "->"
    inputs = [tuple(term) for term in equation[:-2].split(",")]
    extents = dict.fromkeys("abcdefghijlms", 2) | {"k": 5000}
    path = [(1, 2), (0, 23)]
    for left in range(23, 1, -2):
        path += [(0, 1), (left - 3, left - 2)]
    tree = cotengra.ContractionTree.from_path(inputs, (), extents, path=path).remove_ind("s")
    tensors = [matrix, *[vector, matrix] * 12]
    assert gt.einsum(equation, *tensors, optimize=tree).item() == 2**13 * 5000
    assert gt.einsum_path(equation, *tensors, optimize=tree)[1].peak_memory < 5 * 8 * 5000


def test_einsum_path_reports_cost_and_memory():
    tensors, arrays = operands([(10, 2), (2, 30), (30, 3)], "cpu")
    path, info = gt.einsum_path("ij,jk,kl", *tensors)
    assert [sorted(step) for step in path[1:]] == [[1, 2], [0, 1]]
    assert (info.flops, info.largest_intermediate) == (2 * (180 + 60), 8 * 6)
    assert (info.peak_memory, info.slices) == (8 * (6 + 30), 1)
    assert "Operations:           480" in str(info)
    assert_same(gt.einsum("ij,jk,kl", *tensors, optimize=path), np.einsum("ij,jk,kl", *arrays))
    assert gt.einsum_path("ij,jk,kl", *tensors, optimize=False)[1].largest_intermediate == 8 * 300


def test_small_tensors_are_joined_before_they_meet_a_large_one():
    side, mpo = gt.empty((96, 5, 96), device="cpu"), gt.empty((5, 2, 2, 5), device="cpu")
    tensors = side, gt.empty((96, 2, 2, 96), device="cpu"), mpo, mpo, side
    equation = "awb,bstd,wxsv,vytu,cud->axyc"
    path, info = gt.einsum_path(equation, *tensors)
    _, least_arithmetic = gt.einsum_path(equation, *tensors, optimize="dp")
    assert sorted(nbytes // 8 for _, _, nbytes in info.steps) == [400, 4 * 96**2] + [20 * 96**2] * 2
    assert info.largest_intermediate == least_arithmetic.largest_intermediate
    assert info.flops < 1.01 * least_arithmetic.flops
    assert gt.einsum_path(equation, *tensors, optimize=path)[1] == info


@pytest.mark.parametrize("seed", range(6))
def test_a_regrouped_path_gives_the_same_result(monkeypatch, seed):
    monkeypatch.setattr(regrouping, "LEAST_SIZE", 1)
    chooser = random.Random(seed)
    wires, fresh = list(range(8)), itertools.count(8)
    terms = [wires.copy()]
    for _ in range(9):
        targets = chooser.sample(range(8), chooser.randint(1, 2))
        terms.append([wires[target] for target in targets])
        # Some gates are diagonal, so that three tensors or more share a label.
        for target in targets[: chooser.randint(0, 2)]:
            wires[target] = next(fresh)
            terms[-1].append(wires[target])
    network = Network(tuple(map(tuple, terms)), tuple(wires), dict.fromkeys(range(next(fresh)), 2))
    in_turn = ((0, 1), *[(last, 0) for last in range(8, 0, -1)])
    tensors, arrays = operands([(2,) * len(term) for term in terms], "cpu")
    arguments = [*itertools.chain(*zip(tensors, terms, strict=True)), wires]
    path = regrouping.regroup(network, in_turn)
    expected = np.einsum(*itertools.chain(*zip(arrays, terms, strict=True)), wires, optimize=True)
    assert_same(gt.einsum(*arguments, optimize=path), expected)
    before, after = (gt.einsum_path(*arguments, optimize=each)[1] for each in (in_turn, path))
    assert sum(step[2] for step in after.steps) < sum(step[2] for step in before.steps)
    assert after.largest_intermediate <= before.largest_intermediate


def test_plans_are_cached():
    tensors, _ = operands(RING_SHAPES, "cpu")
    gt.einsum(RING, *tensors)
    misses = make_plan.cache_info().misses
    gt.einsum(RING, *(2 * tensor for tensor in tensors), order="C")
    assert make_plan.cache_info().misses == misses


def test_a_repeated_call_follows_its_own_dtypes_layouts_and_devices(device):
    for dtypes, layout in itertools.product([("int8",), ("float32", "complex128")], LAYOUTS):
        tensors, arrays = operands(RING_SHAPES, device, dtypes, [layout])
        gt.einsum(RING, *tensors)
        looked_up = make_plan.cache_info()
        assert_same(gt.einsum(RING, *tensors), np.einsum(RING, *arrays))
        assert make_plan.cache_info() == looked_up
    if device == "cuda":
        with pytest.raises(ValueError, match="einsum: the tensors are on different devices"):
            gt.einsum(RING, *tensors[:-1], tensors[-1].to("cpu"))


def test_similar_extents_share_a_plan_but_are_still_checked(device):
    for bond in (15, 16, 17):
        check("ab,bc,cd->da", [(2, bond), (bond, bond), (bond, 17)], device)
        check("abc->ca", [(bond, 1, 17)], device)
    with pytest.raises(ValueError, match="label 'c' has extent 16, but extent 17"):
        gt.einsum("ab,bc,cd->da", gt.ones((2, 16)), gt.ones((16, 16)), gt.ones((17, 17)))


@pytest.mark.parametrize("limit", [8, 100, 400])
def test_memory_limit_slices_the_network(device, limit):
    shapes = [(3, 2), (2, 4, 3), (4, 3), (3, 2, 2), (2, 3)] if limit == 8 else RING_SHAPES
    tensors, _ = operands(shapes, device)
    _, info = gt.einsum_path(RING, *tensors, memory_limit=limit, optimize=False)
    assert info.largest_intermediate <= limit
    assert info.slices > 1
    check(RING, shapes, device, memory_limit=limit, optimize=False)


@pytest.mark.parametrize("equation", ["abx,ab->", "abx,ab->b", "abx,bay,c->c"])
def test_memory_limit_bounds_an_operands_own_sum(device, equation):
    extents = {"a": 6, "b": 5, "c": 2, "x": 2, "y": 3}
    shapes = [tuple(map(extents.get, term)) for term in equation.split("->")[0].split(",")]
    tensors, _ = operands(shapes, device)
    assert gt.einsum_path(equation, *tensors)[1].largest_intermediate == 6 * 5 * 8
    assert gt.einsum_path(equation, *tensors, memory_limit=40)[1].largest_intermediate == 40
    check(equation, shapes, device, memory_limit=40)


def test_a_result_that_cannot_fit_does_not_point_to_memory_limit(device):
    vector = gt.broadcast_to(gt.ones(()), (2**23,))
    with pytest.raises(MemoryError, match=r"^einsum: no room for a float64 tensor"):
        gt.einsum("a,a,i,j->ij", gt.ones(2), gt.ones(2), vector, vector)


def test_casting_applies_without_a_dtype():
    single, double = gt.ones(2, "float32", device="cpu"), gt.ones(2, device="cpu")
    assert gt.einsum("i,i", single, double, casting="unsafe").item() == 2
    with pytest.raises(TypeError, match="einsum: cannot cast operand 0 from float32 to float64"):
        gt.einsum("i,i", single, double, casting="no")


def test_an_optimiser_need_not_be_hashable():
    class LeftToRight:
        __hash__ = None

        def __call__(self, *network):
            return [(0, 1), (0, 1)]

    check("ab,bc,cd", [(2, 3), (3, 4), (4, 2)], "cpu", optimize=LeftToRight())


def peak_host_bytes(call):
    call()
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_intermediates_are_freed_as_soon_as_they_are_used():
    tall, square = gt.ones((10_000, 10), device="cpu"), gt.ones((10, 10), device="cpu")
    chain = "ab,bc,cd,de,ef,fg->ag"
    peak = peak_host_bytes(lambda: gt.einsum(chain, tall, *[square] * 5, optimize=False))
    assert 2 * tall.nbytes <= peak < 2.1 * tall.nbytes


def test_memory_limit_bounds_the_memory_in_use():
    a = gt.ones((400, 4), device="cpu")
    peak = peak_host_bytes(
        lambda: gt.einsum("ia,ja,ib,jb", a, a, a, a, optimize=False, memory_limit=20_000)
    )
    assert peak < 100_000


@pytest.mark.parametrize("extent", [2**23, 2**31])
def test_an_intermediate_that_cannot_fit_points_to_memory_limit(device, extent):
    vector = gt.broadcast_to(gt.ones(()), (extent,))
    with pytest.raises(MemoryError, match=f"einsum: .*{8 * extent**2:,} bytes.*memory_limit"):
        gt.einsum("i,j,i,j", *[vector] * 4, optimize=False)


@pytest.mark.parametrize(
    ("equation", "shapes", "message"),
    [
        ("ij,jk", [(2, 1), (3, 2)], "label 'j' has extent 1, but extent 3 in operand 1"),
        ("ii", [(2, 3)], "label 'i' has extent 2, but extent 3"),
        ("...,...", [(2,), (3,)], r"label \.\.\. .* extent 2, but extent 3"),
        ("ij", [(2,)], "operand 0 has rank 1"),
        ("...ij", [(2,)], "operand 0 has rank 1"),
        ("i,j", [(2,)], "labels for 2 operand"),
        ("i->j", [(2,)], "'j' is in no operand"),
        ("i->ii", [(2,)], "'i' is repeated"),
        ("...i->i", [(2, 2)], "lacks the '...'"),
        ("...i...", [(2, 2)], "more than one '...'"),
        ("i..", [(2,)], "stray '.'"),
        ("i->i->i", [(2,)], "stray '-'"),
        ("i", [], "needs subscripts and operands"),
    ],
)
def test_bad_equations(equation, shapes, message):
    with pytest.raises(ValueError, match=f"einsum: .*{message}"):
        gt.einsum(equation, *[gt.ones(shape, device="cpu") for shape in shapes])


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"optimize": "fastest"}, ValueError, "no path optimiser named 'fastest'"),
        ({"optimize": 3}, TypeError, "optimize must be"),
        ({"optimize": [(0, 1)]}, ValueError, "leaves 2 tensors"),
        ({"optimize": [(0, 3), (0, 1)]}, ValueError, r"step \(0, 3\) is invalid"),
        ({"optimize": [(0, 0), (0, 1)]}, ValueError, r"step \(0, 0\) is invalid"),
        ({"memory_limit": "1GB"}, TypeError, "einsum: memory_limit is a number of bytes"),
        ({"memory_limit": 7}, ValueError, "7 bytes is less than one float64"),
    ],
)
def test_bad_options(options, error, message):
    with pytest.raises(error, match=message):
        gt.einsum("i,i,i", *[gt.ones(2, device="cpu")] * 3, **options)
