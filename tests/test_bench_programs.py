"""The whole-program benchmark: its contestants agree, and it notices when they do not."""

import dataclasses
import sys

import pytest

import benches.programs.__main__ as command
from benches.programs import plain, report
from benches.programs.contestants import run
from benches.programs.workloads import PROGRAMS

SMALL = {"dmrg": 6, "tebd": 6, "hotrg": 3, "ctmrg": 4, "state": 4, "amplitude": 4}


def run_command(monkeypatch, arguments):
    monkeypatch.setattr(sys, "argv", ["programs", *arguments.split()])
    return command.main()


@pytest.mark.parametrize("name", PROGRAMS)
def test_every_spelling_agrees_with_numpy(device, name):
    program = PROGRAMS[name]
    program = dataclasses.replace(program, warm_up=min(program.warm_up, 3), rounds=1)
    expected = run("numpy", "cpu", program, SMALL[name], length=6).answer
    for contestant in ("gputensor", "gputensor:plain", "gputensor:capture"):
        found = run(contestant, device, program, SMALL[name], length=6).answer
        assert found == pytest.approx(expected, rel=report.TOLERANCE), contestant


def test_a_chain_too_short_for_its_bond_is_refused():
    with pytest.raises(ValueError, match="ran at size 8, not 16"):
        run("numpy", "cpu", PROGRAMS["tebd"], 16, length=6)


def test_the_command_reports_what_each_feature_adds(monkeypatch, capsys):
    assert run_command(monkeypatch, "dmrg:4 tebd:4 --device cpu --length 6") == 0
    printed = capsys.readouterr().out
    for feature in ("eigsh", "svd_truncated", "capture"):
        assert f"what {feature} adds" in printed


def test_a_different_answer_fails_the_command_and_gets_no_ratio(monkeypatch, capsys):
    monkeypatch.setattr(plain, "ncon", lambda *arguments, optimize: 1.0)
    assert run_command(monkeypatch, "amplitude:4 --device cpu --contestants gputensor numpy") == 1
    printed = capsys.readouterr().out
    assert "DISAGREES" in printed
    assert "geometric mean" not in printed


def test_the_summary_takes_the_best_peer_of_each_job():
    seconds = {
        "small": {"gputensor": 1, "torch": 2, "cupy": 5, "numpy": 0.1},
        "large": {"gputensor": 1, "torch": 9, "cupy:gesvdp": 8},
    }
    assert "torch and cupy: geometric mean 4.00x, worst 2.00x" in report.summary(seconds)
