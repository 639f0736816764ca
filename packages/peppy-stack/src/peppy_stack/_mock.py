"""A real provider for any contract, with made-up behaviour."""

from collections.abc import Callable, Iterable
from dataclasses import astuple
from itertools import count
from math import isqrt

from peppy_mapping import Catalog, Resource
from peppy_schema import Action, Bytes, ImageFields, Message, Primitive, Service, Topic, TopicEntry
from peppy_wire import Goal, Node, Provider

from ._picture import draw_picture
from ._plausible import FPS, HEIGHT, WIDTH, echo, plausible

_GOAL_STEPS = 20
_GOAL_SECS = 2.0
_EDGE_TYPES = {Primitive("u8"), Primitive("u16"), Primitive("u32")}


def mock(node: Node, target: str, catalogs: Iterable[Catalog]) -> None:
    """Provide the members that the catalogs select from one target."""
    sharing = [catalog for catalog in catalogs if target in catalog.contracts]
    provider = node.implement(sharing[0].contracts[target])
    resources = [r for catalog in sharing for r in catalog.resources if r.target == target]
    for topic in {resource.topic for resource in resources}:
        _mock_topic(provider, topic, resources)
    for service in {t.service for c in sharing for t in c.tools if t.target == target}:
        _mock_service(provider, service)
    tasks = [task for catalog in sharing for task in catalog.tasks if task.target == target]
    for action in {task.action for task in tasks}:
        deadline_ms = min(task.entry.deadline_ms for task in tasks if task.action == action)
        _mock_action(provider, action, min(_GOAL_SECS, deadline_ms / 2000))


def _mock_topic(provider: Provider, topic: Topic, resources: list[Resource]) -> None:
    entries = [resource.entry for resource in resources if resource.topic == topic]
    picture = _picture(topic, entries)
    steps = count(1)
    # Often enough that the strictest reader never finds it stale.
    hz = min(max(FPS, 4000 / min(entry.max_age_ms for entry in entries)), 100)

    @provider.topic(topic.name, hz=hz)
    def next_message() -> Message:
        return plausible(topic.message, next(steps)) | picture()


def _picture(topic: Topic, entries: list[TopicEntry]) -> Callable[[], Message]:
    """Makes the image fields of a message, at a size that the format and the policies admit."""
    named = [entry.representation.fields for entry in entries if entry.representation]
    fields = named[0] if named else _image_fields(topic)
    if fields is None:
        return dict
    types = {field.name: field.type for field in topic.message.fields}
    most_edge = 255 if Primitive("u8") in (types[fields.width], types[fields.height]) else WIDTH
    most_pixels = min(map(_pixels_that_fit, entries))
    width, height, encoding = WIDTH, WIDTH if fields.width == fields.height else HEIGHT, "rgb8"
    while width > most_edge or (width * height > most_pixels and height > 1):
        width, height = width // 2, height // 2
    if isinstance(data := types[fields.data], Bytes) and data.length is not None:
        pixels, encoding = (data.length, "mono8") if data.length % 3 else (data.length // 3, "rgb8")
        height = max((h for h in range(1, isqrt(pixels) + 1) if pixels % h == 0), default=0)
        width = pixels // (height or 1)

    def picture() -> Message:
        frame = draw_picture(width, height)[:: 3 if encoding == "mono8" else 1]
        return dict(zip(astuple(fields), (frame, encoding, width, height), strict=True))

    return picture


def _image_fields(topic: Topic) -> ImageFields | None:
    """The roles in a message that follows the hubs' naming."""
    types = {field.name: field.type for field in topic.message.fields}
    data = [name for name, kind in types.items() if isinstance(kind, Bytes)]
    edges = {types.get("width"), types.get("height")}
    if data and types.get("encoding") == Primitive("string") and edges <= _EDGE_TYPES:
        return ImageFields(data[0], "encoding", "width", "height")
    return None


def _pixels_that_fit(entry: TopicEntry) -> int:
    if entry.max_result_bytes is None or entry.on_oversize == "downscale":
        return WIDTH * WIDTH
    room = entry.max_result_bytes - 512  # The other fields take some.
    if entry.representation and entry.representation.image == "jpeg":
        return (room - 1024) * 3  # A JPEG has a header, and this picture compresses well.
    return room // 4  # Three bytes a pixel, in base64.


def _mock_service(provider: Provider, service: Service) -> None:
    @provider.service(service.name)
    def answer(request: Message) -> Message:
        return plausible(service.response) | echo(service.request, request, service.response)


def _mock_action(provider: Provider, action: Action, seconds: float) -> None:
    @provider.action(action.name, accept=lambda _: plausible(action.goal_response))
    def work(goal: Goal) -> Message:
        step = 0
        while step < _GOAL_STEPS and goal.sleep(seconds / _GOAL_STEPS):
            step += 1
            goal.feedback(plausible(action.feedback, step, step / _GOAL_STEPS))
        result = plausible(action.result, step, step / _GOAL_STEPS)
        if step == _GOAL_STEPS:
            return result | echo(action.goal_request, goal.request, action.result)
        return result | ({"success": False} if result.get("success") is True else {})
