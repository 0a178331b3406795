"""Shows a profile in a notebook, and gives its tables as rows that pandas takes.

    emberview.show("trace.json.gz", preset="model_structure")
    pandas.DataFrame(emberview.table("launches", "trace.json.gz"))

A profile is a file, a link or an address to download. Keywords are the command line's flags. Give a list for one that
repeats, and `from_` for `--from`.
"""

from __future__ import annotations

import html
import json
import os
import subprocess
import sys
import warnings
from importlib import metadata
from typing import Any, Literal, Sequence, Union

__all__ = ["Error", "Page", "binary", "report", "show", "table"]

Profile = Union[str, "os.PathLike[str]"]
Value = Union[str, int, float, bool, "os.PathLike[str]", Sequence[str], None]
Table = Literal["top", "tree", "callers", "source", "kernels", "operators", "launches"]


class Error(Exception):
    """The command has refused a profile or a parameter. The message says why."""


class Page:
    """One HTML file, which a notebook shows in the cell. It needs no server."""

    def __init__(self, text: str, height: int) -> None:
        self.text, self.height = text, height

    def _repr_html_(self) -> str:
        size = f'width="100%" height="{int(self.height)}"'
        return f'<iframe srcdoc="{html.escape(self.text)}" sandbox="allow-scripts" {size} style="border: 0"></iframe>'


def binary() -> str:
    """The path of the `emberview` command that was installed with this module."""
    name = "emberview.exe" if sys.platform == "win32" else "emberview"
    return next(os.path.normpath(str(file.locate())) for file in metadata.files("emberview") or [] if file.name == name)


def _run(command: str, profile: Profile, flags: dict[str, Value]) -> str:
    words = [binary(), command]
    for name, given in flags.items():
        flag = "--" + name.rstrip("_").replace("_", "-")
        for value in given if isinstance(given, (list, tuple)) else [given]:
            if value is not None and value is not False:
                words.append(flag if value is True else f"{flag}={value}")
    words += ["--", os.fspath(profile)]
    done = subprocess.run(words, stdin=subprocess.DEVNULL, capture_output=True, encoding="utf-8", check=False)
    if done.returncode:
        raise Error(done.stderr.strip())
    for line in done.stderr.splitlines():
        warnings.warn(line.replace("warning: ", "", 1), stacklevel=3)
    return done.stdout


def show(profile: Profile, *, height: int = 640, **view: Value) -> Page:
    """The flame graph and the tables. Make it the last value of a cell, or pass it to `display`."""
    return Page(_run("export", profile, {"format": "html", **view}), height)


def report(command: Table | Literal["summary"], profile: Profile, **view: Value) -> dict[str, Any]:
    """A command's whole reply, as the API gives it."""
    reply: dict[str, Any] = json.loads(_run(command, profile, {"json": True, **view}))
    return reply


def table(command: Table, profile: Profile, **view: Value) -> list[dict[str, Any]]:
    """All rows of a command's table. `callers` and `source` take the function as `frame`."""
    reply = report(command, profile, **{"limit": 0, **view})
    if command == "tree":
        nodes = [dict(zip(reply["nodes"], cells)) for cells in zip(*reply["nodes"].values())]
        return [{**reply["frames"][node.pop("frame")], **node} for node in nodes]
    if command == "callers":
        return [{"direction": direction, **row} for direction in ["caller", "callee"] for row in reply[direction + "s"]]
    rows: list[dict[str, Any]] = reply["lines" if command == "source" else "rows"]
    return rows
