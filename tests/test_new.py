"""`peppy mcp new`."""

import asyncio
import base64
import io
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from peppy_mapping import to_json
from peppy_schema import load_contract
from peppy_stack import Deployment, mocks, serve
from peppy_stack._plausible import plausible
from peppy_validate import Folders, check_exposure, new_exposure
from support.client import Client
from support.documents import CORPUS, EXAMPLES, FIXTURES, RIG, array, optional, write
from support.hubs import document
from support.processes import peppy

FRAME = {"data": "bytes", "encoding": "string", "width": "u32", "height": "u32"}
BITS = "Bit depth and channel order, such as rgb8"
CAMERA, RECORDER = (EXAMPLES / f"contracts/{n}.json5" for n in ("rgb_camera", "episode_recording"))


def uncommented(text):
    return re.sub(r"(?m)^( *)// ", r"\1", text)


def contract(folder, name="a", about=(), **interfaces):
    value = document("contract", name, interfaces=interfaces)
    value["manifest"] |= {"description": about} if about else {}
    return write(folder / f"{name}.json5", value)


def check(folder, text, *contracts):
    (path := folder / "draft.txt").write_bytes(text.encode())
    return check_exposure(path, Folders(contracts or [folder]))


def catalogs(folder, *paths):
    """Of the draft as it is, and with everything uncommented."""
    draft = new_exposure(paths, Folders([]))
    as_is, whole = (check(folder, text, *paths) for text in (draft.text, uncommented(draft.text)))
    assert whole.violations == ()
    assert [v.rule for v in as_is.violations] == ([] if draft.ok else ["no-targets"])
    return as_is.catalog, whole.catalog


async def use_everything(catalog):
    """Gives the first snapshot of each resource, and the answer of each tool."""

    async def call(tool, request):
        result = await client.call(tool.entry.name, **to_json(request)(plausible(request)))
        if "taskId" in result:
            assert (await client.ending(result["taskId"]))["status"] == "input_required"
            await client.answer(result["taskId"])
            done = await client.task_when(result["taskId"], lambda task: "result" in task)
            result = done["result"]
        assert not result.get("isError"), result
        return result

    deployment = Deployment([catalog], providers=mocks([catalog]), port=0)
    async with serve(deployment) as served, Client(served.urls[0]) as client:
        return await asyncio.gather(
            *(client.first_snapshot(resource.entry.name) for resource in catalog.resources),
            *(call(tool, tool.service.request) for tool in catalog.tools),
            *(call(task, task.action.goal_request) for task in catalog.tasks),
        )


async def test_each_contract_gives_a_draft_that_validates_and_serves(tmp_path):
    paths = [FIXTURES / "rig.json5", CAMERA, RECORDER]
    paths += [path for path in CORPUS.rglob("*.json5") if '"contract/v1"' in path.read_text()]
    served = []
    for path in paths:
        source, (as_is, whole) = load_contract(path), catalogs(tmp_path, path)
        members = [len(each) for each in (source.topics, source.services, source.actions)]
        assert [len(each) for each in (whole.resources, whole.tools, whole.tasks)] == members
        assert all(t.entry.confirmation_required and t.entry.safety_sensitive for t in whole.tasks)
        assert all(tool.entry.operation == "mutating" for tool in whole.tools)
        assert bool(as_is) == bool(source.topics)
        if as_is:
            assert (len(as_is.resources), as_is.tools, as_is.tasks) == (members[0], (), ())
        served += filter(None, (as_is, whole))
    assert all(await asyncio.gather(*map(use_everything, served)))


async def test_a_depth_topic_is_a_16_bit_png_and_a_colour_one_a_jpeg(tmp_path):
    topics = [{"name": name, "message_format": FRAME} for name in ("depth", "color_to_depth")]
    services = [
        {"name": "depth_info", "response_message_format": {"encoding": "string"}},
        {"name": "still", "response_message_format": FRAME},
    ]
    _, whole = catalogs(tmp_path, contract(tmp_path, topics=topics, services=services))
    *frames, info, still = await use_everything(whole)
    images = [Image.open(io.BytesIO(base64.b64decode(frame["data"]))) for frame in frames]
    assert [(image.format, image.mode) for image in images] == [("PNG", "I;16"), ("JPEG", "RGB")]
    assert info["structuredContent"] == {"encoding": "z16"}
    assert "image/jpeg" in [block.get("mimeType") for block in still["content"]]


@pytest.mark.parametrize(
    ("name", "fields", "image", "oversize"),
    [
        ("a", {"x": "f64"}, None, None),
        ("a", {"x": "string", "grid": array("f64", 100_000)}, None, "reject"),
        ("a", {"grid": array({"row": array("f64", 100_000)})}, None, "reject"),
        ("a", FRAME | {"encoding": {"$type": "str", "$description": BITS}}, "jpeg", "downscale"),
        ("a", FRAME | {"width": "f32"}, None, "reject"),
        ("a", FRAME | {"data": optional("bytes")}, None, "reject"),
        ("a", FRAME | {"exif": "bytes"}, "jpeg", "downscale"),
        ("rgbd_camera", FRAME, "jpeg", "downscale"),
        ("depth_camera", FRAME, "png16", "downscale"),
        ("a", FRAME | {"encoding": {"$type": "str", "$description": "z16"}}, "png16", "downscale"),
    ],
)
def test_policies_follow_the_format(tmp_path, name, fields, image, oversize):
    path = contract(tmp_path, name, topics=[{"name": "stream", "message_format": fields}])
    entry = catalogs(tmp_path, path)[0].resources[0].entry
    assert (entry.representation and entry.representation.image) == image
    assert entry.on_oversize == oversize
    assert "grid" not in fields or entry.max_result_bytes > 2_500_000


AWKWARD = st.lists(
    st.sampled_from([*"\"'\\\n\r\u2028\u2029\x00\x1b\x9b\u202e\U000e0041 .é😀aU", "*/", "/*", "//"])
).map(lambda parts: f"a{''.join(parts)}z")


@settings(max_examples=60)
@given(text=AWKWARD)
def test_any_text_carries_over_and_stays_text(tmp_path, text):
    member = {"name": re.sub("[*/]", "", text), "description": text}
    service = member | {"request_message_format": {text: "u8"}, "description": [text, "b"]}
    paths = (
        contract(tmp_path, "a", [text], topics=[member], services=[service]),
        contract(tmp_path, "b", text, actions=[member]),
    )
    as_is, whole = catalogs(tmp_path, *paths)
    assert (list(as_is.contracts), as_is.tools, as_is.instructions) == (["a"], (), f"a: {text}")
    described = [each.entry.description for each in (*whole.resources, *whole.tools, *whole.tasks)]
    assert described == [text, f"{text}\n\nb", text]
    assert new_exposure(paths, Folders([])).text.replace("\n", "").isprintable()


def test_names_never_clash_and_fit_every_host(tmp_path):
    members = [{"name": name} for name in ("b", "b_2", "b c", "b.c", "x" * 200, "x" * 201, "é")]
    first = contract(tmp_path, "9-a", topics=members, services=members, actions=members)
    second = contract(tmp_path, "y" * 100, topics=members)
    _, whole = catalogs(tmp_path, first, first, second)
    assert list(whole.contracts) == ["9-a", "9-a_2", "y" * 100]
    assert len(whole.resources + whole.tools + whole.tasks) == 49


def test_what_cannot_be_selected_is_left_out_with_a_note(tmp_path):
    reserved = {"name": "c", "message_format": {"instance_id": "u8"}}
    topics = [{"name": "a/b"}, {"name": " b"}, reserved, {"name": "d", "description": " "}]
    paths = contract(tmp_path, topics=topics), contract(tmp_path, "empty")
    assert [each.entry.member for each in catalogs(tmp_path, *paths)[1].resources] == ["d"]
    notes = new_exposure(paths, Folders([])).notes
    assert [note.split("`")[1] for note in notes] == ["a/b", " b", "c", "empty:v1"]


def test_the_command_prints_a_pinned_draft(tmp_path):
    done = peppy("mcp", "new", "rig:v1-b", RECORDER, "--contracts", FIXTURES, "--name", "my_rig")
    note = "note: target `episode_recording` has no topic to select, so it is commented out\n"
    assert (done.returncode, done.stderr) == (0, note)
    assert f'sha256: "{RIG.document.sha256}"' in done.stdout
    assert check(tmp_path, done.stdout, FIXTURES).identity == "my_rig:v1"


def test_with_no_target_left_the_draft_is_printed_and_the_status_is_1(tmp_path):
    done = peppy("mcp", "new", RECORDER)
    assert done.returncode == 1 and "no target is left" in done.stderr
    assert check(tmp_path, uncommented(done.stdout), EXAMPLES).ok


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        ((), 2, "CONTRACT"),
        ((CAMERA, "--name", "a b"), 2, "is not a name"),
        ((CAMERA, "absent.json5"), 1, "No such file"),
        (("rgb_camra:v1", "--contracts", EXAMPLES), 1, "did you mean `rgb_camera:v1`?"),
        ((FIXTURES / "bench.json5",), 1, "must be `contract/v1`"),
        ((CAMERA, "rgb_camera.json5"), 1, "which has other bytes"),
    ],
)
def test_bad_input_names_its_cause(tmp_path, arguments, status, words):
    contract(tmp_path, "rgb_camera")
    done = peppy("mcp", "new", *arguments, cwd=tmp_path)
    assert (done.returncode, done.stdout) == (status, "") and words in done.stderr
