"""Resolves the contracts that one exposure or one node names."""

from peppy_schema import ContractDraft, Finding, InvalidDocument, Pointer, Review, Violation

from ._pins import holds_to_pin
from ._places import Unresolved
from ._resolver import Resolver


class ContractReferences:
    """A wrong reference goes to the review, and what is wrong in a contract to `violations`."""

    def __init__(self, review: Review, resolver: Resolver) -> None:
        self._review, self._resolver = review, resolver
        self._broken: dict[str, tuple[Violation, ...]] = {}

    @property
    def violations(self) -> list[Violation]:
        return [violation for violations in self._broken.values() for violation in violations]

    def resolve(
        self, subject: str, at: Pointer, identity: str, pin: str | None
    ) -> ContractDraft | None:
        """The contract, if it is the one whose members the author saw."""
        try:
            draft = self._resolver.draft(identity)
        except Unresolved as error:
            self._review.add([Finding("contract-unresolved", at, str(error), error.hint)])
            return None
        except InvalidDocument as error:
            self._broken[identity] = error.violations
            return None
        self._broken[identity] = draft.violations
        pins = f"{subject} pins contract `{identity}`"
        return draft if holds_to_pin(self._review, pins, at, pin, draft.contract.document) else None
