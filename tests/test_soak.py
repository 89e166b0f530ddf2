"""The soak and the scaling benchmark, in miniature."""

import pytest

import gputensor as gt
from benches import scaling, soak


@pytest.fixture
def small_soak(gpu):
    run = soak.Soak(event_rate=0.1)
    yield run
    run.threads.shutdown()


def test_threads_with_faults_get_right_results_and_keep_no_memory(small_soak):
    for _ in range(2):
        small_soak.run_round(60)
    assert set(small_soak.counts) == {*small_soak.operations, *soak.EVENTS}
    assert small_soak.growth()["in_use"] == 0


def test_the_soak_sees_a_wrong_result(small_soak):
    small_soak.answers["gather"][0, 0] += 1
    with pytest.raises(AssertionError, match=r"wrong results from \['gather'\]"):
        small_soak.run_round(4)


def test_scaling_sees_memory_that_outgrows_the_work(gpu, monkeypatch):
    linear = scaling.Scaled("linear", 64, lambda n: (gt.ones(n),), gt.exp)
    quadratic = scaling.Scaled("quadratic", 16, linear.operands, lambda a: gt.outer(a, a))
    monkeypatch.setattr(scaling, "CASES", [linear, quadratic])
    monkeypatch.setattr(scaling, "time_repeated", lambda *_: 1.0)
    assert [growth.keeps_pace for growth in scaling.measure()] == [True, False]
