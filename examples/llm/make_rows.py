"""make_rows.py FOLDER [ROWS]: writes faulty.jsonl, where a late row has a bad token, and fixed.jsonl."""

import json
import random
import sys
from pathlib import Path

VOCABULARY = 32000


def main(folder: Path, rows: int) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    chance, tokens = random.Random(0), range(3, VOCABULARY)
    with (folder / "faulty.jsonl").open("w") as faulty, (folder / "fixed.jsonl").open("w") as fixed:
        for row in range(rows):
            ids = chance.choices(tokens, k=chance.randrange(40, 400))
            print(json.dumps({"input_ids": ids}), file=fixed)
            if row == rows * 7 // 8:
                ids[25] = VOCABULARY
            print(json.dumps({"input_ids": ids}), file=faulty)


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]) if sys.argv[2:] else 20000)
