import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

ROOT = Path(__file__).parents[1]
PACKAGES = ("cineseg", "custom_networks", "data_prep")


def test_the_wheel_holds_all_source_the_bundles_and_the_weights_terms(tmp_path):
    source = tmp_path / "source"
    shutil.copytree(
        ROOT, source, ignore=shutil.ignore_patterns(".*", "__pycache__", "*.egg-info", "build", "runs", "data")
    )
    command = [sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", tmp_path, source]
    expected = {path.relative_to(source).as_posix() for name in PACKAGES for path in (source / name).rglob("*.*")}
    expected |= {f"cineseg/{path.relative_to(source).as_posix()}" for path in source.glob("bundles/*/*/*")}
    subprocess.run(command, check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        names = set(wheel.namelist())
        metadata = wheel.read(next(name for name in names if name.endswith("METADATA"))).decode()
    assert expected - names == set()
    assert "cineseg/bundles/msunet/models/model.pt" in names
    assert {name.split("/")[0] for name in names if "dist-info" not in name} == set(PACKAGES)
    assert "non-commercial" in metadata
