"""Decodes any sample of a Peppy topic, through the contract that its key names."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from functools import cache
from typing import Any

from peppy_mapping import to_json
from peppy_schema import Array, Bytes, Contract, InvalidDocument, MessageFormat, Object, Primitive
from peppy_validate import Resolver, Unresolved
from peppy_wire import BadMessage, Codec, topic_of

_Json = dict[str, Any]


def topic_decoder(resolver: Resolver) -> Callable[[str, bytes], _Json | None]:
    """A function from a key and a payload to JSON as an exposure gives it, but with raw `bytes`.

    It gives `None` unless the key names a topic of a contract that `resolver` has, and raises
    `ValueError` if that contract cannot decode the payload.
    """

    def decode(key: str, payload: bytes) -> _Json | None:
        identities, topic = topic_of(key) or ((), "")
        if (contract := _first_of(identities, resolver)) is None:
            return None
        if topic not in contract.topics:
            raise ValueError(f"contract `{contract.identity}` declares no topic `{topic}`")
        try:
            return _reader(contract.topics[topic].message)(payload)
        except BadMessage as error:
            raise ValueError(str(error)) from None

    return decode


def _first_of(identities: Iterable[str], resolver: Resolver) -> Contract | None:
    for identity in identities:
        try:
            with suppress(Unresolved):
                return resolver.contract(identity)
        except InvalidDocument as error:
            raise ValueError(f"contract `{identity}` does not parse: {error}") from None
    return None


@cache
def _reader(message_format: MessageFormat) -> Callable[[bytes], _Json]:
    codec = Codec(message_format)
    convert = to_json(_bytes_as_text(message_format), spell_non_finite=True)
    return lambda payload: convert(codec.decode(payload))


def _bytes_as_text(kind: Any) -> Any:
    """Text passes unchanged, which spares a frame the base64 that would be cut anyway."""
    match kind:
        case Object(fields):
            return Object(tuple(replace(each, type=_bytes_as_text(each.type)) for each in fields))
        case Array(items):
            return replace(kind, items=_bytes_as_text(items))
    return Primitive("string") if isinstance(kind, Bytes) else kind
