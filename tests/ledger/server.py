"""A real PostgreSQL on loopback. Run as a module, it says whether one is installed."""

import os
import shutil
import socket
import subprocess
import sys
import tempfile
from itertools import count
from pathlib import Path

USER, PASSWORD = "runner", "hunter2-sesame"
SETTINGS = """
listen_addresses = '127.0.0.1'
unix_socket_directories = ''
fsync = off
"""


def programs():
    """The folder that holds the server's programs, or None. Debian keeps it off the PATH."""
    found = [shutil.which("initdb"), *Path("/usr/lib/postgresql").glob("*/bin/initdb")]
    folders = (Path(path).resolve().parent for path in found if path)
    return next((folder for folder in folders if shutil.which("postgres", path=folder)), None)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class Server:
    """A context manager. Each of its ledgers is a schema, which is quicker than a database."""

    def __init__(self):
        # Not under pytest's folder, which only its owner may enter: the server refuses root.
        self._folder = Path(tempfile.mkdtemp(prefix="shimpipe-postgres-"))
        self._owner = "nobody" if hasattr(os, "geteuid") and os.geteuid() == 0 else None
        self._numbers = count()
        self.port = free_port()

    def __enter__(self):
        (self._folder / "password").write_text(PASSWORD)
        if self._owner:
            shutil.chown(self._folder, self._owner)
            shutil.chown(self._folder / "password", self._owner)
        self._run("initdb", "-U", USER, "--pwfile=password", "--auth=password", "-N", "-E", "UTF8")
        with open(self._folder / "data" / "postgresql.conf", "a") as settings:
            settings.write(f"{SETTINGS}port = {self.port}\n")
        self.start()
        return self

    def __exit__(self, *_):
        try:
            self.stop()
        finally:
            shutil.rmtree(self._folder)

    def start(self):
        self._run("pg_ctl", "start", "-l", "log")

    def stop(self, mode="immediate"):
        self._run("pg_ctl", "stop", "-m", mode)

    def url(self, user=USER, password=PASSWORD, database="postgres"):
        return f"postgresql://{user}:{password}@127.0.0.1:{self.port}/{database}"

    def new_ledger(self):
        schema = f"ledger{next(self._numbers)}"
        self.execute(f"CREATE SCHEMA {schema}")
        return f"{self.url()}?options=-csearch_path%3D{schema}"

    def execute(self, sql):
        import psycopg

        with psycopg.connect(self.url(), autocommit=True) as connection:
            cursor = connection.execute(sql)
            return cursor.fetchall() if cursor.description else []

    def _run(self, program, *arguments):
        done = subprocess.run(
            [programs() / program, "-D", "data", *arguments],
            cwd=self._folder,
            user=self._owner,
            env={"PATH": os.defpath, "LC_ALL": "C"},
            capture_output=True,
            text=True,
            check=False,
        )
        if done.returncode:
            raise RuntimeError(f"{program} failed: {done.stdout}{done.stderr}")


if __name__ == "__main__":
    print(programs() or sys.exit("no PostgreSQL server is installed"))
