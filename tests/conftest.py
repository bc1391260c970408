import gc
import os
import signal

from hypothesis import settings

# One thread each, so that parallel test workers do not fight over cores.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("MPLBACKEND", "agg")

# A shell starts background jobs with Ctrl-C ignored, and some tests send it.
signal.signal(signal.SIGINT, signal.default_int_handler)

pytest_plugins = ["tests.browser"]

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_collection_finish():
    """Spare the garbage collector its many passes over the imported libraries and the list of tests."""
    gc.freeze()
    gc.set_threshold(20_000)


def pytest_make_parametrize_id(val, argname):
    """Keep files out of test names: an archive holds the time, and all workers must find the same names."""
    return argname if isinstance(val, bytes) else None
