import shlex
import subprocess
import sys

import pytest

from cineseg import cli
from data_prep import phantom
from data_prep.writers import write_cine
from tests.scanner import images, save, small_phantom, turned
from tests.stand_in import StandIn, table

CINE = small_phantom().cine


@pytest.mark.parametrize(
    "arguments",
    [
        ["--verbose"],
        ["segmnet"],
        ["segment", "."],
        ["segment", "absent.nii", "--out", "out"],
        ["segment", ".", "--out", __file__],
        ["segment", ".", "--out", "out", "--format", "pdf"],
        ["segment", ".", "--out", "out", "--series", "first"],
        ["segment", ".", "--out", "out", "--spacing", "1.4", "nan", "8"],
        ["segment", ".", "--out", "out", "--model", "unet"],
        ["export", "msunet"],
        ["export", "unet", "--out", "out"],
        ["export", "msunet", "--out", "out", "--scores", "absent"],
        ["copy", ".", "--out", "out"],
        ["copy", "msunet", "--out", __file__],
    ],
)
def test_a_wrong_call_gets_one_line_and_writes_nothing(arguments, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(SystemExit) as stop:
        sys.exit(cli.main(arguments))
    assert (stop.value.code, len(capsys.readouterr().err.splitlines()), list(tmp_path.iterdir())) == (2, 1, [])


def test_no_command_lists_the_commands(capsys):
    assert cli.main([]) == 2
    assert "segment and measure one study or many" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("option", "advice"),
    [("--height=180", "--height is an option of `cineseg measure`"), ("--tall", "unrecognized arguments: --tall")],
)
def test_an_unknown_option_leads_to_its_command_and_to_the_help(option, advice, tmp_path, capsys):
    with pytest.raises(SystemExit):
        cli.main(["segment", str(tmp_path), "--out", str(tmp_path), option])
    message = capsys.readouterr().err
    assert advice in message
    assert "`cineseg segment --help`" in message


@pytest.mark.parametrize("arguments", [["--help"], ["segment", "absent", "--out", "out"]])
def test_help_and_wrong_calls_import_nothing_heavy(arguments):
    command = [sys.executable, "-X", "importtime", "-m", "cineseg", *arguments]
    lines = subprocess.run(command, capture_output=True, text=True).stderr.splitlines()
    imported = {line.rpartition("|")[2].strip() for line in lines}
    assert "cineseg.cli" in imported
    assert not imported & {"numpy", "torch", "pydicom", "nibabel"}


def test_a_missing_extra_gives_the_command_that_installs_it(tmp_path, monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "highdicom", None)
    assert cli.main(["segment", str(tmp_path), "--out", str(tmp_path), "--format", "dicom-seg"]) == 2
    assert "-m pip install highdicom" in capsys.readouterr().err


def test_export_without_its_extra_gives_the_command_that_installs_it(tmp_path, monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    assert cli.main(["export", "msunet", "--out", str(tmp_path)]) == 2
    assert shlex.split(capsys.readouterr().err.partition("Run: ")[2])[1:] == ["-m", "pip", "install", "onnxruntime"]


def test_segment_says_which_series_it_took(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(cli.segment, "open_model", StandIn().open)
    save(images(CINE, 5) + images(CINE, 8, minute=20), tmp_path / "exam")
    assert cli.main(["segment", str(tmp_path / "exam"), "--out", str(tmp_path / "out"), "--series", "8"]) == 0
    assert capsys.readouterr().out.startswith("exam, series 8\n")
    assert table(tmp_path / "out")["exam"]["series"] == "8"


def test_inspect_lists_series_files_and_refusals(tmp_path, capsys):
    long_axis = images(turned(CINE), 9, slices=[0], SeriesDescription="4ch \x1b[2J")
    save(images(CINE, 5) + long_axis, tmp_path / "exam")
    write_cine(CINE, tmp_path / "a.nii")
    (tmp_path / "b.nii").write_text("no image")
    assert cli.main(["inspect", str(tmp_path)]) == 1
    lines = [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]
    assert "5 44x36 5 6 taken" in lines
    assert r"9 4ch \x1b[2J 44x36 1 6 a long-axis cine" in lines
    assert (
        lines.count("5 slices of 6 frames, 44x36 pixels of 3.00x3.50 mm, slices 16.0 mm apart, 150.0 ms a frame") == 2
    )
    assert sum(line.startswith("refused:") for line in lines) == 1


@pytest.mark.parametrize(("on_path", "named"), [("own", "cineseg"), ("other", "own/cineseg"), ("none", "own/cineseg")])
def test_demo_names_the_review_of_the_cineseg_that_ran(on_path, named, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(cli.segment, "open_model", StandIn().open)
    monkeypatch.setattr(phantom, "make_phantom", lambda heart: small_phantom())
    monkeypatch.chdir(tmp_path)
    for environment in ("own", "other"):
        (tmp_path / environment).mkdir()
        (tmp_path / environment / "cineseg").touch(0o755)
    monkeypatch.setattr(sys, "argv", ["own/cineseg"])
    monkeypatch.setenv("PATH", str(tmp_path / on_path))
    assert cli.main(["demo"]) == 0
    assert capsys.readouterr().out.endswith(f": {named} review demo\n")


def test_demo_can_be_run_twice_but_replaces_no_file_of_the_user(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(cli.segment, "open_model", StandIn().open)
    monkeypatch.setattr(phantom, "make_phantom", lambda heart: small_phantom())
    monkeypatch.chdir(tmp_path)
    assert (cli.main(["demo"]), cli.main(["demo"])) == (0, 0)
    printed = capsys.readouterr().out
    assert "Results: demo/phantom" in printed
    assert printed.endswith("cineseg review demo\n")
    assert (tmp_path / "demo/phantom/report.html").exists()
    write_cine(small_phantom(7).cine, tmp_path / "demo/phantom.nii.gz")
    assert cli.main(["demo"]) == 1
