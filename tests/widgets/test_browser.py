"""The views in JupyterLab. One test walks through them, since each start of the server is slow."""

import re

import pytest
from playwright.sync_api import expect

import lab

pytestmark = [pytest.mark.browser, pytest.mark.skipif(not lab.CHROMIUM, reason="needs Chromium")]
HEADER = "<img/src=x/onerror=alert(1)><b>bold</b>"


def pixels(view, panel):
    return view.locator("canvas").nth(panel).evaluate("canvas => canvas.toDataURL()")


def type_value(view, label, value):
    readout = lab.control(view, "slider", label).locator(".widget-readout")
    readout.fill(str(value))
    readout.press("Enter")


def test_the_explorer_and_the_playground(tmp_path):
    cells = [
        "from dedal.widgets import *",
        "Explorer(model='BLOSUM62', example='Remote domains')",
        "Playground()",
        "import dedal\n"
        f"index = dedal.Index.build([({HEADER!r}, 'MKTWYCHHLPEW'), ('b', 'MKTWYCHH')], 'i', model='small')\n"
        "HitTable(index.search(['MKTWYCHHLPEW']), model='small')",
    ]
    with lab.notebook(tmp_path, cells) as page:
        explorer, playground = lab.view(page, 0), lab.view(page, 1)
        sliding_redraws(explorer)
        pasting_and_pointing(explorer)
        selecting_and_zooming(explorer)
        uploading_and_saving(explorer, tmp_path)
        stepping_and_training(playground)
        choosing_a_hit(lab.view(page, 2))

        ink = explorer.locator(".dedal-board").evaluate("board => getComputedStyle(board).color")
        lab.command(page, "apputils:change-theme", theme="JupyterLab Dark")
        expect(explorer.locator(".dedal-board")).not_to_have_css("color", ink)
        assert page.elsewhere == [] and not [error for error in page.errors if "blob:" in error]


def sliding_redraws(view):
    expect(view.locator('[data-agrees="true"]').first).to_be_visible()
    before, board = [pixels(view, k) for k in (0, 3)], view.locator(".dedal-board")
    drawings = board.get_attribute("data-drawings")
    slider = lab.control(view, "slider", "Temperature")
    slider.locator(".noUi-handle").drag_to(slider.locator(".widget-readout"))
    expect(slider.locator(".widget-readout")).to_have_text("3.00")
    expect(board).not_to_have_attribute("data-drawings", drawings)
    assert pixels(view, 0) == before[0] and pixels(view, 3) != before[1]


def pasting_and_pointing(view):
    query, target = view.locator("textarea").all()
    query.fill("ACGTACGTTTGA")
    view.get_by_role("button", name="Align").click()
    expect(view.locator(".dedal-failed")).to_contain_text("query: this looks like DNA")

    query.fill(f">{HEADER}\nwkth ycdepl\nWNRMFVGSAQ*")
    target.fill("WKTHYCDEPLWNRMFVGSAQ")
    view.get_by_role("button", name="Align").click()
    expect(view.locator(".dedal-caption")).to_contain_text(f"{HEADER} (20 aa) against target")
    expect(view.locator(".dedal-board img, .dedal-board b, .dedal-failed")).to_have_count(0)

    view.locator("canvas").nth(2).hover(position={"x": 3, "y": 3})
    expect(view.locator(".dedal-status")).to_have_text("W1 with W1")
    expect(view.locator(".dedal-reading")).to_have_text(["11.00", "11.00", "1.00", re.compile(r"[01]\.\d\d")])
    expect(view.locator(".dedal-under")).to_have_text("W W")
    view.locator(".dedal-strip > span").nth(5).hover()
    expect(view.locator(".dedal-reading").first).to_have_text("9.00")


def selecting_and_zooming(view):
    view.get_by_label("Compare two").check()
    expect(view.locator(".dedal-panel")).to_have_count(8)
    columns = view.locator(".dedal-strip").first.locator("span")
    columns.nth(2).drag_to(columns.nth(8))
    expect(view.locator(".dedal-selection")).to_have_count(8)
    expect(view.locator(".dedal-chosen")).to_have_count(14)
    view.get_by_role("button", name="Zoom in").click()
    for plot in view.locator(".dedal-plot > svg > g").all():
        expect(plot).to_have_text("THYCDEP" * 2)


def uploading_and_saving(view, folder):
    (folder / "two.fa").write_bytes(b">a\r\nMKTWYCHHLPEW\r\n>b\r\nMKTWYCHHLPEW\r\n")
    with view.page.expect_file_chooser() as chooser:
        view.get_by_role("button", name="Upload FASTA").click()
    chooser.value.set_files(folder / "two.fa")
    expect(view.locator(".dedal-caption").first).to_contain_text("a (12 aa) against b")
    for kind, opening in ("FASTA", b">a/1-12\nMKTWYCHHLPEW\n"), ("PNG", b"\x89PNG"), ("SVG", b"<?xml"):
        with view.page.expect_download() as download:
            view.get_by_role("button", name=f"Save {kind}").click()
        assert download.value.path().read_bytes().startswith(opening)


def choosing_a_hit(view):
    rows = view.locator(".dedal-hits option")
    expect(rows.first).to_contain_text(HEADER[:20])
    expect(view.locator(".dedal-caption")).to_contain_text(f"against {HEADER}")
    view.locator(".dedal-hits select").select_option(index=1)
    expect(view.locator(".dedal-caption")).to_contain_text("against b (8 aa)")


def stepping_and_training(view):
    caption = view.locator(".dedal-caption")
    expect(caption).to_contain_text("scores 22.00; the soft maximum is 22.00")
    type_value(view, "Gap open", 7)
    expect(caption).to_contain_text("scores 21.00")
    view.get_by_role("button", name="Wavefront").click()
    expect(caption).to_contain_text("M[1,1] = max(0 + S) = max(-2.0) = -2.0")
    view.get_by_role("button", name="Next").click()
    expect(caption).to_contain_text("X[1,2] = max(M[1,1] − O) = max(-9.0)")
    before = pixels(view, 1)
    view.get_by_role("button", name="Train toward").click()
    expect(caption).to_contain_text("In 30 steps")
    expect(caption).to_contain_text("Its 6 pairs include 6 of the reference's 6")
    assert pixels(view, 1) != before
