"""A message format as a compiled Cap'n Proto struct.

Names are not transmitted, and one that the compiler dislikes aborts the process. So no name
from a document gets here: fields are `f0`, `f1`, ... in document order.
"""

import tempfile
from pathlib import Path
from typing import Any

import capnp

from peppy_schema import Array, Bytes, Field, FieldType, MessageFormat, Object, Primitive

TIME = Object((Field("sec", Primitive("i64")), Field("nsec", Primitive("u32"))))

_PRIMITIVES = {
    "bool": "Bool",
    "string": "Text",
    "f32": "Float32",
    "f64": "Float64",
    **{f"u{bits}": f"UInt{bits}" for bits in (8, 16, 32, 64)},
    **{f"i{bits}": f"Int{bits}" for bits in (8, 16, 32, 64)},
}


def compile_struct(message_format: MessageFormat) -> tuple[Any, Any]:
    """The struct, and the parser that owns its memory and must outlive it."""
    structs: list[str] = []
    root = _spell(message_format, structs)
    # A parser of its own lets every format use the same file id. It loads only from a file.
    parser = capnp.SchemaParser()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "message.capnp")
        path.write_text("\n".join(["@0x9e9970c0de000001;", *structs]))
        return getattr(parser.load(str(path)), root), parser


def _spell(kind: FieldType, structs: list[str]) -> str:
    match kind:
        case Primitive("time"):
            return _spell(TIME, structs)
        case Primitive(token):
            return _PRIMITIVES[token]
        case Bytes():
            return "Data"
        case Array(items):
            return f"List({_spell(items, structs)})"
        case Object(fields):
            body = " ".join(f"f{i} @{i} :{_spell(f.type, structs)};" for i, f in enumerate(fields))
            name = f"S{len(structs)}"
            structs.append(f"struct {name} {{ {body} }}")
            return name
