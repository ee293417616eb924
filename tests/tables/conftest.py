import pytest

from gramian.tables import open_table


@pytest.fixture
def table_of(tmp_path):
    """Save text or bytes as a file, and open it."""

    def table_of(content, **options):
        path = tmp_path / "table.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return open_table(path, **options)

    return table_of
