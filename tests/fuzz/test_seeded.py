"""The fuzz targets on fixed inputs. The readers' seeded forms are in `tests/formats` and `tests/reading`."""

import gzip

import pytest

from tests.formats.support import SUFFIXES
from tests.fuzz.capped import cap_memory, cap_time, needs_caps, run_in_child
from tests.fuzz.targets import TARGETS, random_choices


def damage_models_and_sessions(folder):
    targets = {}
    for name, make in TARGETS.items():
        if name.startswith(("model", "session")):
            (folder / name).mkdir()
            targets[name] = make(folder / name)  # this compiles the kernels, so it comes before the caps
    cap_memory()
    for name, target in targets.items():
        accepted = set()
        for data in random_choices(120):
            print(name, data.hex())
            cap_time(30)
            accepted.add(target.feed(data))
        assert accepted == {True, False}


@needs_caps
def test_a_damaged_model_or_session_works_or_is_our_error(tmp_path):
    run_in_child(damage_models_and_sessions, tmp_path)


@pytest.mark.parametrize("suffix", [*SUFFIXES, "dsc"])
def test_the_seeds_of_a_network_target_are_valid(tmp_path, suffix):
    target = TARGETS[f"network-{suffix}"](tmp_path)
    assert all(target.feed(seed) and target.feed(gzip.compress(seed)) for seed in target.seeds())
