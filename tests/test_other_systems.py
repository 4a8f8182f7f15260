"""What Windows does differently, played on any system."""

import errno
import io
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from cineseg import cli
from cineseg.label import launch
from cineseg.label.folder import AppFolder
from cineseg.terminal import for_the_shell
from data_prep.writers import whole_or_nothing, write_cine
from data_prep.writers.atomic import partial_folder
from tests.scanner import small_phantom


def test_a_name_outside_the_code_page_stops_nothing(tmp_path, monkeypatch):
    write_cine(small_phantom().cine, tmp_path / "a.nii")
    shutil.move(tmp_path / "a.nii", tmp_path / "心臓.nii")
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(printed := io.BytesIO(), "cp1252", write_through=True))
    assert cli.main(["inspect", str(tmp_path)]) == 0
    assert rb"\u5fc3\u81d3" in printed.getvalue()


def test_a_staging_folder_has_the_permissions_of_any_other(tmp_path):
    (tmp_path / "other").mkdir()
    with partial_folder(tmp_path) as stage:
        assert stage.stat().st_mode == (tmp_path / "other").stat().st_mode
    assert not stage.exists()


def test_a_file_that_excel_has_open_is_named(tmp_path, monkeypatch):
    def refuse(*_):
        raise PermissionError(errno.EACCES, "Access is denied")

    monkeypatch.setattr(Path, "replace", refuse)
    with (
        pytest.raises(OSError, match=r"a\.csv: cannot be replaced.*Close it"),
        whole_or_nothing(tmp_path / "a.csv") as new,
    ):
        new.touch()


def test_commands_are_quoted_for_the_shell_of_windows(monkeypatch):
    monkeypatch.setattr(sys, "platform", "win32")
    assert for_the_shell(r"C:\My files\a", r"C:\b") == r'"C:\My files\a" C:\b'


def test_on_windows_the_server_is_a_child_that_can_claim_the_folder(tmp_path, monkeypatch):
    def server(command, env):
        AppFolder(folder.root).claim()
        return 3 if f"--studies={tmp_path}" in command else 1

    (folder := AppFolder(tmp_path / "my app")).claim()
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "platform", "win32")
    monkeypatch.setattr(subprocess, "call", server)
    with pytest.raises(SystemExit, match="3"):
        launch.launch(Path("absent"), tmp_path, folder, {}, 8000)
