import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
SKIPPING = "import pytest\ndef test_runs(): pass\ndef test_skips(): pytest.skip('no scanner')\n"


@pytest.mark.parametrize(("options", "status"), [([], 0), (["--fail-on-skip"], 1)])
def test_a_skip_is_explained_and_fails_only_when_asked(options, status, tmp_path, monkeypatch):
    monkeypatch.delenv("PYTEST_ADDOPTS", raising=False)
    (tmp_path / "test_it.py").write_text(SKIPPING)
    command = [sys.executable, "-m", "pytest", "-c", "pyproject.toml", "-p", "tests.conftest", "-p", "no:cacheprovider"]
    result = subprocess.run([*command, *options, tmp_path], cwd=ROOT, capture_output=True, text=True)
    assert result.returncode == status, result.stdout + result.stderr
    assert "no scanner" in result.stdout
