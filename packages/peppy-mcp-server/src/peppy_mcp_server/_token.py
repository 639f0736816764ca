"""The bearer token that a client must show, where one is set."""

import hashlib
import hmac

from ._headers import Headers


class BearerToken:
    def __init__(self, token: str) -> None:
        self._digest = _digest(token.encode())

    def is_shown(self, headers: Headers) -> bool:
        scheme, _, shown = headers.get(b"authorization", b"").partition(b" ")
        # Digests have one length, so the time taken does not even tell that of the token.
        matches = hmac.compare_digest(_digest(shown.strip(b" ")), self._digest)
        return matches and scheme.lower() == b"bearer"


def _digest(token: bytes) -> bytes:
    return hashlib.sha256(token).digest()
