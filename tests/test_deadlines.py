"""The deadlines of a service's requests, which share a timer."""

import asyncio
import weakref
from functools import partial

from peppy_wire._deadlines import Deadlines
from support.client import eventually
from support.loops import on_both_loops

pytestmark = on_both_loops


async def test_each_expires_once_unless_it_was_met_and_none_is_kept():
    deadlines, expired = Deadlines(asyncio.get_running_loop()), []
    seconds = {"far": 3600, "late": 0.1, "met": 0.01, "now": 0, "soon": 0.02, "again": 0.01}
    expiries = {name: partial(expired.append, name) for name in seconds}
    kept = weakref.WeakSet(expiries.values())
    for name in ("far", "late", "met", "now", "soon"):
        deadlines.add(expiries[name], seconds[name])
    deadlines.discard(expiries["met"])
    await eventually(lambda: "late" in expired)
    deadlines.discard(expiries["far"])
    deadlines.add(expiries["again"], seconds["again"])
    await eventually(lambda: "again" in expired)
    assert sorted(expired) == ["again", "late", "now", "soon"]
    expiries.clear()
    assert not kept
