import os
import subprocess
import sys
from pathlib import Path

import pytest


def run_script(name, *arguments, **variables):
    command = [sys.executable, Path(__file__).with_name(name), *arguments]
    environment = os.environ | variables
    environment.pop("ORT_DISABLE_TELEMETRY", None)
    result = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=240)
    assert result.returncode == 0, result.stderr
    return result.stdout


def test_importing_any_module_changes_nothing_in_the_process():
    assert "cineseg.inference.runtimes.openvino_runtime" in run_script("import_everything.py").split()


@pytest.mark.skipif(not hasattr(os, "fork"), reason="this system cannot fork")
def test_a_segmenter_and_a_stream_made_before_a_fork_work_in_the_child():
    run_script("use_after_fork.py", OMP_NUM_THREADS="2")
