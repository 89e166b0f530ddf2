"""The benchmark of every public function leaves none out, and its calls are right."""

import operator

import gputensor as gt
from benches import runner
from benches.cases import functions, select
from benches.libraries import NumPy

# These take no tensor and make none.
UNTIMED = {"get_default_device", "set_default_device", "synchronize"}


def test_every_public_function_has_a_case():
    timed = [
        operator.attrgetter(function.name)(gt)
        for group in functions.GROUPS.values()
        for function in group()
    ]
    public = {name: value for name, value in vars(gt).items() if not name.startswith("_")}
    for module in gt.linalg, gt.random:
        public |= {f"{module.__name__}.{name}": getattr(module, name) for name in module.__all__}
    missing = {
        name
        for name, value in public.items()
        if callable(value) and not isinstance(value, type) and value not in timed
    }
    assert missing == UNTIMED


def test_the_small_cases_agree_with_numpy(monkeypatch):
    monkeypatch.setattr(runner, "time_repeated", lambda *arguments: 1.0)
    harness = runner.Runner("cpu", [NumPy("cpu")])
    for case in select(["functions", "small"], seed=0):
        row = harness.run(case)
        expected = "right" if case.peers.get("numpy", True) else "unchecked"
        assert (row.verdict, row.failures) == (expected, {}), case.name
