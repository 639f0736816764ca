"""The contract and exposure that the benchmark serves."""

import json
from pathlib import Path

from peppy_wire import Address

ADDRESS = Address("robot", "load_inst")
PICTURES = {
    "photo": {"image": "jpeg"},
    "depth_png": {"image": "png16"},
    "depth_grey": {"image": "jpeg", "depth_range": {"near": 300, "far": 4000}},
}
TOOLS = 6 + len(PICTURES)


def write_documents(folder: Path, extra_tools: int = 0) -> Path:
    """Write both documents into `folder` and return the exposure's path."""
    point = {"x": "f64", "y": "f64", "pose": {"frame": "string", "stamp": "time"}}
    services = {
        "small": {"value": "i8"},
        "floats": {"values": {"$type": "array", "$items": "f64"}},
        "objects": {"values": {"$type": "array", "$items": point}},
        "blob": {"data": "bytes"},
        **{f"extra_{index}": point for index in range(extra_tools)},
    }
    frame = {"frame": "bytes", "encoding": "string", "width": "u32", "height": "u32"}
    size = {"width": "u32", "height": "u32"}
    contract = {
        "topics": [
            {"name": "bulk", "qos_profile": "reliable", "message_format": {"data": "bytes"}},
            {"name": "camera", "qos_profile": "sensor_data", "message_format": frame},
            {"name": "video", "qos_profile": "sensor_data", "message_format": frame},
        ],
        "services": [
            {"name": name, "request_message_format": both, "response_message_format": both}
            for name, both in services.items()
        ]
        + [{"name": "shoot", "request_message_format": size}]
        + [
            {"name": name, "request_message_format": size, "response_message_format": frame}
            for name in PICTURES
        ],
        "actions": [{"name": "instant"}],
    }

    def entry(name: str, key: str, **policies: object) -> dict[str, object]:
        return {"member": name, key: name, "description": "Part of the benchmark.", **policies}

    snapshot = {"freshness": {"max_age_ms": 3_600_000}, "max_result_bytes": 524288}
    roles = {"data": "frame", "encoding": "encoding", "width": "width", "height": "height"}
    target = {
        "contract": {"name": "load", "tag": "v1"},
        "topics": [
            entry("bulk", "resource", update={"max_hz": 1}, on_oversize="reject", **snapshot),
            *(
                entry(name, "resource", update={"max_hz": hz}, on_oversize="downscale", **snapshot)
                | {"representation": {"image": "jpeg", "fields": roles}}
                for name, hz in [("camera", 1000), ("video", 2)]
            ),
        ],
        "services": [
            entry(name, "tool", operation="mutating", deadline_ms=10000)
            for name in [*services, "shoot"]
        ]
        + [
            entry(name, "tool", operation="read_only", deadline_ms=10000, on_oversize="downscale")
            | {"representation": wanted | {"fields": roles}, "max_result_bytes": 524288}
            for name, wanted in PICTURES.items()
        ],
        "actions": [entry("instant", "tool", operation="long_running", deadline_ms=600000)],
    }
    bodies = {
        "contract": {"interfaces": contract},
        "mcp_exposure": {"server": {"title": "Load"}, "targets": {"load": target}},
    }
    folder.mkdir(exist_ok=True)
    for kind, body in bodies.items():
        head = {"peppy_schema": f"{kind}/v1", "manifest": {"name": "load", "tag": "v1"}}
        (folder / f"{kind}.json5").write_text(json.dumps(head | body, indent=2))
    return folder / "mcp_exposure.json5"
