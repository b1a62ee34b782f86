import pytest

from shingle.service.policy import Policy

TOKEN = "0123456789abcdef"


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "192.0.2.1", "music.example"])
def test_an_address_beyond_loopback_demands_a_token(host):
    with pytest.raises(ValueError, match="needs a token"):
        Policy(host)
    assert not Policy(host, TOKEN).accepts_token("")


@pytest.mark.parametrize("token", ["", "short", "sixteen or more, with spaces", "é" * 16])
def test_a_weak_or_unsendable_token_is_refused(token):
    with pytest.raises(ValueError, match="16 or more ASCII"):
        Policy(token=token)


@pytest.mark.parametrize(
    ("header", "by_default", "when_public"),
    [
        ("localhost:8000", True, True),
        ("127.0.0.1", True, True),
        ("[::1]:8000", True, True),
        ("192.0.2.1:8000", False, True),
        ("Music.Example:443", False, True),
        ("other.example", False, False),
        ("localhost.other.example", False, False),
        ("other.example@localhost", False, False),
        ("", False, False),
    ],
)
def test_host_headers(header, by_default, when_public):
    assert Policy().knows_host(header) == by_default
    assert Policy("0.0.0.0", TOKEN, ("music.example",)).knows_host(header) == when_public
