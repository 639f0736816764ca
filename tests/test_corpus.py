"""Documents by the Peppy authors give the results that come with them."""

import base64
import io
import json
import re
import shutil
from collections import Counter
from hashlib import sha256

import mcp
import pytest
from PIL import Image

from peppy_mapping import json_schema
from peppy_schema import parse_contract, parse_message_format, read_document
from peppy_validate import (
    Folders,
    Source,
    add_repository,
    check_exposure,
    init_repositories,
    refresh,
)
from support.client import first_answer
from support.documents import CORPUS, INDEX, needs_shared
from support.processes import peppy, serving

pytestmark = needs_shared


def check(exposure, folder):
    return check_exposure(CORPUS / exposure, Folders([CORPUS / folder]))


def test_the_printed_catalog_equals_the_golden_one_byte_for_byte():
    folder = CORPUS / "goldens/camera_and_recording"
    printed = peppy("mcp", "catalog", folder / "exposure.json5", "--contracts", folder)
    assert printed.stdout == (folder / "camera_and_recording.bundle.json").read_text()


def test_the_catalog_equals_the_golden_one_of_the_older_layout():
    folder = "goldens/camera_observation"
    golden = json.loads((CORPUS / folder / "camera_observation.bundle.json").read_bytes())
    golden["contracts"] = golden.pop("node")["contracts"]
    assert check(f"{folder}/exposure.json5", folder).catalog.to_json() == golden


@pytest.mark.parametrize("name", ["all_primitives", "arrays", "nested_object", "optionals"])
def test_schemas_equal_the_golden_ones_in_key_order_too(name):
    kind = parse_message_format(read_document(CORPUS / f"goldens/schemas/{name}.format.json5"))
    golden = json.loads((CORPUS / f"goldens/schemas/{name}.schema.json").read_bytes())
    assert json.dumps(json_schema(kind)) == json.dumps(golden)


@pytest.mark.parametrize(
    ("exposure", "contracts"),
    [
        ("mcp-hub/indexed/cameras/front_camera.json5", "contracts-hub"),
        ("mcp-hub/indexed/recording/camera_and_recording.json5", "contracts-hub"),
        ("mcp-hub/unindexed/simulation/scene_lighting.json5", "pinned-contracts"),
    ],
)
def test_valid_exposures(exposure, contracts):
    checked = check(exposure, contracts)
    assert checked.violations == ()
    assert checked.catalog.tools


def test_a_contract_that_the_hub_lacks_is_named():
    checked = check("mcp-hub/unindexed/simulation/scene_lighting.json5", "contracts-hub")
    [violation] = checked.violations
    assert "contract `scene_lighting:v1` not found" in violation.message


def test_a_stale_pin_is_the_one_reason_for_refusal():
    [violation] = check("mcp-hub/pin-mismatch/openarm/openarm_v2.json5", "contracts-hub").violations
    assert violation.rule == "pin-mismatch"
    assert all(word in violation.message for word in ("limb_motion:v1", "a1a0c67b", "9fc6834c"))


def test_every_contract_of_the_hub_parses():
    documents = map(read_document, (CORPUS / "contracts-hub").rglob("*.json5"))
    contracts = [parse_contract(d) for d in documents if d.value["peppy_schema"] == "contract/v1"]
    assert len(contracts) == 10
    pinned = Folders([CORPUS / "pinned-contracts"]).contract("scene_lighting:v1")
    assert pinned.document.sha256.startswith("9e66157e")


def test_later_contracts_load_and_their_descriptions_are_published():
    folders = Folders([CORPUS / "later/contracts"])
    assert "video_stream" in folders.contract("rgb_camera:v1").topics
    request = json_schema(folders.contract("robot_stop:v1").services["stop"].request)
    assert request["properties"]["reason"]["description"].startswith("Why the robot is stopped")


def test_a_daemon_target_is_one_violation():
    violations = check("later/exposures/framework_controls.json5", "contracts-hub").violations
    [daemon] = [v for v in violations if "daemon" in v.message or "contract" in v.message]
    assert (daemon.rule, daemon.line) == ("not-supported", 24)


@pytest.mark.parametrize(
    ("query", "tool"), [("", "camera.look"), ("?profile=tools", "camera_look")]
)
async def test_the_later_exposure_serves_a_picture(tmp_path, query, tool):
    contract = CORPUS / "later/contracts/rgb_camera.json5"
    written = (CORPUS / "later/exposures/camera_and_recording.json5").read_text()
    written = re.sub("[0-9a-f]{64}", sha256(contract.read_bytes()).hexdigest(), written)
    (exposure := tmp_path / "a.json5").write_text(written.replace('data: "frame"', 'data: "data"'))
    folders = ("--contracts", contract.parent, "--contracts", CORPUS / "contracts-hub")
    with serving("mcp", "run", exposure, *folders, "--mock") as server:
        async with mcp.Client(server.url + query) as client:
            image, fields = (await first_answer(client, tool)).content
    picture = Image.open(io.BytesIO(base64.b64decode(image.data)))
    assert (image.mime_type, picture.format, picture.size) == ("image/jpeg", "JPEG", (640, 480))
    assert json.loads(fields.text).keys() == {"header", "encoding", "width", "height"}


HUBS = {
    "contracts-hub": {"contract": 10, "pairing": 6},
    "launchers-hub": {"launcher": 5},
    "nodes-hub": {"node": 21},
    "mcp-hub/indexed": {"mcp_exposure": 2},
}


@pytest.mark.parametrize("hub", HUBS)
def test_an_index_is_current_and_is_written_again_byte_for_byte(hub, tmp_path):
    done = peppy("repo", "index", CORPUS / hub, "--check", "--format", "json")
    assert (done.returncode, json.loads(done.stdout)) == (0, {"violations": []})

    without_index = shutil.ignore_patterns(INDEX)
    copy = shutil.copytree(CORPUS / hub, tmp_path / "hub", ignore=without_index)
    copy.chmod(0o700)
    assert peppy("repo", "index", copy).returncode == 0
    assert (copy / INDEX).read_bytes() == (CORPUS / hub / INDEX).read_bytes()


def test_the_hubs_refresh_and_the_exposures_validate_through_the_caches():
    init_repositories(defaults=False)
    for hub in HUBS:
        add_repository(Source.parse(str(CORPUS / hub)))
    held = [Counter(item.kind for item in each.items if not item.problem) for each in refresh()]
    assert held == list(HUBS.values())
    done = peppy("repo", "index", CORPUS / "mcp-hub/indexed", "--check", "--validate-mcp-exposures")
    assert done.returncode == 0 and "No errors in 2 exposures" in done.stdout
