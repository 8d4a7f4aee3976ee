#!/usr/bin/env python3
"""Runs every query of the dashboard on a real Prometheus, and fails unless each returns data.

Prometheus scrapes a daemon that works on `locktide mock`. Everything listens on loopback.

Usage: docs/deploy/check_dashboard.py PATH-TO-LOCKTIDE
"""

import json
import math
import os
import re
import subprocess
import sys
import tempfile
import time
import urllib.error
import urllib.parse
import urllib.request
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple

JOB = "cluster-a"
ANY_PORT = "127.0.0.1:0"
# Only a failure waits this long. Prometheus starts to scrape after 5 s.
PATIENCE_SECONDS = 60
DAEMON = "run --retention 1h --reader-wait 0s --gc-interval 1s --tick-interval 200ms --reclaim"
# What the mock is told: work for GC, reclaim, the janitor and the advancer.
WORK = ["plant mixed 20 2", "overwrite 200 3", "advance 2h", "start-task pitr"]
# A live transaction for the janitor to name. It is younger than the retention.
WORK += ["prewrite busy 1h", "advance 2m"]


class Query(NamedTuple):
    panel: str
    expression: str
    legend: str


class Server:
    """A process that logs to a file, and ends with `stack`."""

    def __init__(self, stack: ExitStack, command: list[str]) -> None:
        self.log = Path(stack.enter_context(tempfile.TemporaryDirectory()), "log")
        log = stack.enter_context(self.log.open("w"))
        # The caller's settings may name a real cluster.
        env = {k: v for k, v in os.environ.items() if not k.upper().startswith("LOCKTIDE_")}
        self.process = stack.enter_context(
            subprocess.Popen(command, env=env, stdin=subprocess.PIPE, stdout=log, stderr=log)
        )
        stack.callback(self.process.kill)

    def wait_for(self, pattern: str) -> str:
        """Returns the first match in the log, or its group."""
        for _ in attempts():
            if found := re.findall(pattern, self.log.read_text()):
                return str(found[0])
            if self.process.poll() is not None:
                break
        sys.exit(f"{self.process.args!r} did not print {pattern}:\n{self.log.read_text()}")

    def tell(self, lines: list[str]) -> None:
        """Gives the mock commands, and waits for their answers."""
        assert self.process.stdin
        self.process.stdin.write("\n".join([*lines, "cpu-time\n"]).encode())
        self.process.stdin.flush()
        self.wait_for("cpu_seconds")
        if '"error"' in self.log.read_text():
            sys.exit(f"the mock refused a command:\n{self.log.read_text()}")


def attempts() -> Iterator[None]:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while time.monotonic() < deadline:
        yield
        time.sleep(0.25)


def queries(dashboard: dict[str, Any]) -> Iterator[Query]:
    for variable in dashboard["templating"]["list"]:
        if variable["type"] == "query":
            # label_values() is Grafana's, and reads one label of the series that it names.
            series, label = re.findall(r"label_values\((.*), (\w+)\)", variable["query"])[0]
            yield Query(f"${variable['name']}", series, "{{" + label + "}}")
    for panel in dashboard["panels"]:
        for target in panel["targets"]:
            yield Query(panel["title"], target["expr"].replace("$job", JOB), target["legendFormat"])


def fault(prometheus: str, query: Query) -> str | None:
    """Says why a panel would show nothing for `query`, or a blank in its legend."""
    url = f"http://{prometheus}/api/v1/query?{urllib.parse.urlencode({'query': query.expression})}"
    without_proxy = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        with without_proxy.open(url, timeout=PATIENCE_SECONDS) as reply:
            result = json.load(reply)["data"]["result"]
    except urllib.error.HTTPError as error:
        return error.read().decode()
    drawn = [series["metric"] for series in result if math.isfinite(float(series["value"][1]))]
    if not drawn:
        return "no data"
    for label in re.findall(r"{{ *(\w+) *}}", query.legend):
        if any(label not in labels for labels in drawn):
            return f"no label {label} for the legend"
    return None


def start(stack: ExitStack, locktide: str) -> tuple[Server, str]:
    """Returns the daemon, and the address of the Prometheus that scrapes it."""
    address = r"(127\.0\.0\.1:[1-9]\d*)\D"
    mock = Server(stack, [locktide, "mock", "--listen", ANY_PORT, "--flush-interval", "500ms"])
    pd = mock.wait_for(f"Mock PD at {address}")
    mock.tell(WORK)
    daemon = Server(stack, [locktide, *DAEMON.split(), "--pd", pd, "--status-addr", ANY_PORT])
    target = daemon.wait_for(f"/readyz on http://{address}")

    folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
    job = {"job_name": JOB, "scrape_interval": "1s", "static_configs": [{"targets": [target]}]}
    (folder / "config").write_text(json.dumps({"scrape_configs": [job]}))
    flags = [f"--config.file={folder}/config", f"--storage.tsdb.path={folder}/data"]
    prometheus = Server(stack, ["prometheus", *flags, f"--web.listen-address={ANY_PORT}"])
    return daemon, prometheus.wait_for(f"Listening on.* address={address}")


def main(locktide: str) -> None:
    wanted = list(queries(json.loads(Path(__file__).with_name("dashboard.json").read_text())))
    with ExitStack() as stack:
        daemon, prometheus = start(stack, locktide)
        faults: dict[Query, str] = dict.fromkeys(wanted, "not run")
        for _ in attempts():
            faults = {query: why for query in faults if (why := fault(prometheus, query))}
            if not faults:
                print(f"All {len(wanted)} queries of the dashboard return data")
                return
        lines = [f"{query.panel}: {why}: {query.expression}" for query, why in faults.items()]
        sys.exit("\n".join([daemon.log.read_text(), *lines]))


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(sys.argv[1])
