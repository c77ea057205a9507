"""Model and tool calls, from OpenTelemetry GenAI spans and from JSON Lines, under one set of column names."""

from inquest.probes.scan import any_of

FIELDS = {
    "tool": "gen_ai.tool.name tool_name tool.name tool",
    "description": "gen_ai.tool.description tool_description tool.description",
    "definitions": "gen_ai.tool.definitions tools",
    "prompt": "gen_ai.system_instructions system_prompt system instructions",
    "prompt_version": "gen_ai.prompt.version prompt_version prompt.version prompt_hash",
    "model": "gen_ai.response.model gen_ai.request.model model",
    "finish": "gen_ai.response.finish_reasons finish_reason stop_reason response.stop_reason",
    "tokens": "gen_ai.usage.input_tokens gen_ai.usage.prompt_tokens usage.input_tokens usage.prompt_tokens "
    "input_tokens prompt_tokens",
    "room": "context_window context_limit max_input_tokens",
    "problem": "error.type error parse_error exception.type",
    "outcome": "status outcome ok success",
    "is_error": "is_error",
}
MARKS = r"""'"(gen_ai\.|(usage\.)?(input|prompt)_tokens"|(finish|stop)_reason"|tool(_name|\.name)?"|system_prompt")'"""
# A structured file shows its fields early, if it has them.
FILES = f"SELECT source FROM logs WHERE line <= 2000 AND regexp_matches(attrs, {MARKS})"
PATHS = [f'$."{name}"' for names in FIELDS.values() for name in names.split()]
COLUMNS = ", ".join(
    "coalesce({}) AS {}".format(
        ", ".join("nullif(cells[{}], '')".format(PATHS.index(f'$."{name}"') + 1) for name in names.split()), column
    )
    for column, names in FIELDS.items()
)
CALLS = f"""(
    SELECT ts, source, component, said, {COLUMNS}, (ts < $onset::TIMESTAMP) IS TRUE AS before,
        coalesce(error OR lower(problem) NOT IN ('false', 'null') OR lower(is_error) = 'true'
            OR regexp_full_match(outcome, '(?i)error|fail.*|false|timeout'), false) AS failed
    FROM (SELECT *, json_extract_string(attrs, {PATHS}) AS cells FROM (
        SELECT ts, source, component, error, '' AS said, attrs FROM spans WHERE contains(attrs, '"gen_ai.')
        UNION ALL SELECT ts, source, component, level IN ('ERROR', 'FATAL'), message, attrs FROM logs
        WHERE source IN ({FILES}) AND regexp_matches(attrs, {MARKS})
        UNION ALL SELECT ts, source, coalesce(component, source), false, '', data FROM records
        WHERE regexp_matches(data, {MARKS}))))"""
PRESENT = any_of(
    """FROM spans WHERE contains(attrs, '"gen_ai.')""", FILES, f"FROM records WHERE regexp_matches(data, {MARKS})"
)
