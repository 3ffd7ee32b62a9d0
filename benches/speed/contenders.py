"""Building and starting the three programs, and reading what a process has used."""

import contextlib
import functools
import json
import os
import re
import shutil
import socket
import subprocess
import tempfile
import time
import urllib.request
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from . import catalogs
from .broker import PATIENCE, Broker
from .events import Events

ROOT = Path(__file__).resolve().parents[2]
IDENTITIES, ENTRIES = "semroute_dedupe_identities", "semroute_quarantine_entries"


@dataclass(frozen=True)
class Job:
    contender: Literal["semroute", "copy", "streams"]
    events: Events
    exactly_once: bool = False
    routes: int = 1
    mapped: bool = True
    # If not, the `jsonschema` crate validates each payload alone.
    own_validator: bool = True
    ordered: bool = False
    dedupes: bool = False
    # The route has `format: avro`.
    typed: bool = False
    # Names and values, for the program's environment.
    variables: tuple[tuple[str, str], ...] = ()

    def copies(self, count: int) -> int:
        """What each output gets of a backlog of `count` events."""
        return count if self.dedupes else count + self.events.resends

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

    def _mib(self, name: str) -> float:
        return int(self._proc("status").partition(f"{name}:")[2].split()[0]) / 1024

    def peak_mib(self) -> float:
        return self._mib("VmHWM")

    def resident_mib(self) -> float:
        return self._mib("VmRSS")

    def _get(self, path: str) -> str:
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(f"http://127.0.0.1:{self.port}{path}", timeout=PATIENCE) as answer:
            return str(answer.read().decode())

    def await_ready(self) -> None:
        while time.monotonic() < self.started + PATIENCE:
            self._proc("stat")
            with contextlib.suppress(OSError):
                self._get("/readyz")
                return
            time.sleep(0.01)
        raise RuntimeError("it did not become ready")

    def metric(self, name: str, label: str = "") -> float:
        """The sum of the series that have `label`."""
        series = re.findall(rf"^{name}({{.*}})? (\S+)$", self._get("/metrics"), re.MULTILINE)
        return sum(float(value) for labels, value in series if label in labels)

    def await_metric(self, name: str, expected: int, label: str = "") -> None:
        deadline = time.monotonic() + PATIENCE
        while (found := self.metric(name, label)) != expected:
            if time.monotonic() > deadline:
                raise RuntimeError(f"{name}{{{label}}} is {found:.0f}, and should be {expected}")
            time.sleep(0.2)

    def stop(self) -> None:
        """A clean stop commits the offsets and leaves the group."""
        self.process.terminate()
        if status := self.process.wait(PATIENCE):
            raise RuntimeError(f"it stopped with status {status}")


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
    # Undone after the last round.
    kept: contextlib.ExitStack
    # By their number of identities, the groups that every round takes over.
    groups: dict[int, str] = field(default_factory=dict)

    @functools.cached_property
    def streams_classpath(self) -> str:
        jars = f"{os.environ['SEMROUTE_TEST_STREAMS_JARS']}/*"
        run(self.jdk / "bin/javac", "-cp", jars, "-d", self.scratch, *Path(__file__).parent.glob("*.java"))
        return f"{jars}:{self.scratch}"

    def workspace(self, job: Job) -> Path:
        """A folder with the job's catalog, signed."""
        folder = self.scratch / f"{job.events.name}-{job.mapped}-{job.own_validator}-{job.typed}"
        if not folder.exists():
            catalogs.write_catalog(folder, job.events, job.mapped, job.own_validator)
            run(self.programs / "semroute", "keygen", "board", cwd=folder)
            run(self.programs / "semroute", *catalogs.SIGN, "snapshot.json", cwd=folder)
            if job.typed:
                schema = run(self.programs / "semroute", "export", "catalog", "--format", "avro", cwd=folder)
                catalogs.register_output(folder, schema)
        return folder

    def own_workspace(self, job: Job) -> Path:
        """A copy of the workspace, with no state folder, in which the catalog may be changed."""
        folder = Path(tempfile.mkdtemp(dir=self.scratch))
        shutil.copytree(self.workspace(job), folder, ignore=shutil.ignore_patterns("bench-*"), dirs_exist_ok=True)
        return folder

    def _command(self, job: Job, source: str, group: str, port: int, folder: Path) -> list[str | Path]:
        places = [self.broker.address, source, f"{group}.out", group]
        guarantee = "exactly-once" if job.exactly_once else "at-least-once"
        if job.contender == "copy":
            return [self.programs / "examples/copy", *places]
        if job.contender == "streams":
            java = [str(self.jdk / "bin/java"), f"-Djava.io.tmpdir={self.scratch}", "-cp", self.streams_classpath]
            schema = f"catalog/schemas/{'avro' if job.events.workload == 'avro' else 'json'}.json"
            guarantee = "exactly_once_v2" if job.exactly_once else "at_least_once"
            more = ["dedupe"] * job.dedupes + [catalogs.OUTPUT_SCHEMA] * job.typed
            return [*java, "Router", *places, job.events.workload, schema, guarantee, *more]
        config = catalogs.config(job.events, self.broker.address, source, group, job.routes)
        config |= {"guarantee": guarantee, "http": {"listen": f"127.0.0.1:{port}"}}
        if job.typed:
            config["routes"][0] |= {"format": "avro", "subject": catalogs.OUTPUT_SUBJECT}
        if job.ordered:
            config["inputs"][0]["order"] = "key"
        if job.dedupes:
            # The default of `atMost` would forget a few of ten million, since each resend takes up a place too.
            config["inputs"][0]["dedupe"] = {"within": "24h", "atMost": 1_000_000_000}
        (folder / "semroute.yaml").write_text(json.dumps(config))
        return [self.programs / "semroute", "run"]

    @contextlib.contextmanager
    def start(self, job: Job, source: str, group: str, folder: Path | None = None) -> Iterator[Running]:
        """In `folder`, or else in the job's workspace."""
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        folder = folder or self.workspace(job)
        command, log = self._command(job, source, group, port, folder), self.scratch / "log"
        with log.open("wb") as output:
            started = time.monotonic()
            process = subprocess.Popen(
                command, cwd=folder, env=os.environ | dict(job.variables), stdout=output, stderr=output
            )
        try:
            yield Running(process, log, port, started)
        except RuntimeError as error:
            raise RuntimeError(f"{job.contender}: {error}\n{log.read_text()[-2000:]}") from error
        finally:
            process.kill()
            process.wait()
