"""What a region has found, and what it has left unchecked."""

from __future__ import annotations

import json
import re
from dataclasses import dataclass, field
from typing import Iterable, Literal, Sequence, overload

from .command import Error
from .reports import Json, as_text


@dataclass(frozen=True)
class Location:
    file: str
    line: int
    function: str | None


@dataclass(frozen=True)
class Finding:
    """One mistake. `str` gives it as the command prints it."""

    rule: str
    severity: Literal["error", "warning", "note"]
    message: str
    count: int  # Within the region.
    kernel: str | None
    location: Location | None  # Of the call.
    gpu_location: Location | None  # In the kernel.
    fix: str | None
    json: Json = field(repr=False, compare=False)  # All fields, as docs/report.md describes them.

    def __str__(self) -> str:
        return as_text([self.json])


@dataclass(frozen=True)
class Gap:
    """Something that was not checked."""

    cause: str
    reason: str
    remedy: str | None = None
    kernel: str | None = None
    only_races: bool = False  # The kernel's bounds were checked.

    def __str__(self) -> str:
        lead = "races may be missed" if self.only_races else "not checked"
        return f"{lead}: {self.kernel + ': ' if self.kernel else ''}{self.reason}. {self.remedy or ''}".rstrip()


NO_OWN_KERNEL = Gap(
    "no-own-kernel", "no kernel of your own was launched", "If yours are installed, claim them with --own PATTERN."
)
GRAPH_REPLAY = Gap(
    "graph-replay",
    "a graph was replayed, and its kernels are checked only when it is captured",
    "Launch them without a graph.",
)


class Findings(Sequence[Finding]):
    """The findings of a region, without those that are suppressed. They can be read once the region has ended."""

    def __init__(self) -> None:
        self._reports: Sequence[Json] | None = None
        self._all: list[Finding] = []
        self._open: list[Finding] = []

    def _complete(self, reports: Sequence[Json]) -> None:
        self._reports = reports
        self._all = [_finding(each) for each in _folded(each for report in reports for each in findings_in(report))]
        self._open = [each for each in self._all if "suppressed_for" not in each.json]

    def _ended(self) -> Sequence[Json]:
        if self._reports is None:
            raise Error("the findings are not known yet: read them after the `with` block")
        return self._reports

    def __len__(self) -> int:
        self._ended()
        return len(self._open)

    @overload
    def __getitem__(self, index: int) -> Finding: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[Finding]: ...
    def __getitem__(self, index: int | slice) -> Finding | Sequence[Finding]:
        self._ended()
        return self._open[index]

    @property
    def errors(self) -> list[Finding]:
        return [each for each in self if each.severity == "error"]

    @property
    def suppressed(self) -> list[Finding]:
        self._ended()
        return [each for each in self._all if "suppressed_for" in each.json]

    @property
    def launches(self) -> int:
        """Those of any kernel, also if CUDA refused them."""
        return sum(report["summary"].get("launches", 0) for report in self._ended())

    @property
    def gaps(self) -> list[Gap]:
        reports = self._ended()
        coverage = [entry for report in reports for entry in report.get("coverage", [])]
        gaps = [gap for entry in coverage for gap in _gaps_of(entry)]
        gaps += [_blind_spot(text) for report in reports for text in report["summary"].get("blind_spots", [])]
        if any(report["summary"].get("graph_replays") for report in reports):
            gaps.append(GRAPH_REPLAY)
        elif not coverage and not self.errors:
            gaps.append(NO_OWN_KERNEL)
        return list(dict.fromkeys(gaps))

    @property
    def passed(self) -> bool:
        """Whether there is no error, and no gap but in the search for races."""
        return not self.errors and all(gap.only_races for gap in self.gaps)

    def __str__(self) -> str:
        parts = [as_text([each.json for each in self]), "\n".join(map(str, self.gaps))]
        return "\n\n".join(filter(None, parts)) or "no findings"

    def __repr__(self) -> str:
        if self._reports is None:
            return "<Findings of a region that has not ended>"
        return f"<Findings {[each.rule for each in self]}, gaps {[each.cause for each in self.gaps]}>"


def dropped(severity: str, count: int, message: str = "this finding could not be recorded") -> Json:
    return {"rule": "dropped", "severity": severity, "count": count, "message": message}


def findings_in(report: Json) -> list[Json]:
    """With the suppressed ones, and with one of each severity for those that there was no room for."""
    counts = {severity: report["summary"].get(f"dropped_{severity}s") for severity in ("error", "warning")}
    lost = [dropped(severity, count) for severity, count in counts.items() if count]
    return [*report.get("findings", []), *report.get("suppressed", []), *lost]


def identity(finding: Json) -> str:
    """What stays the same when a finding is repeated: a report folds by these, and by its numbers or its callers."""
    fields = ("rule", "severity", "kernel", "library", "location", "python", "value", "limit", "cuda_error", "stack")
    return json.dumps([finding.get(name) for name in fields] + [finding.get("also_on") and finding["device"]])


def _folded(findings: Iterable[Json]) -> Iterable[Json]:
    folded: dict[str, Json] = {}
    for finding in findings:
        folded.setdefault(identity(finding), {**finding, "count": 0})["count"] += finding["count"]
    return folded.values()


def _location(frame: Json | None) -> Location | None:
    return Location(frame["file"], frame["line"], frame.get("function")) if frame and "line" in frame else None


def _finding(fields: Json) -> Finding:
    return Finding(
        rule=fields["rule"],
        severity=fields["severity"],
        message=fields["message"],
        count=fields["count"],
        kernel=fields.get("kernel"),
        location=_location(fields.get("location")) or _location(fields.get("python")),
        gpu_location=_location(fields.get("witness", {}).get("location")),
        fix=fields.get("fix", {}).get("text"),
        json=fields,
    )


def _blind_spot(text: str) -> Gap:
    return Gap("blind-spot", text, only_races=bool(re.search(r"\braces? (there|with)\b.* not checked$", text)))


def _gaps_of(entry: Json) -> list[Gap]:
    """A gap in the bounds stands for one in the races too."""
    for name in ("bounds", "races"):
        gap = entry.get(name, entry)
        if "cause" in gap:
            return [Gap(gap["cause"], gap["reason"], gap.get("remedy"), entry["kernel"], name == "races")]
    return []
