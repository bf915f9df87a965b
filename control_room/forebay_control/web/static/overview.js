// Every station, in the server's order: worst first.

import { byId, element, setText } from "./dom.js";
import { CONDITIONS, StationRow } from "./row.js";

const MOST_ROWS = 2000;
const NEW_ROWS_A_FRAME = 100;

const inAlarm = (state) => (row) => (row.alarm.last_known ?? row.alarm.state) === state;
const TALLIES = [
  ["all", "Stations", () => true],
  ["active", "■ In alarm", inAlarm("active")],
  ["expected", "▲ Alarm forecast", inAlarm("expected")],
  ...Object.entries(CONDITIONS).map(([name, label]) => [
    name, label, (row) => row.condition === name && !(name === "normal" && ["active", "expected"].includes(row.alarm.state)),
  ]),
].map(([name, label, includes]) => {
  const count = element("b");
  return { name, includes, count, button: element("button", `tally ${name}`, count, label) };
});

const rows = new Map();
let chosen = TALLIES[0];
let latest = null;
let frame = 0;

for (const tally of TALLIES) {
  byId("tallies").append(tally.button);
  tally.button.addEventListener("click", () => {
    chosen = chosen === tally ? TALLIES[0] : tally;
    showOverview(latest);
  });
}
byId("search").addEventListener("input", () => showOverview(latest));

export function showOverview(overview) {
  const { stations } = (latest = overview);
  for (const tally of TALLIES) {
    const count = stations.filter(tally.includes).length;
    setText(tally.count, count.toLocaleString("en"));
    tally.button.hidden = !count && tally !== chosen && tally.name !== "all";
    tally.button.setAttribute("aria-pressed", tally === chosen);
  }
  const sought = byId("search").value.trim().toLowerCase();
  const matches = stations.filter(
    (row) => chosen.includes(row) && `${row.name}\n${row.station}`.toLowerCase().includes(sought),
  );
  place(matches.slice(0, MOST_ROWS));

  const rest = !stations.length ? `No station has been heard from at ${overview.broker}.`
    : !matches.length ? "No station matches."
    : matches.length > MOST_ROWS ? `And ${matches.length - MOST_ROWS} more, none worse. Find one by its name.`
    : "";
  setText(byId("rest"), rest);
  byId("rest").hidden = !rest;
}

// Rows are kept and moved, so that a large list costs only what has changed in it.
function place(shown) {
  const wanted = new Set(shown.map((row) => row.station));
  for (const [id, view] of rows) {
    if (!wanted.has(id)) {
      view.node.remove();
      rows.delete(id);
    }
  }
  cancelAnimationFrame(frame);
  let next = byId("rows").firstChild;
  let made = 0;
  for (const row of shown) {
    if (!rows.has(row.station)) {
      if (++made > NEW_ROWS_A_FRAME) continue;
      rows.set(row.station, new StationRow("a"));
      rows.get(row.station).node.href = `#/${row.station}`;
    }
    const view = rows.get(row.station);
    view.show(row);
    if (view.node === next) next = next.nextSibling;
    else byId("rows").insertBefore(view.node, next);
  }
  if (made > NEW_ROWS_A_FRAME) frame = requestAnimationFrame(() => place(shown));
}
