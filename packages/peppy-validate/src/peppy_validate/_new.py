"""Writes a first exposure for contracts: one that shows their topics, and can change nothing."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from peppy_mapping import portable
from peppy_schema import (
    MAX_DOCUMENT_BYTES,
    Contract,
    ContractDraft,
    InvalidDocument,
    Violation,
    is_name,
    read_document,
)

from ._check import Checked, is_identity, unparsed
from ._members import members_of, why_unselectable
from ._new_entries import policy_lines, quoted, remark
from ._places import Unresolved
from ._resolver import Resolver

# With room for a number, within the 64 characters that every host takes.
_MAX_NAME = 56

_HEADER = (
    "A draft. Clients can read each topic below, so remove those that are private. Services and "
    "actions are commented out: to offer one, remove the two slashes before each of its lines. "
    "Then review each description, which is what a model reads, and each limit, and run "
    "`peppy mcp check` on this file."
)

_PLAIN_DESCRIPTIONS = {
    "topic": "The latest {member} message of {target}.",
    "service": "Call {member} on {target}.",
    "action": "Run {member} on {target}.",
}


@dataclass(frozen=True, slots=True)
class NewExposure:
    text: str
    """The document. Empty if a contract has an error."""
    contracts: tuple[Checked, ...]
    notes: tuple[str, ...] = ()
    """What is left out or commented out whole, and why."""
    ok: bool = False
    """Whether `text` passes the check as it is."""


def new_exposure(
    contracts: Iterable[str | os.PathLike[str]], resolver: Resolver, name: str | None = None
) -> NewExposure:
    """With one target for each contract, given as a file or a `name:tag`.

    `name` is that of the exposure. Raises `ValueError` if it is not a legal one.
    """
    if name is not None and not is_name(name):
        raise ValueError(f"{name!r} is not a name of ASCII letters, digits, `_` and `-`")
    seen: dict[str, Contract] = {}
    loaded = [_load(os.fspath(reference), resolver, seen) for reference in contracts]
    results = tuple(checked for checked, _ in loaded)
    if not all(checked.ok for checked in results):
        return NewExposure("", results)
    writer = _Writer()
    for _, draft in loaded:
        assert draft
        writer.add(draft)
    first_two = list(dict.fromkeys(contract.name for contract in seen.values()))[:2]
    text = writer.text(name or "_and_".join(first_two) or "robot")
    fits = len(text.encode()) <= MAX_DOCUMENT_BYTES
    if not fits:
        writer.notes.append("the draft is larger than the limit of 4 MiB; remove some of it")
    if not writer.selects:
        writer.notes.append("no target is left, so the draft does not pass the check as it is")
    return NewExposure(text, results, tuple(writer.notes), fits and writer.selects)


def _load(
    reference: str, resolver: Resolver, seen: dict[str, Contract]
) -> tuple[Checked, ContractDraft | None]:
    try:
        if is_identity(reference):
            draft = resolver.draft("".join(reference.split()))
        else:
            draft = resolver.draft_of(read_document(reference))
        contract = draft.finished()
    except Unresolved as error:
        violation = Violation("contract-unresolved", str(error), reference, hint=error.hint)
        return Checked(reference, None, (violation,), kind="contract"), None
    except InvalidDocument as error:
        return unparsed(error, "contract"), None
    document, first = contract.document, seen.setdefault(contract.identity, contract).document
    violations = []
    if first.content != document.content:
        message = f"contract `{contract.identity}` is also {first.path}, which has other bytes"
        violations.append(document.violation("identity-claimed-twice", ("manifest",), message))
    return Checked(document.path, contract.identity, tuple(violations), kind="contract"), draft


class _Names:
    """Hands out names that differ, also with `_` for `.`."""

    def __init__(self) -> None:
        self._taken: set[str] = set()
        self._tries: Counter[str] = Counter()

    def claim(self, wanted: str) -> str:
        name = wanted
        while portable(name) in self._taken:
            self._tries[wanted] += 1
            name = f"{wanted}_{self._tries[wanted] + 1}"
        self._taken.add(portable(name))
        return name


class _Writer:
    def __init__(self) -> None:
        self.notes: list[str] = []
        self.selects = False
        self._targets: list[str] = []
        self._instructions: dict[str, str] = {}
        self._target_names, self._public_names = _Names(), _Names()

    def add(self, draft: ContractDraft) -> None:
        contract = draft.contract
        target = self._target_names.claim(contract.name)
        sections = {k: list(self._entries(draft, target, k)) for k in members_of(contract)}
        if not any(sections.values()):
            self.notes.append(f"contract `{contract.identity}` is left out: it offers no member")
            return
        live, about = bool(sections["topic"]), _prose(contract.document.value["manifest"])
        lines = _block(
            "contract: {",
            f"name: {quoted(contract.name)},",
            f"tag: {quoted(contract.tag)},",
            f'sha256: "{contract.document.sha256}",',
        )
        for kind, entries in sections.items():
            if entries:
                off = live and kind != "topic"
                lines += _block(f"{kind}s: [", *(_commented(entries) if off else entries))
        key = target if re.fullmatch(r"[A-Za-z_]\w*", target) else quoted(target)
        lines = _block(f"{key}: {{", *lines)
        if live:
            self.selects = True
            self._targets += lines
            if about:
                self._instructions.setdefault(about, f"{target}: {about}")
        else:
            self.notes.append(f"target `{target}` has no topic to select, so it is commented out")
            # A model is not told of what it cannot reach.
            self._targets += remark(f"For `instructions`: {quoted(about)}") if about else []
            self._targets += _commented(lines)

    def text(self, name: str) -> str:
        words = re.sub("[_-]+", " ", name).strip() or "robot"
        server = [f"title: {quoted(words[0].upper() + words[1:])},"]
        if instructions := "\n\n".join(self._instructions.values()):
            server.append(f"instructions: {quoted(instructions)},")
        body = [
            'peppy_schema: "mcp_exposure/v1",',
            f'manifest: {{ name: {quoted(name)}, tag: "v1" }},',
            *_block("server: {", *server),
            *remark("A target is a role, which a launcher or `--link` fills with an instance."),
            *_block("targets: {", *self._targets),
        ]
        return "\n".join([*remark(_HEADER), *_block("{", *body)]).removesuffix(",") + "\n"

    def _entries(self, draft: ContractDraft, target: str, kind: str) -> Iterator[str]:
        contract = draft.contract
        for written in contract.document.value["interfaces"].get(f"{kind}s", ()):
            member = written["name"]
            if reason := why_unselectable(draft, kind, member):
                self.notes.append(
                    f"{kind} `{member}` of `{contract.identity}` is left out: {reason}"
                )
                continue
            plain = _PLAIN_DESCRIPTIONS[kind].format(member=member, target=target)
            wanted = f"{target[: _MAX_NAME // 2]}.{re.sub('[^A-Za-z0-9_-]+', '_', member)}"
            name = self._public_names.claim(wanted[:_MAX_NAME])
            yield from _block(
                "{",
                f"member: {quoted(member)},",
                f"{'resource' if kind == 'topic' else 'tool'}: {quoted(name)},",
                f"description: {quoted(_prose(written) or plain)},",
                *policy_lines(members_of(contract)[kind][member], contract.name),
            )


def _prose(written: dict[str, Any]) -> str:
    """A `description`, which may be a list of paragraphs."""
    description = written.get("description", "")
    return ("\n\n".join(description) if isinstance(description, list) else description).strip()


def _block(opening: str, *lines: str) -> list[str]:
    return [opening, *(f"  {line}" for line in lines), "]," if opening.endswith("[") else "},"]


def _commented(lines: list[str]) -> list[str]:
    return [f"// {line}" for line in lines]
