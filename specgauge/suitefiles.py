"""Reads a suite's rules.toml and flaws.toml into dataclasses, without loading pydantic."""

import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import MISSING, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from specgauge.errors import BadInput, nearest

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

D = TypeVar("D", bound="DataclassInstance")


def read_table(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise BadInput(unreadable(path, error)) from error
    except ValueError as error:
        raise BadInput(f"{path} is not valid TOML: {error}") from error


def unreadable(path: Path, error: OSError) -> str:
    hint = "; add it to the suite and to its package data" * isinstance(error, FileNotFoundError)
    return f"cannot read {path}: {error.strerror}{hint}"


def entries(kind: type[D], table: Mapping[str, Any], key: str, path: Path) -> list[D]:
    """The file's `[[key]]` tables."""
    given = table.get(key, [])
    if not isinstance(given, list) or not all(isinstance(each, dict) for each in given):
        raise BadInput(f"{path}: write [[{key}]], with double brackets")
    known = {field.name: field for field in fields(kind)}
    required = [name for name, field in known.items() if field.default is MISSING]
    lists = [name for name, field in known.items() if field.type == Sequence[str]]
    found = []
    for number, each in enumerate(given, 1):
        where = f"{path}: {key} {each.get('id') or each.get('name') or number}"
        for name in each:
            if name not in known:
                raise BadInput(f"{where}: unknown key '{name}'; {nearest(name, known)}")
        for name in required:
            if name not in each:
                raise BadInput(f"{where}: the key '{name}' is missing")
        # A lone string would be read as a list of its letters.
        lone = {name: [each[name]] for name in lists if isinstance(each.get(name), str)}
        found.append(kind(**each | lone))
    return found
