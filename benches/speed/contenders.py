"""Building and starting the three programs, and reading what a process has used."""

import contextlib
import functools
import json
import os
import re
import shutil
import socket
import subprocess
import time
import urllib.request
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from . import catalogs
from .broker import PATIENCE, Broker
from .events import Events

ROOT = Path(__file__).resolve().parents[2]


@dataclass(frozen=True)
class Job:
    contender: Literal["semroute", "copy", "streams"]
    events: Events
    exactly_once: bool = False
    routes: int = 1
    mapped: bool = True
    # If not, the `jsonschema` crate validates each payload alone.
    own_validator: bool = True

    def outputs(self, group: str) -> list[str]:
        names = catalogs.route_names(self.routes) if self.mapped else ["quarantine"]
        return [f"{group}.{name}" for name in names]


@dataclass
class Running:
    process: subprocess.Popen[bytes]
    log: Path
    port: int
    started: float

    def _proc(self, name: str) -> str:
        if self.process.poll() is not None:
            raise RuntimeError(f"it exited with status {self.process.returncode}")
        return Path(f"/proc/{self.process.pid}/{name}").read_text()

    def cpu_seconds(self) -> float:
        """Of all threads, in the program and in the kernel."""
        user, system = self._proc("stat").rpartition(")")[2].split()[11:13]
        return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")

    def peak_mib(self) -> float:
        return int(self._proc("status").partition("VmHWM:")[2].split()[0]) / 1024

    def await_ready(self) -> None:
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        while time.monotonic() < self.started + PATIENCE:
            self._proc("stat")
            with contextlib.suppress(OSError), direct.open(f"http://127.0.0.1:{self.port}/readyz", timeout=PATIENCE):
                return
            time.sleep(0.01)
        raise RuntimeError("it did not become ready")


def run(*command: str | Path, cwd: Path = ROOT) -> str:
    done = subprocess.run(command, cwd=cwd, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    if done.returncode:
        raise RuntimeError(f"{' '.join(map(str, command))} failed:\n{done.stdout}")
    return done.stdout


def build() -> Path:
    """The folder with the release builds of `semroute` and `examples/copy`."""
    command = ["cargo", "build", "--locked", "--release", "--bin", "semroute", "--example", "copy"]
    if subprocess.run(command, cwd=ROOT).returncode:
        raise RuntimeError("the build failed")
    return ROOT / os.environ.get("CARGO_TARGET_DIR", "target") / "release"


def jdk_version(jdk: Path) -> int:
    return int(re.findall(r"javac (\d+)", run(jdk / "bin/javac", "-version"))[0])


def newest_jdk() -> Path:
    compilers = list(Path("/usr/lib/jvm").glob("*/bin/javac"))
    if on_path := shutil.which("javac"):
        compilers.append(Path(on_path))
    if not compilers:
        raise RuntimeError("there is no JDK: install one, or name it with --jdk")
    return max({compiler.resolve().parents[1] for compiler in compilers}, key=jdk_version)


@dataclass
class Lab:
    """All that trials share."""

    broker: Broker
    programs: Path
    jdk: Path
    scratch: Path
    records: int
    seconds: int
    profiles: Path | None

    @functools.cached_property
    def streams_classpath(self) -> str:
        jars = f"{os.environ['SEMROUTE_TEST_STREAMS_JARS']}/*"
        run(self.jdk / "bin/javac", "-cp", jars, "-d", self.scratch, Path(__file__).with_name("Router.java"))
        return f"{jars}:{self.scratch}"

    def workspace(self, job: Job) -> Path:
        """A folder with the job's catalog, signed."""
        folder = self.scratch / f"{job.events.name}-{job.mapped}-{job.own_validator}"
        if not folder.exists():
            catalogs.write_catalog(folder, job.events, job.mapped, job.own_validator)
            run(self.programs / "semroute", "keygen", "board", cwd=folder)
            run(self.programs / "semroute", *catalogs.SIGN, "snapshot.json", cwd=folder)
        return folder

    def _command(self, job: Job, source: str, group: str, port: int) -> list[str | Path]:
        places = [self.broker.address, source, f"{group}.out", group]
        guarantee = "exactly-once" if job.exactly_once else "at-least-once"
        if job.contender == "copy":
            return [self.programs / "examples/copy", *places]
        if job.contender == "streams":
            java = [str(self.jdk / "bin/java"), f"-Djava.io.tmpdir={self.scratch}", "-cp", self.streams_classpath]
            schema = f"catalog/schemas/{'avro' if job.events.workload == 'avro' else 'json'}.json"
            guarantee = "exactly_once_v2" if job.exactly_once else "at_least_once"
            return [*java, "Router", *places, job.events.workload, schema, guarantee]
        config = catalogs.config(job.events, self.broker.address, source, group, job.routes)
        config |= {"guarantee": guarantee, "http": {"listen": f"127.0.0.1:{port}"}}
        (self.workspace(job) / "semroute.yaml").write_text(json.dumps(config))
        return [self.programs / "semroute", "run"]

    @contextlib.contextmanager
    def start(self, job: Job, source: str, group: str) -> Iterator[Running]:
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        command, folder, log = self._command(job, source, group, port), self.workspace(job), self.scratch / "log"
        with log.open("wb") as output:
            started = time.monotonic()
            process = subprocess.Popen(command, cwd=folder, stdout=output, stderr=output)
        try:
            yield Running(process, log, port, started)
        except RuntimeError as error:
            raise RuntimeError(f"{job.contender}: {error}\n{log.read_text()[-2000:]}") from error
        finally:
            process.kill()
            process.wait()
