import pytest

import neml2
from tests.io.meshes import small_run


@pytest.fixture
def run():
    return small_run()


@pytest.fixture
def read(tmp_path):
    """Reads a text as a file."""

    def read(content, name="table.csv", reader=neml2.open_dataset, **options):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return reader(path, **options)

    return read
