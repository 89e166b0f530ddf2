"""Reading and writing through subscripts, against NumPy."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gputensor as gt
from gputensor._cuda.tuning import forced
from tests.grid import DTYPES, INTEGERS, LAYOUTS, assert_same, make, pairwise, random_array

WRITABLE = [layout for layout in LAYOUTS if layout != "broadcast"]
ONE_OF_EACH_SIZE = ["int8", "float16", "float32", "int64", "complex128"]


def on_device(key, layout="contiguous"):
    """The key with tensors in place of its arrays."""

    def move(item):
        if not isinstance(item, np.ndarray):
            return item
        if layout == "reversed" and item.ndim:
            return gt.flip(gt.asarray(np.flip(item)))
        return gt.asarray(item.copy("F" if layout == "permuted" else "C"))

    return tuple(map(move, key)) if isinstance(key, tuple) else move(key)


@st.composite
def subscripts(draw):
    """A shape, and a valid key for it that mixes every kind of index."""
    shape = tuple(draw(st.lists(st.sampled_from([1, 2, 3, 4, 8]), max_size=5)))
    rng = np.random.default_rng(draw(st.integers(0, 2**16)))
    common = tuple(draw(st.lists(st.integers(1, 3), max_size=2)))
    kinds = ["array", "array", "slice", "slice", "integer", "mask", "list", "new", "bool", "..."]
    key, axis, has_ellipsis = [], 0, False
    while axis < len(shape) and len(key) < 7:
        kind, extent = draw(st.sampled_from(kinds)), shape[axis]
        if kind == "new":
            key.append(None)
        elif kind == "bool":
            key.append(draw(st.sampled_from([True, np.True_, np.array(True)])))
        elif kind == "...":
            if not has_ellipsis:
                has_ellipsis = True
                key.append(...)
                axis += draw(st.integers(0, len(shape) - axis))
        elif kind == "mask":
            covered = shape[axis : axis + draw(st.integers(1, 2))]
            mask = np.zeros(covered, bool)
            wanted = common[-1] if common else rng.integers(mask.size + 1)
            mask.flat[rng.permutation(mask.size)[: wanted if wanted <= mask.size else 1]] = True
            common = common or (int(mask.sum()),)
            key.append(mask)
            axis += mask.ndim
        else:
            if kind == "slice":
                key.append(draw(st.just(slice(None)) | st.slices(extent)))
            elif kind == "integer":
                key.append(int(rng.integers(-extent, extent)))
            else:
                own = [n if rng.random() < 0.7 else 1 for n in common[rng.integers(2) :]]
                dtype = draw(st.sampled_from(["int64", "int32", "int8", "uint64"]))
                index = np.asarray(rng.integers(-extent * (dtype != "uint64"), extent, own, dtype))
                key.append(index.tolist() if kind == "list" else index)
            axis += 1
        if not has_ellipsis and draw(st.integers(0, 7)) == 7:
            break
    key += [slice(None)] * (len(shape) - axis) * has_ellipsis
    return shape, tuple(key)


def assign_in_order(array, key, values):
    """NumPy does not promise that the last write wins, but it does keep to it along one axis."""
    places = np.arange(array.size).reshape(array.shape)[key]
    flat = array.flatten()
    flat[np.ravel(places)] = np.broadcast_to(values, np.shape(places)).ravel()
    return flat.reshape(array.shape)


@settings(max_examples=250)
@given(
    subscripts(),
    st.sampled_from(ONE_OF_EACH_SIZE),
    st.sampled_from(LAYOUTS),
    st.sampled_from(["host", "contiguous", "permuted", "reversed"]),
)
def test_reads_agree_with_numpy(device, subscript, dtype, layout, index_layout):
    shape, key = subscript
    tensor, array = make(shape, dtype, layout, device)
    result = tensor[key if index_layout == "host" else on_device(key, index_layout)]
    assert_same(result, array[key])
    assert gt.may_share_memory(result, tensor) == np.may_share_memory(array[key], array)


@settings(max_examples=250)
@given(
    subscripts(),
    st.sampled_from(ONE_OF_EACH_SIZE),
    st.sampled_from(WRITABLE),
    st.sampled_from(["host", "contiguous", "permuted", "reversed"]),
    st.sampled_from(["number", "row", *LAYOUTS]),
    st.booleans(),
)
def test_writes_agree_with_numpy(device, subscript, dtype, layout, index_layout, form, accumulate):
    def small_integers(shape, dtype, seed):
        return np.asarray(np.random.default_rng(seed).integers(-9, 9, shape)).astype(dtype)

    shape, key = subscript
    tensor, array = make(shape, dtype, layout, device, values=small_integers)
    selected = np.shape(array[key])
    if form == "number":
        values = host_values = 5
    else:
        selected, form = (selected[-1:], "contiguous") if form == "row" else (selected, form)
        values, host_values = make(selected, dtype, form, device, 1, small_integers)
    tensor.index_put_(
        key if index_layout == "host" else on_device(key, index_layout), values, accumulate
    )
    if accumulate:
        places = np.arange(array.size).reshape(shape)[key]
        expected = array.flatten()
        np.add.at(expected, np.ravel(places), np.broadcast_to(host_values, places.shape).ravel())
        assert_same(tensor, expected.reshape(shape))
    else:
        assert_same(tensor, assign_in_order(array, key, host_values))


I2 = np.array([[0, 2], [1, -1]])
ALL = slice(None)
KEYS = [
    (I2, ALL, I2),
    (ALL, I2, I2),
    (ALL, 1, ALL, I2),
    (ALL, I2, ..., I2, ALL),
    (ALL, I2, None, I2),
    (I2, I2.T, I2[0], I2[:, :1]),
    (ALL, np.array(2)),
    (np.array(1), np.array(2), 0, np.array(-1)),
    (ALL, True, ALL, I2),
    (0, ALL, np.array([True, False, True, True, False])),
    (False,),
    (ALL, np.array(False), 1),
    ([],),
    (ALL, [], [7]),
    (np.zeros(0, bool),),
    (np.zeros((3, 4), bool),),
    (I2, slice(0, 0)),
    ((0, 1), range(2)),
]


@pytest.mark.parametrize("key", KEYS, ids=range(len(KEYS)))
def test_axis_placement_and_odd_keys(device, key):
    tensor, array = make((3, 4, 5, 6), "float64", "permuted", device)
    assert_same(tensor[key], array[key])
    assert_same(tensor[on_device(key)], array[key])
    values = random_array(np.shape(array[key]), "float64", 1)
    tensor[on_device(key)] = values
    assert_same(tensor, assign_in_order(array, key, values))


@pytest.mark.parametrize(
    ("dtype", "layout", "row", "variant"),
    pairwise(
        DTYPES,
        WRITABLE,
        [(), (3,), (16,), (2, 24)],
        [
            {},
            {"gather.single": 0, "scatter.hashed": 1},
            {"offsets.narrow_bits": 3},
            {"index.blocks": 2},
        ],
    ),
)
def test_rows_of_every_dtype(device, dtype, layout, row, variant):
    tensor, array = make((50, *row), dtype, layout, device)
    index = np.random.default_rng(0).integers(-50, 50, 1100 if len(row) == 0 else 70)
    values, host_values = make((index.size, *row), dtype, "contiguous", device, 1)
    with forced(variant):
        assert_same(tensor[gt.asarray(index)], array[index])
        tensor[gt.asarray(index)] = values
        assert_same(tensor, assign_in_order(array, index, host_values))
        tensor[gt.asarray(index)] = 1
        array[index] = 1
        assert_same(tensor, array)


@pytest.mark.parametrize("place", [0, 1023, 1024, 2499])
def test_one_bad_index_among_many_writes_nothing(device, place):
    tensor, index = gt.zeros(50), np.arange(2500) % 50
    index[place] = 50
    for values in gt.ones(2500), 1:
        with pytest.raises(IndexError, match="50 is out of bounds"):
            tensor.index_put_(gt.asarray(index), values).numpy()
        assert not tensor.any()


@pytest.mark.parametrize("dtype", INTEGERS)
def test_index_dtypes(device, dtype):
    index = np.array([127, 0, 3], dtype)
    assert gt.arange(300)[gt.asarray(index)].tolist() == [127, 0, 3]
    assert gt.arange(300)[index].tolist() == [127, 0, 3]


def test_many_index_tensors_and_high_rank(device):
    array = random_array((2,) * 12, "float32")
    key = tuple(np.random.default_rng(0).integers(-2, 2, (11, 1500)))
    tensor = gt.asarray(array)
    assert_same(tensor[on_device(key)], array[key])
    values = random_array((1500, 2), "float32", 1)
    tensor[on_device(key)] = values
    assert_same(tensor, assign_in_order(array, key, values))
    tall = array.T.reshape((2,) * 12 + (1,) * 52)[..., ::-1]
    assert_same(gt.asarray(tall)[:, ::-1, gt.asarray([1, 0])], tall[:, ::-1, [1, 0]])
    with pytest.raises(IndexError, match="more than 64 axes"):
        gt.asarray(tall)[gt.zeros((1, 1), int)]


@pytest.mark.real_gpu
def test_offsets_beyond_32_bits(gpu):
    tensor = gt.zeros(2**32 + 9, "int8")
    index = gt.asarray([2**32 + 8, 2**31, 5, 2**31])
    tensor[index] = gt.asarray([1, 2, 3, 4])
    tensor.index_put_(index, 10, accumulate=True)
    assert tensor[index].tolist() == [11, 24, 13, 24]
    assert gt.flatnonzero(tensor).tolist() == [5, 2**31, 2**32 + 8]


def test_results_are_copies_and_scalars(device):
    tensor = gt.arange(6.0).reshape(2, 3)
    one = gt.asarray(1)
    kept = element = tensor[one, one]
    element += 1
    assert (kept.item(), element.item(), tensor[1, 1].item()) == (4, 5, 4)
    assert tensor[:, gt.asarray([2, 0])].is_contiguous
    assert tensor.T[gt.asarray([2, 0])].is_contiguous
    tensor[gt.asarray([0, 0])] += 1
    assert tensor.tolist() == [[1, 2, 3], [3, 4, 5]]


@pytest.mark.parametrize("count", [3, 1025, 5000])
@pytest.mark.parametrize("extent", [4, 100_000])
def test_the_last_write_wins(device, count, extent):
    index = np.random.default_rng(0).choice([0, 1, extent - 1, -1], count)
    for _ in range(2):  # the emulator reverses the order of its threads
        tensor = gt.zeros(extent, "int32")
        tensor[gt.asarray(index)] = gt.arange(count)
        assert_same(tensor, assign_in_order(np.zeros(extent, "int32"), index, np.arange(count)))
    tensor[[0, 0, 0]] = [1, 2, 3]
    assert tensor[0] == 3


def test_overlapping_sources_are_read_first(device):
    order = np.random.default_rng(0).permutation(3000)
    expected = np.empty(3000, int)
    expected[order] = np.arange(3000)
    tensor = gt.arange(3000)
    tensor[gt.asarray(order)] = tensor
    assert_same(tensor, expected)
    tensor = gt.asarray(order)
    tensor[tensor] = gt.arange(3000)
    assert_same(tensor, expected)
    tensor = gt.arange(3000)
    tensor.index_put_(gt.asarray(order), tensor, accumulate=True)
    assert_same(tensor, expected + np.arange(3000))
    flags = gt.asarray([True, False, False, True, True])
    flags[flags[::-1]] = False
    assert flags.tolist() == [False, False, False, True, False]


def test_read_only_targets_are_refused(device):
    view = gt.broadcast_to(gt.zeros(3), (2, 3))
    for key in gt.asarray([0]), gt.asarray([True, False]):
        with pytest.raises(ValueError, match="read-only"):
            view[key] = 1
    with pytest.raises(ValueError, match="read-only"):
        gt.put_along_axis(view, gt.zeros((2, 1), int), 1, 1)


@pytest.mark.parametrize(
    ("dtype", "bad", "shown"),
    [
        ("int64", 5, "5"),
        ("int32", -6, "-6"),
        ("int64", -(2**63), str(-(2**63))),
        ("uint64", 2**64 - 1, r"(18446744073709551615|2\*\*64-1)"),
    ],
)
@pytest.mark.parametrize("count", [3, 3000])
def test_a_bad_index_is_reported_and_changes_nothing(device, dtype, bad, shown, count):
    index = np.zeros(count, dtype)
    index[-2] = bad
    tensor = gt.ones((2, 5))
    attempts = [
        lambda key: tensor[key],
        lambda key: tensor[:0][key],
        lambda key: tensor.__setitem__(key, 7),
        lambda key: tensor.__setitem__(key, gt.arange(count)),
        lambda key: tensor.index_put_(key, 7, accumulate=True),
    ]
    message = f"(index|setitem|index_put_): {shown} is out of bounds for axis 1 of extent 5"
    for attempt in attempts:
        with pytest.raises(IndexError, match=message):
            attempt((ALL, index))
        for bins in 0, 1:
            with forced({"sums.bins": bins}), pytest.raises(IndexError, match=message):
                (attempt((ALL, gt.asarray(index))), gt.synchronize())
    assert_same(tensor, np.ones((2, 5)))


def test_a_bad_index_reads_zero(gpu):
    result = gt.ones(4)[gt.asarray([1, 9])]
    many = gt.ones((2,) * 5)[(gt.asarray([1, 9]),) + (gt.asarray([1, 0]),) * 4]
    with pytest.raises(IndexError, match="index: 9 is out of bounds"):
        result.tolist()
    assert result.tolist() == many.tolist() == [1, 0]


@pytest.mark.parametrize(
    ("key", "message"),
    [
        (1.0, "not 1.0"),
        ("a", "not 'a'"),
        (np.array([1.0]), "array of float64"),
        (np.ones(4, bool), r"mask of shape \(4,\) does not match axis 0"),
        ((np.arange(2), np.arange(3)), "cannot be broadcast"),
        ((np.arange(2), 0, 0), "3 indices are too many"),
        ((np.arange(2), ..., ...), "one ellipsis"),
        ((np.arange(2), 7), "7 is out of bounds for axis 1"),
        ((np.arange(2), slice(0, 0), None, [0]), "too many"),
    ],
)
def test_bad_keys_raise_at_once(device, key, message):
    tensor = gt.zeros((3, 3))
    with pytest.raises(IndexError, match=message):
        tensor[on_device(key)]
    with pytest.raises(IndexError, match=message):
        tensor[on_device(key)] = 1


def test_bad_values_raise_at_once(device):
    tensor, index = gt.zeros((3, 3), "int8"), gt.asarray([0, 1])
    with pytest.raises(ValueError, match=r"\(2,\) cannot be broadcast .* \(2, 3\)"):
        tensor[index] = [1, 2]
    for key in index, gt.ones(3, bool):
        with pytest.raises(OverflowError):
            tensor[key] = 300
    with pytest.raises(TypeError, match="float64 values cannot be added"):
        tensor.index_put_(index, 0.5, accumulate=True)
    with pytest.raises(IndexError, match="extent 0"):
        gt.zeros((0, 3))[index]
    assert not tensor.any()
