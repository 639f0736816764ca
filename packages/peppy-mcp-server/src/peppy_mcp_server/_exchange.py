"""What a transport gives the protocol with each message: where it came from, and the way back."""

from abc import ABC, abstractmethod

from msgspec import Struct

from ._calls import Origin
from ._headers import Headers
from ._profiles import Profile
from ._sessions import Session


class Reply(Struct):
    """The last word on a message. Notifications and cancelled requests get no `body`."""

    body: bytes | None
    status: int = 200


class Exchange(ABC):
    def __init__(
        self, profile: Profile, origin: Origin, headers: Headers | None, session: Session | None
    ) -> None:
        self.profile, self.origin = profile, origin
        self.headers = headers
        """`None` on a transport that has none."""
        self.session = session
        self.stalled = False
        """The client leaves its answers unread, so more of them would only pile up."""

    @abstractmethod
    def send(self, message: bytes) -> None:
        """Queue a message ahead of the reply. Who sends many waits for `drain` between them."""

    @abstractmethod
    async def drain(self) -> None: ...

    @abstractmethod
    def keep_alive(self) -> None:
        """The reply may be long in coming, and the client should not give up on it."""
