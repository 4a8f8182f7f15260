import re
import shutil
from dataclasses import replace

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

from cineseg.measures import measure, refused_row, study_row
from cineseg.report import write_index, write_report
from data_prep.cine import Cine, Flag, Segmentation
from data_prep.phantom import Heart, make_phantom

MARKUP = '</script><img src=x onerror="document.title=1">&amp;'
QUIET = ("--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update")
# Width and height, in canvas pixels, of what is drawn in the colour of the LV's contour.
LV_EXTENT = """() => {
  const { data, width } = document.getElementById("view").getContext("2d").getImageData(0, 0, 880, 880);
  const [xs, ys] = [[], []];
  for (let at = 0; at < data.length / 4; at++)
    if (data[4 * at] - data[4 * at + 2] > 200 && data[4 * at + 1] < 110) xs.push(at % width), ys.push(at / width);
  return [xs, ys].map((all) => (all.length ? Math.max(...all) - Math.min(...all) : 0));
}"""


@pytest.fixture(scope="module")
def phantom():
    """With pixels that are not square, in a view 144 mm wide."""
    grid = {"shape": (96, 72, 11, 20), "spacing_mm": (1.5, 2.0, 10.0)}
    return make_phantom(offset_mm=(10, 0), heart=Heart(thinned_deg=120), **grid)


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET)


@pytest.fixture
def page(browser):
    """Offline, and failing on any script error or any request beyond the file itself."""
    page, faults = browser.new_page(offline=True), []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda message: faults.append(message.text) if message.type == "error" else None)
    page.on("request", lambda request: None if request.is_navigation_request() else faults.append(request.url))
    yield page
    page.close()
    assert [fault for fault in faults if not str(fault).startswith("data:")] == []


def visit(page, segmentation, folder, study="phantom"):
    measures = measure(segmentation)
    write_report(segmentation, measures, folder / "report.html", study=study)
    page.goto((folder / "report.html").as_uri())
    expect(page.locator("#position")).to_contain_text("frame")
    return measures


def test_the_cine_plays_and_obeys_keys_and_mouse(page, phantom, tmp_path):
    visit(page, replace(phantom, flags=(Flag("cleaned", "warning", "Look here.", 2, 11),)), tmp_path)
    position = page.locator("#position")
    expect(position).not_to_have_text(position.inner_text())
    for key, text in [
        ("s", "4, frame 7 (ES)"),
        ("d", "4, frame 0 (ED)"),
        ("ArrowLeft", "4, frame 19"),
        ("ArrowUp", "3, frame 19"),
    ]:
        page.keyboard.press(key)
        expect(position).to_have_text(f"slice {text}")
    page.click(".place")
    expect(position).to_have_text("slice 2, frame 11")
    page.hover("#view")
    page.mouse.wheel(0, 100)
    expect(position).to_have_text("slice 3, frame 11")
    page.click("#slice")
    page.click("#frame", position={"x": 1, "y": 5})
    expect(position).to_have_text("slice 5, frame 0 (ED)")
    page.keyboard.press(" ")
    expect(page.locator("#play")).to_have_text("Pause")


def test_contours_and_bulls_eye_show_the_labels(page, phantom, tmp_path):
    measures = visit(page, phantom, tmp_path)
    assert page.inner_text("#function tbody b") == f"{measures.lv.ef_percent:.0f}"
    for key, frame in (("d", 0), ("s", 7)):
        page.keyboard.press(key)
        size_mm = (np.ptp(np.argwhere(phantom.labels[:, :, 4, frame] == 3), axis=0) + 1) * (1.5, 2.0)
        assert np.array(page.evaluate(LV_EXTENT)) * 144 / 880 == pytest.approx(size_mm, abs=2)
    page.keyboard.press("c")
    assert page.evaluate(LV_EXTENT) == [0, 0]
    thinnest = min(page.locator(".bulls-eye").first.locator("g text").all(), key=lambda at: float(at.text_content()))
    x, y = map(float, re.findall(r"-?[\d.]+", thinnest.get_attribute("transform")))
    assert x < 0 < y  # inferoseptal is at the lower left


@pytest.mark.parametrize("paper", ["A4", "Letter"])
def test_many_flags_stay_text_and_print_on_one_page(page, phantom, tmp_path, paper):
    flags = tuple(Flag("retaken", "note", MARKUP, index) for index in range(25))
    visit(page, replace(phantom, flags=flags, made_by={"model": MARKUP}), tmp_path, study=MARKUP)
    assert page.inner_text("h1") == MARKUP
    assert page.locator("img").count() == 0
    assert "For research only" in page.inner_text("header")
    assert len(re.findall(rb"/Type /Page\b", page.pdf(format=paper))) == 1


@pytest.mark.parametrize(
    ("change", "text"),
    [
        (np.zeros_like, "No figures"),
        (lambda voxels: voxels[..., :1], "Volume in this frame"),
        (lambda voxels: voxels[:, :, 4:5], "Area, cm²"),
    ],
)
def test_a_study_without_an_ejection_fraction_shows_none(page, phantom, tmp_path, change, text):
    visit(page, Segmentation(change(phantom.labels), Cine(change(phantom.cine.pixels), phantom.cine.affine)), tmp_path)
    assert text in page.inner_text("body")
    assert "Ejection fraction" not in page.inner_text("main")


def test_the_index_puts_flagged_studies_first_and_links_to_any_name(page, phantom, tmp_path):
    name, warned = "javascript:a #1?<b>%41", replace(phantom, flags=(Flag("cleaned", "warning", "Changed."),))
    write_report(warned, measure(warned), tmp_path / name / "report.html", study=name)
    rows = [study_row("fine", measure(phantom).to_dict()), study_row(name, measure(warned).to_dict())]
    write_index([*rows, refused_row("bad", MARKUP)], tmp_path / "index.html")
    page.goto((tmp_path / "index.html").as_uri())
    assert page.locator("tbody td:first-child").all_inner_texts() == ["bad", name, "fine"]
    assert MARKUP in page.inner_text("tbody")
    page.click("tbody a")
    expect(page.locator("h1")).to_have_text(name)


@pytest.mark.parametrize("shape", [(256, 256, 12, 20), (96, 96, 1, 2000)])
def test_even_noise_stays_under_five_megabytes(shape, tmp_path):
    noise = np.random.default_rng(0).integers(0, 256, shape, np.uint8)
    segmentation = Segmentation(noise % 4, Cine(noise, np.diag([1.5, 1.5, 10, 1])))
    write_report(segmentation, measure(segmentation), tmp_path / "report.html", study="noise")
    assert 1e6 < (tmp_path / "report.html").stat().st_size < 5e6
