import pytest

from pgfs.graphs import load_network


@pytest.fixture
def load(tmp_path):
    """Load text or bytes as a file with the given suffix."""

    def load(content, suffix, **options):
        path = tmp_path / f"network.{suffix}"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return load_network(path, **options)

    return load
