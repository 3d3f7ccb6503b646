"""Whether a run still speaks for its chapter. Prose, comments and layout do not count."""

import ast
import contextlib
import hashlib
import tomllib
from pathlib import Path

from remeasure import text_files
from remeasure.chapters.chapter import Chapter
from remeasure.findings import claims
from remeasure.measure import METHOD
from remeasure.servers import names
from remeasure.servers.config import option_files


def of(chapter: Chapter) -> str:
    published = claims.load(chapter)
    standard = chapter.defaults("standard")
    mentioned = "".join([*chapter.code, repr(standard), "base.cnf"])
    files = [path for path in sorted((chapter.book / "env/options").glob("*.cnf")) if path.name in mentioned]
    parts = [
        METHOD,
        [_shape(cell) for cell in chapter.code],
        sorted(standard.items()),
        published.post.stand_ins,
        sorted((c.id, c.kind, c.published, c.threshold, *c.published_on.items()) for c in published.claims),
        [names.hash_options(list(option_files.read_file(path))) for path in files],
    ]
    parts += [_meaning(chapter.book / name) for name in chapter.reads]
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


def _meaning(path: Path) -> object:
    text = text_files.read(path, "chapter's file")
    if path.suffix == ".toml":
        with contextlib.suppress(tomllib.TOMLDecodeError):  # Whatever reads it will say where it is wrong.
            return tomllib.loads(text)
    return [line.strip() for line in text.splitlines() if line.strip() and not line.lstrip().startswith("#")]


def _shape(cell: str) -> object:
    try:
        return _tree(ast.parse(cell))
    except SyntaxError:
        return cell


def _tree(node: object) -> object:
    """Like `ast.dump`, but the same in every version of Python."""
    if isinstance(node, ast.Constant):
        return repr(node.value)
    if isinstance(node, ast.JoinedStr):  # Some versions pad an f-string with empty parts.
        return ["f", [tree for part in node.values if (tree := _tree(part)) != "''"]]
    if isinstance(node, list):
        return [_tree(item) for item in node]
    if isinstance(node, ast.AST):
        return [type(node).__name__, [(name, _tree(value)) for name, value in ast.iter_fields(node) if value]]
    return node
