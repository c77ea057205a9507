"""What the text of a log message tells: its level, its trace and its template."""

from inquest.probes.redact import literal

LEVELS = {
    "FATAL": "FATAL CRITICAL CRIT CRT PANIC DPANIC EMERG EMERGENCY ALERT FTL F 0 1 2 60",
    "ERROR": "ERROR ERR EROR ERRO SEVERE FAIL E 3 50",
    "WARN": "WARN WARNING WRN W 4 40",
    "INFO": "INFO INF INFORMATION INFORMATIONAL NOTICE NOTE LOG I 5 6 30",
    "DEBUG": "DEBUG DBG DEBU TRACE TRC VERBOSE FINE FINER FINEST D V 7 10 20",
}
"""Each level's spellings, with the numbers of syslog and of pino and bunyan."""
_WORDS = "|".join(word for words in LEVELS.values() for word in words.split() if len(word) > 2)
LEVEL_IN_TEXT = rf"\b(?:{_WORDS})\b|(?i:[\[<:](?:{_WORDS})[\]>]|level=\"?(?:{_WORDS})\b|^(?:{_WORDS})[:\t])"
VARIABLE = r"[\w.:+-]*\d(?:[\w.:+-]*\w)?"


def unwrap(query: str, sample: list[str]) -> str:
    """Where messages are themselves JSON, as a container runtime or a log shipper leaves them, takes out the text."""
    if not any(cell.startswith("{") for cell in sample):
        return query
    return f"""SELECT * REPLACE (coalesce(j[1], j[2], j[3], message) AS message, coalesce(j[4], j[5], level) AS level) FROM (
        SELECT *, CASE WHEN json_valid(message) THEN message ->> ['log', 'message', 'msg', 'level', 'severity'] END AS j FROM ({query}))""".replace(
        "SELECT * REPLACE", "SELECT * EXCLUDE (j) REPLACE"
    )


def finished(query: str) -> str:
    """Fills in the level and template of redacted rows."""
    spellings = {word: level for level, words in LEVELS.items() for word in words.split()}
    word = f"regexp_extract(regexp_extract(message, {literal(LEVEL_IN_TEXT)}), '[a-zA-Z]+\\W?$')"
    return f"""SELECT * REPLACE (MAP {spellings}[upper(rtrim(coalesce(level, {word}), ']>:\t'))] AS level,
        rtrim(message, chr(10)) AS message,
        regexp_replace(split_part(message, chr(10), 1), '{VARIABLE}', '<*>', 'g') AS template) FROM ({query})"""
