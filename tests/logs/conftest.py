import pytest

from rankreplay.logs.batches import partition
from rankreplay.logs.files import text


@pytest.fixture
def write(tmp_path):
    def write(content: str | bytes, name: str = "log.csv") -> str:
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return str(path)

    return write


@pytest.fixture
def small_batches(monkeypatch):
    """A few hundred rows then take the paths of many millions."""
    monkeypatch.setattr(partition, "BATCH_ROWS", 60)
    monkeypatch.setattr(text, "BLOCK_BYTES", 700)
