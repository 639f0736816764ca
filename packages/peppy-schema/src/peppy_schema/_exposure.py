"""Models of `mcp_exposure/v1`. Each `at` points into the document, for violations."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import ClassVar, Literal

from ._document import Document
from ._positions import Pointer


@dataclass(frozen=True, slots=True)
class ImageFields:
    """The top-level field that plays each role."""

    data: str
    encoding: str
    width: str
    height: str


@dataclass(frozen=True, slots=True)
class DepthRange:
    """In the unit of the frame's samples."""

    near: float
    far: float


@dataclass(frozen=True, slots=True)
class Representation:
    DEFAULT_QUALITY: ClassVar[int] = 80
    """Of a JPEG. It applies when a frame is encoded, and no catalog shows it."""

    image: Literal["jpeg", "png16", "raw"]
    quality: int | None
    fields: ImageFields
    depth_range: DepthRange | None = None

    @property
    def is_depth(self) -> bool:
        """Whether its frames hold distances, not colours."""
        return self.image == "png16" or self.depth_range is not None


@dataclass(frozen=True, slots=True)
class Picture:
    """A tool that answers with a topic's snapshot."""

    tool: str
    description: str


@dataclass(frozen=True, slots=True)
class Bounds:
    """Inclusive limits on a numeric request field."""

    min: float | None = None
    max: float | None = None


@dataclass(frozen=True, slots=True)
class Entry:
    """A selected member. `name` is its public name: the `resource` or `tool` key."""

    member: str
    name: str
    description: str
    at: Pointer = field(compare=False)


@dataclass(frozen=True, slots=True)
class TopicEntry(Entry):
    max_age_ms: int
    max_hz: float
    representation: Representation | None
    max_result_bytes: int | None
    on_oversize: Literal["downscale", "reject"] | None
    picture: Picture | None = None


@dataclass(frozen=True, slots=True)
class ServiceEntry(Entry):
    operation: Literal["read_only", "mutating"]
    deadline_ms: int
    restrict: Mapping[str, Bounds]
    max_result_bytes: int | None
    representation: Representation | None = None
    on_oversize: Literal["downscale", "reject"] | None = None


@dataclass(frozen=True, slots=True)
class ActionEntry(Entry):
    deadline_ms: int | None
    """`None` exactly when `progress_timeout_ms` is set."""
    safety_sensitive: bool
    confirmation_required: bool
    progress_timeout_ms: int | None = None


@dataclass(frozen=True, slots=True)
class Target:
    name: str
    contract: str
    """As `name:tag`."""
    sha256: str | None
    topics: tuple[TopicEntry, ...]
    services: tuple[ServiceEntry, ...]
    actions: tuple[ActionEntry, ...]
    at: Pointer = field(compare=False)


@dataclass(frozen=True, slots=True)
class CallRecord:
    """A tool that answers with the last `keep` calls that could change something."""

    tool: str
    description: str
    keep: int


@dataclass(frozen=True, slots=True)
class Exposure:
    name: str
    tag: str
    labels: tuple[str, ...]
    title: str
    instructions: str | None
    targets: tuple[Target, ...]
    document: Document = field(compare=False, repr=False)
    call_record: CallRecord | None = None

    @property
    def identity(self) -> str:
        return f"{self.name}:{self.tag}"
