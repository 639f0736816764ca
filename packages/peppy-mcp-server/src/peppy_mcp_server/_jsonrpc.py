"""JSON-RPC 2.0 envelopes and MCP's error codes."""

from typing import Any

import msgspec

PARSE_ERROR = -32700
INVALID_REQUEST = -32600
METHOD_NOT_FOUND = -32601
INVALID_PARAMS = -32602
INTERNAL_ERROR = -32603
UNKNOWN_RESOURCE = -32002
HEADER_MISMATCH = -32020
MISSING_CAPABILITY = -32021
UNSUPPORTED_VERSION = -32022
REFUSED = 403  # Our own, so it lies outside the reserved range.

RequestId = str | int

encode = msgspec.json.Encoder().encode
_decode = msgspec.json.Decoder().decode


class RpcError(Exception):
    """A request that cannot be served. `status` is the one that HTTP gives it."""

    def __init__(self, code: int, message: str, data: Any = None, *, status: int = 200):
        super().__init__(message)
        self.code, self.data, self.status = code, data, status

    def to_json(self) -> dict[str, Any]:
        error = {"code": self.code, "message": str(self)}
        return error if self.data is None else {**error, "data": self.data}


class Request(msgspec.Struct):
    id: RequestId | None
    """`None` in a notification."""
    method: str
    params: dict[str, Any]
    size: int
    """About the bytes that the message or batch that held it takes in memory."""
    meta: dict[str, Any]


def decode_message(body: bytes) -> Any:
    try:
        return _decode(body)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise RpcError(PARSE_ERROR, f"the message is not JSON: {error}", status=400) from None
    except RecursionError:
        raise RpcError(PARSE_ERROR, "the message is nested too deeply", status=400) from None


def id_of(message: Any, key: str = "id") -> RequestId | None:
    """The id, if it is of a type that an id may have."""
    found = message.get(key) if type(message) is dict else None
    return found if type(found) in (str, int) else None


def as_request(message: Any, size: int) -> Request:
    request_id = id_of(message)
    if type(message) is not dict:
        problem = "a JSON-RPC message is one object"
    elif message.get("jsonrpc") != "2.0":
        problem = '`jsonrpc` must be "2.0"'
    elif request_id is None and "id" in message:
        problem = "`id` must be a string or an integer"
    elif type(message.get("method")) is not str:
        problem = "`method` must be a string"
    elif type(params := message.get("params", {})) is not dict:
        problem = "`params` must be an object"
    else:
        meta = params.get("_meta")
        meta = meta if type(meta) is dict else {}
        return Request(request_id, message["method"], params, size, meta)
    raise invalid_request(problem)


def is_response(message: Any) -> bool:
    answers = type(message) is dict and ("result" in message or "error" in message)
    return answers and "method" not in message


def invalid_request(problem: str, status: int = 400) -> RpcError:
    return RpcError(INVALID_REQUEST, problem, status=status)


def param(params: dict[str, Any], name: str, kind: type, default: Any = None) -> Any:
    value = params.get(name)
    value = default if value is None else value
    if type(value) is not kind:
        expected = "a string" if kind is str else "an object" if kind is dict else "an array"
        raise RpcError(INVALID_PARAMS, f"`{name}` must be {expected}")
    return value


def without(keys: frozenset[str], value: dict[str, Any]) -> dict[str, Any]:
    return {key: item for key, item in value.items() if key not in keys} if keys else value


def request(request_id: RequestId, method: str, params: dict[str, Any]) -> bytes:
    return encode({"jsonrpc": "2.0", "id": request_id, "method": method, "params": params})


def response(request_id: RequestId, result: dict[str, Any]) -> bytes:
    return encode({"jsonrpc": "2.0", "id": request_id, "result": result})


def error_response(request_id: RequestId | None, error: RpcError) -> bytes:
    known = {} if request_id is None else {"id": request_id}  # MCP allows no null id.
    return encode({"jsonrpc": "2.0", **known, "error": error.to_json()})


def notification(method: str, params: dict[str, Any]) -> bytes:
    return encode({"jsonrpc": "2.0", "method": method, "params": params})
