"""New processes: the cache of machine code, and the other ways in which Numba can run."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

KERNELS = """
from pgfs._compile.kernels import kernel, lean_kernel
from shop import prices
from shop.rates import times

@lean_kernel
def lean(values, at):
    return times(values[at]) + prices.FEE

@kernel
def allocating(values):
    return lean(values, 0)
"""
RATES = """
from pgfs._compile.kernels import subroutine
from shop.factors import FACTOR

@subroutine
def times(number):
    return FACTOR * number
"""
PROGRAM = """
import numpy as np
from numba.core import event
from shop.kernels import allocating, lean

values = np.array([5, 6])
with event.install_recorder("numba:compile") as compiles:
    print(lean(values, 0), allocating(values), "compiled" if compiles.buffer else "cached")
"""
LATER_NUMBA = "import numba; numba.__version__ = '99.0.0'\n"


def python(code, *arguments, stderr=subprocess.PIPE, **variables):
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "PYTHONDONTWRITEBYTECODE": "1"}
    command = [sys.executable, "-c", code, *arguments]
    done = subprocess.run(
        command, env=environment | variables, stdout=subprocess.PIPE, stderr=stderr, text=True
    )
    assert done.returncode == 0, (done.stdout, done.stderr)
    assert not done.stderr
    return done.stdout.strip()


@pytest.fixture
def run(tmp_path):
    """Runs a program on a package of kernels that call, and take constants from, other files."""
    (tmp_path / "shop").mkdir()
    files = {"__init__": "", "kernels": KERNELS, "rates": RATES, "factors": "FACTOR = 2", "prices": "FEE = 1"}
    for name, source in files.items():
        (tmp_path / "shop" / f"{name}.py").write_text(source)

    def run(program=PROGRAM, **options):
        options = {"NUMBA_CACHE_DIR": str(tmp_path / "cache"), "NUMBA_BOUNDSCHECK": "0"} | options
        return python(f"import sys; sys.path.insert(0, {str(tmp_path)!r})\n{program}", **options)

    return run


def test_the_cache_holds_until_any_file_that_a_kernel_rests_on_changes(run, tmp_path):
    assert [run(), run()] == ["11 11 compiled", "11 11 cached"]
    (tmp_path / "shop" / "factors.py").write_text("FACTOR = 3")
    assert run() == "16 16 compiled"
    (tmp_path / "shop" / "prices.py").write_text("FEE = 2")
    assert run() == "17 17 compiled"


def test_a_damaged_cache_is_replaced(run, tmp_path):
    run()
    emptied, holed = (tmp_path / "cache").rglob("*.nbc")
    emptied.write_bytes(b"")
    content = holed.read_bytes()
    holed.write_bytes(content[:200] + bytes(1000) + content[1200:])
    assert [run(), run()] == ["11 11 compiled", "11 11 cached"]


def test_a_cache_that_cannot_be_written_is_done_without(run, tmp_path):
    run()
    for file in list((tmp_path / "cache").rglob("*.nbc")):
        file.unlink()
        file.mkdir()
    assert run() == "11 11 compiled"
    assert not [path for path in (tmp_path / "cache").rglob("*") if path.is_file()]
    (blocked := tmp_path / "shop" / "__pycache__").touch()
    nowhere = dict.fromkeys(["NUMBA_CACHE_DIR", "XDG_CACHE_HOME", "HOME"], str(blocked))
    assert run(**nowhere) == "11 11 compiled"


def test_checking_bounds_has_a_cache_of_its_own(run):
    run()
    program = PROGRAM + "for at in (-3, -2, 1, 2):\n"
    program += "    try: print(lean(values, at))\n    except IndexError: print('out')"
    assert run(program, NUMBA_BOUNDSCHECK="1").split("\n") == ["11 11 compiled", "out", "11", "13", "out"]


@pytest.mark.skipif(os.name == "nt", reason="needs a pseudo-terminal")
def test_a_terminal_is_told_once_that_kernels_are_compiling(run):
    screen, terminal = os.openpty()
    run(stderr=terminal)
    run(stderr=terminal)
    assert os.read(screen, 1000).count(b"compiling") == 1
    os.close(screen)
    os.close(terminal)


def test_the_decorators_work_on_an_untested_numba():
    tests = str(Path(__file__).with_name("test_kernels.py"))
    program = "import pytest, sys; sys.exit(pytest.main() or 'pgfs._compile.internals' in sys.modules)"
    assert "4 skipped" in python(LATER_NUMBA + program, "-q", "-p", "no:cacheprovider", tests)


def test_the_demo_is_the_same_however_it_is_compiled(tmp_path):
    demo = "from pgfs.cli import main; main(['demo'])"
    expected = python(demo)
    assert "Decision" in expected
    assert python(demo, NUMBA_DISABLE_JIT="1") == expected
    # Optimising would take minutes. The cache is apart, since Numba does not tell its levels from each other.
    assert python(LATER_NUMBA + demo, NUMBA_OPT="0", NUMBA_CACHE_DIR=str(tmp_path)) == expected
