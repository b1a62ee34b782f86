import pytest


@pytest.fixture(autouse=True)
def _decoders_print_nothing(capfd):
    yield
    assert tuple(capfd.readouterr()) == ("", "")
