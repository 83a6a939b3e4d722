"""The file of answers. It is whole after every item, so a run that is cut off loses only what was running."""

from __future__ import annotations

import json
import re
import threading
import time
import traceback
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, Callable, Dict, Mapping

from machine import Failure

# Has `problem` if it failed, `answer` if the device gave one, and a `figure` to print if it measured one.
Item = Dict[str, Any]


class Answers:
    def __init__(self, path: Path, origin: dict[str, Any], only: str) -> None:
        """Keeps the items that an earlier run on the same machine left there."""
        earlier = json.loads(path.read_text()) if path.exists() else {"origin": origin, "items": {}}
        if earlier["origin"] != origin:
            raise SystemExit(f"{path} is from another machine; name another --output")
        self._path, self._origin, self._only = path, origin, only
        self._lines = {name: json.dumps(item) for name, item in earlier["items"].items()}
        self._lock = threading.Lock()
        self.passed = self.failed = 0

    def wants(self, name: str) -> bool:
        return re.search(self._only, name) is not None

    def collect(self, jobs: Mapping[str, Callable[[Item], None]], at_once: int) -> None:
        with ThreadPoolExecutor(at_once) as pool:
            list(pool.map(lambda name: self.attempt(name, jobs[name]), filter(self.wants, jobs)))

    def attempt(self, name: str, job: Callable[[Item], None]) -> None:
        """The job fills in its item. What it has filled in is kept, however it ends."""
        item: Item = {}
        start = time.monotonic()
        try:
            job(item)
        except Failure as failure:
            item["problem"] = str(failure)
        except Exception as error:
            item["problem"] = f"{error!r}\n{traceback.format_exc()}"
        self.add(name, {**item, "seconds": round(time.monotonic() - start, 1)})

    def add(self, name: str, item: Item) -> None:
        with self._lock:
            problem = item.get("problem")
            self.failed += problem is not None
            self.passed += problem is None
            title = f"{name} ({item['figure']})" if "figure" in item else name
            print(
                f"FAILED  {title}: {problem.splitlines()[0]}" if problem else f"ok      {title}", flush=True
            )
            if "answer" not in item and "answer" in json.loads(self._lines.get(name, "{}")):
                return  # A run that is short of time must not erase an earlier one's answer.
            self._lines[name] = json.dumps(item)
            # A line for each item keeps the file's differences readable.
            items = ",\n".join(f"{json.dumps(name)}: {line}" for name, line in sorted(self._lines.items()))
            unfinished = self._path.with_suffix(".part")
            unfinished.write_text(f'{{"origin": {json.dumps(self._origin)}, "items": {{\n{items}\n}}}}\n')
            unfinished.replace(self._path)
