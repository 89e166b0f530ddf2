"""The examples' command lines, against exact values found by other methods."""

import sys

import numpy as np
import pytest
from scipy.linalg import expm

import circuit
import ctmrg
import dmrg
import gputensor as gt
import hotrg
import ising
import tebd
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
# At the critical point it is ln(2)/2 + 2G/π, where G is Catalan's constant.
LOG_Z = {ising.CRITICAL_BETA: 0.929695398342, 0.5: 1.025792812695}
MAGNETISATION = 0.911319377877  # at β = 0.5
# ⟨X⟩ in the middle of 16 sites at t = 1, from the whole state: exactly, and by steps of 0.05.
POLARISATION = 0.529329543357
TROTTER_POLARISATION = 0.528242313594

full_size = pytest.mark.parametrize(
    "where", ["cpu", pytest.param("cuda", marks=pytest.mark.real_gpu)]
)


@pytest.fixture
def run(monkeypatch, capsys):
    """Run an example's command line on a device, and return the lines that it printed."""
    default = gt.get_default_device()

    def run_example(example, device, arguments=""):
        gt.set_default_device(device)
        monkeypatch.setattr(sys, "argv", [example.__name__, *arguments.split()])
        example.main()
        printed = capsys.readouterr()
        assert "100%" in printed.err
        return printed.out.splitlines()

    yield run_example
    gt.set_default_device(default)


def by_label(lines):
    return dict(line.split(maxsplit=1) for line in lines)


def curve(lines):
    return [float(line.split()[1]) for line in lines[1:]]


@pytest.mark.parametrize(("length", "energy"), ENERGIES.items())
def test_bethe_ansatz_gives_the_known_energies(length, energy):
    assert exact_energy(length) == pytest.approx(energy, abs=1e-11)


@pytest.mark.parametrize("length", [0, 7])
def test_bethe_ansatz_refuses_other_lengths(length):
    with pytest.raises(ValueError, match=f"even and positive, not {length}"):
        exact_energy(length)


def test_the_exact_curves_pass_through_the_known_values():
    assert {beta: ising.exact_log_z(beta) for beta in LOG_Z} == pytest.approx(LOG_Z, abs=1e-11)
    assert ising.exact_magnetisation(0.5) == pytest.approx(MAGNETISATION, abs=1e-11)
    assert ising.exact_magnetisation(0.4) == 0
    assert tebd.exact_polarisation(1) == pytest.approx(POLARISATION, abs=1e-11)


@pytest.mark.parametrize("length", [4, 8])
def test_dmrg_is_exact_on_a_chain_that_fits_its_bonds(run, device, length):
    printed = by_label(run(dmrg, device, f"--length {length} --bond 16 --sweeps 2"))
    assert printed["device"].startswith(str(device))
    assert float(printed["energy"]) == pytest.approx(exact_energy(length), abs=1e-8)
    assert abs(float(printed["error"])) < 1e-8


def test_truncation_leaves_the_dmrg_energy_a_little_too_high(run, device):
    printed = by_label(run(dmrg, device, "--length 8 --bond 6 --sweeps 2"))
    assert 1e-7 < float(printed["error"]) < 1e-2


@full_size
def test_dmrg_reaches_the_exact_energy(run, where):
    assert float(by_label(run(dmrg, where))["energy"]) == pytest.approx(ENERGIES[32], abs=1e-8)


@full_size
def test_tebd_has_only_the_trotter_error(run, where):
    values = curve(run(tebd, where, "--length 16 --bond 32 --steps 20"))
    assert values[-1] == pytest.approx(TROTTER_POLARISATION, abs=1e-10)


def test_tebd_follows_the_whole_state_of_a_short_chain(run, device):
    def at(site, operator):
        return np.kron(np.kron(np.eye(2**site), operator), np.eye(2 ** (4 - site)))

    turn = expm(0.1j * sum(at(i, tebd.X) for i in range(5)))
    coupling = expm(0.2j * sum(at(i, tebd.Z) @ at(i + 1, tebd.Z) for i in range(4)))
    state = np.linalg.matrix_power(turn @ coupling @ turn, 4) @ np.full(32, 32**-0.5)
    values = curve(run(tebd, device, "--length 5 --bond 4 --dt 0.2 --steps 4"))
    assert values[-1] == pytest.approx(np.vdot(state, at(2, tebd.X) @ state).real, abs=1e-11)


@full_size
def test_hotrg_nears_onsager(run, where):
    critical, ordered = curve(run(hotrg, where, f"--betas {ising.CRITICAL_BETA} 0.5 --bond 10"))
    assert critical == pytest.approx(LOG_Z[ising.CRITICAL_BETA], abs=1e-5)
    assert ordered == pytest.approx(LOG_Z[0.5], abs=1e-6)


def test_hotrg_is_exact_on_a_torus_of_four_spins(run, device):
    expected = np.log(12 + 4 * np.cosh(8 * 0.5)) / 4
    values = curve(run(hotrg, device, "--betas 0.5 --bond 4 --steps 2"))
    assert values == pytest.approx([expected], abs=1e-11)


def test_hotrg_is_close_with_a_small_bond(run, device):
    values = curve(run(hotrg, device, "--betas 0.5 --bond 4 --steps 20"))
    assert values == pytest.approx([LOG_Z[0.5]], abs=1e-3)


@full_size
def test_ctmrg_finds_both_phases(run, where):
    values = curve(run(ctmrg, where, "--betas 0.3 0.5 --steps 150"))
    assert values == pytest.approx([0, MAGNETISATION], abs=1e-10)


def test_ctmrg_is_close_with_a_small_bond(run, device):
    values = curve(run(ctmrg, device, "--betas 0.5 --bond 6 --steps 40"))
    assert values == pytest.approx([MAGNETISATION], abs=1e-5)


def test_both_circuit_methods_match_an_einsum_for_each_gate(run, device):
    state = np.eye(2**7)[0].reshape((2,) * 7)
    for (first, second), unitary in circuit.random_circuit(7, 4):
        result = [{first: 7, second: 8}.get(axis, axis) for axis in range(7)]
        state = np.einsum(unitary, [7, 8, first, second], state, range(7), result)
    assert np.linalg.norm(state) == pytest.approx(1)
    printed = by_label(run(circuit, device, "--qubits 7 --depth 4 --slices 4"))
    assert printed["slices"] == "4"
    assert complex(printed["state"]) == pytest.approx(state.flat[0], abs=1e-12)
    assert complex(printed["network"]) == pytest.approx(state.flat[0], abs=1e-12)


def test_a_plot_has_both_curves(run, tmp_path):
    pytest.importorskip("matplotlib")
    run(tebd, "cpu", f"--length 4 --steps 3 --plot {tmp_path}/quench.svg")
    drawing = (tmp_path / "quench.svg").read_text()
    assert "exact" in drawing
    assert "gputensor" in drawing


@pytest.mark.parametrize(
    ("example", "arguments", "complaint"),
    [
        (dmrg, "--length 7", "must be even"),
        (dmrg, "--length 2", "at least 4"),
        (dmrg, "--bond 0", "at least 1"),
        (tebd, "--length 1", "at least 2"),
        (tebd, "--dt nan", "must be positive"),
        (hotrg, "--betas 0.5 0", "must be positive"),
        (ctmrg, "--plot curve.txt", "argument --plot"),
        (circuit, "--qubits 1", "at least 2"),
        (circuit, "--qubits 2 --depth 1 --slices 17", "at most 16"),
    ],
)
def test_bad_options_are_refused(run, capsys, example, arguments, complaint):
    with pytest.raises(SystemExit):
        run(example, "cpu", arguments)
    assert complaint in capsys.readouterr().err
