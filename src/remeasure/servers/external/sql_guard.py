"""Which SQL stays inside one schema. It guards against accidents: only an account's privileges stop an attack."""

import re
from collections.abc import Collection

from remeasure.servers import sql_text

_OBJECTS = r"(?:TABLES?|INDEX|VIEW|FUNCTION|PROCEDURE|TRIGGER|SEQUENCE)"
_QUALITIES = (
    r"(?:\s+(?:OR\s+REPLACE|TEMPORARY|UNIQUE|FULLTEXT|SPATIAL|ALGORITHM\s*=\s*\w+|DEFINER\s*=\s*CURRENT_USER"
    r"|SQL\s+SECURITY\s+\w+))*"
)
_ALLOWED = re.compile(
    rf"""[(\s]*(?:$|(?: SELECT | WITH | TABLE | VALUES | DO | INSERT | REPLACE | UPDATE | DELETE | CALL | TRUNCATE | SET
    | (?:EXPLAIN|DESCRIBE)(?!\s+FOR\b) | BEGIN$ | START\s+TRANSACTION | COMMIT | ROLLBACK | (?:UN)?LOCK\s+TABLES?
    | SHOW\s+(?:(?:GLOBAL|SESSION)\s+)?(?:STATUS|VARIABLES|WARNINGS)
    | (?:ANALYZE|OPTIMIZE|CHECKSUM|RENAME)\s+TABLES? | (?:CREATE|ALTER|DROP){_QUALITIES}\s+{_OBJECTS} )\b)""",
    re.I | re.X,
)
_ANYWHERE = re.compile(
    r"""\b(?: INTO\s+(?:OUT|DUMP)FILE | (?: LOAD_FILE | GET_LOCK | sys_(?:exec|eval)
        | (?:group_replication|asynchronous_connection|keyring|audit_log|spider)_\w+ )\s*\( )""",
    re.I | re.X,
)
_IN_A_DEFINITION = re.compile(
    r"""\b(?: (?:DATA|INDEX)\s+DIRECTORY | TABLESPACE\b | SONAME\b | ENGINE\s*=\s*(?:\?|x\b)
    | ENGINE(?:\s*=\s*|\s+)(?:FEDERATED|CONNECT|SPIDER|S3|SPHINX|OQGRAPH|MRG_MyISAM|MERGE)\b )""",
    re.I | re.X,
)
_OWN_CHARACTER_SET = re.compile(r"ALTER\s+DATABASE\s+CHARACTER\s+SET\s+\w+(\s+COLLATE\s+\w+)?", re.I)
_OF_THE_SERVER = (
    r"(?:\bSET\s*|,\s*)(?:@@)?(?:GLOBAL|PERSIST(?:_ONLY)?)\b"
    r"|\bSET\s+(?:PASSWORD\b|(?:DEFAULT\s+)?ROLE\s+[^=\s]|RESOURCE\s+GROUP|STATEMENT\b)"
)
_IN_A_SETTING = re.compile(rf"{_OF_THE_SERVER}|\bsql_log_bin\b", re.I)
# A routine's body may hold any statement.
_IN_A_BODY = re.compile(
    rf"""{_OF_THE_SERVER} | \b(?: (?:PREPARE|EXECUTE|GRANT|REVOKE|KILL|SHUTDOWN|FLUSH|PURGE|(?:UN)?INSTALL)\b
    | RESET\s+\w | RESTART\s*; | XA\s+\w | BACKUP\s+(?:STAGE|LOCK) | LOCK\s+INSTANCE | CLONE\s+\w | sql_log_bin
    | (?:START|STOP|CHANGE)\s+(?:ALL|SLAVE|REPLICA|MASTER|REPLICATION|GROUP_REPLICATION)
    | (?:CREATE|ALTER|DROP|RENAME)\s+(?!{_OBJECTS}|TEMPORARY|UNIQUE|COLUMN) )""",
    re.I | re.X,
)
_QUALIFIER = re.compile(rf"(?<![\w$`@])({sql_text.NAME})\s*\.")


def objection(sql: str, others: Collection[str]) -> str | None:
    """Why it could reach outside its schema, if it could. `others` are the other schemas' names, in small letters."""
    text = sql_text.without_literals(sql)
    words = re.sub(r"`(?:[^`]|``)+`", "x", text) if "`" in text else text
    if _OWN_CHARACTER_SET.fullmatch(words):
        return None
    if re.match(r"USE\b|(CREATE|ALTER|DROP)\s+(OR\s+REPLACE\s+)?(DATABASE|SCHEMA)\b", words, re.I):
        return "it names a schema"
    if not _ALLOWED.match(words):
        return f"it is a {' '.join(words.upper().split(None, 2)[:2])[:40]} statement"
    for name in set(_QUALIFIER.findall(text)):
        if sql_text.unquoted(name).lower() in others:
            return f"it names the schema {sql_text.unquoted(name)}, or a table or alias that reads alike"
    found = _ANYWHERE.search(words)
    if re.match(r"(CREATE|ALTER)\b", words, re.I):
        found = found or _IN_A_DEFINITION.search(words)
    if re.match(r"SET\b", words, re.I):
        found = found or _IN_A_SETTING.search(words)
        if re.search(r"NO_BACKSLASH_ESCAPES", sql, re.I):
            return "it changes how strings are read"
    if re.match(rf"CREATE{_QUALITIES}\s+(FUNCTION|PROCEDURE|TRIGGER)\b", words, re.I):
        found = found or _IN_A_BODY.search(words, words.upper().index("CREATE") + 6)
    return f"it has {found[0].strip(' ,(').upper()}" if found else None
