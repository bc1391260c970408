"""Fuzz one target with atheris. Arguments after its name are libFuzzer's.

python -m tests.fuzz.run model-default -max_total_time=45
"""

import sys
import tempfile
from pathlib import Path

PACKAGE = Path(__file__).parents[2] / "pgfs"
# Numba cannot compile instrumented bytecode.
WITH_KERNELS = [
    ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts)
    for path in PACKAGE.rglob("*.py")
    if path.parent.name == "_compile"
    or "from pgfs._compile.kernels import" in path.read_text(encoding="utf-8")
]


def main(name, *options):
    import atheris  # here, since pytest imports this module and must not need it

    with atheris.instrument_imports(include=["pgfs"], exclude=WITH_KERNELS):
        from tests.fuzz.targets import TARGETS
    if name not in TARGETS:
        sys.exit(f"The targets are {', '.join(TARGETS)}.")
    folder = Path(tempfile.mkdtemp(prefix="pgfs-fuzz-"))  # it stays, with any input that failed
    target, corpus = TARGETS[name](folder), folder / "corpus"
    corpus.mkdir()
    for number, seed in enumerate(target.seeds()):
        (corpus / str(number)).write_bytes(seed)

    def feed(data):
        target.feed(data)

    atheris.Setup([name, str(corpus), "-timeout=20", f"-artifact_prefix={folder}/", *options], feed)
    atheris.Fuzz()


if __name__ == "__main__":
    main(*sys.argv[1:] or [""])
