// The frame around every screen: the header, the alarm banner, and saying so when the monitor is gone.

import { h, mount, remembered } from "../parts/dom.js";
import { place } from "../parts/place.js";
import { session } from "../parts/requests.js";
import { field, signInForm } from "../parts/widgets.js";
import { clock, day } from "../parts/wording.js";
import { alarmsScreen } from "./alarms_screen.js";
import { alarmCounts, banner } from "./banner.js";
import { eventsScreen } from "./events_screen.js";
import { horn } from "./horn.js";
import { machineScreen } from "./machine_screen.js";
import { operator } from "./operator.js";
import { overviewScreen } from "./overview_screen.js";
import { watchPlant } from "./plant.js";

// Each function makes a screen, which keeps its state until the user leaves it. The screen is called with the plant
// at each redraw.
const SCREENS = { alarms: alarmsScreen, events: eventsScreen, machine: machineScreen };
const LINKS = { "": "Overview", alarms: "Alarms", events: "Events" };
const opened = remembered((make, name) => make(name));

function header(plant, screen) {
  const current = Object.hasOwn(LINKS, screen) ? screen : "";
  return h("header", {},
    h("strong", { id: "plant" }, plant.name),
    h("nav", { "aria-label": "Screens" }, Object.entries(LINKS).map(([name, text]) =>
      h("a", { href: `#/${name}`, "aria-current": name === current ? "page" : null }, text))),
    plant.isLive && alarmCounts(plant.alarms),
    plant.isLive && horn(plant),
    field("Operator", { maxlength: 60, size: 10, value: operator.name, oninput: ({ target }) => operator.rename(target.value) }),
    plant.isLive && h("time", { id: "clock" }, h("span", {}, `${day(plant.now)} `), clock(plant.now)));
}

function page() {
  const plant = watchPlant(), { screen, name } = place(), isShown = plant.isKnown && !session.isLocked;
  const waiting = plant.alarms.filter((alarm) => alarm.state === "unacknowledged").length;
  document.title = `${plant.outage ? "✕ " : waiting ? `(${waiting}) ` : ""}${plant.name}`;
  const make = Object.hasOwn(SCREENS, screen) ? SCREENS[screen] : overviewScreen, machine = screen === "machine" && name;
  // The browser then keeps whatever has the focus clear of the bar.
  const onresize = ({ target }) => document.documentElement.style.setProperty("--bar", `${target.offsetHeight}px`);
  return [
    header(plant, screen),
    h("div", { id: "bar", onresize },
      h("div", { role: "alert" }, plant.outage && h("p", { class: "lost" }, `✕ ${plant.outage}`)),
      banner(plant)),
    h("div", { id: "notices", role: "status" }, plant.problems.map((text) => h("p", { key: text }, `! ${text}`))),
    h("main", { key: `${screen} ${machine}`, class: plant.outage && isShown ? "offline" : null, tabindex: -1 },
      session.isLocked ? signInForm() : isShown && opened(make, machine)(plant)),
    h("footer", {}, "millwatch gives advice. It is not a safety system."),
  ];
}

mount(document.getElementById("page"), page);
addEventListener("hashchange", () => scrollTo(0, 0));
