// A station's charts. The library is large, so only a station's page loads it.

import { byId, changed, element, setText } from "./dom.js";
import { duration, seconds, unitOf } from "./format.js";

const MOST_PANELS = 5;
const PANEL_ORDER = ["rain", "gate", "pump", "inflow", "outflow", "tailwater"];
const DASHES = ["dashdot", "longdash", "dot"];

let library = null;

function loadLibrary() {
  if (library) return;
  library = Object.assign(element("script"), { src: "plotly.min.js" });
  library.onload = () => byId("station").dispatchEvent(new Event("change"));
  library.onerror = () => (library = null); // the next refresh tries again
  document.head.append(library);
}

// The library reads a little HTML, and its own %{...}, in labels.
const asText = (text) => text.slice(0, 60).replace(/[&<>%]/g, (sign) => `&#${sign.charCodeAt(0)};`);
const colour = (name) => getComputedStyle(document.body).getPropertyValue(`--${name}`).trim();
const rem = () => parseFloat(getComputedStyle(document.documentElement).fontSize);
const column = (rows, key) => rows.map((row) => row[key]);

// Draws at once, so that a failure reaches the caller, and no chart stays quietly out of date.
export function showCharts(detail, row, zone) {
  if (!window.Plotly) return loadLibrary();
  for (const [id, chart] of Object.entries({ level, earlier, components })) {
    const node = byId(`${id}-chart`);
    const { traces, panels, shapes = [], notes = [], range } = chart(detail, row, zone);
    const layout = { ...stacked(panels, range), shapes, uirevision: `${row.station} ${byId("steps").value}` };
    layout.annotations.push(...notes);
    node.hidden = !panels.length;
    if (panels.length && changed(node, [traces, layout, node.clientWidth])) {
      Plotly.react(node, traces, { ...layout, width: node.clientWidth }, { displayModeBar: false });
    }
  }
}

// Panels, each {title, rems, axis}, above each other on one time axis.
function stacked(panels, range) {
  const narrow = innerWidth < 700;
  const gap = 1.5;
  const total = panels.reduce((sum, panel) => sum + panel.rems + gap, 0);
  const grid = { gridcolor: colour("line"), zeroline: false, automargin: false };
  const layout = {
    height: (total + (narrow ? 6 : 4.5)) * rem(),
    margin: { l: 3.2 * rem(), r: 4, t: 0, b: 2.6 * rem() },
    paper_bgcolor: "transparent",
    plot_bgcolor: "transparent",
    font: { family: getComputedStyle(document.body).fontFamily, size: 0.8 * rem(), color: colour("muted") },
    hovermode: "x unified",
    hoverlabel: { bgcolor: colour("card"), font: { color: colour("text") } },
    dragmode: narrow ? false : "zoom",
    legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom", traceorder: "normal" },
    xaxis: { ...grid, type: "date", range, anchor: axisName(panels.length - 1), tickangle: 0, nticks: narrow ? 4 : 9 },
    annotations: [],
  };
  let top = total;
  panels.forEach(({ title, rems, axis }, at) => {
    top -= gap;
    layout[`yaxis${at ? at + 1 : ""}`] = {
      ...grid, domain: [Math.max(top - rems, 0) / total, top / total], fixedrange: true, nticks: Math.ceil(rems / 2) + 1, ...axis,
    };
    layout.annotations.push({
      text: title, xref: "paper", x: 0, xanchor: "left", yref: "paper", y: top / total, yanchor: "bottom",
      showarrow: false, font: { color: colour("text") },
    });
    top -= rems;
  });
  return layout;
}

const axisName = (at) => (at > 0 ? `y${at + 1}` : "y");

function line(name, x, y, style, more = {}) {
  return { type: "scatter", mode: "lines", name, x, y, line: style, yhoverformat: ".3f", ...more };
}

function band(name, x, low, high, fill) {
  const edge = (y, label, more) => line(label, x, y, { width: 0, color: fill }, { legendgroup: name, ...more });
  return [
    edge(low, `${name}, low`, { showlegend: false }),
    edge(high, name, { fill: "tonexty", fillcolor: fill }),
  ];
}

// A value with a gap on each side would otherwise be invisible.
function measured(name, series, zone, style, more) {
  const values = column(series, 1);
  const size = values.map((_, i) => (values[i - 1] == null && values[i + 1] == null ? 6 : 0));
  const dots = size.some((alone, i) => alone && values[i] !== null);
  const marks = dots ? { mode: "lines+markers", marker: { size, color: style.color, opacity: 1 } } : {};
  return line(name, column(series, 0).map(zone.exact), values, style, { ...marks, ...more });
}

const observed = (past, zone) => measured("Observed", past.channels.level, zone, { color: colour("text"), width: 2.5 });

function fan(forecast, zone) {
  const { level } = forecast;
  const origin = level === null ? [] : [{ time: forecast.issued, q05: level, q25: level, q50: level, q75: level, q95: level }];
  const from = (points) => [...origin, ...points];
  const x = (points) => column(from(points), "time").map(zone.exact);
  const [times, q] = [x(forecast.points), (name) => column(from(forecast.points), name)];
  const others = forecast.alternatives.slice(0, 8).map(({ plan, points }, at) =>
    line(`If ${asText(plan.name)}`, x(points), column(from(points), "q50"), { color: colour("plan"), dash: DASHES[at % 3] }));
  return [
    ...band("90% range", times, q("q05"), q("q95"), colour("fan")),
    ...band("50% range", times, q("q25"), q("q75"), colour("fan-core")),
    line("Forecast", times, q("q50"), { color: colour("water"), width: 2.5, dash: "6px,4px" }),
    ...others,
  ];
}

function level({ forecast, alarm, plan, status, past, overview }, row, zone) {
  const points = forecast && !row.forecast.expired ? forecast.points : [];
  const traces = [...(points.length ? fan(forecast, zone) : []), observed(past, zone)];
  const known = traces.flatMap((trace) => trace.y).filter((value) => value !== null);
  const [least, most] = known.length ? [Math.min(...known), Math.max(...known)] : [0, 1];

  // A far threshold would flatten the curve, and the table below has them all.
  const reach = Math.max(most - least, 0.5) * 2;
  const marks = (alarm?.thresholds ?? []).filter(({ kind, limit }) =>
    kind === "high" ? limit < most + reach && limit > least - reach : kind === "low" && limit > least - reach / 4 && limit < most + reach);
  const [low, high] = [Math.min(least, ...column(marks, "limit")), Math.max(most, ...column(marks, "limit"))];
  const pad = Math.max((high - low) * 0.08, 0.03);
  const panels = [{ title: "Level, m", rems: innerWidth < 700 ? 14 : 17, axis: { range: [low - pad, high + pad] } }];
  const shapes = marks.map(({ limit }) => ({
    type: "line", xref: "paper", x0: 0, x1: 1, y0: limit, y1: limit, line: { color: colour("alarm"), width: 1.5, dash: "dot" },
  }));
  const notes = marks.map(({ name, limit }) => ({
    text: `${asText(name)} ${limit.toFixed(2)} m`, xref: "paper", x: 0.005, xanchor: "left", y: limit, yanchor: "bottom",
    showarrow: false, font: { color: colour("alarm") },
  }));

  const planned = plan?.points.toSorted((a, b) => seconds(a.time) - seconds(b.time)) ?? [];
  const end = Math.max(seconds(overview.now) + past.step_s, seconds(points.at(-1)?.time ?? 0));
  const kinds = new Map();
  const names = new Set([...Object.keys(past.channels), ...planned.flatMap((point) => Object.keys(point.values))]);
  for (const name of names) {
    const kind = PANEL_ORDER.find((each) => name.split("_")[0] === each) ?? name;
    const shared = kind === "inflow" || kind === "outflow" ? "flow" : kind;
    if (name !== "level") kinds.set(shared, [...(kinds.get(shared) ?? []), name]);
  }
  const rank = ([name]) => (PANEL_ORDER.indexOf(name.split("_")[0]) + 1 || 99);
  for (const group of [...kinds.values()].sort((a, b) => rank(a) - rank(b)).slice(0, MOST_PANELS - 1)) {
    const more = { yaxis: axisName(panels.length), showlegend: false };
    const rain = rank(group) === 1;
    const tint = (at) => colour(["water", "muted", "text"][at % 3]);
    group.forEach((name, at) => {
      const series = past.channels[name] ?? [];
      const shape = ["gate", "pump"].includes(name.split("_")[0]) ? "hv" : "linear";
      const style = { color: tint(at), width: 1.8, shape, dash: at ? DASHES.at(-at % 3) : "solid" };
      const bars = { type: "bar", marker: { color: tint(at) }, width: past.step_s * 900, offset: -past.step_s * 950 };
      traces.push(measured(asText(name), series, zone, style, { ...more, ...(rain ? bars : {}) }));
      const ahead = planned.filter((point) => name in point.values).map((point) => [seconds(point.time), point.values[name]]);
      if (ahead.length && shape === "hv" && ahead.at(-1)[0] < end) ahead.push([end, ahead.at(-1)[1]]);
      const named = { ...more, legendgroup: "plan", showlegend: !traces.some((trace) => trace.legendgroup === "plan") };
      if (ahead.length) traces.push(measured("Plan", ahead, zone, { color: colour("plan"), width: 2.5, shape, dash: "6px,4px" }, named));
    });
    const unit = rain ? `mm in ${duration(past.step_s)}` : unitOf(status?.units[group[0]]);
    const title = group.map((name, at) => asText(name) + (at && !rain ? " (broken line)" : "")).join(", ");
    panels.push({ title: unit ? `${title}, ${asText(unit)}` : title, rems: 3.2, axis: rain ? { rangemode: "nonnegative" } : {} });
  }

  // To the nearest pixel or so, or the chart would be drawn anew every second.
  const grain = (end - past.since) / 500;
  const now = zone.exact(Math.round((seconds(overview.now) - past.since) / grain) * grain + past.since);
  shapes.push({ type: "line", x0: now, x1: now, yref: "paper", y0: 0, y1: 1, line: { color: colour("muted"), width: 1 } });
  notes.push({ text: "now", x: now, yref: "paper", y: 1, yanchor: "top", xanchor: "right", showarrow: false });
  return { traces, panels, shapes, notes, range: [zone.exact(past.since), zone.exact(end)] };
}

function earlier({ past, overview }, row, zone) {
  const due = past.earlier.filter(([time]) => time <= seconds(overview.now));
  const traces = [];
  // Each unbroken run is its own band: none is drawn across an outage.
  let start = 0;
  due.forEach(([time], at) => {
    if (due[at + 1]?.[0] - time <= 1.5 * past.step_s) return;
    const run = due.slice(start, at + 1);
    const x = column(run, 0).map(zone.exact);
    const name = `Forecast ${duration(past.lead * past.step_s)} before`;
    const median = line(name, x, column(run, 2), { color: colour("water"), width: 1.5 }, { mode: "lines+markers", marker: { size: 4 } });
    const parts = [...band("90% range", x, column(run, 1), column(run, 3), colour("fan")), median];
    traces.push(...parts.map((part) => (start ? { ...part, showlegend: false } : part)));
    start = at + 1;
  });
  const notes = due.length ? [] : [{ text: "No forecast has fallen due yet", xref: "paper", yref: "paper", x: 0.5, y: 0.9, showarrow: false }];
  const end = Math.max(due.at(-1)?.[0] ?? 0, past.channels.level.at(-1)?.[0] ?? seconds(overview.now));
  const range = [zone.exact(past.since), zone.exact(end + past.step_s / 2)];
  return { traces: [...traces, observed(past, zone)], panels: [{ title: "Level, m", rems: innerWidth < 700 ? 11 : 19, axis: {} }], notes, range };
}

function components({ components: message }, row, zone) {
  const parts = message?.components.slice(0, 16) ?? [];
  setText(byId("components-note"), parts.length ? `Of the level until ${zone.short(message.time)}, fastest first.` : "None has come.");
  const traces = parts.map(({ name, values }, at) => {
    const x = values.map((_, i) => zone.exact(seconds(message.time) - (values.length - 1 - i) * message.step_s));
    return line(asText(name), x, values, { color: colour("water"), width: 1.5 }, { yaxis: axisName(at), showlegend: false });
  });
  const panels = parts.map(({ name, entropy, values }) => ({
    title: `${asText(name)}, H ${entropy.toFixed(2)}: ${Math.min(...values).toFixed(3)} to ${Math.max(...values).toFixed(3)} m`,
    rems: 1.6,
    axis: { showgrid: false, showticklabels: false },
  }));
  return { traces, panels };
}
