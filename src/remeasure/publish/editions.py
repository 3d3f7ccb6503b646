"""Choose the run that speaks for each chapter."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from nbformat import NotebookNode

from remeasure.chapters import notebooks
from remeasure.chapters.chapter import Chapter
from remeasure.errors import BadInput
from remeasure.findings import claims, fingerprints, record, runs
from remeasure.findings.claims import Published
from remeasure.findings.record import Finding, Record, Summary
from remeasure.regression import history
from remeasure.regression.history import History


@dataclass(frozen=True)
class Edition:
    chapter: Chapter
    published: Published
    notebook: NotebookNode
    record: Record | None = None
    is_reference: bool = True
    fault: str | None = None  # Why a strict build fails, in words for the page.
    history: History = field(default_factory=History)

    @property
    def findings(self) -> list[Finding]:
        return self.record.findings if self.record else []

    @property
    def overrides(self) -> dict[str, Any]:
        if self.record is None:
            return {}
        defaults = self.chapter.defaults(self.record.profile)
        return {name: value for name, value in self.record.parameters.items() if value != defaults.get(name)}


def choose(chapter: Chapter, folder: Path | None, remark: Callable[[str], None]) -> Edition:
    """The newest finished local run that is neither `smoke` nor stale, else the reference."""
    published, fingerprint = claims.load(chapter), fingerprints.of(chapter)
    for run in runs.newest_first(folder, chapter.name) if folder else []:
        if not run.notebook.exists():  # It has been pruned.
            continue
        try:
            kept = run.read()
            if kept.outputs and kept.profile != "smoke" and kept.fingerprint == fingerprint:
                executed = notebooks.read(run.notebook)
                if notebooks.digest(executed) != kept.outputs:
                    raise BadInput(f"{run.notebook} has changed since it ran.")
                return Edition(chapter, published, notebooks.with_outputs(chapter, executed), kept, False)
        except BadInput as error:
            remark(f"Skipped a run: {error}")
    return _reference(chapter, published, fingerprint, remark)


def with_history(edition: Edition, folder: Path | None, baseline: Path, remark: Callable[[str], None]) -> Edition:
    shown = Summary.of(edition.record) if edition.record else None
    return replace(edition, history=history.read(edition.chapter.name, shown, folder, baseline, remark))


def _reference(chapter: Chapter, published: Published, fingerprint: str, remark: Callable[[str], None]) -> Edition:
    bare = notebooks.from_script(chapter)
    if not (chapter.reference_file.exists() and chapter.notebook.exists()):
        return Edition(chapter, published, bare, fault="This chapter has not been run yet, so it has no results.")
    try:
        kept, executed = record.read(chapter.reference_file), notebooks.read(chapter.notebook)
    except BadInput as error:
        remark(f"Skipped a reference run: {error}")
        fault = "The files of this chapter's reference run are damaged. Restore them from git, or run the chapter."
        return Edition(chapter, published, bare, fault=fault)
    if notebooks.digest(executed) != kept.outputs:
        fault = (
            f"The outputs saved in `notebooks/{chapter.name}.ipynb` are not those of the reference run, "
            "so they are left out. Restore that file from git, or run the chapter."
        )
        return Edition(chapter, published, bare, kept, fault=fault)
    if kept.fingerprint != fingerprint:
        fault = "This page is stale: the experiment has changed since the run that gave these results."
        return Edition(chapter, published, executed, kept, fault=fault)
    return Edition(chapter, published, notebooks.with_outputs(chapter, executed), kept)
