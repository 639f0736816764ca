"""Orders instances so that each starts after those that it links to."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from graphlib import CycleError, TopologicalSorter

Needs = Mapping[str, Collection[str]]
"""The instances that each one links to. Every one of them is a key too."""


def waves(needs: Needs) -> list[list[str]]:
    """Each instance in the wave after the last that it needs, but for those behind a circle."""
    order = {name: index for index, name in enumerate(needs)}
    sorter = TopologicalSorter(needs)
    with suppress(CycleError):
        sorter.prepare()
    found = []
    while ready := sorter.get_ready():
        found.append(sorted(ready, key=order.__getitem__))
        sorter.done(*ready)
    return found


def circles(needs: Needs, started: Collection[str]) -> Iterator[list[str]]:
    """Circles that share no instance, each with its first instance again at its end."""
    walked = set(started)
    for name in needs:
        path = []
        while name not in walked:
            walked.add(name)
            path.append(name)
            # One that could not start waits for another that could not.
            name = next(other for other in needs[name] if other not in started)
        if name in path:
            yield [*path[path.index(name) :], name]
