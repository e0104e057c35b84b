import pytest


@pytest.fixture(scope="session")
def tab():
    """One browser for all the pages' tests."""
    from tests.export.browser import open_tab

    with open_tab() as opened:
        yield opened
