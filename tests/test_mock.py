"""`--mock` serves any contract."""

import asyncio
import base64
import json

import pytest
from jsonschema import validate

from peppy_mapping import static_size, to_json
from peppy_schema import parse_contract, read_document
from peppy_stack import Deployment, mocks, serve
from peppy_stack._plausible import plausible
from peppy_validate import Folders, check_exposure
from support.client import Client
from support.documents import CORPUS, FIXTURES, array, bench, check, needs_shared, write

VIEW, FRAME = "rig.topics.0", "interfaces.topics.0.message_format"


def whole_exposure(contracts):
    """Selects every member of each contract."""

    def entry(contract, section, member):
        key = "resource" if section == "topics" else "tool"
        named = {"member": member, key: f"{contract.name}.{member}", "description": "A member."}
        if section != "topics":
            operation = "mutating" if section == "services" else "long_running"
            return named | {"operation": operation, "deadline_ms": 20000}
        if static_size(contract.topics[member].message) is None:
            named |= {"max_result_bytes": 100_000, "on_oversize": "reject"}
        return named | {"freshness": {"max_age_ms": 5000}, "update": {"max_hz": 1}}

    targets = {
        contract.name: {
            "contract": {"name": contract.name, "tag": contract.tag},
            **{
                section: [entry(contract, section, name) for name in getattr(contract, section)]
                for section in ("topics", "services", "actions")
            },
        }
        for contract in contracts
    }
    head = {"peppy_schema": "mcp_exposure/v1", "manifest": {"name": "all", "tag": "v1"}}
    return head | {"server": {"title": "All"}, "targets": targets}


@pytest.mark.parametrize(
    "folder",
    [
        FIXTURES,
        *(
            pytest.param(CORPUS / name, marks=needs_shared)
            for name in ("contracts-hub", "pinned-contracts", "goldens/camera_observation")
        ),
    ],
    ids=lambda folder: folder.name,
)
async def test_every_member_of_every_contract_works(tmp_path, folder):
    documents = map(read_document, folder.rglob("*.json5"))
    contracts = [parse_contract(d) for d in documents if d.value["peppy_schema"] == "contract/v1"]
    path = write(tmp_path / "all.json5", whole_exposure(contracts))
    catalog = check_exposure(path, Folders([folder])).catalog

    async def read(resource):
        validate(await client.first_snapshot(resource.entry.name), resource.to_json()["schema"])

    async def call(tool, request):
        result = await client.call(tool.entry.name, **to_json(request)(plausible(request)))
        if "taskId" in result:
            result = (await client.ending(result["taskId"]))["result"]
        validate(result["structuredContent"], tool.to_json()["output_schema"])

    deployment = Deployment([catalog], providers=mocks([catalog]), port=0)
    async with serve(deployment) as served, Client(served.urls[0]) as client:
        assert await asyncio.gather(
            *map(read, catalog.resources),
            *(call(tool, tool.service.request) for tool in catalog.tools),
            *(call(task, task.action.goal_request) for task in catalog.tasks),
        )


@pytest.mark.parametrize(
    ("edits", "contract_edits"),
    [
        ({f"{VIEW}.on_oversize": "reject", f"{VIEW}.max_result_bytes": 3000}, {}),
        ({f"{VIEW}.on_oversize": "reject", f"{VIEW}.representation.image": "raw"}, {}),
        ({}, {f"{FRAME}.w": "u8"}),
        ({}, {f"{FRAME}.pixels": array("u8", 32 * 24 * 3)}),
        ({}, {f"{FRAME}.pixels": array("u8", 37 * 29)}),
        ({}, {f"{FRAME}.pixels": array("u8", 255 * 255 * 4), f"{FRAME}.w": "u8"}),
    ],
)
async def test_the_picture_fits_the_format_and_the_policies(edits, contract_edits):
    catalog = check(edits, contract_edits).catalog
    deployment = Deployment([catalog], providers=mocks([catalog]), port=0)
    async with serve(deployment) as served, Client(served.urls[0]) as client:
        snapshot = await client.first_snapshot("rig.view")
    assert min(snapshot["w"], snapshot["h"]) >= 24 and base64.b64decode(snapshot["pixels"])


async def test_values_fit_a_tight_cap():
    catalog = bench({"rig.topics.2.max_result_bytes": 11, "rig.services.2.max_result_bytes": 30})
    deployment = Deployment([catalog], providers=mocks([catalog]), port=0)
    async with serve(deployment) as served, Client(served.urls[0]) as client:
        assert await client.first_snapshot("rig.note") == {"text": ""}
        assert (await client.call("rig.status"))["structuredContent"]["text"] == ""


async def test_exposures_share_a_mock_and_a_goal_fits_the_shortest_deadline():
    catalogs = [bench(), bench({"manifest.tag": "v2", "rig.actions.0.deadline_ms": 1500})]
    async with serve(Deployment(catalogs, providers=mocks(catalogs), port=0)) as served:
        assert len(served.instances) == 1
        async with Client(served.urls[1]) as client:
            result = await client.call("rig.speed", speed=-7, ramp=1)
            assert result["structuredContent"] == {"speed": -7}
            task_id = await client.start("rig.go", label="a")
            progress = json.loads((await client.feedback(task_id))["statusMessage"])["progress"]
            assert 0 < progress <= 1
            assert (await client.ending(task_id))["status"] == "completed"
