// One station's row. Every state has its own sign and words, as well as its colour.

import { changed, element, setText } from "./dom.js";

export const CONDITIONS = {
  offline: "✕ Offline",
  stale: "◷ Stale",
  expired: "⊘ Expired",
  degraded: "◐ Degraded",
  unknown: "? Not live",
  normal: "✓ Normal",
};
const SIGNS = { active: "■ ", expected: "▲ " };

const CELLS = {
  who: ["name", "id"],
  alarm: ["headline", "detail"],
  now: ["level", "trend"],
  sketch: [],
  trust: ["model", "skill"],
  data: ["condition", "age"],
  reasons: [],
};

export class StationRow {
  constructor(tag) {
    this.node = element(tag);
    this.parts = {};
    const part = (name, ...children) => (this.parts[name] = element("div", name, ...children));
    for (const [cell, lines] of Object.entries(CELLS)) {
      this.node.append(part(cell, ...lines.map((line) => part(line))));
    }
  }

  show(row) {
    if (row === this.row) return;
    this.row = row;
    const { alarm, words } = row;
    const classes = ["row", `is-${row.condition}`, `alarm-${alarm.state}`];
    if (alarm.last_known) classes.push(`was-${alarm.last_known}`);
    if (!row.level_is_current) classes.push("old-level");
    if (this.node.className !== classes.join(" ")) this.node.className = classes.join(" ");
    const texts = {
      ...words,
      name: row.name,
      id: [row.name !== row.station && row.station, row.simulated && "simulated"].filter(Boolean).join(" · "),
      headline: (SIGNS[alarm.last_known ?? alarm.state] ?? "") + alarm.headline,
      detail: alarm.detail,
      trend: row.level_is_current || row.level_m === null ? words.trend : "last known",
      // Beside an alarm, "Normal" could be taken to mean the water.
      condition: row.condition === "normal" ? "✓ Data good" : CONDITIONS[row.condition],
      reasons: row.reasons.join(" · "),
    };
    for (const [name, text] of Object.entries(texts)) setText(this.parts[name], text);
    if (changed(this.parts.sketch, row.sketch)) this.parts.sketch.replaceChildren(thumbnail(row.sketch));
  }
}

const [WIDTH, HEIGHT, NOW] = [160, 44, 100];
const LEAST_RANGE_M = 0.2; // so that noise does not look like a flood

function thumbnail({ past, ahead, limits }) {
  const shape = (tag, attributes) => {
    const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
    for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
    return made;
  };
  const svg = shape("svg", { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, preserveAspectRatio: "none", "aria-hidden": true });
  const levels = [...past.filter((level) => level !== null), ...ahead.flat()];
  if (!levels.length) return svg;
  const [least, most] = [Math.min(...levels), Math.max(...levels)];
  const reach = Math.max(most - least, LEAST_RANGE_M);
  const near = limits.filter((limit) => limit > least - reach && limit < most + reach);
  const [low, high] = [Math.min(least, ...near), Math.max(most, ...near)];
  const scale = (HEIGHT - 6) / Math.max(high - low, LEAST_RANGE_M);
  const at = (x, level) => `${x.toFixed(1)} ${(HEIGHT / 2 - (level - (low + high) / 2) * scale).toFixed(1)}`;
  const path = (name, d) => d && svg.append(shape("path", { class: name, d }));

  const start = past.at(-1) === null ? [] : [at(NOW, past.at(-1))];
  const edge = (quantile) => ahead.map((q, i) => at(NOW + ((WIDTH - NOW) * (i + 1)) / ahead.length, q[quantile]));
  if (ahead.length) {
    path("fan", `M${[...start, ...edge(2), ...edge(0).reverse()].join("L")}Z`);
    path("median", `M${[...start, ...edge(1)].join("L")}`);
  }
  path("limit", near.map((limit) => `M${at(0, limit)}H${WIDTH}`).join(""));
  const step = (level, i) => `${past[i - 1] == null ? "M" : "L"}${at(2 + ((NOW - 2) * i) / (past.length - 1), level)}h0`;
  path("observed", past.map((level, i) => (level === null ? "" : step(level, i))).join(""));
  return svg;
}
