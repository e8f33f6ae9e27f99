"""From a bare folder to a live alarm, in a real browser, against the real command."""

import subprocess
import sys
from contextlib import contextmanager

import pytest
from browser import chromium, visiting

pytest.importorskip("starlette")
expect = pytest.importorskip("playwright.sync_api").expect


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@contextmanager
def workbench(browser, folder, **options):
    words = [sys.executable, "-m", "millwatch", "workbench", folder, "--no-browser"]
    with subprocess.Popen(words, stderr=subprocess.PIPE, text=True) as process:
        try:
            with visiting(browser, process.stderr.readline().split()[-1], **options) as visit:
                yield visit.page
                assert not visit.outside_requests
                assert [error for error in visit.errors if "status of 400" not in error] == []
        finally:
            process.terminate()
            assert "Traceback" not in process.stderr.read()
    assert process.returncode == 0


def press(scope, name):
    """By keyboard, since a click on a button that has just moved under the pointer is ignored."""
    button = scope.get_by_role("button", name=name, exact=True)
    expect(button).not_to_have_attribute("aria-disabled", "true")
    button.press("Enter")


def go(page, step):
    page.get_by_role("navigation").get_by_role("link", name=step).click()


def name(page, label, role=None):
    page.get_by_role("combobox", name="Label", exact=True).fill(label)
    if role:
        page.get_by_label("What it means").select_option(role)
    press(page, "Save")
    expect(page.get_by_role("dialog")).to_have_count(0)


def drag(page, plot, start, end):
    plot.scroll_into_view_if_needed()
    box = plot.bounding_box()
    page.mouse.move(box["x"] + start * box["width"], y := box["y"] + box["height"] / 2)
    page.mouse.down()
    page.mouse.move(box["x"] + end * box["width"], y, steps=3)
    page.mouse.up()


def train(page):
    press(page, "Train and score")
    expect(page.locator(".attempt, main .refusal").first).to_contain_text("Model 1")
    model = page.get_by_role("region", name="Model 1")
    more = model.locator("details", has_text="More about it").text_content()
    assert "The labels' roles are" in more
    shown = more + model.locator("> .messages, > .verdict").evaluate_all(
        "all => all.map(x => x.textContent).join()"
    )
    assert [each for each in ("../", " --", "`millwatch") if each in shown] == []
    return model


def alarm_from(page, recording):
    press(page, "Start")
    expect(page.locator("#running")).to_contain_text("Open the operator's page")
    page.get_by_label("Choose a recording").set_input_files(recording)
    return page.locator("#running").get_by_role("alert")


def test_a_crusher_is_labelled_trained_and_guarded(browser, crusher_days, tmp_path):
    with workbench(browser, tmp_path / "crusher", width=1280) as page:
        expect(page.get_by_role("button", name="Simulate a crusher")).to_be_visible()
        page.get_by_label("Choose files").set_input_files(sorted(crusher_days.iterdir()))
        expect(page.locator("main")).to_contain_text("24 recordings")
        page.get_by_role("link", name="Next").click()

        drag(page, page.locator("#timeline"), 0.001, 0.999)
        press(page, "Label this span")
        page.get_by_role("combobox", name="Label", exact=True).fill("iorn")
        press(page, "Save")
        expect(page.get_by_role("dialog")).to_contain_text("Did you mean “iron”?")
        name(page, "<b>coal</b>", "normal")
        coal, events = (page.get_by_role("listitem", name=each) for each in ("state A", "event A"))
        expect(coal).to_contain_text("<b>coal</b>")
        press(page, "Undo")
        expect(coal).not_to_contain_text("coal")

        idle = page.get_by_role("listitem").filter(has_text="quieter than state A, with weaker impacts").first
        together = page.get_by_role("button", name="one label")
        expect(together.filter(has_text=idle.get_attribute("aria-label"))).to_have_count(0)
        for row, label in (coal, "normal"), (idle, "idle"), (events, "iron"):
            press(row, "Label")
            name(page, label)
            expect(row.locator(".named")).to_have_text(label)
        press(idle, "Listen")
        expect(page.locator("#listener")).to_contain_text(f"An example of {idle.get_attribute('aria-label')}")
        press(idle, "Label")
        press(page.get_by_role("dialog"), "normal")
        expect(idle.locator(".named")).to_have_text("normal")
        press(page, "Undo")
        expect(idle.locator(".named")).to_have_text("idle")
        press(events, "Listen")
        expect(page.locator("#listener")).to_contain_text("event A: 1 of")
        page.reload()
        expect(page.locator("#listener .named")).to_have_text("iron")
        expect(page.locator("#listener canvas")).to_be_visible()
        drag(page, page.locator("#listener .plot"), 0.02, 0.2)
        page.get_by_role("button", name="Label the framed 1.4 s").click()
        press(page, "Leave it out")
        expect(page.locator("#found")).to_contain_text("left out")

        go(page, "Train")
        model = train(page)
        expect(model).to_contain_text("idle, iron, normal")
        doubt = (
            "It is not learnt: 1798882496773.wav from 0 to 4 s and day 1/a.wav from 1 to 6.5 s. Listen to it."
        )
        script = "async (text) => (await import('./static/workbench/pieces.js')).firstToHear([{ text }])"
        assert page.evaluate(script, doubt) == "#/label?file=day+1%2Fa.wav&start=1&end=6.5"
        model.get_by_role("link", name="Monitor with it").click()
        expect(alarm_from(page, crusher_days.with_name("later.wav"))).to_contain_text("Iron")

    with workbench(browser, tmp_path / "crusher") as page:
        go(page, "Label")
        expect(page.get_by_role("listitem", name="event A")).to_contain_text("iron")
        go(page, "Monitor")
        expect(page.locator("#running").get_by_role("alert")).to_contain_text("Iron")

        page.get_by_label("Choose a recording").set_input_files(old := min(crusher_days.iterdir()))
        press(page, "Try it on a recording")
        expect(page.locator("#source")).to_contain_text("no longer watched")
        expect(page.locator("#source [name=source]")).to_have_value(f"incoming/{old.name}")
        press(page, "Restart")
        expect(page.locator("#running")).to_contain_text(f"on incoming/{old.name}")


def test_a_mill_learns_from_its_historian_on_a_phone(browser, mill_days, tmp_path):
    with workbench(browser, tmp_path, width=390, timezone_id="America/Denver") as page:
        page.get_by_label("Choose files").set_input_files(sorted(mill_days.iterdir()))
        expect(page.locator(".question")).to_contain_text("do not state their sample rate")
        page.get_by_label("Sample rate").fill("10240")
        press(page, "Apply")
        expect(page.locator("main")).to_contain_text("2026-03-14 00:00:00 to 2026-03-16 22:00:03")

        go(page, "Train")
        page.get_by_label("Choose the export").set_input_files(mill_days.with_name("historian.csv"))
        page.get_by_label("Tag to learn").select_option("Fill")
        page.get_by_label("Underload below").fill("20")
        page.get_by_label("Overload above").fill("40")
        model = train(page)
        expect(model).to_contain_text("overload, underload")
        model.get_by_role("link", name="Monitor with it").click()
        expect(alarm_from(page, mill_days.with_name("later.npy"))).to_contain_text("Overload")

        before = (first := tmp_path / "workbench/attempts/1/model.mw").read_bytes()
        go(page, "Train")
        press(model, "Recalibrate")
        page.get_by_role("dialog").get_by_label("Recording").fill("incoming/later.npy")
        page.get_by_label("Measured fill").fill("46,5")
        press(page.get_by_role("dialog"), "Recalibrate")
        expect(page.locator(".attempt:first-child:not(:last-child), main .refusal")).to_contain_text(
            "at a true 46.5"
        )
        expect(model).to_contain_text("In use")
        assert first.read_bytes() == before
        assert page.evaluate("document.documentElement.scrollWidth") <= 390
