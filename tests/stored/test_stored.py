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

FOLDER = Path(__file__).parent / "release_0_1_0"
CONTENTS = json.loads((FOLDER / "contents.txt").read_text())
RESULTS = [name for name in CONTENTS if name not in ("record.json", "pseudo_data.json", *STUDIES)]


def assert_holds(found, expected, place=""):
    """A later release may show more than an earlier one did, but nothing less or other."""
    if isinstance(expected, dict):
        for key, value in expected.items():
            assert_holds(found[key], value, f"{place}.{key}")
    elif isinstance(expected, list):
        for ours, theirs in zip(found, expected, strict=True):
            assert_holds(ours, theirs, place)
    elif isinstance(expected, float):
        assert found == pytest.approx(expected, rel=1e-8, abs=1e-13, nan_ok=True), place
    else:
        assert found == expected, place


@pytest.mark.parametrize("name", CONTENTS)
def test_a_released_file_opens_with_the_same_values(name):
    assert_holds(contents(je.load(FOLDER / name)), CONTENTS[name])


@pytest.mark.parametrize("name", RESULTS)
def test_saving_again_loses_nothing(name, tmp_path):
    je.load(FOLDER / name).save(tmp_path / name)
    assert_holds(contents(je.load(tmp_path / name)), CONTENTS[name])
    if name.endswith(".json"):
        written, released = (json.loads((at / name).read_bytes()) for at in (tmp_path, FOLDER))
        assert_holds(written, released)


@pytest.mark.parametrize("name", STUDIES)
def test_a_released_study_resumes_without_computing_again(name, tmp_path):
    folder = shutil.copytree(FOLDER / name, tmp_path / name)
    (folder / "summary.json").unlink()
    written = {path: path.stat().st_mtime_ns for path in (folder / "parts").iterdir()}
    assert_holds(contents(je.run_study(STUDIES[name], folder)), CONTENTS[name])
    assert {path: path.stat().st_mtime_ns for path in (folder / "parts").iterdir()} == written


def test_a_released_record_goes_on(tmp_path):
    session = je.load(shutil.copy(FOLDER / "record.json", tmp_path))
    session.undo()
    session.revise("Dead")
    assert je.load(session.path).marginals["Dead"].standing == "revising"


def test_the_format_has_a_key_for_every_field():
    """A field with a default follows from the others."""
    for tag, (home, keys) in KINDS.items():
        stored = {key.rpartition("=")[2] for key in keys.split()}
        every = fields(resolve_name(f"jelicit.{home}"))
        assert stored == {field.name for field in every if field.default is MISSING}, tag
