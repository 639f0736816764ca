"""JSON-RPC 2.0 envelopes and MCP's error codes."""

from dataclasses import dataclass
from typing import Any

import msgspec

PARSE_ERROR = -32700
INVALID_REQUEST = -32600
METHOD_NOT_FOUND = -32601
INVALID_PARAMS = -32602
INTERNAL_ERROR = -32603
HEADER_MISMATCH = -32020
MISSING_CAPABILITY = -32021
UNSUPPORTED_VERSION = -32022

RequestId = str | int

encode = msgspec.json.Encoder().encode
_decode = msgspec.json.Decoder().decode


class RpcError(Exception):
    """A request that cannot be served. `malformed` blames its envelope, not what it asks for."""

    def __init__(self, code: int, message: str, data: Any = None, *, malformed: bool = False):
        super().__init__(message)
        self.code, self.data, self.malformed = code, data, malformed

    def to_json(self) -> dict[str, Any]:
        error = {"code": self.code, "message": str(self)}
        return error if self.data is None else {**error, "data": self.data}


@dataclass(slots=True)
class Request:
    id: RequestId | None
    """`None` in a notification."""
    method: str
    params: dict[str, Any]


def decode_message(body: bytes) -> Any:
    try:
        return _decode(body)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise RpcError(PARSE_ERROR, f"the body is not JSON: {error}", malformed=True) from None
    except RecursionError:
        raise RpcError(PARSE_ERROR, "the body is nested too deeply", malformed=True) from None


def id_of(message: Any) -> RequestId | None:
    """The id, if it is one that an answer may carry."""
    found = message.get("id") if type(message) is dict else None
    return found if type(found) in (str, int) else None


def as_request(message: Any) -> Request:
    request_id = id_of(message)
    if type(message) is not dict:
        problem = "the body must be one JSON-RPC message"
    elif message.get("jsonrpc") != "2.0":
        problem = '`jsonrpc` must be "2.0"'
    elif request_id is None and "id" in message:
        problem = "`id` must be a string or an integer"
    elif type(message.get("method")) is not str:
        problem = "`method` must be a string"
    elif type(params := message.get("params", {})) is not dict:
        problem = "`params` must be an object"
    else:
        return Request(request_id, message["method"], params)
    raise RpcError(INVALID_REQUEST, problem, malformed=True)


def response(request_id: RequestId, result: dict[str, Any]) -> bytes:
    return encode({"jsonrpc": "2.0", "id": request_id, "result": result})


def error_response(request_id: RequestId | None, error: RpcError) -> bytes:
    known = {} if request_id is None else {"id": request_id}  # MCP allows no null id.
    return encode({"jsonrpc": "2.0", **known, "error": error.to_json()})


def notification(method: str, params: dict[str, Any]) -> bytes:
    return encode({"jsonrpc": "2.0", "method": method, "params": params})
