"""The files that PyPTO leaves under ./output, in SIM mode and in its debug modes."""

import hashlib
import json
import os
import socket
from collections import defaultdict
from datetime import datetime
from functools import cached_property
from pathlib import Path

from ptosim import current_session

from ._enums import RunMode
from ._options import Scope
from ._recording import Recording

SWIMLANE = "merged_swimlane.json"


class OutputFolder:
    """One for each recorded kernel. It describes the kernel's latest launch."""

    def __init__(self, recording: Recording, scope: Scope) -> None:
        self._recording = recording
        self._is_sim = scope["runtime_options"]["run_mode"] == RunMode.SIM
        self._is_debug = 1 in scope["debug_options"].values()

    @cached_property
    def _path(self) -> Path:
        name = f"output_{datetime.now():%Y%m%d_%H%M%S_%f}_{os.getpid()}_{socket.gethostname()}"
        return Path(os.environ.get("TILE_FWK_OUTPUT_DIR", "output"), name).absolute()

    def swimlane(self) -> Path | None:
        """Where the launch is to write its timeline."""
        if not (self._is_sim or self._is_debug) or current_session().is_trial:
            return None
        folder = self._path / "CostModelSimulationOutput" if self._is_sim else self._path
        folder.mkdir(parents=True, exist_ok=True)
        return folder / SWIMLANE

    def _write(self, name: str, text: str) -> None:
        unfinished = self._path / f"{name}.part"
        unfinished.write_text(text)
        unfinished.replace(self._path / name)

    def add_debug_files(self) -> None:
        if not self._is_debug or not (swimlane := self.swimlane()):
            return
        timeline = swimlane.read_text()
        self._write(SWIMLANE, timeline)
        events = json.loads(timeline)["traceEvents"]
        cores = {event["tid"]: event["args"]["name"] for event in events[1:] if event["ph"] == "M"}
        by_core, topology = defaultdict(list), {}
        for event in (event for event in events if event["ph"] == "X"):
            task = event["args"]
            times = {"execStart": event["ts"], "execEnd": event["ts"] + event["dur"]}
            by_core[event["tid"]].append({"taskId": task["taskId"], **times})
            topology[task["taskId"]] = [task["taskId"], task["after_all_below"], *task["after"]]
        profile = [{"core": cores[core], "tasks": tasks} for core, tasks in sorted(by_core.items())]
        self._write("tilefwk_L1_prof_data.json", json.dumps(profile))
        rows = "".join(f"{','.join(map(str, row))}\n" for row in sorted(topology.values()))
        self._write("dyn_topo.txt", f"taskId,afterAllBelow,predecessors\n{rows}")
        operations = [{"opcode": name, "source": at} for name, at in self._recording.operators]
        digest = hashlib.sha256(json.dumps(operations).encode()).hexdigest()[:16]
        function = {"name": self._recording.name, "hash": digest, "operations": operations}
        self._write(
            "program.json", json.dumps({"version": 1, "entryhash": digest, "functions": [function]})
        )
