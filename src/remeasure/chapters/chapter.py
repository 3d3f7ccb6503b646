"""A chapter, read from its percent script. No notebook library is loaded, so that listing is instant."""

import ast
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from remeasure.book_paths import find_book
from remeasure.chapters.parameters import Parameter
from remeasure.errors import BadInput, unknown

PROFILES = ("smoke", "quick", "standard", "full")
_TOOLS = {"compare": "compare", "bisect": "bisect-releases"}  # A bisect.py would hide Python's own.


@dataclass(frozen=True)
class Chapter:
    name: str
    book: Path
    title: str
    main: bool
    is_command: bool  # A command's notebook: it has no claims, and is not in the book.
    parameters: dict[str, Parameter]
    profiles: dict[str, dict[str, Any]]  # How each differs from `quick`.
    code: tuple[str, ...]  # Every code cell but the parameters.
    reads: tuple[str, ...] = ()  # The book's files that shape its experiment, other than option files.
    varies: tuple[str, ...] = ()  # Server options that it decides by other means than an option or a session setting.
    on_running_servers: bool = False  # Whether it can work in one schema of a running server.
    local_only: bool = False  # Whether its servers must be plain processes, whatever the runtime.

    @property
    def script(self) -> Path:
        return self.book / "notebooks" / f"{_TOOLS.get(self.name, self.name)}.py"

    @property
    def notebook(self) -> Path:
        return self.script.with_suffix(".ipynb")

    @property
    def claims_file(self) -> Path:
        return self.book / "data/published" / f"{self.name}.toml"

    @property
    def reference_file(self) -> Path:
        return self.book / "data/reference" / f"{self.name}.json"

    def defaults(self, profile: str) -> dict[str, Any]:
        if profile not in PROFILES:
            raise unknown("profile", profile, PROFILES)
        return {**{name: p.default for name, p in self.parameters.items()}, **self.profiles.get(profile, {})}

    def values(self, profile: str, overrides: Mapping[str, object]) -> dict[str, Any]:
        """Every parameter's checked value."""
        values = {**self.defaults(profile), **overrides}
        for name in values:
            if name not in self.parameters:
                raise unknown("parameter", name, self.parameters)
        return {name: self.parameters[name].check(value) for name, value in values.items()}

    def servers(self, values: Mapping[str, Any]) -> list[str]:
        """Every server that these values name."""
        named = (value for name, value in values.items() if self.parameters[name].names_servers)
        return [typed for value in named for typed in (value if isinstance(value, list) else [value])]

    def shown(self, values: Mapping[str, Any]) -> dict[str, Any]:
        return {name: self.parameters[name].shown(value) for name, value in values.items()}


def names() -> list[str]:
    """In the order of the table of contents, and then those that are not in it."""
    book = find_book()
    found = sorted(path.stem for path in (book / "data/published").glob("*.toml"))
    contents = book / "_toc.yml"
    listed = (
        re.findall(r"file: *notebooks/([\w.-]+)", contents.read_text(encoding="utf-8")) if contents.exists() else []
    )
    return [name for name in dict.fromkeys(listed + found) if name in found]


def load_all() -> list[Chapter]:
    return [load(name) for name in names()]


def load(name: str) -> Chapter:
    if name not in (*names(), *_TOOLS):
        raise unknown("chapter", name, names())
    book = find_book()
    script = book / "notebooks" / f"{_TOOLS.get(name, name)}.py"
    try:
        header, *pieces = re.split(r"^# %%(.*)\n", script.read_text(encoding="utf-8-sig"), flags=re.M)
        cells = list(zip(pieces[::2], pieces[1::2], strict=True))
        metadata = yaml.safe_load("\n".join(line[2:] for line in header.splitlines() if line != "# ---"))
        ours = (metadata or {}).get("jupyter", {}).get("remeasure", {})
        declared = "".join(source for marker, source in cells if '"parameters"' in marker)
        parameters = _read_parameters(declared, ours)
    except (OSError, SyntaxError, ValueError, yaml.YAMLError) as error:
        raise BadInput(f"Cannot read the chapter {script}: {error}") from error
    title = re.search(r"^# # (.+)", "".join(source for _, source in cells), re.M)
    code = tuple(source for marker, source in cells if not re.search(r'\[markdown]|"parameters"', marker))
    return Chapter(
        name,
        book,
        title[1] if title else name,
        ours.get("main", False),
        name in _TOOLS,
        parameters,
        ours.get("profiles", {}),
        code,
        tuple(ours.get("reads", [])),
        tuple(ours.get("varies", [])),
        ours.get("on_running_servers", False),
        ours.get("local_only", False),
    )


def _read_parameters(cell: str, header: Mapping[str, Any]) -> dict[str, Parameter]:
    limits, files, addresses = header.get("limits", {}), header.get("files", []), header.get("addresses", [])
    lines = cell.splitlines()
    parameters = {}
    for node in ast.parse(cell).body:
        if not (isinstance(node, ast.Assign) and isinstance(node.targets[0], ast.Name)):
            raise ValueError(f"the parameters cell may only assign, but has: {ast.unparse(node)}")
        name, default = node.targets[0].id, ast.literal_eval(node.value)
        example = default[0] if isinstance(default, list) and default else default
        if not isinstance(example, bool | int | float | str):
            raise ValueError(f"{name} must start as a number, text, a truth value or a list of one of those")
        comment = lines[(node.end_lineno or 1) - 1].encode()[node.end_col_offset :].decode().strip(" #")
        bounds = (limits[name][0], limits[name][1]) if name in limits else None
        parameters[name] = Parameter(
            name, default, comment, bounds, name in files, name in addresses, name in header.get("folders", [])
        )
    return parameters
