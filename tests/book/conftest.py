import pytest

from gramian.book.contents import modules
from tests.book.serving import running


def pytest_generate_tests(metafunc):
    """A test that takes `module` runs for every module there is; `-k m07` picks one."""
    if "module" in metafunc.fixturenames:
        metafunc.parametrize("module", modules().values(), ids=lambda m: f"m{m.number:02}")


@pytest.fixture(scope="session")
def address():
    with running() as url:
        yield url
