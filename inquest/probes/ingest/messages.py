"""What the text of a log message tells: its level, its trace, and whether it goes on from the line before."""

from collections.abc import Iterable

from inquest.probes.ingest.stage import Stage
from inquest.probes.redact import literal

LEVELS = {
    "INFO": "INFO INF INFORMATION INFORMATIONAL NOTICE NOTE LOG I 5 6 30",
    "DEBUG": "DEBUG DBG DEBU TRACE TRC VERBOSE FINE FINER FINEST D V 7 10 20",
    "WARN": "WARN WARNING WRN W 4 40",
    "ERROR": "ERROR ERR EROR ERRO SEVERE FAIL FAILURE E 3 50",
    "FATAL": "FATAL FATA CRITICAL CRIT CRT PANIC DPANIC EMERG EMERGENCY ALERT FTL F 0 1 2 60",
}
"""Each level's spellings, with the numbers of syslog and of pino and bunyan."""
WORDS = "|".join(word for words in LEVELS.values() for word in words.split() if len(word) > 2)
_PLAIN = "trace|debug|info|notice|warn|warning|error|fatal|panic|critical"
LEVEL_IN_TEXT = (
    rf"(?:^|[\s\[(|:<-])(?:{WORDS})(?:$|[\s\]):|>,])|(?i:[\[<:](?:{WORDS}) *[\]>]|level\"?[=:] ?\"?(?:{WORDS})\b"
    rf"|^(?:{_PLAIN}|fail)(?::|\t| {{2}}| \[| error:))|^[IWEF] +\d|^\d+ +\d+ [VDIWEF] |^[VDIWEF]/"
)
STATUS = (
    r"(?:HTTP/[\d.]+\"? |\b(?:status|status_?[cC]ode|response_code)\"?[=:] ?\"?"
    r"|(?:GET|POST|PUT|PATCH|DELETE) /\S* (?:-> )?)[1-5]\d\d\b"
)
TRACE = r"(?i)trace[_.-]?id\"?[=:] ?\"?[0-9a-f]{16,32}\b"

FRAME = r"^(?:\t|\s+at |\s+File \"|\s*\.\.\. \d+ |\s*Caused by:|goroutine \d+ \[|\s+from \S+:\d|#\d+ [/{])"
"""Lines that can only be part of a stack trace."""
BESIDE = (
    r"^(?:$|\s|Traceback \(|During handling of|The above exception|created by |\[signal |[}\])]+[,;]?$"
    r"|[\w./*()\[\]-]+\(.*\)$|[\w.$]*(?:Error|Exception|Throwable|Interrupt|Timeout)\w*(?::|$)|\w+(?:\.\w+)+: )"
)
"""Lines that are part of one when they stand beside such a line."""
DIES = r"^(?:panic: |fatal error: |Exception in thread |Unhandled exception|Segmentation fault)"
INNER = {
    "message": ("log", "message", "msg"),
    "level": ("level", "severity", "levelname"),
    "component": ("service", "service_name", "app"),
    "trace_id": ("trace_id", "traceId"),
    "error": ("error", "err", "exception", "stacktrace", "stack_trace"),
}


def insert(stage: Stage, source: str, query: str, sample: Iterable[str]) -> int:
    """Stages the rows of a query that has every column of `logs` but the source and the template."""
    wrapped = [text for text in sample if text.startswith("{")]
    for _ in range(bool(wrapped) + any('":"{\\"' in text.replace(" ", "") for text in wrapped)):
        query = _unwrapped(query)
    return stage.insert("logs", source, query)


def _unwrapped(query: str) -> str:
    """Where a message is itself JSON, as a container runtime or a log shipper leaves it, takes out its fields."""
    keys = [key for names in INNER.values() for key in names]
    inner = {name: ", ".join(f"j[{keys.index(key) + 1}]" for key in names) for name, names in INNER.items()}
    taken = literal("{" + ",".join(f'"{key}":null' for key in (*INNER["message"], "time", "stream")) + "}")
    return f"""
        SELECT * EXCLUDE (j, said) REPLACE (
            if(said IS NULL, message, concat_ws(': ', rtrim(said, chr(13) || chr(10)), {inner["error"]})) AS message,
            coalesce({inner["level"]}, level) AS level, coalesce({inner["component"]}, component) AS component,
            coalesce(trace_id, {inner["trace_id"]}) AS trace_id,
            if(j IS NULL, attrs, json_merge_patch(coalesce(attrs, '{{}}'), message, {taken})::VARCHAR) AS attrs)
        FROM (SELECT *, coalesce({inner["message"]}) AS said FROM (
            SELECT *, CASE WHEN prefix(message, '{{') AND json_valid(message)
                THEN json_extract_string(message, {["/" + key for key in keys]}) END AS j FROM ({query})))"""


def join_traces(stage: Stage) -> None:
    """Makes each stack trace one message: with the warning or error that announces it, or else by itself."""
    stage.run(f"""CREATE TABLE pieces AS
        SELECT rowid AS id, source, instance, message, regexp_matches(message, {literal(FRAME)}) OR (
            regexp_matches(message, '^\\s') AND ts IS NULL AND source IN (SELECT source FROM logs WHERE ts IS NOT NULL)
        ) AS sure FROM logs
        WHERE regexp_matches(message, {literal(f"{FRAME}|{BESIDE}")}) AND level IS NULL""")
    if not stage.run("SELECT bool_or(sure) FROM pieces"):
        return
    stage.run(f"""CREATE TABLE traces AS
        SELECT first, last, text, if(joins, first - 1, first) AS head, joins FROM (
            SELECT first, last, text, coalesce(before.source = it.source
                AND before.instance IS NOT DISTINCT FROM it.instance
                AND (opens_with_frame OR coalesce({_level("before.")}, '') NOT IN ('INFO', 'DEBUG')), false) AS joins
            FROM (SELECT source, instance, min(id) AS first, max(id) AS last, arg_min(sure, id) AS opens_with_frame,
                    string_agg(message, chr(10) ORDER BY id) AS text
                FROM (SELECT *, id - row_number() OVER (PARTITION BY source, instance ORDER BY id) AS run FROM pieces)
                GROUP BY source, instance, run HAVING bool_or(sure)) it
            LEFT JOIN logs before ON before.rowid = first - 1)""")
    stage.run("DELETE FROM logs WHERE rowid IN (SELECT unnest(range(head + 1, last + 1)) FROM traces)")
    stage.run("""UPDATE logs SET message = if(joins, message || chr(10), '') || text FROM traces
        WHERE logs.rowid = head""")


def date_untimed(stage: Stage) -> None:
    """A line without a time, among lines with one, has the time of the line before."""
    mixed = "SELECT source FROM logs GROUP BY source HAVING count(ts) BETWEEN 1 AND count(*) - 1"
    if stage.run(mixed):
        stage.run(f"""UPDATE logs SET ts = earlier FROM (
            SELECT id, earlier FROM (SELECT rowid AS id, source FROM logs WHERE ts IS NULL AND source IN ({mixed})) it
            ASOF JOIN (SELECT rowid AS other, source, ts AS earlier FROM logs WHERE ts IS NOT NULL) dated
                ON it.source = dated.source AND id > other) WHERE logs.rowid = id""")


def described(query: str) -> str:
    """Fills in each row's level and trace id, and adds its HTTP `status`, if it has one."""
    level = f"""coalesce({_level("")}, CASE WHEN regexp_matches(message, {literal(DIES)}) THEN 'FATAL'
        WHEN status >= '500' OR regexp_matches(message, '\\n(\\tat |\\s+at |  File )') THEN 'ERROR'
        WHEN status IS NOT NULL THEN 'INFO' END)"""
    found = _found("message", TRACE, "race", "RACE")
    trace = f"coalesce(trace_id, regexp_extract({found}, '[0-9a-fA-F]+$'))"
    statuses = (_found(it, STATUS, " /", "status", "_code") for it in ("message", "attrs"))
    return f"""SELECT * REPLACE ({level} AS level, {trace} AS trace_id, nullif(attrs, '{{}}') AS attrs)
        FROM (SELECT *, right(coalesce({", ".join(statuses)}), 3) AS status FROM ({query}))"""


def _found(column: str, pattern: str, *signs: str) -> str:
    """What a pattern matches, or NULL. It is tried only on text with one of the signs, which are quicker to find."""
    likely = " OR ".join(f"contains({column}, '{sign}')" for sign in signs)
    return f"nullif(CASE WHEN {likely} THEN regexp_extract({column}, {literal(pattern)}) END, '')"


def _level(row: str) -> str:
    """The level that a row states, in a field or else in its text."""
    opens = " ".join(f"WHEN prefix({row}message, '{level} ') THEN '{level}'" for level in LEVELS)
    in_text = f"CASE {opens} ELSE level_named(regexp_extract({row}message, {literal(LEVEL_IN_TEXT)})) END"
    return f"coalesce(CASE WHEN {row}level IS NOT NULL THEN level_named({row}level) END, {in_text})"


def macros() -> str:
    cases = " ".join(f"WHEN word IN {tuple(words.split())} THEN '{level}'" for level, words in LEVELS.items())
    word = "upper(regexp_replace(found, '(?i)^.*level\\W+|^\\d+ +\\d+ | error:$|[^a-z]+$|^\\W+', '', 'g'))"
    quick = " ".join(f"WHEN contains(upper(found), '{level}') THEN '{level}'" for level in LEVELS)
    return f"""CREATE MACRO level_spelled(word) AS CASE {cases} END;
        CREATE MACRO level_named(found) AS CASE WHEN found = '' THEN NULL {quick}
            ELSE coalesce(level_spelled(upper(found)), level_spelled({word})) END"""
