"""Helpers for whole runs against a reference that the test owns."""

from specgauge.conduct import judge, write
from specgauge.options import Options
from specgauge.suites.sm import SUITE

POLICIES = "/_plugins/_sm/policies"


def target_file(tmp_path, client, text=""):
    path = tmp_path / "target.toml"
    address = client.base_url if client else "http://127.0.0.1:1"
    path.write_text(f'address = "{address}"\n{text}')
    return str(path)


def run(tmp_path, target, *rules, **options):
    report = judge(SUITE, target, Options(out=tmp_path / "out", rules=rules, **options))
    write(report, tmp_path / "out")
    assert report.leftovers == ()
    return {rule.id: rule for rule in report.rules if rule.selected}
