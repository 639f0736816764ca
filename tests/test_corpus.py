"""Documents by the Peppy authors give the results that come with them."""

import json

import pytest

from peppy_mapping import json_schema
from peppy_schema import parse_contract, parse_message_format, read_document
from peppy_validate import Folders, check_exposure
from support.documents import CORPUS, needs_shared
from support.processes import peppy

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


@pytest.mark.parametrize(
    ("name", "key"), [("camera_and_recording", "picture"), ("framework_controls", "daemon")]
)
def test_keys_newer_than_the_specification_are_refused_by_name(name, key):
    checked = check(f"later/exposures/{name}.json5", "contracts-hub")
    assert any(f"unknown key `{key}`" in violation.message for violation in checked.violations)
