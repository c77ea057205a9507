"""Records the lock_*.txt files here: what psql shows of a PostgreSQL in which a forgotten transaction blocks others.

Run: python -m tests.probes.recordings.record_locks
"""

import subprocess
import threading
import time
from pathlib import Path

import psycopg

from tests.support.servers import postgres

HERE = Path(__file__).parent
COLUMNS = "pid, usename, application_name, state, wait_event_type, xact_start, query"
SESSIONS = "FROM pg_stat_activity WHERE backend_type = 'client backend' ORDER BY pid"
VIEWS = {
    "lock_chain": ["-c", f"SELECT {COLUMNS}, pg_blocking_pids(pid) AS blocked_by {SESSIONS}"],
    "lock_waits": ["-c", "SELECT * FROM pg_stat_activity"],
    "lock_expanded": ["-x", "-c", f"SELECT {COLUMNS}, pg_blocking_pids(pid) {SESSIONS}"],
}


def show(url, name, arguments):
    (HERE / f"{name}.txt").write_bytes(subprocess.check_output(["psql", "-X", url, *arguments]))


def run(url, application, statement):
    with psycopg.connect(url, application_name=application, autocommit=True) as session:
        session.execute(statement)


if __name__ == "__main__":
    with postgres() as url, psycopg.connect(url, application_name="nightly-export") as holder:
        run(url, "setup", "CREATE TABLE orders AS SELECT 1 AS id, 'new' AS status")
        show(url, "lock_none", VIEWS["lock_chain"])
        holder.execute("UPDATE orders SET status = 'exported'")
        work = [("migrate", "ALTER TABLE orders ADD note text"), *[("checkout", "SELECT * FROM orders")] * 3]
        for application, statement in work:
            threading.Thread(target=run, args=(url, application, statement)).start()
            time.sleep(1)
        for name, arguments in VIEWS.items():
            show(url, name, arguments)
        holder.rollback()
        time.sleep(1)
