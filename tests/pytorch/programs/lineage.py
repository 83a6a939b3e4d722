"""Plants one bad id in a table's row, and passes it through random data sets and operators.

Prints each trial's bad id, which is its own, and the line that has it. The last trials have no bad row.
"""

import csv
import json
import random
import sys

import torch
import torch.nn.functional as F
from torch.utils.data import ConcatDataset, DataLoader, Dataset, Subset, TensorDataset

ROWS, WIDTH, LIMIT = 40, 6, 1000
TABLE = torch.zeros(LIMIT + 100, 1).cuda()


class Wrapped(Dataset):
    def __init__(self, inner, order):
        self.inner, self.order = inner, order

    def __len__(self):
        return len(self.order)

    def __getitem__(self, index):
        return self.inner[self.order[index]]


class Parsed(Dataset):
    def __init__(self, records):
        self.records = records

    def __len__(self):
        return len(self.records)

    def __getitem__(self, index):
        return (torch.tensor(self.records[index]["ids"]),)


def write_and_read(name, rows, chance):
    """The rows as the program has them, and each one's line."""
    if chance.random() < 0.5:
        with open(name + ".jsonl", "w", encoding=chance.choice(["utf-8", "utf-8-sig", "utf-16"])) as file:
            file.writelines(
                json.dumps({"ids": row}) + "\n" * (1 + number % 2) for number, row in enumerate(rows)
            )
        with open(file.name, encoding=file.encoding) as file:
            numbered = [(number, json.loads(line)) for number, line in enumerate(file, 1) if line.strip()]
        return Parsed([record for _, record in numbered]), file.name, [number for number, _ in numbered]
    with open(name + ".csv", "w", newline="") as file:
        delimiter = chance.choice(",;\t")
        file.write("Exported ids\r\n")
        csv.writer(file, delimiter=delimiter).writerows(
            [["note", *"abcdef"], *(["two\nlines", *row] for row in rows)]
        )
    with open(file.name, newline="") as file:
        cells = [list(map(int, row[1:])) for row in list(csv.reader(file, delimiter=delimiter))[2:]]
    return TensorDataset(torch.tensor(cells)), file.name, [3 + 2 * number for number in range(len(rows))]


def wrap(dataset, chance):
    order = chance.sample(range(len(dataset)), len(dataset))
    half = len(order) // 2
    halves = [Subset(dataset, order[:half]), Subset(dataset, order[half:])]
    return chance.choice([Subset(dataset, order), Wrapped(dataset, order), ConcatDataset(halves)])


def put_into_larger(x):
    larger = x.new_zeros(len(x) + 2, x.shape[1])
    larger[1:-1] = x
    return larger


def scatter_rows(x):
    moved = torch.zeros_like(x)
    moved[torch.randperm(len(x)).cuda()] = x
    return moved


OPERATORS = [
    lambda x: x.t(),
    lambda x: x.t().contiguous(),
    lambda x: x.reshape(1, -1),
    lambda x: x.flip(1),
    lambda x: x.roll(1, 0),
    lambda x: x.int().float().long(),
    lambda x: (x + 7) - 7,
    lambda x: (x * 2) // 2,
    lambda x: x.clone().add_(1).sub_(1),
    lambda x: torch.cat([torch.ones_like(x), x], 1),
    lambda x: torch.stack([x, torch.zeros_like(x)]).flatten(0, 1),
    lambda x: F.pad(x, (1, 2)),
    lambda x: x[torch.randperm(len(x)).cuda()],
    lambda x: x.gather(1, torch.rand(x.shape).argsort(1).cuda()),
    lambda x: x.masked_fill(x < 100, 0),
    lambda x: torch.where(x > 5, x, 1),
    lambda x: x[x >= 0][None],
    lambda x: x.sort(1)[0],
    lambda x: x.repeat(2, 1),
    put_into_larger,
    scatter_rows,
]


def look_up(ids):
    """On a line of its own for each trial, so that the findings are not merged."""
    exec(compile("\n" * trial + "F.embedding(ids, TABLE)", __file__, "exec"), globals(), {"ids": ids})


planted = {}
for trial in range(int(sys.argv[1])):
    chance = random.Random(trial)
    torch.manual_seed(trial)
    rows = [[chance.randrange(LIMIT) for _ in range(WIDTH)] for _ in range(ROWS)]
    bad_row, bad = chance.randrange(ROWS), 2000 + trial
    is_computed = trial % 8 == 7
    rows[bad_row][chance.randrange(WIDTH)] = 0 if is_computed else bad
    dataset, name, lines = write_and_read(f"table{trial}", rows, chance)
    planted[bad] = None if is_computed else [name, lines[bad_row]]
    for _ in range(chance.randrange(4)):
        dataset = wrap(dataset, chance)
    chain = chance.choices(OPERATORS, k=chance.randrange(6))
    # All are copied before the first is used, as a loop that reads ahead does.
    for ids in [batch.cuda() for (batch,) in DataLoader(dataset, chance.choice([1, 3, WIDTH]), shuffle=True)]:
        if is_computed:
            ids = torch.cat([ids, torch.full_like(ids, bad)])
        elif bad not in ids.cpu():
            continue
        for operator in chain:
            ids = operator(ids)
        try:
            look_up(ids)
        except RuntimeError:
            break
print(json.dumps(planted))
