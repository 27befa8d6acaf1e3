"""A real PostgreSQL of the tests' own, on loopback."""

import os
import re
import secrets
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

from helpers import lacking, optional, system_file


class Cluster:
    def __init__(self, **settings):
        self._psycopg = optional("psycopg", "postgres")
        self._programs = Path(system_file("initdb", "postgresql, with pgvector")).resolve().parent
        version = subprocess.check_output([self._programs / "initdb", "--version"], text=True)
        if int(re.findall(r"\d+", version)[0]) < 15:
            lacking("postgresql 15 or later")
        self._user = "nobody" if os.geteuid() == 0 else None  # PostgreSQL refuses to run as root
        self._password, self._settings = secrets.token_hex(8), settings
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]

    def __enter__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="bookwheel-postgres-"))
        (self.folder / "password").write_text(self._password)
        if self._user:
            shutil.chown(self.folder, self._user)
        # Its order of text is not that of bytes, as in most databases.
        locale = "--locale=C", "--locale-provider=icu", "--icu-locale=en"
        login = "--username=owner", "--pwfile=password", "--auth=scram-sha-256"
        self._run("initdb", "--no-sync", "--encoding=UTF8", *locale, *login)
        settings = {"port": self.port, "listen_addresses": "127.0.0.1", "unix_socket_directories": ""}
        with (self.folder / "data/postgresql.conf").open("a") as file:
            file.writelines(f"{name} = '{value}'\n" for name, value in (settings | self._settings).items())
        self.start()
        fit = "name = 'vector' AND string_to_array(default_version, '.')::INT[] >= '{0,8}'"
        if not self.sql(self.url("postgres"), f"SELECT 1 FROM pg_available_extensions WHERE {fit}"):
            self.__exit__()
            lacking("pgvector 0.8")
        return self

    def __exit__(self, *error):
        self.crash()
        shutil.rmtree(self.folder)

    def start(self):
        self._run("pg_ctl", "start", "--wait", "--log=log")

    def crash(self):
        self._run("pg_ctl", "stop", "--mode=immediate")

    def url(self, database):
        return f"postgresql://owner:{self._password}@127.0.0.1:{self.port}/{database}"

    def database(self, options=""):
        """The URL of a new one."""
        name = f"test_{secrets.token_hex(6)}"
        self.sql(self.url("postgres"), f"CREATE DATABASE {name} {options}")
        return self.url(name)

    def sql(self, url, statement):
        with self._psycopg.connect(url, autocommit=True, options="-c search_path=bookwheel,public") as db:
            cursor = db.execute(statement)
            return cursor.fetchall() if cursor.description else None

    def _run(self, program, *arguments):
        command = [self._programs / program, "--pgdata=data", *arguments]
        subprocess.run(command, cwd=self.folder, user=self._user, check=True, stdout=subprocess.DEVNULL)


class Homes:
    """Where the library of a test's folder is: inside it or, with --postgres, in a database of its own."""

    def __init__(self):
        self.cluster, self._urls = None, {}

    def of(self, folder):
        if self.cluster and folder not in self._urls:
            self._urls[folder] = self.cluster.database()
        return self._urls.get(folder, folder / "library")


homes = Homes()
