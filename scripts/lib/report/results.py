# SPDX-License-Identifier: MIT
"""Saved results: the JSON of `memsc bench`, and how it was obtained."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

FORMAT_VERSION = 1
LISTS = ("results", "measurements", "skipped")

Row = dict[str, Any]


class ReportError(Exception):
    pass


@dataclass(frozen=True)
class Results:
    name: str
    data: Row

    @property
    def machine(self) -> Row:
        machine: Row = self.data["machine"]
        return machine

    @property
    def title(self) -> str:
        return str(self.data.get("title", self.name))

    @property
    def simulated(self) -> bool:
        return bool(self.machine["platform"] == "simulated")

    def rows(self, kind: str, *benchmarks: str) -> list[Row]:
        return [row for row in self.data[kind] if not benchmarks or row["benchmark"] in benchmarks]

    def updated(self, news: Row) -> Row:
        """The data, with some benchmarks measured again."""
        if (news["machine"], news["quick"]) != (self.machine, self.data["quick"]):
            raise ReportError(f"'{self.name}' was measured differently: run the whole of it")
        data = self.data | {"benchmarks": self.data["benchmarks"] | news["benchmarks"]}
        order = list(data["benchmarks"])
        for kind in LISTS:
            kept = [row for row in data[kind] if row["benchmark"] not in news["benchmarks"]]
            data[kind] = sorted(kept + news[kind], key=lambda row: order.index(row["benchmark"]))
        return data

    def describe_machine(self) -> str:
        machine = self.machine
        cpus = f"{machine['cpus']} CPU{'s' if machine['cpus'] > 1 else ''}"
        return f"{machine['platform']}, {machine['processor']}, {cpus}, Linux {machine['kernel']}"


def verdict(row: Row) -> str:
    """A spread that includes 1.00, as it is printed, shows no difference."""
    if round(row["min"], 2) > 1:
        return "faster"
    return "slower" if round(row["max"], 2) < 1 else "tie"


def load(path: Path) -> Results:
    try:
        data = json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise ReportError(f"cannot read {path}: {error}") from error
    missing = [
        key
        for key in ("version", "machine", "benchmarks", "quick", *LISTS)
        if not isinstance(data, dict) or key not in data
    ]
    if missing:
        raise ReportError(f"{path} is not from 'memsc bench --json': it has no '{missing[0]}'")
    if data["version"] != FORMAT_VERSION:
        raise ReportError(f"{path} has format {data['version']}, and not {FORMAT_VERSION}")
    return Results(path.stem, data)


def load_all(directory: Path) -> list[Results]:
    files = sorted(directory.glob("*.json"))
    if not files:
        raise ReportError(f"{directory} holds no results")
    return list(map(load, files))


def save(path: Path, data: Row) -> None:
    """Writes the JSON with a line for each row, so that its diffs can be read."""

    def field(key: str, value: Any) -> str:
        if key in LISTS and value:
            return f'"{key}": [\n' + ",\n".join(map(json.dumps, value)) + "\n]"
        return f"{json.dumps(key)}: {json.dumps(value)}"

    path.parent.mkdir(parents=True, exist_ok=True)
    replace(path, "{\n" + ",\n".join(field(*item) for item in data.items()) + "\n}\n")


def replace(path: Path, text: str) -> None:
    draft = path.with_name(f".{path.name}.new")
    draft.write_text(text, encoding="utf-8")
    draft.replace(path)
