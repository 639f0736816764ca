"""Random message formats, as a contract writes them, and messages that fit one."""

from hypothesis import strategies as st

from peppy_schema import INTEGER_RANGES, Array, Bytes, Object, Primitive

from .documents import array, message_format

SCALARS = ["bool", *INTEGER_RANGES, "f32", "f64", "float", "double"]
FIRST_TIME, LAST_TIME = -62135596800 * 10**9, 253402300800 * 10**9 - 1

names = st.text(min_size=1, max_size=6).filter(lambda name: not name.startswith("$"))
scalars = st.sampled_from(SCALARS)
fixed_arrays = st.builds(array, scalars, st.integers(0, 5))


def objects(types, min_size=0):
    return st.dictionaries(names, types, min_size=min_size, max_size=4)


bounded_types = st.recursive(scalars | st.just("time") | fixed_arrays, objects, max_leaves=8)
tokens = scalars | st.sampled_from(["string", "str", "bytes", "time"])
any_types = st.recursive(
    tokens | fixed_arrays | st.builds(array, tokens),
    lambda inner: objects(inner) | st.builds(array, objects(inner)),
    max_leaves=8,
)


@st.composite
def formats(draw, types=any_types):
    written = draw(objects(types, min_size=1))
    for name, kind in written.items():
        if kind not in SCALARS and draw(st.booleans()):
            written[name] = (kind if isinstance(kind, dict) else {"$type": kind}) | {
                "$optional": True
            }
    return message_format(written)


def values(kind):
    match kind:
        case Object(fields):
            return st.fixed_dictionaries(
                {field.name: values(field.type) for field in fields if not field.optional},
                optional={field.name: values(field.type) for field in fields if field.optional},
            )
        case Array(items, length):
            most = 3 if length is None else length
            return st.lists(values(items), min_size=length or 0, max_size=most)
        case Bytes(length):
            return st.binary(min_size=length or 0, max_size=9 if length is None else length)
        case Primitive("bool"):
            return st.booleans()
        case Primitive("string"):
            return st.text(max_size=8)
        case Primitive("time"):
            return st.integers(FIRST_TIME, LAST_TIME)
        case Primitive("f32" | "f64" as token):
            return st.floats(width=int(token[1:]), allow_nan=False, allow_infinity=False)
        case Primitive(token):
            return st.sampled_from(INTEGER_RANGES[token]) | st.integers(*INTEGER_RANGES[token])


def messages(types=any_types):
    """Pairs of a format and a message."""
    return formats(types).flatmap(lambda kind: st.tuples(st.just(kind), values(kind)))


def somewhere_in(data, parent, key, odds):
    """A container at or under `parent[key]` and a key of it. Each step down is `odds` to 1."""
    while parent[key] and isinstance(parent[key], dict | list) and data.draw(st.integers(0, odds)):
        parent = parent[key]
        keys = list(parent) if isinstance(parent, dict) else range(len(parent))
        key = data.draw(st.sampled_from(keys))
    return parent, key
