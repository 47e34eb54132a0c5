"""The views in JupyterLab. One test walks through them, since each start of the server is slow."""

import base64
import re

import pytest
from playwright.sync_api import expect

import lab
from dedal.reports import pages

pytestmark = [pytest.mark.browser, pytest.mark.skipif(not lab.CHROMIUM, reason="needs Chromium")]
HEADER = "<img/src=x/onerror=alert(1)><b>bold</b>"


def pixels(view, panel):
    return view.locator("canvas").nth(panel).evaluate("canvas => canvas.toDataURL()")


def type_value(view, label, value):
    readout = lab.control(view, "slider", label).locator(".widget-readout")
    readout.fill(str(value))
    readout.press("Enter")


def test_every_view_and_what_is_left_of_it(tmp_path):
    cells = [
        "from dedal.widgets import *",
        "Explorer(model='BLOSUM62', example='Remote domains')",
        "Playground()",
        "import dedal\n"
        f"index = dedal.Index.build([({HEADER!r}, 'MKTWYCHHLPEW'), ('b', 'MKTWYCHH')], 'i', model='small')\n"
        # Of few queries: whenever it waits, Playwright lays out each query's map, off screen or not.
        "(hits,) = index.search(['MKTWYCHHLPEW'])\n"
        "many = type(hits)(hits.query, hits.alignments * 500, list(hits.workings) * 500)\n"
        "HitTable([many] * 10, model='small')",
        f"family = [({HEADER!r}, 'MKTWYCHHLPEW')] + [(f'row{{k}}', 'MKTWYHHLAEW') for k in range(999)]\n"
        "FamilyView(dedal.msa(family, model='BLOSUM62'), model='BLOSUM62')",
        "dedal.align('WWWIIIWWWIIIWWW', 'WWWIIIWWWIIIWWW', model='BLOSUM62')",
        "from IPython.display import Markdown\nMarkdown('$$x_1^2$$')",
    ]
    with lab.notebook(tmp_path, cells) as page:
        explorer, playground, hits = (lab.view(page, k) for k in range(3))
        expect(page.locator(".jp-RenderedImage:visible, .dedal-still:visible")).to_have_count(0)
        sliding_redraws(explorer)
        pasting_and_pointing(explorer)
        selecting_and_zooming(explorer)
        uploading_and_saving(explorer, tmp_path)
        stepping_and_training(playground)
        choosing_a_hit(hits)
        choosing_two_rows(page.locator(".dedal-view:has(.dedal-sheet)"))

        ink = explorer.locator(".dedal-board").evaluate("board => getComputedStyle(board).color")
        lab.command(page, "apputils:change-theme", theme="JupyterLab Dark")
        expect(explorer.locator(".dedal-board")).not_to_have_css("color", ink)
        assert not [error for error in page.errors if "blob:" in error]
        saving_and_reopening(page, explorer)
        reading_the_report(page, tmp_path / "views.ipynb")
        assert page.elsewhere == []


def saving_and_reopening(page, explorer):
    with page.expect_download() as download:
        explorer.get_by_role("button", name="Save PNG").click()
    left = "data:image/png;base64," + base64.b64encode(download.value.path().read_bytes()).decode()
    pictures = page.locator(".jp-RenderedImage img")
    expect(pictures.first).to_have_attribute("src", left)
    page.evaluate("jupyterapp.shell.currentWidget.context.save()")
    page.evaluate("jupyterapp.shell.currentWidget.sessionContext.restartKernel()")
    page.reload()
    lab.wait_for_kernel(page)
    expect(pictures.first).to_have_attribute("src", left)
    expect(page.locator(".jp-RenderedImage:visible")).to_have_count(4)
    expect(page.locator(".dedal-still:visible")).to_have_count(4)
    expect(page.get_by_text("model not found").first).to_be_attached()
    expect(page.get_by_text("model not found").locator("visible=true")).to_have_count(0)


def reading_the_report(page, notebook):
    page = page.context.browser.new_page(offline=True)
    page.set_content(pages.write_html(notebook).read_text(encoding="utf-8"))
    assert page.locator("script[src], link[href], .dedal-still").count() == 0
    assert page.locator("img").count() == 4 and page.locator("math msubsup").count() == 1
    widths = [span.bounding_box()["width"] for span in page.locator("pre span[title]").all()]
    assert len(widths) == 30 and max(widths) - min(widths) < 0.1


def sliding_redraws(view):
    expect(view.locator('[data-agrees="true"]').first).to_be_visible()
    before, posteriors = [pixels(view, k) for k in (0, 3)], view.locator("canvas").nth(3).element_handle()
    slider = lab.control(view, "slider", "Temperature")
    slider.locator(".noUi-handle").drag_to(slider.locator(".widget-readout"))
    expect(slider.locator(".widget-readout")).to_have_text("3.00")
    view.page.wait_for_function("([canvas, old]) => canvas.toDataURL() != old", arg=[posteriors, before[1]])
    assert pixels(view, 0) == before[0]


def press_align(view):
    """A box holds back its text while an earlier change is under way, and a click would overtake it."""
    expect(view.locator(".dedal-message")).to_contain_text("have changed")
    lab.wait_for_kernel(view.page)
    view.get_by_role("button", name="Align").click()


def pasting_and_pointing(view):
    query, target = view.locator("textarea").all()
    query.fill("ACGTACGTTTGA")
    press_align(view)
    expect(view.locator(".dedal-failed")).to_contain_text("query: this looks like DNA")
    expect(view.get_by_role("button", name="Save PNG")).to_be_disabled()

    query.fill(f">{HEADER}\nwkth ycdepl\nWNRMFVGSAQ*")
    expect(view.locator(".dedal-message")).to_contain_text("have changed")
    lab.wait_for_kernel(view.page)
    target.fill("WKTHYCDEPLWNRMFVGSAQ")
    press_align(view)
    expect(view.locator(".dedal-caption")).to_contain_text(f"{HEADER} (20 aa) against target")
    expect(view.locator(".dedal-board img, .dedal-board b, .dedal-failed")).to_have_count(0)

    view.locator("canvas").nth(2).hover(position={"x": 3, "y": 3})
    expect(view.locator(".dedal-status")).to_have_text("W1 with W1")
    expect(view.locator(".dedal-reading")).to_have_text(["11.00", "11.00", "1.00", re.compile(r"[01]\.\d\d")])
    expect(view.locator(".dedal-under")).to_have_text("W W")
    view.locator(".dedal-strip > span").nth(5).hover()
    expect(view.locator(".dedal-reading").first).to_have_text("9.00")
    view.page.mouse.move(0, 0)
    view.locator(".dedal-sides").press("ArrowRight")
    expect(view.locator(".dedal-status")).to_have_text("C6 with D7")
    expect(view.locator(".dedal-reading").first).to_have_text("-3.00")


def selecting_and_zooming(view):
    view.get_by_label("Compare two").check()
    expect(view.locator(".dedal-panel")).to_have_count(8)
    columns = view.locator(".dedal-strip").first.locator("span")
    columns.nth(2).drag_to(columns.nth(8))
    expect(view.locator(".dedal-selection")).to_have_count(8)
    expect(view.locator(".dedal-chosen")).to_have_count(14)
    view.get_by_role("button", name="Zoom in").click()
    for plot in view.locator(".dedal-plot > svg > g").all():
        expect(plot).to_have_text("T3H4Y5C6D7E8P9" * 2)
    view.get_by_label("Compare two").uncheck()
    expect(view.locator(".dedal-panel")).to_have_count(4)


def uploading_and_saving(view, folder):
    (folder / "two.fa").write_bytes(b">a\r\nMKTWYCHHLPEW\r\n>b\r\nMKTWYCHHLPEW\r\n")
    with view.page.expect_file_chooser() as chooser:
        view.get_by_role("button", name="Upload FASTA").click()
    chooser.value.set_files(folder / "two.fa")
    expect(view.locator(".dedal-caption").first).to_contain_text("a (12 aa) against b")
    for kind, opening in (
        ("FASTA", b">a/1-12 model BLOSUM62/11/1, local mode"),
        ("PNG", b"\x89PNG"),
        ("SVG", b"<?xml"),
    ):
        with view.page.expect_download() as download:
            view.get_by_role("button", name=f"Save {kind}").click()
        assert download.value.path().read_bytes().startswith(opening)


def choosing_a_hit(view):
    rows, caption = view.locator(".dedal-space > .dedal-row"), view.locator(".dedal-caption")
    expect(view.locator(".dedal-listing .dedal-status")).to_have_text("10,000 of 10,000 rows")
    expect(rows.first).to_contain_text(HEADER)
    expect(caption).to_contain_text(f"against {HEADER}")
    view.get_by_role("button", name="Pairs").click()
    expect(rows.first.locator("span").nth(1)).to_have_text("b")
    rows.first.click()
    _, _, evalue, identity, pairs, *_ = rows.first.locator("span").all_inner_texts()
    expect(caption).to_contain_text(
        re.compile(f"b \\(8 aa.*E-value {evalue}, .*identity {identity}, {pairs} pairs")
    )
    view.get_by_label("Ids with").fill("BOLD")
    expect(view.locator(".dedal-listing .dedal-status")).to_have_text("5,000 of 10,000 rows")
    with view.page.expect_download() as download:
        view.get_by_role("button", name="Download the rows").click()
    assert download.value.path().read_text().count(HEADER) == 5000 and rows.count() < 20
    view.locator(".dedal-lanes > span").first.click()
    expect(caption).to_contain_text(f"against {HEADER}")


def choosing_two_rows(view):
    cells, reading = view.locator(".dedal-cells canvas"), view.locator(".dedal-pointed")
    cells.click(position={"x": 280 + 5.5 * 11, "y": 24})
    expect(reading).to_contain_text(f"{HEADER}, column 6, c6, confidence 0.00")
    expect(view.locator(".dedal-message")).to_contain_text("another row")
    view.locator(".dedal-cells").evaluate("cells => cells.scrollTop = 16 * 900")
    cells.click(position={"x": 150, "y": 24})
    far = reading.inner_text()
    expect(view.locator(".dedal-caption")).to_contain_text(f"{HEADER} (12 aa) against {far} (11 aa)")
    before = pixels(view, 0)
    lab.control(view, "dropdown", "Colour by").locator("select").select_option("confidence")
    expect(view.locator(".dedal-sheet .dedal-legend")).to_contain_text("surer")
    assert pixels(view, 0) != before and not view.locator(".dedal-sheet img").count()


def stepping_and_training(view):
    caption, choose = view.locator(".dedal-caption"), lab.control(view, "dropdown", "Pass").locator("select")
    expect(caption).to_contain_text("scores 22.00; the soft maximum is 22.00")
    lab.control(view, "slider", "Gap open").locator(".noUi-handle").press("ArrowRight")
    expect(caption).to_contain_text("scores 21.50")
    type_value(view, "Gap open", 7)
    choose.select_option("Wavefront")
    expect(caption).to_contain_text("M[1,1] = S + max(0) = -2 + max(0) = -2")
    view.get_by_role("button", name="Next").press("Enter")
    expect(caption).to_contain_text("X[1,2] = max(M[1,1] − O) = max(-2 − 7) = -9")
    expect(view.locator(".dedal-in-hand")).to_have_text(["-2", "-9", ""])
    choose.select_option("Backward pass")
    expect(caption).to_contain_text("From the score: weight 0")
    size = view.locator("td").first.evaluate("cell => parseFloat(getComputedStyle(cell).fontSize)")
    assert size >= 16 and view.bounding_box()["height"] < 599
    view.get_by_role("button", name="Train toward").click()
    expect(caption).to_contain_text("Without the 30 steps")
    expect(caption).to_contain_text("Its 6 pairs include 6 of the reference's 6")
    expect(view.locator("table").first.locator(".dedal-known.dedal-found")).to_have_count(6)
