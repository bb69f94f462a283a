"""Events, between Python's values and event.capnp."""

from collections.abc import Mapping
from typing import Any, Literal, NamedTuple, get_args

Kind = Literal["log", "metric", "span", "tree", "record"]
Value = str | bytes | int | float | bool

_KINDS = get_args(Kind)
# More could make a call larger than a node takes, though the event is not.
_MOST_ATTRIBUTES = 4096
_INT64 = range(-(2**63), 2**63)


class Outgoing(NamedTuple):
    fields: dict[str, Any]
    size: int
    """As a node counts it against its limit."""
    weight: int
    """About what it takes in memory."""


def encoded(text: str | bytes) -> bytes:
    """Surrogates, as in a file name that is not UTF-8, stand for the bytes that they were."""
    if isinstance(text, bytes | bytearray | memoryview):
        return bytes(text)
    if not isinstance(text, str):
        raise TypeError(f"expected str or bytes, not {type(text).__name__}")
    try:
        return text.encode(errors="surrogateescape")
    except UnicodeEncodeError:
        return text.encode(errors="backslashreplace")


def as_text(value: object) -> str:
    """What Cap'n Proto's Text can hold."""
    return str(value).encode(errors="backslashreplace").decode()


def checked_text(name: str, value: str) -> str:
    if not isinstance(value, str):
        raise TypeError(f"{name!r} must be a str, not {type(value).__name__}")
    return as_text(value)


def _varint_size(number: int) -> int:
    return (number.bit_length() + 6) // 7 or 1


def _sized(length: int) -> int:
    return _varint_size(length) + length


def _attribute(name: str, value: Value) -> tuple[str, Value, int]:
    if isinstance(value, bool):
        return "flag", value, 1
    if isinstance(value, int):
        if int(value) not in _INT64:
            raise ValueError(f"the attribute {name!r} does not fit 64 bits")
        return "integer", int(value), _varint_size((value << 1) ^ (value >> 63))
    if isinstance(value, float):
        return "number", float(value), 8
    if not isinstance(value, str | bytes):
        raise TypeError(f"the attribute {name!r} is a {type(value).__name__}, not text or a number")
    data = encoded(value)
    return "text", data, _sized(len(data))


def outgoing(
    body: str | bytes, attributes: Mapping[str, Value], time_ns: int, kind: Kind
) -> Outgoing:
    """Raises here what would otherwise go wrong on the loop's thread."""
    if kind not in _KINDS:
        raise ValueError(f"{kind!r} is not a kind; there are {', '.join(_KINDS)}")
    if int(time_ns) not in _INT64:
        raise ValueError("the time does not fit 64 bits")
    if len(attributes) > _MOST_ATTRIBUTES:
        raise ValueError(f"an event can have {_MOST_ATTRIBUTES} attributes")
    fields: dict[str, Any] = {"body": encoded(body), "time": int(time_ns), "kind": kind}
    size = len(fields["body"])
    for given, value in attributes.items():
        name = as_text(given)
        member, held, value_size = _attribute(name, value)
        fields.setdefault("attributes", []).append({"name": name, member: held})
        size += _sized(len(name.encode())) + 1 + value_size
    return Outgoing(fields, size, size + 256 * (1 + len(attributes)))


def attributes_in(event: Any) -> dict[str, Value]:
    attributes: dict[str, Value] = {}
    for attribute in event.attributes:
        member = str(attribute.which())
        value = getattr(attribute, member)
        try:
            name = attribute.name
        except UnicodeDecodeError as error:
            name = error.object.decode(errors="surrogateescape")
        attributes[name] = (
            bytes(value).decode(errors="surrogateescape") if member == "text" else value
        )
    return attributes


def kind_of(event: Any) -> Kind:
    """One of a later release is opaque to this one."""
    kind: Kind = _KINDS[event.kind.raw] if event.kind.raw < len(_KINDS) else "record"
    return kind
