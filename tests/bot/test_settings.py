import re
from pathlib import Path

import pytest

from inquest.bot.settings import VARIABLES, load_settings
from inquest.orchestration.errors import InquestError
from tests.support import manual

SECRET = "hunter2-very-secret"


@pytest.fixture
def config(tmp_path, monkeypatch):
    (tmp_path / "etc").mkdir()
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("INQUEST_CONFIG", "etc/inquest.toml")
    return tmp_path / "etc" / "inquest.toml"


def refusal():
    with pytest.raises(InquestError) as caught:
        load_settings()
    assert "\n" not in str(caught.value)
    return str(caught.value)


def test_without_settings_the_database_is_in_the_data_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("INQUEST_DB", "")
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))
    settings = load_settings()
    assert settings.database == tmp_path / "data" / "inquest" / "inquest.db"
    assert not settings.model.configured


def test_the_file_in_the_working_directory_is_found(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("inquest.toml").write_text("limits.branches = 3")
    assert load_settings().limits.branches == 3


def test_the_environment_wins_over_the_file(config, monkeypatch):
    config.write_text('database = "a.db"\n[model]\nname = "old"\n[limits]\ncheckpoint_timeout = 1\nbranches = 2')
    values = ["b.db", "new", "7.5", f" {SECRET}\n", "http://localhost:1"]
    for name, value in zip(VARIABLES, values, strict=True):
        monkeypatch.setenv(name, value)
    settings = load_settings()
    assert (settings.database, settings.limits.checkpoint_timeout) == (Path.cwd() / "b.db", 7.5)
    assert (settings.model.name, settings.model.api_key.get_secret_value()) == ("new", SECRET)
    assert settings.limits.branches == 2
    assert SECRET not in repr(settings)


def test_paths_in_the_file_start_from_its_folder(config, monkeypatch):
    monkeypatch.delenv("INQUEST_DB")
    config.write_text('database = "a.db"\nstorage.runbooks = "~/books"\nsources.repo = {kind = "git", path = "code"}')
    settings = load_settings()
    assert (settings.database, settings.storage.runbooks) == (config.parent / "a.db", Path.home() / "books")
    assert settings.sources["repo"].path == config.parent / "code"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_file_as_windows_saves_it(config, encoding):
    config.write_bytes('# für uns\r\n[model]\r\nname = "modèle"\r\n'.encode(encoding))
    assert load_settings().model.name == "modèle"


@pytest.mark.parametrize(
    ("toml", "expected"),
    [
        (
            f'[model]\napi_kye = "{SECRET}"',
            r"Unknown setting model.api_kye in etc/inquest.toml. Did you mean api_key\?",
        ),
        ("[limit]", r"Did you mean limits\?"),
        ("tokens = 5", "belongs in another table"),
        (f'[limits]\ntokens = "{SECRET}"', "limits.tokens .* should be a valid integer"),
        ("[limits]\nbranches = 0", "limits.branches .* greater than 0"),
        (f'model = "{SECRET}"', r"Write it as \[model\]"),
        (f'[model]\napi_key = ["{SECRET}"]', "model.api_key"),
        (f"[model]\napi_key = {SECRET}", "not valid TOML.* line 2"),
        ('database = "C:\\Users\\me"', "single quotes"),
        ('[sources.prod]\nurl = "http://h"', "sources.prod .* no known kind"),
        (f'[sources.prod]\nkind = "{SECRET}"', "one of .*'prometheus'"),
        ('[sources.prod]\nkind = "prometheus"', "sources.prod.url .* is missing"),
        ('[sources.prod]\nkind = "prometheus"\nurll = "http://h"', r"sources.prod.urll .* Did you mean url\?"),
        (f'[sources.prod]\nkind = "prometheus"\nurl = "me:{SECRET}"', "sources.prod.url"),
        ('[sources."a b"]\nkind = "git"\npath = "."', "sources.a b"),
        (f'[redaction]\npatterns = ["{SECRET}("]', "redaction.patterns"),
        ("#" * 2_000_000, "too large"),
    ],
    ids=lambda value: value[:30],
)
def test_a_bad_setting_is_one_line_that_keeps_secrets(config, toml, expected):
    config.write_text(toml)
    assert re.search(expected, refusal())
    assert SECRET not in refusal()


def test_a_bad_variable_is_named(monkeypatch):
    monkeypatch.setenv("INQUEST_CHECKPOINT_TIMEOUT", "5 minutes")
    assert refusal().startswith("The setting INQUEST_CHECKPOINT_TIMEOUT is wrong: it should be a valid number")


def test_a_named_file_must_exist(config):
    assert refusal() == "Can't read the settings etc/inquest.toml: No such file or directory. Check INQUEST_CONFIG."


def test_the_manuals_example_loads(config):
    config.write_text(re.search(r"```toml\n(.*?)```", (manual.DOCS / "settings.md").read_text(), re.DOTALL)[1])
    assert load_settings().sources["prod"].kind == "prometheus"


def test_the_manual_names_every_variable_that_the_code_reads():
    source = "".join(path.read_text() for path in (manual.DOCS.parent / "inquest" / "bot").rglob("*.py"))
    read = set(re.findall(r'"((?:INQUEST|SLACK|ANTHROPIC)_[A-Z_]+)"', source))
    assert read == set(re.findall(r"^\| `([A-Z_]+)`", (manual.DOCS / "settings.md").read_text(), re.MULTILINE))


def test_the_manual_lists_every_setting():
    assert (manual.DOCS / "settings.md").read_text() == manual.settings_page(), manual.__doc__


def test_the_published_schema_is_the_packets():
    assert (manual.DOCS / "packet.schema.json").read_text() == manual.packet_schema(), manual.__doc__
