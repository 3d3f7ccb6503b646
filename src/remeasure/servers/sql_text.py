"""Facts about a SQL statement that regular expressions can find in its text, without a parser."""

import re
from dataclasses import dataclass

_QUOTED_OR_COMMENT = re.compile(
    r"""'(?:[^'\\]++|\\.|'')*+' | "(?:[^"\\]++|\\.|"")*+" | `(?:[^`]++|``)*+`
    | /\*M?!\d* | /\*.*?\*/ | \*/(?!\*) | (?:\#|--(?=\s))[^\n]*""",
    re.S | re.X,
)
_NUMBER = re.compile(r"(?<![\w$`])(?:0x[\da-f]+|\d*\.?\d+(?:e[-+]?\d+)?)(?![\w$`])")
_VALUE = r"(?:-|_\w+ ?|[xbn])?\?|null|true|false"
_VALUE_LIST = re.compile(rf"\((?:{_VALUE})(?:,(?:{_VALUE}))*+\)")
_SERVER_INFORMATION = re.compile(
    r"@@|\b(VERSION|DATABASE|SCHEMA|(CURRENT_)?USER)\s*\(|\b((information|performance)_schema|mysql|sys)\s*\.", re.I
)
IDENTIFIER = r"`(?:[^`]|``)+`|[\w$]+"  # The pattern of an identifier, with or without backticks.


def without_literals(sql: str) -> str:
    """Return the statement with each string literal replaced by `?`, and with comments removed.

    The contents of a version comment, `/*!…*/`, are kept, because a server may execute them.
    """

    def replace(token: re.Match[str]) -> str:
        opening = token[0][0]
        # Double-quoted text before a dot can only be an identifier, as under ANSI_QUOTES.
        if opening == '"' and sql[token.end() : token.end() + 9].lstrip().startswith("."):
            return f"`{token[0][1:-1]}`"
        if opening == "`":
            return token[0]
        return "?" if opening in "'\"" else " "

    return _QUOTED_OR_COMMENT.sub(replace, sql).strip()


def verb(sql: str) -> str:
    """Return the statement's first keyword in upper case, or an empty string if it has none."""
    match = re.match(r"[(\s]*(\w+)", without_literals(sql[:4096]))
    return match[1].upper() if match else ""


def fingerprint(sql: str) -> str:
    """Return the query fingerprint of a statement.

    Statements share a fingerprint if they differ only in literal values, the length of value lists, case and layout.
    """
    text = _NUMBER.sub("?", without_literals(sql).lower()).replace("`", "")
    text = re.sub(r" ?([^\w ?$]) ?", r"\1", " ".join(text.split())).replace("=-?", "=?")
    return re.sub(r"(\(\?\))(?:,\(\?\))++", r"\1", _VALUE_LIST.sub("(?)", text))


def unquoted(name: str) -> str:
    """Return an identifier without its backticks."""
    return name[1:-1].replace("``", "`") if name.startswith("`") else name


def asks_about_the_server(sql: str) -> bool:
    """Return whether the statement reads a system variable, a system schema, or VERSION(), DATABASE() or USER()."""
    return _SERVER_INFORMATION.search(without_literals(sql).replace("`", "")) is not None


@dataclass(frozen=True)
class OrderAndLimit:
    """A statement's outermost ORDER BY and LIMIT, and other facts that say how far its result is deterministic."""

    keys: tuple[str | None, ...]  # For each ORDER BY key, the column's name or number, or None for an expression.
    limit: int | None
    has_offset: bool
    is_one_row: bool  # True with no FROM, or an aggregate with no GROUP BY. A LIMIT then has no rows to choose among.
    concatenates: bool  # Whether the statement has a GROUP_CONCAT or JSON_ARRAYAGG with no ORDER BY of its own.


def order_and_limit(sql: str) -> OrderAndLimit:
    """Find a statement's outermost ORDER BY and LIMIT, ignoring any inside parentheses."""
    text = without_literals(sql)
    concatenates = re.search(r"\b(?:GROUP_CONCAT|JSON_ARRAYAGG)\s*\((?![^)]*\bORDER\s+BY)", text, re.I)
    while True:  # Collapse parentheses from the inside out, so that only the outermost clauses remain.
        text, replaced = re.subn(r"\([^()]*\)", "{}", text)
        if not replaced:
            break
    limit = re.search(r"\bLIMIT\s+(\d+)(?:\s*,\s*(\d+)|\s+(OFFSET))?", text, re.I)
    order = re.search(r"\bORDER\s+BY\b(.*?)(?:\b(?:LIMIT|FOR|LOCK|INTO)\b|$)", text, re.I | re.S)
    may_have_many_rows = re.search(r"\b(?:GROUP\s+BY|UNION|OVER)\b", text, re.I)
    has_aggregate = re.search(r"\b(?:COUNT|SUM|MIN|MAX|AVG)\s*\{\}", text, re.I)
    has_from = re.search(r"(?i)\bFROM\b", text)
    return OrderAndLimit(
        keys=tuple(_sort_column(key, text) for key in (order[1].split(",") if order else ())),
        limit=int(limit[2] or limit[1]) if limit else None,
        has_offset=bool(limit and (limit[2] or limit[3])),
        is_one_row=not may_have_many_rows and bool(has_aggregate or not has_from),
        concatenates=bool(concatenates),
    )


def _sort_column(key: str, text: str) -> str | None:
    """Return the name or number of the result column that an ORDER BY key refers to, or None if that is unclear.

    In a join, `b.id` is the result's `id` column only if that column was selected from `b`.
    """
    match = re.fullmatch(rf"\s*((?:(?:{IDENTIFIER})\.)*)({IDENTIFIER})(?:\s+(?:ASC|DESC))?\s*", key, re.I)
    if match is None:
        return None
    select_list, tables, *_ = [*re.split(r"\b(?:FROM|WHERE|GROUP|ORDER)\b", text, flags=re.I), ""]
    if match[1] and re.search(r",|JOIN\b", tables, re.I):
        pattern = rf"(?<![\w$]){re.escape(match[1])}(\*|{re.escape(match[2])})\s*(,|$)"
        if not re.search(pattern, select_list, re.I):
            return None
    return unquoted(match[2])
