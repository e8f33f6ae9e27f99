"""The parts that any page is built on, each against an answer that is worked out here."""

import random

import pytest
from browser import visiting
from live import needs

from millwatch.monitor.config.plant_file import check_http


@pytest.fixture(scope="module")
def page(browser):
    """A page of a server that has no monitor behind it."""
    needs("starlette", "uvicorn")
    from millwatch.web.application import application
    from millwatch.web.server import WebServer

    server = WebServer(check_http({"port": 0}), application("monitor", []))
    server.start()
    with visiting(browser, server.url, timezone_id="Europe/Berlin") as visit:
        yield visit.page
    server.close()


def test_a_list_follows_any_change_of_order_and_keeps_elements_focus_and_typing(page):
    rng = random.Random(0)
    orders = [
        rng.sample([0, *rng.sample(range(1, 9), count)], count + 1) for count in rng.choices(range(9), k=200)
    ]
    script = """async (orders) => {
        const { h, mount, redraw } = await import("./static/parts/dom.js");
        const root = document.body.appendChild(document.createElement("div")), seen = [];
        let order = [0];
        mount(root, () => [order.length % 2 === 0 && "even", order.map((key) => h("input", { key, name: key }))]);
        await null;
        const typed = Object.assign(root.firstChild, { value: "typed" });
        typed.focus();
        typed.setSelectionRange(2, 3);
        for (order of orders) {
            redraw();
            await null;
            const names = [...root.children].map((input) => Number(input.name));
            seen.push([names, root.textContent, document.activeElement === typed, typed.value, typed.selectionStart]);
        }
        return seen;
    }"""
    expected = [[order, "even" * (len(order) % 2 == 0), True, "typed", 2] for order in orders]
    assert page.evaluate(script, orders) == expected


def test_ticks_stay_on_midnight_across_the_change_to_summer_time(page):
    script = """async () => {
        const { timeTicks } = await import("./static/parts/axes.js");
        return timeTicks(Date.parse("2027-03-26T12:00Z") / 1000, Date.parse("2027-03-30T12:00Z") / 1000, 25);
    }"""
    times, texts = zip(*page.evaluate(script), strict=True)
    assert texts == ("03-27", "03-28", "03-29", "03-30") and times[2] - times[1] == 23 * 3600


@pytest.mark.parametrize(
    ("typed", "meant"), [("iorn", "iron"), ("Overlaod", "overload"), ("wood", None), ("铁", None)]
)
def test_a_slip_is_told_from_a_new_word(page, typed, meant):
    script = "async (given) => (await import('./static/parts/wording.js')).nearest(...given)"
    assert page.evaluate(script, [typed, ["coal", "iron", "overload", "underload", "煤"]]) == meant
