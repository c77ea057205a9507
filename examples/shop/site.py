"""Starts the shop and its customers beside real Prometheus, Jaeger and PostgreSQL, and offers ways to break it."""

import json
import os
import shutil
import ssl
import subprocess
import sys
from contextlib import ExitStack, contextmanager, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

import psycopg
import trustme

from examples.shop import payments
from tests.support import servers

SERVICES = ("frontend", "checkout", "inventory", "billing")
PROGRAMS = ("prometheus", "jaeger-all-in-one", "postgres", "git")
ROOT = Path(__file__).parents[2]


class Site:
    """All that it writes is in `folder`. `deploy`, a git repository there, holds the services' configuration."""

    def __init__(self, folder, stack, sampled):
        self.folder, self._stack = folder, stack
        for name in ("logs", "faults"):
            (folder / name).mkdir()
        self._ca = trustme.CA()
        self._ca.cert_pem.write_to_path(folder / "ca.pem")
        self.issue_certificate(timedelta(days=60))
        shutil.copytree(Path(__file__).with_name("config"), folder / "deploy" / "config")
        self.git("init")
        self._commit("Add the services' configuration", ago=timedelta(days=9))

        self.database = stack.enter_context(servers.postgres())
        self.jaeger = stack.enter_context(servers.jaeger(folder))
        free = iter(servers.addresses(2 * len(SERVICES)))
        self.urls = {name: f"{'https' if name == 'billing' else 'http'}://{next(free)}" for name in SERVICES}
        metrics = {name: next(free) for name in SERVICES}
        site = {"urls": self.urls, "metrics": metrics, "zipkin": self.jaeger.zipkin, "sampled": sampled}
        (folder / "site.json").write_text(json.dumps(site | self._create_databases()))
        self._start_services()
        self.prometheus = stack.enter_context(servers.prometheus(folder, metrics))

    def change(self, service, old, new, message, ago=timedelta()):
        """Commits a change of a service's configuration, which the service picks up."""
        file = self.folder / "deploy" / "config" / f"{service}.toml"
        self._replace(file, file.read_bytes().replace(old.encode(), new.encode()))
        self._commit(message, ago)

    def switch_on(self, fault):
        (self.folder / "faults" / fault).touch()

    def issue_certificate(self, lifetime):
        now = datetime.now(UTC)
        issued = self._ca.issue_cert(servers.LOOPBACK, not_before=now - timedelta(days=30), not_after=now + lifetime)
        self._replace(self.folder / "billing.pem", issued.private_key_and_cert_chain_pem.bytes())

    def lock_table(self):
        """A session locks billing's table, and its owner goes to lunch."""
        session = psycopg.connect(self.database, application_name="psql")
        self._stack.callback(session.close)
        session.execute("LOCK TABLE payments IN ACCESS EXCLUSIVE MODE")

    def git(self, *arguments, **variables):
        who = {f"GIT_{role}_NAME": "Shop" for role in ("AUTHOR", "COMMITTER")} | {"EMAIL": "shop@example.com"}
        environment = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1", **who, **variables}
        command = ["git", "-C", self.folder / "deploy", *arguments]
        return subprocess.run(command, check=True, capture_output=True, text=True, env=environment).stdout

    def _commit(self, message, ago):
        when = (datetime.now(UTC) - ago).isoformat(timespec="seconds")
        self.git("add", ".")
        self.git("commit", "-m", message, GIT_AUTHOR_DATE=when, GIT_COMMITTER_DATE=when)

    def _replace(self, file, content):
        """No service may read half a file."""
        (self.folder / "next").write_bytes(content)
        (self.folder / "next").replace(file)

    def _create_databases(self):
        urls = {"database": self.database, "scratch": f"{self.database.rpartition('/')[0]}/scratch"}
        with psycopg.connect(self.database, autocommit=True) as db:
            db.execute("CREATE DATABASE scratch")
            db.execute("CREATE ROLE inquest LOGIN IN ROLE pg_monitor")
        for url in urls.values():
            with psycopg.connect(url) as db:
                db.execute(payments.SCHEMA)
        return urls

    def _start_services(self):
        trust = ssl.create_default_context(cafile=self.folder / "ca.pem")
        for name in SERVICES:
            self._start(name, lambda name=name: servers.answers(f"{self.urls[name]}/health", context=trust))
        self._start("customers", lambda: True)

    def _start(self, name, ready):
        command = [sys.executable, "-m", "examples.shop", name, self.folder]
        environment = {"PATH": os.environ["PATH"], "TZ": "UTC"}
        self._stack.enter_context(servers.running(command, ready, cwd=ROOT, env=environment))


@contextmanager
def running_shop(folder, sampled):
    """`sampled` is the share of requests that are traced."""
    with ExitStack() as stack:
        with _favoured():
            site = Site(folder, stack, sampled)
        yield site


@contextmanager
def _favoured():
    """What starts in here gets the CPU first, if the user may ask that. A busy neighbour would be a second fault."""
    usual = os.getpriority(os.PRIO_PROCESS, 0)
    with suppress(PermissionError):
        os.setpriority(os.PRIO_PROCESS, 0, min(usual, -15))
    try:
        yield
    finally:
        os.setpriority(os.PRIO_PROCESS, 0, usual)
