from control_room import PHONE, expect, fits_its_width
from live import needs
from turning import running, stopped_beside_a_twin


def test_the_page_plots_the_charge_and_takes_it_away_when_the_mill_stands(rig, tacho_path, visit):
    needs("starlette", "uvicorn", "prometheus_client", "httpx")
    live = rig({"model": tacho_path, "rotation": {"diameter_m": 5}}, http={"port": 0})
    live.feed(running(40, 21, 1.08))
    page, charge = visit(live, "#/machine/m"), live.status().charge
    panel = page.locator("section", has_text="Speed and charge")
    expect(panel).to_contain_text(f"{charge.rpm:.2f} rpm")
    expect(panel).to_contain_text(f"{charge.toe_deg:.0f}°")
    expect(panel.locator(".strike")).to_have_count(len(charge.polar()["strikes"]))
    page.set_viewport_size({side: PHONE[side] for side in ("width", "height")})
    assert fits_its_width(page)
    live.feed(stopped_beside_a_twin(40))
    expect(panel).to_contain_text("No rotation is detected")
