"""Factorisations within a captured graph."""

import numpy as np
import pytest

import gputensor as gt
from gputensor import linalg
from gputensor._cuda.tuning import forced
from tests.matrices import assert_close, assert_eigh, assert_qr, assert_svd, gaussian


def hermitian(seed):
    a = gaussian((6, 6), "complex128", seed)
    return a + a.conj().T


def test_factorisations_replay(gpu):
    @gt.capture
    def factorise(a):
        truncated = linalg.svd_truncated(a, 2, renorm=True)
        return linalg.svd(a), linalg.qr(a), linalg.eigh(a), linalg.inv(a), truncated

    for seed in range(3):
        a = hermitian(seed)
        svd, qr, eigh, inverse, (_, s, _, discarded) = factorise(gt.asarray(a))
        assert_svd(svd, a)
        assert_qr(qr, a)
        assert_eigh(eigh, a)
        assert_close(inverse, np.linalg.inv(a), 1e-12)
        values = np.linalg.svdvals(a)
        assert_close(s, values[:2] * np.linalg.norm(a) / np.linalg.norm(values[:2]), 1e-13)
        assert_close(discarded, (values[2:] ** 2).sum() / (values**2).sum(), 1e-13)


def test_a_streamed_matrix_replays(gpu):
    captured = gt.capture(linalg.eigh)
    with forced({"factor.most_rows": 64}):
        for seed in range(3):
            a = gaussian((66, 66), seed=seed)
            assert_eigh(captured(gt.asarray(a + a.T)), a + a.T)


def test_a_graph_holds_the_matrices_that_it_closes_over(gpu):
    constant = [gt.asarray(hermitian(0))]
    captured = gt.capture(lambda x: x * linalg.svdvals(constant[0]))
    for _ in range(2):
        captured(gt.ones(6))
    constant.clear()
    assert_close(captured(gt.ones(6)), np.linalg.svdvals(hermitian(0)), 1e-13)


@pytest.mark.parametrize(
    ("function", "bad", "message"), [(linalg.svdvals, np.nan, "NaN"), (linalg.inv, 0, "singular")]
)
def test_failure_raises_at_the_next_read(gpu, function, bad, message):
    captured, a = gt.capture(function), gt.asarray(hermitian(0))
    for _ in range(2):
        captured(a)
    result = captured(a * bad)
    with pytest.raises(linalg.LinAlgError, match=message):
        result.numpy()
    assert np.array_equal(captured(a).numpy(), function(a).numpy())


def test_a_zero_determinant_is_no_failure(gpu):
    captured = gt.capture(linalg.det)
    assert [captured(gt.eye(2) * scale).item() for scale in (1, 1, 0)] == [1, 1, 0]


@pytest.mark.parametrize(
    "function", [lambda a: linalg.svd_truncated(a, cutoff=0.1), linalg.eig, linalg.expm]
)
def test_what_needs_the_host_cannot_be_captured(gpu, function):
    captured = gt.capture(function)
    with pytest.raises(gt.CaptureError):
        [captured(gt.eye(3)) for _ in range(2)]
