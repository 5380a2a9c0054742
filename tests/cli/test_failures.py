"""A failed read or write is status 2 with a message, and no message can steer a terminal."""

import errno
import os
import subprocess
import sys
from pathlib import Path

import pytest
from reports import SAVED

from rankreplay import InputError
from rankreplay.cli import main

resource = pytest.importorskip("resource")


def call(folder, *arguments, **options):
    command = [sys.executable, "-m", "rankreplay", *map(str, arguments)]
    return subprocess.run(command, stderr=subprocess.PIPE, cwd=folder, text=True, **options)


def call_here(monkeypatch, capsys, *arguments):
    monkeypatch.setattr("sys.argv", ["rankreplay", *map(str, arguments)])
    with pytest.raises(SystemExit) as stopped:
        main()
    return stopped.value.code, capsys.readouterr().err


def test_a_closed_pipe_is_an_error_that_costs_no_file(tmp_path):
    reader, writer = os.pipe()
    os.close(reader)
    done = call(tmp_path, "report", SAVED, "--markdown", "r.md", stdout=writer)
    os.close(writer)
    assert done.returncode == 2
    assert done.stderr == "Wrote r.md\nerror: Cannot write to standard output: Broken pipe.\n"
    assert (tmp_path / "r.md").read_text()


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
@pytest.mark.parametrize("command", ["--help", "schema", "scenarios"])
def test_printing_to_a_full_disk(command, tmp_path):
    with Path("/dev/full").open("w") as full:
        done = call(tmp_path, command, stdout=full)
    assert done.returncode == 2
    assert done.stderr == "error: Cannot write to standard output: No space left on device.\n"


@pytest.mark.parametrize(
    "arguments",
    [("report", SAVED, "--markdown", "r.md"), ("simulate", "new", "--requests", 500)],
)
def test_a_file_that_cannot_be_finished_leaves_the_old_one(
    arguments, tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    call_here(monkeypatch, capsys, "simulate", "warm", "--requests", 500)  # Compiles the kernels.
    Path("r.md").write_text("old")

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))

    quiet = os.environ | {"PYTHONDONTWRITEBYTECODE": "1"}
    done = call(tmp_path, *arguments, stdout=subprocess.DEVNULL, preexec_fn=limit, env=quiet)
    assert done.returncode == 2, done.stderr
    assert done.stderr.splitlines()[-1].startswith("error: Cannot write")
    assert Path("r.md").read_text() == "old"
    assert not list(tmp_path.rglob(".*"))


def test_the_help_cuts_no_summary_short(monkeypatch, capsys):
    monkeypatch.setenv("COLUMNS", "80")
    monkeypatch.setattr("sys.argv", ["rankreplay", "--help"])
    with pytest.raises(SystemExit):
        main()
    assert "..." not in capsys.readouterr().out.partition("Commands:")[2]


def test_an_input_that_fails_at_any_point(monkeypatch, capsys):
    def vanish(*_, **__):
        raise OSError(errno.ESTALE, "Stale file handle", "day\x1b[2J.csv")

    monkeypatch.setattr("rankreplay.scenario.library.library", vanish)
    found = call_here(monkeypatch, capsys, "scenarios")
    assert found == (2, "error: day\\x1b[2J.csv: Stale file handle.\n")


@pytest.mark.parametrize("name", ["a\x1b]0;title\x07", "a\x9b2J", "a\rb", "a\u202eb"])
def test_a_name_cannot_steer_the_terminal(name, tmp_path, monkeypatch, capsys):
    assert str(InputError(name)).isprintable()
    (tmp_path / "log.csv").write_text(f'click,"{name}"\n1,x\n0,y\n', newline="")
    for arguments in (["metrics", tmp_path / "log.csv"], ["run", name], ["schema", name]):
        status, message = call_here(monkeypatch, capsys, *arguments)
        assert status == 2
        assert message.replace("\n", "").isprintable()
