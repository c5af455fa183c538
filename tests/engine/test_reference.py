from dataclasses import dataclass, field
from pathlib import Path

import pytest

from specgauge.errors import BadInput
from specgauge.reference import Launch


@dataclass(frozen=True)
class Options:
    name: str = ""
    red: bool = False
    time_scale: float = 1.0
    nodes: int = field(default=1, metadata={"least": 1})
    agent: int | None = None


def read(*variants, **options):
    launch = Launch("probe", Path(), variants=variants, options=options)
    return launch.read(Options, {"big": {"nodes": "9", "name": "big"}})


def test_options_get_their_types_and_win_over_a_variants():
    found = read("big", "other", red="Yes", agent="0", **{"Time-Scale": "2.5", "NAME": "7"})

    assert found == Options(name="7", red=True, time_scale=2.5, nodes=9, agent=0)


@pytest.mark.parametrize(
    ("key", "text", "message"),
    [
        ("node", "1", "did you mean 'nodes'"),
        ("nodes", "0", "whole number from 1 up"),
        ("agent", "-1", "whole number from 0 up"),
        ("agent", "1.5", "whole number"),
        ("time_scale", "nan", "positive"),
        ("time_scale", "inf", "positive"),
        ("red", "", "true or false"),
    ],
)
def test_a_bad_option_says_what_it_takes(key, text, message):
    with pytest.raises(BadInput, match=message):
        read(**{key: text})


def test_a_secret_is_for_its_owner_alone(tmp_path):
    file = Path(Launch("probe", tmp_path / "new").secret("token", "s3cr3t")["file"])

    assert (file.read_text(), file.stat().st_mode & 0o777) == ("s3cr3t", 0o600)
