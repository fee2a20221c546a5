"""The folders use each other only in the order of the table in docs/architecture.md."""

import re
from pathlib import Path

CHECKOUT = Path(__file__).parents[2]
PAGE = (CHECKOUT / "docs/architecture.md").read_text()


def test_no_room_includes_one_below_it():
    table = PAGE.partition("## Rooms")[2].partition("## ")[0]
    rooms = [room for row in table.splitlines() for room in re.findall(r"`(\w+)/`", "".join(row.split("|")[1:2]))]
    assert {"base", "reference", "harness", "cli"} < set(rooms)
    upward = [
        f"{source.relative_to(CHECKOUT)} includes {used}/"
        for place, room in enumerate(rooms)
        for source in (CHECKOUT / room).rglob("*.[ch]*")
        if source.suffix in {".cpp", ".hpp", ".cu", ".cuh"}
        for used in re.findall(r'#include "(\w+)/', source.read_text())
        if used in rooms[place + 1 :]
    ]
    assert upward == []


def test_every_file_that_the_page_names_exists():
    paths = [path for path in re.findall(r"`(\w+/[\w/]+\.\w+)`", PAGE) if "NAME" not in path]
    assert len(paths) > 10
    assert [path for path in paths if not (CHECKOUT / path).exists()] == []
