"""recorder.py STATUS PROCESSES_JSON: leaves the records of made-up processes, then exits with STATUS.

The tests of merging and wording use it, so that they do not change with the checks' own messages.
"""

import json
import os
import struct
import sys

for number, process in enumerate(json.loads(sys.argv[2])):
    name = "{}-{}".format(process.get("host", "node"), 100 + number)
    stem = os.path.join(os.environ["CUWHY_SESSION"], "journals", name)
    slots = []
    with open(stem + ".jsonl", "w") as entries:
        entries.write(json.dumps({"exit": int(sys.argv[1])}) + "\n")
        for slot, entry in enumerate(process["entries"]):
            if isinstance(entry, str):
                entries.write(entry)
                continue
            slots += [entry.pop("repeats", 1), entry.pop("work", 0)]
            entries.write(json.dumps({"slot": len(slots) // 2 - 1, "time": slot, **entry}) + "\n")
    # A session::Tally: six counters, the GPUs, the slots in use, and the slots.
    counters = [9, process.get("launches", 0), 2, 1, 0, 0, 1, len(slots) // 2]
    with open(stem + ".tally", "wb") as tally:
        tally.write(struct.pack(f"<{len(counters) + len(slots)}Q", *counters, *slots))
sys.exit(int(sys.argv[1]))
