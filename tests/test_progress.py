import subprocess
import sys

SCRIPT = """
import threading
from lattice_genome.core import progress

progress.PATIENCE, spoke = 0.01, threading.Event()
say, progress.say = progress.say, lambda text: (say(text), spoke.set())
with progress.if_slow("Slow"), progress.task("Inner"):
    assert spoke.wait(60)
progress.PATIENCE = 60
with progress.task("Quick"):
    pass
"""


def test_a_script_without_logging_hears_of_slow_steps_only():
    done = subprocess.run(
        [sys.executable, "-c", SCRIPT], capture_output=True, text=True, check=True
    )
    assert done.stdout == ""
    assert {line.split(":")[0] for line in done.stderr.splitlines()} == {"Slow"}


def test_compiling_is_mentioned_once(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    code = (
        "import lattice_genome as lg, numpy; lg.Regions(a := numpy.eye(2, dtype=int), "
        "None).mean(a / 1)"
    )
    for expected in (1, 0):
        done = subprocess.run(
            [sys.executable, "-c", code], capture_output=True, text=True, check=True
        )
        assert done.stderr.count("Compiling") == expected


def test_other_peoples_kernels_compile_as_before():
    import numba

    import lattice_genome.core.compute  # noqa: F401

    assert numba.njit(eval("lambda x: x * x", {}))(2.0) == 4
