import os

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile("seeded", derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
settings.load_profile("seeded")

FOREIGN = ("ANTHROPIC_", "SLACK_", "INQUEST_", "AWS_", "GOOGLE_", "CLOUD_ML_", "KUBE", "PG", "OTEL_")


@pytest.fixture(autouse=True)
def clean_environment(monkeypatch, tmp_path):
    """No test can reach a real model, workspace or database by accident."""
    for name in list(os.environ):
        if name.startswith(FOREIGN) or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("INQUEST_DB", str(tmp_path / "inquest.db"))
    monkeypatch.setenv("ANTHROPIC_CONFIG_DIR", str(tmp_path / "no-profile"))
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("NO_GCE_CHECK", "true")
