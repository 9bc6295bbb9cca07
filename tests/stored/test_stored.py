"""What a release saved opens with the same values. `make.py` wrote each folder of files."""

import json
import shutil
from dataclasses import MISSING, fields
from pathlib import Path
from pkgutil import resolve_name

import pytest

import jelicit as je
from jelicit._core.formats import KINDS
from tests.stored.make import STUDIES, contents

FOLDER = Path(__file__).parent
CONTENTS = {
    f"{listing.parent.name}/{name}": values
    for listing in sorted(FOLDER.glob("*/contents.txt"))
    for name, values in json.loads(listing.read_text()).items()
}
# That release integrated a logarithmic pool on another grid; both are good to about 1e-6.
PRECISION = {"release_0_1_0/log_pool.json": 1e-5}
RESULTS = [
    name
    for name in CONTENTS
    if Path(name).name not in ("record.json", "pseudo_data.json", *STUDIES)
]


def assert_holds(found, expected, place="", rel=1e-8):
    """A later release may show more than an earlier one did, but nothing less or other."""
    if isinstance(expected, dict):
        for key, value in expected.items():
            assert_holds(found[key], value, f"{place}.{key}", rel)
    elif isinstance(expected, list):
        for ours, theirs in zip(found, expected, strict=True):
            assert_holds(ours, theirs, place, rel)
    elif isinstance(expected, float):
        assert found == pytest.approx(expected, rel=rel, abs=1e-13, nan_ok=True), place
    else:
        assert found == expected, place


@pytest.mark.parametrize("name", CONTENTS)
def test_a_released_file_opens_with_the_same_values(name):
    assert_holds(contents(je.load(FOLDER / name)), CONTENTS[name], rel=PRECISION.get(name, 1e-8))


@pytest.mark.parametrize("name", RESULTS)
def test_saving_again_loses_nothing(name, tmp_path):
    copy = tmp_path / Path(name).name
    je.load(FOLDER / name).save(copy, **({"rows": True} if name.endswith(".nc") else {}))
    assert_holds(contents(je.load(copy)), CONTENTS[name], rel=PRECISION.get(name, 1e-8))
    if name.endswith(".json"):
        written, released = (json.loads(path.read_bytes()) for path in (copy, FOLDER / name))
        assert written.pop("format_version") >= released.pop("format_version")
        assert_holds(written, released)


@pytest.mark.parametrize("name", [name for name in CONTENTS if Path(name).name in STUDIES])
def test_a_released_study_resumes_without_computing_again(name, tmp_path):
    folder = shutil.copytree(FOLDER / name, tmp_path / "study")
    (folder / "summary.json").unlink()
    written = {path: path.stat().st_mtime_ns for path in (folder / "parts").iterdir()}
    assert_holds(contents(je.run_study(STUDIES[Path(name).name], folder)), CONTENTS[name])
    assert {path: path.stat().st_mtime_ns for path in (folder / "parts").iterdir()} == written


@pytest.mark.parametrize(("folder", "loss"), [("release_0_1_0", "shelf"), ("version_2", "tails")])
def test_a_released_record_goes_on_under_its_own_loss(folder, loss, tmp_path):
    session = je.load(shutil.copy(FOLDER / folder / "record.json", tmp_path))
    session.undo()
    session.revise("Dead")
    assert je.load(session.path).marginals["Dead"].standing == "revising"
    values, probs = [0.01, 0.02, 0.4], [0.05, 0.5, 0.95]
    session.judge("Dead", values=values, probs=probs)
    expected = je.fit_beta(values, probs, loss=loss).parameters
    shown = je.load(session.path).marginals["Dead"].feedback.fit
    assert shown.parameters == pytest.approx(expected)


def test_the_format_has_a_key_for_every_field():
    """A field with a default follows from the others."""
    for tag, (home, keys) in KINDS.items():
        stored = {key.rpartition("=")[2] for key in keys.split()}
        every = fields(resolve_name(f"jelicit.{home}"))
        assert stored == {field.name for field in every if field.default is MISSING}, tag
