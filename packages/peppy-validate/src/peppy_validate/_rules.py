"""The id of every rule, and what it demands. An id never changes its meaning."""

from types import MappingProxyType

RULES = MappingProxyType(
    {
        # Any document
        "unreadable": "A file can be opened, and a folder searched.",
        "encoding": "A file is UTF-8, with or without a byte-order mark.",
        "document-too-large": "A file has at most 4 MiB.",
        "document-too-deep": "Objects and lists nest at most 32 deep.",
        "syntax": "A file is JSON5.",
        "repeated-key": "No key is written twice in one object.",
        "not-finite": "No number is `NaN` or an infinity.",
        "wrong-schema": "`peppy_schema` names the kind of document that is expected.",
        "unknown-key": "Every key is one that its place allows.",
        "missing-key": "Every required key is present.",
        "invalid-value": "Every value has the type, form and range that its key allows.",
        "too-many-violations": "The check of one document stops after 1,000 violations.",
        # Contracts
        "member-declared-twice": "No two members of one kind have the same name.",
        "optional-scalar": "A number or `bool` is not `$optional`.",
        "optional-nested": "Only a top-level field is `$optional`.",
        "array-of-arrays": "`$items` is not an array.",
        "description-on-items": "`$items` has no `$description`.",
        "enum-not-string": "Only a `string` has `$enum`.",
        "too-many-fields": "An object has at most 65,535 fields.",
        # Exposures
        "not-supported": "An exposure uses none of `robots`, `argument` and `daemon`.",
        "no-targets": "An exposure has a target.",
        "empty-target": "A target selects a member.",
        "member-selected-twice": "A target selects each member at most once.",
        "public-name-claimed-twice": "No two resources or tools of an exposure have the same name.",
        "quality-on-raw": "Only a `jpeg` representation has a `quality`.",
        "on-oversize-without-limit": "`on_oversize` comes with `max_result_bytes`.",
        "downscale-without-jpeg": "`downscale` comes with a `jpeg` representation.",
        "restrict-without-bound": "A `restrict` entry has `min`, `max` or both.",
        "restrict-min-above-max": "`min` is not above `max`.",
        # Exposures against their contracts
        "contract-unresolved": "Exactly one contract has the `name:tag` that a target names.",
        "pin-mismatch": "`sha256` is the hash of the resolved contract's exact bytes.",
        "unknown-member": "The contract declares each selected member.",
        "wrong-member-kind": "A member is selected in the section of its own kind.",
        "unaddressable-member": "A selected member's name and its contract's fit in a Zenoh key.",
        "unconvertible-format": "Each message of a selected member converts to a JSON Schema.",
        "representation-without-format": "A topic with a `representation` has a message format.",
        "image-field-missing": "Each image role names a top-level field of the message.",
        "image-field-optional": "No image role names an `$optional` field.",
        "image-field-type": "Each image role names a field of the type that the role needs.",
        "size-policy-missing": "A topic with no static maximum size has a size policy.",
        "size-policy-unneeded": "A topic with a static maximum size has no `on_oversize`.",
        "size-limit-too-small": "`max_result_bytes` is not below the static maximum size.",
        "restrict-unknown-field": "`restrict` names top-level fields of the request.",
        "restrict-not-numeric": "`restrict` names only numbers.",
        "restrict-64-bit": "`restrict` names no `u64` or `i64`.",
        "restrict-bound": "A bound on an integer is an integer in the range of its type.",
        # Exposures that are served together
        "exposure-unresolved": "Exactly one exposure has the `name:tag` that was asked for.",
        "exposure-listed-twice": "An exposure is listed once.",
        "target-clash": "Targets with one name have one contract.",
        # Folders and repositories
        "nothing-to-check": "The given paths hold an exposure or a contract.",
        "not-checked": "A file given to `peppy mcp check` is an exposure, a contract or an index.",
        "unknown-schema": "A file that looks like a Peppy document has a known `peppy_schema`.",
        "identity-claimed-twice": "No two files of one kind have the same identity.",
        "file-name": "A path is UTF-8 with no backslash, and a launcher's file has a legal name.",
        "link-leaves-repository": "A document is not a link to a file outside its repository.",
        "index-absent": "A repository has a `peppy_repository.json5`.",
        "index-unlisted": "The index lists every document.",
        "index-missing": "Every file that the index lists exists.",
        "index-moved": "The index lists each document at its present path.",
        "index-mismatch": "Every file that the index lists holds what it is listed as.",
    }
)
