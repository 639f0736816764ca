"""The official conformance suite, against `peppy mcp run` and a provider over Zenoh."""

import json
import math
import os
import subprocess
from itertools import product
from pathlib import Path

import pytest

from peppy_schema import load_contract
from peppy_wire import Address, Network, Node, Refused, Router, RuntimeConfig
from support.processes import serving

DOCUMENTS = Path(__file__).with_name("conformance")

LEGACY, MODERN = "2025-11-25", "2026-07-28"


def runs(revisions, profiles, *scenarios):
    return list(product(scenarios, revisions, profiles))


RUNS = [
    *runs([LEGACY], ["full"], "server-initialize", "server-session-lifecycle", "ping"),
    *runs(
        [LEGACY, MODERN],
        ["full"],
        "tools-list",
        "resources-list",
        "dns-rebinding-protection",
        "server-sse-multiple-streams",
        "tools-call-simple-text",
        "tools-call-error",
        "tools-call-image",
        "tools-call-embedded-resource",
    ),
    *runs(
        [MODERN],
        ["full"],
        "caching",
        "http-header-validation",
        "sep-2164-resource-not-found",
        "input-required-result-unsupported-methods",
        "tasks-lifecycle",
        "tasks-wire-fields",
        "tasks-request-state-removal",
        "tasks-mrtr-input",
        "tasks-request-headers",
        "tasks-dispatch-and-envelope",
        "tasks-required-task-error",
    ),
    # The rest call an action without declaring tasks, which `full` refuses and `tools` runs.
    *runs([MODERN], ["full", "tools"], "server-stateless"),
    *runs([LEGACY, MODERN], ["tools"], "tools-call-with-progress"),
    *runs(
        [MODERN],
        ["tools"],
        "tasks-capability-negotiation",
        "input-required-result-result-type",
        "input-required-result-missing-input-response",
        "input-required-result-tampered-state",
        "input-required-result-validate-input",
    ),
]

NO_PROMPTS = "an exposure has no prompts"
STATELESS = {
    "sep-2575-server-rejects-undeclared-capability": ("FAILURE", "no tool needs sampling"),
    "sep-2575-server-sends-prompts-list-changed-on-subscription": ("SKIPPED", NO_PROMPTS),
    "sep-2575-server-sends-tools-list-changed-on-subscription": ("SKIPPED", "a catalog is fixed"),
}

# By scenario and profile: each check that does not succeed, with its status and the reason.
EXCUSED = {
    ("server-stateless", "full"): {
        **STATELESS,
        "sep-2575-http-server-no-independent-requests-on-stream": (
            "FAILURE",
            "`full` asks a question only in a task; this check passes in `tools`",
        ),
    },
    ("server-stateless", "tools"): {
        **STATELESS,
        "sep-2575-missing-capability-http-400": (
            "FAILURE",
            "in `tools` an action needs no capability; this check passes in `full`",
        ),
    },
    ("server-sse-multiple-streams", "full"): {
        "server-sse-streams-functional": ("INFO", "a list comes as JSON, so there is no stream"),
    },
    ("caching", "full"): {"sep-2549-prompts-list-caching-hints": ("FAILURE", NO_PROMPTS)},
    ("tasks-mrtr-input", "full"): {
        "tasks-mrtr-partial-fulfillment": ("FAILURE", "a task asks one question, never two"),
    },
    ("tasks-request-headers", "full"): {
        "tasks-headers-tolerate-mcp-method-on-tools-call": (
            "FAILURE",
            "it wants a bare greeting, and a service answers with a JSON object",
        ),
    },
}


def provide(node):
    provider = node.implement(load_contract(DOCUMENTS / "suite_contract.json5"))
    frame = {"pixels": bytes(64), "encoding": "mono8", "width": 8, "height": 8}

    provider.topic("level", hz=20)(lambda: {"value": 1})
    provider.service("text")(lambda _: {"text": "some text"})
    provider.service("greet")(lambda request: {"text": f"Hello, {request['name']}!"})
    provider.service("quiet")(lambda _: {})
    provider.service("photo")(lambda _: frame)
    provider.service("raw_photo")(lambda _: frame)
    # An answer that breaks its schema makes a task complete with a tool error.
    provider.action("not_finite")(lambda _: {"value": math.nan})
    for name in ("task_only", "delete", "ask_on_stream", "ask", "ask_with_state"):
        provider.action(name)(lambda _: {})

    @provider.service("refuse")
    def refuse(_):
        raise Refused("as always")

    @provider.action("crash")
    def crash(_):
        raise RuntimeError("as always")

    @provider.action("compute")
    def compute(goal):
        goal.sleep(goal.request["seconds"])
        return {}

    @provider.action("count")
    def count(goal):
        # The suite wants three notifications, and a busy server merges steps.
        for step in range(10):
            goal.feedback({"step": step})
            goal.sleep(0.1)
        return {}


@pytest.fixture(scope="module")
def url(node_folder, tmp_path_factory):
    environment = os.environ | {"PEPPY_HOME": str(tmp_path_factory.mktemp("home"))}
    with Router() as router:
        config = RuntimeConfig(Address("core", "fixture"), Network((router.endpoint,)))
        with Node(config) as node:
            provide(node)
            command = ["mcp", "run", "suite:v1", "--contracts", DOCUMENTS]
            command += ["--connect", router.endpoint, "--link", "fixture=fixture@core"]
            with serving(*command, env=environment) as server:
                yield server.url


@pytest.mark.parametrize(("scenario", "revision", "profile"), RUNS)
def test_only_the_excused_checks_fail(node_folder, url, scenario, revision, profile, tmp_path):
    command = [node_folder / "node_modules/.bin/conformance", "server", "--scenario", scenario]
    command += ["--url", f"{url}?profile={profile}", "--output-dir", tmp_path]
    # Without `--force`, naming a revision skips the scenarios of an extension, and exits with 0.
    command += ["--spec-version", revision, *(["--force"] if scenario.startswith("tasks-") else [])]
    done = subprocess.run(command, capture_output=True, text=True, timeout=60)

    reports = list(tmp_path.glob("*/checks.json"))
    assert len(reports) == 1, done.stdout + done.stderr
    checks = json.loads(reports[0].read_text())
    # The suite adds its schema check to any scenario that sent a message.
    assert {c["id"] for c in checks if c["status"] == "SUCCESS"} - {"wire-schema-valid"}
    unmet = [check for check in checks if check["status"] != "SUCCESS"]
    excused = [(name, status) for name, (status, _) in EXCUSED.get((scenario, profile), {}).items()]
    found = [(check["id"], check["status"]) for check in unmet]
    assert sorted(found) == sorted(excused), json.dumps(unmet, indent=2)


def test_every_excuse_belongs_to_a_run():
    assert set(EXCUSED) <= {(scenario, profile) for scenario, _, profile in RUNS}
