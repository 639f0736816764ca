"""Serves through the Python API, on asyncio's own loop: `embedded.py EXPOSURE ROUTER`."""

import asyncio
import sys
from pathlib import Path

from documents import ADDRESS
from peppy_stack import Deployment, Link, serve
from peppy_validate import Folders, check_deployment


async def main(exposure: str, router: str) -> None:
    [checked] = check_deployment([exposure], Folders([Path(exposure).parent]))
    links = {"load": Link(ADDRESS.instance_id, ADDRESS.core_node)}
    async with serve(Deployment([checked.catalog], links, connect=router, port=0)) as served:
        print(*served.urls, flush=True)
        await asyncio.Future()


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
