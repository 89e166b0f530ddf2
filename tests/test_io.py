"""NumPy's files: round trips, files that NumPy wrote, damaged ones and interrupted saves."""

import errno
import io
import os
import pickle
import zipfile

import numpy as np
import pytest

import gputensor as gt
from tests.grid import DTYPES, LAYOUTS, assert_same, make, pairwise

STORABLE = [dtype for dtype in DTYPES if np.dtype(dtype).name != "bfloat16"]
SHAPES = [(), (0, 2), (3, 4, 5)]


def test_round_trip_through_numpy(device):
    for dtype, layout, shape in pairwise(STORABLE, LAYOUTS, SHAPES):
        tensor, array = make(shape, dtype, layout, device)
        stream = io.BytesIO()
        gt.save(stream, tensor)
        gt.save(stream, tensor)
        stream.seek(0)
        assert_same(tensor, np.load(stream))
        loaded = gt.load(stream)
        assert_same(loaded, array)
        loaded[...] = 0


def test_files_that_numpy_wrote(device, tmp_path):
    for dtype, order, endian, shape in pairwise(STORABLE, "CF", "<>", SHAPES):
        array = make(shape, dtype, "contiguous", "cpu")[1]
        stored = array.astype(array.dtype.newbyteorder(endian), order)
        np.save(tmp_path / "a.npy", stored)
        np.savez_compressed(tmp_path / "a.npz", x=stored)
        assert_same(gt.load(tmp_path / "a.npy"), array)
        assert_same(gt.load(str(tmp_path / "a.npz"))["x"], array)


@pytest.mark.parametrize("savez", [gt.savez, gt.savez_compressed])
def test_archives(device, tmp_path, savez):
    savez(tmp_path / "run.1", gt.eye(2), step=3, ψ=gt.arange(3))
    with gt.load(tmp_path / "run.1.npz", device="cpu") as saved:
        assert sorted(saved.files) == ["arr_0", "step", "ψ"]
        assert (int(saved["step"]), saved["ψ"].device) == (3, "cpu")
        assert_same(saved["arr_0"], np.eye(2))
    savez(tmp_path / "nothing.npz")
    assert gt.load(tmp_path / "nothing.npz") == {}


def test_a_save_follows_links_and_keeps_permissions(tmp_path):
    target, link = tmp_path / "target.npy", tmp_path / "latest.npy"
    gt.save(target, [1])
    target.chmod(0o640)
    link.symlink_to(target)
    gt.save(link, [2])
    assert np.load(target).tolist() == [2]
    assert target.stat().st_mode & 0o777 == 0o640


@pytest.mark.parametrize("failure", [KeyboardInterrupt(), OSError(errno.ENOSPC, "No space left")])
@pytest.mark.parametrize(("save", "name"), [(gt.save, "state.npy"), (gt.savez, "state.npz")])
def test_an_interrupted_save_leaves_the_old_file(tmp_path, monkeypatch, failure, save, name):
    def fail(descriptor):
        raise failure

    save(tmp_path / name, [1, 2])
    before = (tmp_path / name).read_bytes()
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(type(failure)):
        save(tmp_path / name, [3, 4, 5])
    assert (tmp_path / name).read_bytes() == before
    assert os.listdir(tmp_path) == [name]


def test_what_cannot_be_saved(tmp_path):
    with pytest.raises(TypeError, match="savez: weights is bfloat16"):
        gt.savez(tmp_path / "a", weights=gt.ones(2, gt.bfloat16, device="cpu"))
    with pytest.raises(TypeError, match="save: the tensor: dtype object is not supported"):
        gt.save(tmp_path / "a", [None])
    with pytest.raises(FileNotFoundError, match=r"missing/a\.npy"):
        gt.save(tmp_path / "missing" / "a", [1])
    assert os.listdir(tmp_path) == []


@pytest.mark.parametrize("save", [np.save, np.savez, np.savez_compressed])
def test_every_truncation_is_noticed(tmp_path, save):
    stream = io.BytesIO()
    save(stream, np.arange(5.0))
    whole = stream.getvalue()
    for length in range(len(whole)):
        (tmp_path / "cut").write_bytes(whole[:length])
        with pytest.raises(ValueError, match=r"load: '.*cut' is truncated"):
            gt.load(tmp_path / "cut", device="cpu")


def test_a_damaged_archive_never_gives_wrong_values(tmp_path):
    np.savez_compressed(tmp_path / "a.npz", np.arange(5.0))
    whole = (tmp_path / "a.npz").read_bytes()
    messages = []
    for place, byte in enumerate(whole):
        (tmp_path / "a.npz").write_bytes(whole[:place] + bytes([byte ^ 255]) + whole[place + 1 :])
        try:
            with gt.load(tmp_path / "a.npz", device="cpu") as archive:
                loaded = dict(archive)
        except ValueError as error:
            messages.append(str(error))
        else:
            assert_same(loaded["arr_0"], np.arange(5.0))
    assert len(messages) > len(whole) / 2
    assert all(message.startswith("load: ") and "a.npz" in message for message in messages)


class Tripwire:
    def __reduce__(self):
        return pytest.fail, ("load unpickled an object",)


def test_load_never_unpickles(tmp_path):
    objects = np.array([Tripwire()])
    np.save(tmp_path / "a.npy", objects)
    np.savez(tmp_path / "a.npz", fine=[1], options=objects)
    (tmp_path / "pickled.npy").write_bytes(pickle.dumps(Tripwire()))
    with pytest.raises(ValueError, match=r"a\.npy' holds Python objects"):
        gt.load(tmp_path / "a.npy")
    with (
        gt.load(tmp_path / "a.npz") as saved,
        pytest.raises(ValueError, match=r"'options' in .* holds Python"),
    ):
        saved["options"]
    with pytest.raises(ValueError, match=r"is not a \.npy or \.npz file"):
        gt.load(tmp_path / "pickled.npy")


def test_an_entry_that_is_not_numbers_spoils_no_other(device, tmp_path):
    np.savez(tmp_path / "a.npz", psi=[1.0], title="run", options={}, day=np.datetime64("2020"))
    with zipfile.ZipFile(tmp_path / "a.npz", "a") as archive:
        archive.writestr("notes.txt", "some text")
    with gt.load(tmp_path / "a.npz") as saved:
        assert "options" in saved
        assert saved.get("absent") is None
        assert_same(saved["psi"], np.ones(1))
        assert saved["title"] == "run"
        with pytest.raises(TypeError, match=r"'day' in .* dtype datetime64.* is not supported"):
            saved["day"]
        with pytest.raises(ValueError, match=r"'notes\.txt' in .* is not in the \.npy format"):
            saved["notes.txt"]
    with pytest.raises(ValueError, match="is closed, so 'psi' cannot be read"):
        saved["psi"]


def test_numpys_savez_takes_text_beside_tensors(device, tmp_path):
    np.savez(tmp_path / "a", psi=gt.ones(2), title="run", allow_pickle=False)
    with np.load(tmp_path / "a.npz") as saved:
        assert {key: saved[key].tolist() for key in saved} == {"psi": [1, 1], "title": "run"}


def test_an_open_archive_outlives_a_save_over_it(device, tmp_path):
    gt.savez(tmp_path / "a", psi=gt.arange(10_000))
    old = gt.load(tmp_path / "a.npz")
    gt.savez(tmp_path / "a", **old, step=1)
    gt.savez(tmp_path / "a", psi=0)
    assert_same(old["psi"], np.arange(10_000))


def test_a_stream_ends_as_in_numpy():
    stream = io.BytesIO()
    gt.save(stream, [1])
    with pytest.raises(EOFError, match="no data left"):
        gt.load(stream, device="cpu")


def test_a_save_does_not_replace_a_pipe(tmp_path):
    os.mkfifo(pipe := tmp_path / "a.npz")
    with open(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        gt.savez(pipe, [1, 2])
        assert gt.load(io.BytesIO(reader.read()), device="cpu")["arr_0"].tolist() == [1, 2]
    assert pipe.is_fifo()


def test_a_save_respects_write_protection(run_program):
    finished = run_program(
        """
        import os, tempfile

        gt.save(tempfile.TemporaryFile(), [1])  # imports, while they are allowed
        if os.geteuid() == 0:
            os.seteuid(65534)
        with tempfile.TemporaryDirectory() as folder:
            gt.save(path := folder + "/a.npy", [1])
            os.chmod(path, 0o444)
            try:
                gt.save(path, [2])
            except PermissionError:
                print(gt.load(path, device="cpu").tolist())
        """,
        prelude="",
    )
    assert finished.stdout == "[1]\n", finished.stderr
