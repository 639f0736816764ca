import asyncio
from contextlib import AsyncExitStack, suppress

import psutil
import pytest
from hypothesis import HealthCheck, settings

from peppy_mcp_server import Endpoint, serve_http
from peppy_wire import Network, Router
from support import launchers, mcp_schemas, node
from support.client import Client
from support.documents import SHARED, bench
from support.hosts import hosted
from support.hubs import hub
from support.robot import rig_provider
from support.seams import InlineExecutor, ManualClock, ScriptedBridge
from support.stacks import Machine, started_under

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=200,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture
def anyio_backend():
    return "asyncio", {"use_uvloop": True}


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    """No test sees the developer's own Peppy, or reaches the public hubs."""
    folder = tmp_path_factory.mktemp("home")
    monkeypatch.setenv("PEPPY_HOME", str(folder))
    monkeypatch.setenv("GIT_ALLOW_PROTOCOL", "file")
    for name in ("PEPPY_RUNTIME_CONFIG", "PEPPY_MCP_TOKEN", "PEPPY_MCP_TOKEN_FILE"):
        monkeypatch.delenv(name, raising=False)
    return folder


@pytest.fixture(autouse=True)
def responses(monkeypatch):
    """Every response of every test must fit MCP's schemas."""
    recordings = mcp_schemas.record(monkeypatch)
    yield recordings
    if SHARED.is_dir():
        for recording in recordings:
            recording.validate()


@pytest.fixture(scope="session")
def node_folder():
    return node.installed_folder()


@pytest.fixture
def in_a_hub(tmp_path, monkeypatch):
    monkeypatch.chdir(hub(tmp_path / "hub"))


@pytest.fixture
def beside_a_robot(in_a_hub):
    launchers.add(launchers.robot())


@pytest.fixture
def machines(tmp_path):
    """Makes machines by name. Whatever a failed test leaves running on them is killed."""
    events = tmp_path / "events"
    yield lambda name: Machine(tmp_path / name, events)
    for process in started_under(events):
        with suppress(psutil.Error):
            process.kill()


@pytest.fixture
def machine(machines):
    return machines("home")


@pytest.fixture
def router():
    with Router() as router:
        yield router


@pytest.fixture
def network(router):
    return Network((router.endpoint,))


@pytest.fixture
def robot(network):
    with rig_provider(network) as provider:
        yield provider


@pytest.fixture
def clock():
    return ManualClock()


@pytest.fixture
def events():
    """The audit events of the endpoints in front of `rig`."""
    return []


@pytest.fixture
def rig():
    return ScriptedBridge()


@pytest.fixture
async def connect(rig, clock, events):
    """Serves catalogs over a real socket, in front of `rig`, and gives a client for each."""
    asyncio.get_running_loop().set_default_executor(InlineExecutor())
    async with AsyncExitStack() as stack:

        async def connect(*catalogs, middleware=None, **options):
            hooks = {"middleware": middleware, "on_event": events.append}
            endpoints = [Endpoint(catalog, {"rig": rig}, clock, **hooks) for catalog in catalogs]
            urls = await stack.enter_async_context(serve_http(endpoints, 0, **options))
            clients = [await stack.enter_async_context(Client(url)) for url in urls]
            for client, endpoint in zip(clients, endpoints, strict=True):
                client.endpoint = endpoint
            return clients if len(clients) > 1 else clients[0]

        yield connect
        clock.advance(10**7)  # Ends the tasks that shutting down would wait for.


@pytest.fixture
async def host_of(rig, clock, events):
    """Serves a catalog in front of `rig`, and gives a host of that transport and revision."""
    asyncio.get_running_loop().set_default_executor(InlineExecutor())
    async with AsyncExitStack() as stack:

        async def host_of(catalog, *way, middleware=None, **options):
            hooks = {"middleware": middleware, "on_event": events.append}
            endpoint = Endpoint(catalog, {"rig": rig}, clock, **hooks)
            host = await stack.enter_async_context(hosted(endpoint, *way, **options))
            host.endpoint = endpoint
            return host

        yield host_of


@pytest.fixture
async def client(connect):
    return await connect(bench())
