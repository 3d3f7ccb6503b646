"""What can be told from a statement's text, without parsing it."""

import re
from dataclasses import dataclass

_TOKENS = re.compile(
    r"""'(?:[^'\\]++|\\.|'')*+' | "(?:[^"\\]++|\\.|"")*+" | `(?:[^`]++|``)*+`
    | /\*M?!\d* | /\*.*?\*/ | \*/(?!\*) | (?:\#|--(?=\s))[^\n]*""",
    re.S | re.X,
)
_NUMBER = re.compile(r"(?<![\w$`])(?:0x[\da-f]+|\d*\.?\d+(?:e[-+]?\d+)?)(?![\w$`])")
_VALUE = r"(?:-|_\w+ ?|[xbn])?\?|null|true|false"
_LIST = re.compile(rf"\((?:{_VALUE})(?:,(?:{_VALUE}))*+\)")
_OF_THE_SERVER = re.compile(
    r"@@|\b(VERSION|DATABASE|SCHEMA|(CURRENT_)?USER)\s*\(|\b((information|performance)_schema|mysql|sys)\s*\.", re.I
)
NAME = r"`(?:[^`]|``)+`|[\w$]+"


def without_literals(sql: str) -> str:
    """Strings become `?`, and comments go. What a version comment holds stays, as a server may run it."""

    def replace(token: re.Match[str]) -> str:
        if token[0][0] == '"' and sql[token.end() : token.end() + 9].lstrip().startswith("."):  # Under ANSI_QUOTES.
            return f"`{token[0][1:-1]}`"
        return token[0] if token[0][0] == "`" else "?" if token[0][0] in "'\"" else " "

    return _TOKENS.sub(replace, sql).strip()


def verb(sql: str) -> str:
    """Its first word, in capitals."""
    found = re.match(r"[(\s]*(\w+)", without_literals(sql[:4096]))
    return found[1].upper() if found else ""


def fingerprint(sql: str) -> str:
    """Alike for statements that differ only in their values, the length of their lists, case and layout."""
    text = _NUMBER.sub("?", without_literals(sql).lower()).replace("`", "")
    text = re.sub(r" ?([^\w ?$]) ?", r"\1", " ".join(text.split())).replace("=-?", "=?")
    return re.sub(r"(\(\?\))(?:,\(\?\))++", r"\1", _LIST.sub("(?)", text))


def unquoted(name: str) -> str:
    return name[1:-1].replace("``", "`") if name.startswith("`") else name


def asks_about_the_server(sql: str) -> bool:
    return _OF_THE_SERVER.search(without_literals(sql).replace("`", "")) is not None


@dataclass(frozen=True)
class OrderAndLimit:
    """The outermost ORDER BY and LIMIT."""

    keys: tuple[str | None, ...]  # A column's name or number for each, or None for an expression.
    limit: int | None
    has_offset: bool
    is_one_row: bool  # With no FROM, or an aggregate with no GROUP BY, a LIMIT has nothing to choose from.
    concatenates: bool  # Whether it joins values in an order that it leaves open.


def order_and_limit(sql: str) -> OrderAndLimit:
    text, nested = without_literals(sql), 1
    concatenates = re.search(r"\b(?:GROUP_CONCAT|JSON_ARRAYAGG)\s*\((?![^)]*\bORDER\s+BY)", text, re.I)
    while nested:
        text, nested = re.subn(r"\([^()]*\)", "{}", text)
    limit = re.search(r"\bLIMIT\s+(\d+)(?:\s*,\s*(\d+)|\s+(OFFSET))?", text, re.I)
    order = re.search(r"\bORDER\s+BY\b(.*?)(?:\b(?:LIMIT|FOR|LOCK|INTO)\b|$)", text, re.I | re.S)
    return OrderAndLimit(
        tuple(_column(key, text) for key in (order[1].split(",") if order else ())),
        int(limit[2] or limit[1]) if limit else None,
        bool(limit and (limit[2] or limit[3])),
        not re.search(r"\b(?:GROUP\s+BY|UNION|OVER)\b", text, re.I)
        and bool(re.search(r"\b(?:COUNT|SUM|MIN|MAX|AVG)\s*\{\}", text, re.I) or not re.search(r"(?i)\bFROM\b", text)),
        bool(concatenates),
    )


def _column(key: str, text: str) -> str | None:
    """In a join, `b.id` is not the result's `id` unless it was selected from `b`."""
    found = re.fullmatch(rf"\s*((?:(?:{NAME})\.)*)({NAME})(?:\s+(?:ASC|DESC))?\s*", key, re.I)
    if found is None:
        return None
    selected, tables, *_ = [*re.split(r"\b(?:FROM|WHERE|GROUP|ORDER)\b", text, flags=re.I), ""]
    if found[1] and re.search(r",|JOIN\b", tables, re.I):
        wanted = rf"(?<![\w$]){re.escape(found[1])}(\*|{re.escape(found[2])})\s*(,|$)"
        if not re.search(wanted, selected, re.I):
            return None
    return unquoted(found[2])
