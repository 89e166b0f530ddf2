"""The main job, and the exact energies that it is judged by."""

import sys

import pytest

import dmrg
import gputensor as gt
from bethe import exact_energy

# By sparse diagonalisation up to 16 sites, and by an independent Bethe ansatz solver beyond.
ENERGIES = {
    2: -0.75,
    12: -5.142090632841,
    16: -6.911737145575,
    24: -10.453785760410,
    32: -13.997315618224,
    100: -44.127739893296,
}


@pytest.fixture
def run_example(monkeypatch, capsys):
    """Run the example's command line on a device, and return what it printed, by label."""
    default = gt.get_default_device()

    def run(device, *arguments):
        gt.set_default_device(device)
        monkeypatch.setattr(sys, "argv", ["dmrg.py", *arguments])
        dmrg.main()
        return dict(line.split(maxsplit=1) for line in capsys.readouterr().out.splitlines())

    yield run
    gt.set_default_device(default)


@pytest.mark.parametrize(("length", "energy"), ENERGIES.items())
def test_bethe_ansatz_gives_the_known_energies(length, energy):
    assert exact_energy(length) == pytest.approx(energy, abs=1e-11)


@pytest.mark.parametrize("length", [0, 7])
def test_bethe_ansatz_refuses_other_lengths(length):
    with pytest.raises(ValueError, match=f"even and positive, not {length}"):
        exact_energy(length)


@pytest.mark.parametrize("length", [4, 8])
def test_a_chain_that_fits_its_bonds_is_exact(run_example, device, length):
    printed = run_example(device, "--length", str(length), "--bond", "16", "--sweeps", "2")
    assert printed["device"].startswith(str(device))
    assert float(printed["energy"]) == pytest.approx(exact_energy(length), abs=1e-8)
    assert abs(float(printed["error"])) < 1e-8


def test_truncation_leaves_the_energy_a_little_too_high(run_example, device):
    printed = run_example(device, "--length", "8", "--bond", "6", "--sweeps", "2")
    assert 1e-7 < float(printed["error"]) < 1e-2


@pytest.mark.parametrize("where", ["cpu", pytest.param("cuda", marks=pytest.mark.real_gpu)])
def test_the_main_job_reaches_the_exact_energy(run_example, where):
    assert float(run_example(where)["energy"]) == pytest.approx(ENERGIES[32], abs=1e-8)


@pytest.mark.parametrize("arguments", [["--length", "7"], ["--length", "2"], ["--bond", "0"]])
def test_bad_options_are_refused(run_example, capsys, arguments):
    with pytest.raises(SystemExit):
        run_example("cpu", *arguments)
    assert "must be" in capsys.readouterr().err
