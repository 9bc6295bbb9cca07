"""What only a process of its own can show, and what all commands share."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from jelicit._core.storage import write_csv


def python(code, **environment):
    inherited = {name: value for name, value in os.environ.items() if "JAX_" not in name}
    return subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, env=inherited | environment
    )


def test_help_loads_no_numerical_library():
    result = python(
        "import sys; from jelicit.cli import main\n"
        "for command in ['', 'dirichlet', 'fit', 'bliss', 'predict', 'read curves']:\n"
        "    assert main([*command.split(), '--help']) == 0\n"
        "sys.exit(' '.join({'jax', 'numpy', 'pandas'} & set(sys.modules)) or 0)"
    )
    assert (result.returncode, result.stderr) == (0, "")
    assert "--probs" in result.stdout


def test_a_bad_file_is_refused_before_jax_loads(run):
    Path("bad.csv").write_text("a,b\nc,d\n")
    result = python(
        "import sys; from jelicit.cli import main\n"
        "print([main([c, 'bad.csv']) for c in ['dirichlet', 'fit', 'bliss']], 'jax' in sys.modules)"
    )
    assert result.stdout == "[1, 1, 1] False\n"


COMPILE = "from jelicit.cli import main; main(['--version']); import jax; print(jax.numpy.sin(0.0))"


@pytest.mark.skipif(sys.platform != "linux", reason="the cache folder follows XDG only on Linux")
def test_small_programs_are_kept_in_the_users_cache_or_where_jax_is_told(tmp_path):
    python(COMPILE, XDG_CACHE_HOME=str(tmp_path))
    assert list((tmp_path / "jelicit" / "jax").iterdir())
    python(COMPILE, XDG_CACHE_HOME=str(tmp_path), JAX_COMPILATION_CACHE_DIR=str(tmp_path / "own"))
    assert list((tmp_path / "own").iterdir())


def test_an_unusable_cache_is_harmless(tmp_path):
    (tmp_path / "file").touch()
    result = python(COMPILE, JAX_COMPILATION_CACHE_DIR=str(tmp_path / "file" / "cache"))
    assert (result.returncode, result.stdout.split()[-1], result.stderr) == (0, "0.0", "")


@pytest.mark.skipif(os.name != "posix", reason="sends a POSIX signal")
def test_ctrl_c_ends_a_fit_cleanly(run):
    Path("fit.nc").write_text("earlier")
    before = set(Path().iterdir())
    Path("curves.csv").write_text(Path("curves.csv").read_text().replace(",y,", ",yield,"))
    # A test run in the background inherits a SIGINT that is ignored.
    start = "import signal as s; s.signal(s.SIGINT, s.default_int_handler); import jelicit.cli as c"
    with subprocess.Popen(
        [sys.executable, "-c", f"{start}; c.main()", "bliss", "curves.csv", "--out", "fit.nc"],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    ) as process:
        assert "The response is 'yield'" in process.stderr.readline()
        process.send_signal(signal.SIGINT)
        assert process.communicate() == ("", "")
    assert process.returncode == -signal.SIGINT
    assert (Path("fit.nc").read_text(), set(Path().iterdir())) == ("earlier", before)


def test_an_interrupted_write_leaves_the_earlier_file(tmp_path):
    def records():
        yield {"a": 1}
        raise KeyboardInterrupt

    (tmp_path / "out.csv").write_text("earlier")
    with pytest.raises(KeyboardInterrupt):
        write_csv(records(), tmp_path / "out.csv")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]


def test_a_closed_pipe_and_an_ascii_terminal_are_quiet(run):
    rows = "".join(f"Zoé {i},1,2\n" for i in range(5_000))
    Path("many.csv").write_text("expert,q25,q75\n" + rows, encoding="utf-8")
    with subprocess.Popen(
        [sys.executable, "-m", "jelicit", "read", "judgements", "many.csv"],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        env=os.environ | {"PYTHONIOENCODING": "ascii"},
    ) as process:
        assert b"Zo\\xe9 0" in process.stdout.read(200)
        process.stdout.close()
        assert process.stderr.read() == b""


@pytest.mark.parametrize("command", ["dirichlet", "fit", "bliss"])
def test_an_unwritable_output_is_found_before_the_input_is_read(command, run):
    run(command, "absent.csv", "--out", "absent/out").assert_refused("Cannot write")


@pytest.mark.parametrize(
    "arguments",
    [["dirichlet"], ["dirichlet", "a.csv", "--prob", "x"], ["fit", "a.csv", "--probs", "x"], ["x"]],
)
def test_a_usage_error_gets_one_line(arguments, run):
    run(*arguments).assert_refused("--help", status=2)


def test_read_shows_each_kind_of_file(run):
    assert run("read", "proportions", "intensive_care.csv", "--json").json[2]["values"][0] == 0.11
    assert "4 9 21" in run("read", "judgements", "hospital_stay.csv").out
    assert run("read", "curves", "curves.csv").out.startswith("80 curves on 41 points from 0 to 1")
    rows = run("read", "pseudo-data", "pseudo_data.csv", "--json").json["first_rows"]
    assert (rows[-1]["expert"], rows[-1]["certainty"]) == ("simulated 2", 0.5)
    matrix = run("read", "dependence", "dependence.csv", "simulated 2", "simulated 1", "--json")
    assert matrix.json["dependence"] == [[1, 0.3], [0.3, 1]]
