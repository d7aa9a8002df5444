"""The workbench, the report and the book's page, in a browser."""

import json
import shutil

import numpy as np
import pytest
from playwright.sync_api import expect
from typer.testing import CliRunner

import neurosil
from neurosil.cli.commands import app
from neurosil.experiments.common import EXPERIMENTS, Experiment

pytestmark = pytest.mark.needs("chromium", "iverilog", "ngspice")
expect.set_options(timeout=60_000)

MARKUP = "<img src=x onerror=alert(1)>"
# Orthogonal, so that by projection each has the energy -N/2, and with one wrong bit -(N - 2)**2 / 2N - 2**2 / 2N.
STRIPES, HALVES = "101010101010", "111111000000"


@pytest.fixture(scope="module")
def workbench():
    with neurosil.workbench(browser=False) as running:
        yield running.url


def assert_fits_desktop_and_phone(page):
    for width in (1280, 340):
        page.set_viewport_size({"width": width, "height": 700})
        assert page.evaluate("document.documentElement.scrollWidth - document.documentElement.clientWidth") == 0
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")


def drawn(page, pad):
    pressed = page.locator(f"#{pad} button").evaluate_all("all => all.map(pixel => pixel.ariaPressed)")
    return "".join("1" if each == "true" else "0" for each in pressed)


def save(page, button, folder):
    with page.expect_download() as started:
        page.click(button)
    started.value.save_as(path := folder / started.value.suggested_filename)
    return path


@pytest.mark.book("C-hfnet")
def test_patterns_are_drawn_recalled_in_three_ways_saved_and_loaded(visit, workbench, tmp_path):
    page = visit(workbench)
    page.fill("#rows", "3")
    page.fill("#columns", "4")
    page.click("#new")
    pixels = page.locator("#pattern button")
    pixels.first.focus()
    for key in "Space ArrowDown Space ArrowDown Enter ArrowRight ArrowRight Space ArrowUp Space ArrowUp Space".split():
        page.keyboard.press(key)
    assert drawn(page, "pattern") == STRIPES
    page.fill("#name", "XO")
    page.click("#add")
    pixels.first.hover()
    page.mouse.down()
    for k in range(1, 6):
        pixels.nth(k).hover()
    page.mouse.up()
    page.fill("#name", "<b>")
    page.click("#copy")
    page.locator("#probe button").last.tap()
    assert (drawn(page, "pattern"), drawn(page, "probe")) == (HALVES, "111111000001")

    page.click("#recall")
    expect(page.locator(".outcome")).to_have_text(["Recalled <b>"] * 3)
    expect(page.locator(".energy")).to_have_text([f"Energy {-(10**2 + 2**2) / 24:.2f} \N{RIGHTWARDS ARROW} -6.00"] * 3)
    assert [page.locator(f"#{side} img").count() for side in ("float", "digital", "analog")] == [1, 1, 2]
    assert page.locator(".failed, b").count() == 0
    assert_fits_desktop_and_phone(page)

    page.select_option("#rule", "delta")
    assert page.locator(".outcome").count() == 0
    page.check("#bias")
    patterns, model = save(page, "#save-patterns", tmp_path), save(page, "#save-model", tmp_path)
    neurosil.train(patterns, tmp_path / "own.npz", network="hopfield", settings={"rule": "delta", "bias": True})
    assert model.read_bytes() == (tmp_path / "own.npz").read_bytes()
    assert [row[-1] for row in neurosil.predict(model, patterns).rows] == ["XO", "<b>"]

    page.click("#new")
    page.set_input_files("#files", model)
    expect(page.locator("#rule option:checked")).to_have_text("loaded weights")
    assert save(page, "#save-model", tmp_path / "again").read_bytes() == model.read_bytes()
    page.fill("#noise", "25")
    page.click("#damage")
    assert sum(now != before for now, before in zip(drawn(page, "probe"), STRIPES, strict=True)) == 3
    pixels.first.tap()
    expect(page.locator("#rule option:checked")).to_have_text("delta")
    page.click("#undo")
    assert drawn(page, "pattern") == STRIPES


def test_the_page_drops_late_answers_and_explains_what_goes_wrong(visit, workbench, monkeypatch):
    monkeypatch.setattr(shutil, "which", lambda name: None)
    page, held = visit(workbench), []
    page.route("**/recall", lambda route: held.append(route), times=1)
    with page.expect_request("**/recall"):
        page.click("#recall")
    with page.expect_event("requestfailed"):
        page.click("#damage")
    expect(page.locator(".panel")).to_have_text(["Press Recall."] * 3)

    page.click("#patterns button >> nth=7")
    page.click("#copy")
    page.click("#recall")
    expect(page.locator("#analog")).to_contain_text("ngspice was not found on PATH")
    expect(page.locator("#digital")).to_contain_text("iverilog was not found on PATH")
    expect(page.locator(".outcome")).to_have_text(["Recalled 7"])

    page.set_input_files("#files", {"name": f"{MARKUP}.txt", "mimeType": "text/plain", "buffer": b"\n"})
    expect(page.get_by_role("alert")).to_have_text(f"{MARKUP}.txt is empty.")
    assert page.locator("#patterns button").count() == 10


@pytest.mark.parametrize("network", ["mlp", "hopfield"])
def test_the_report_fits_a_phone_and_keeps_names_as_text(visit, tmp_path, network):
    name, rows = MARKUP + "n" * 60, np.random.default_rng(0).normal(size=(30, 4))
    lines = [f"{','.join(map(str, row))},{name if row[0] > 0 else 'other'}" for row in rows.round(2)]
    options = {"hidden": 2, "bits": 8}
    if network == "hopfield":
        lines, options = [f"1,1,-1,-1,{name}", "1,-1,1,-1,other"], {"probes": 4, "on": "analog"}
    (data := tmp_path / f"{name}.csv").write_text("\n".join(["a,b,c,d,kind", *lines]))
    result = neurosil.compare(data, tmp_path / "out", network=network, **options)

    page = visit((tmp_path / "out" / "report.html").as_uri())
    expect(page.locator("h1")).to_have_text(f"{network} on {data.name}")
    scores = [f"{side.score:.2%}" for side in (result.float, *result.backends.values())]
    expect(page.locator(".summary tbody tr").first.locator("td")).to_have_text(scores)
    expect(page.locator(".matrix, .gallery").first).to_contain_text(name)
    assert_fits_desktop_and_phone(page)
    assert page.locator(".scroll").first.evaluate("box => box.scrollWidth == box.clientWidth")  # the scores


def test_the_whole_book_is_one_page_and_goes_on_after_a_failure(visit, tmp_path, monkeypatch):
    for name in EXPERIMENTS.keys() - {"exp-1.3.4-wta", "exp-9.1.1-height"}:
        monkeypatch.delitem(EXPERIMENTS, name)
    monkeypatch.setitem(EXPERIMENTS, "exp-2-broken", Experiment("Broken", "", "", lambda bench: {}[MARKUP]))
    run = CliRunner().invoke(app, ["book", "--all", "-o", str(tmp_path)])
    assert (run.exit_code, "exp-2-broken FAILED" in run.stdout) == (1, True)

    page = visit((tmp_path / "book.html").as_uri())
    claims = [claim for name in ("1.3.4-wta", "9.1.1-height") for claim in neurosil.book(name).claims]
    expect(page.locator(".claims td:nth-child(3)")).to_have_text([claim.ours for claim in claims])
    expect(page.locator(".claims .failed td:first-child")).to_contain_text(["W2 as printed", "W3 as printed"])
    expect(page.locator(".verdict")).to_contain_text(f"{len(claims) - 2} of {len(claims)} claims reproduce")
    expect(page.locator(".verdict .failed")).to_contain_text(MARKUP)
    assert len(json.loads((tmp_path / "book.json").read_text())["experiments"]) == page.locator("img").count() == 2
    page.locator("details").evaluate_all("all => all.forEach(each => each.open = true)")
    assert_fits_desktop_and_phone(page)
    assert CliRunner().invoke(app, ["book", "--all", "exp-1.3.4-wta"]).exit_code == 2
