"""The record of what made some results, and whether a run may carry on from them."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from typing import Any, NotRequired, TypedDict, cast

from misspec import __version__
from misspec.errors import InputError
from misspec.io.tables.locations import InputFile
from misspec.periods.priors.prior import SHIPPED
from misspec.survey.schema import SCHEMA_VERSION

_FILES_NAMED = 20


class Release(TypedDict):
    """A version of misspec, and how many consecutive rows it made."""

    misspec: str
    rows: int


class RunRecord(TypedDict):
    """`made_by` covers the finished rows, in order. The last three come with finished results.

    `bytes` is the size of a CSV or JSON file, which unlike Parquet does not show if it is cut.
    """

    schema_version: int
    misspec: str
    inputs: dict[str, object]
    settings: dict[str, object]
    made_by: list[Release]
    notes: NotRequired[list[str]]
    summary: NotRequired[str]
    bytes: NotRequired[int]


def make_record(files: Sequence[InputFile], settings: Mapping[str, object]) -> RunRecord:
    """Saved work is recognised by this digest, so it must stay the same in every release."""
    digest = hashlib.sha256()
    for file in files:
        digest.update(ascii(file.fingerprint()).encode())
    names = [file.name for file in files[:_FILES_NAMED]]
    return RunRecord(
        schema_version=SCHEMA_VERSION,
        misspec=__version__,
        inputs={"count": len(files), "first": names, "digest": digest.hexdigest()},
        settings=_as_stored(settings),
        made_by=[],
    )


def parse_record(text: bytes) -> RunRecord | None:
    """None if misspec did not write the text."""
    try:
        record = json.loads(text)
    except ValueError:
        return None
    ours = isinstance(record, dict) and {"misspec", "settings", "inputs"} <= record.keys()
    return upgraded_record(record) if ours else None


def upgraded_record(stored: dict[str, Any]) -> RunRecord:
    """With what version 1 lacked, in its own order: a file of settings is known by its opening."""
    return cast(RunRecord, stored | {"made_by": stored.get("made_by", [])})


def with_rows(record: RunRecord, total: int) -> list[Release]:
    """Who made `total` rows, if the record's own version made all that it does not yet cover."""
    own = total - sum(release["rows"] for release in record["made_by"])
    return record["made_by"] + [Release(misspec=record["misspec"], rows=own)] * (own > 0)


def changes_since(earlier: RunRecord, now: RunRecord, defaults: Mapping[str, object]) -> list[str]:
    """How the job differs. A setting that an earlier release lacked had its default there."""
    before, after = _as_stored(defaults) | earlier["settings"], dict(now["settings"])
    if earlier["misspec"] != now["misspec"]:
        for settings in before, after:  # A shipped prior is part of its release.
            if (name := str(settings["prior"]).rpartition(" ")[0]) in SHIPPED:
                settings["prior"] = name
    changes = [f"{name} was {before[name]!r}" for name in after if before[name] != after[name]]
    return changes + ["the input files have changed"] * (earlier["inputs"] != now["inputs"])


def different_run(what: str, changes: Sequence[str]) -> InputError:
    return InputError(
        f"{what} is from a different run ({'; '.join(changes)}): "
        "choose another output, or start afresh with --overwrite"
    )


def _as_stored(settings: Mapping[str, object]) -> dict[str, object]:
    return dict(json.loads(json.dumps(settings, default=int)))
