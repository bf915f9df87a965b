// One station's page.

import { showCharts } from "./charts.js";
import { byId, changed, element, setTable, setText } from "./dom.js";
import { Zone, duration, metres, percent, seconds, unitOf } from "./format.js";
import { StationRow } from "./row.js";

const FLAGS = { 1: "ok", 2: "not checked", 3: "suspect", 4: "failed", 9: "missing" };
const STATES = { active: "■ Reached", expected: "▲ Forecast", unknown: "? Unknown", clear: "Clear" };

const summary = new StationRow("div");
byId("summary").append(summary.node);
let shownId = null;

export function stationQuery(id) {
  const lead = id === shownId ? byId("lead").value : "";
  return new URLSearchParams({ steps: byId("steps").value, lead });
}

export function showStation(detail, overview) {
  byId("unheard").hidden = Boolean(detail);
  byId("known").hidden = !detail;
  if (!detail) return;
  const [row] = detail.overview.stations;
  const zone = new Zone(row, detail.past.step_s);
  shownId = row.station;
  summary.show(row);
  setText(document.querySelector(".zone"), `times in ${zone.name}`);
  for (const show of [choices, forecast, skill, thresholds, sensors, updates, log]) show(detail, row, zone);
  elsewhere(overview, row);
  showCharts(detail, row, zone);
}

function elsewhere(overview, row) {
  const others = overview.stations.filter(
    (other) => other.station !== row.station && ["active", "expected"].includes(other.alarm.state),
  );
  const more = others.length > 1 ? `, and ${others.length - 1} more` : "";
  byId("elsewhere").hidden = !others.length;
  setText(byId("elsewhere"), others.length ? `▲ ${others[0].name}: ${others[0].alarm.headline}${more}` : "");
}

function choices({ forecast, past }) {
  const horizon = forecast?.points.length || past.lead;
  const shares = [0, 1 / 4, 1 / 2, 1].map((share) => Math.max(Math.floor(horizon * share), 1));
  const leads = [...new Set([...shares, past.lead])].sort((a, b) => a - b);
  if (changed(byId("lead"), [shownId, leads, past.step_s])) {
    const option = (lead) => new Option(`${duration(lead * past.step_s)} ahead`, lead, false, lead === past.lead);
    byId("lead").replaceChildren(...leads.map(option));
  }
  setText(byId("steps").options[1], `Last ${duration(Math.min(168 * past.step_s, 60 * 86400))}`);
}

function forecast({ forecast, plan }, row, zone) {
  const current = forecast && !row.forecast.expired;
  const notes = !forecast ? ["No forecast has come."]
    : !current ? [`The forecast of ${zone.short(forecast.issued)} has expired, and is not shown.`]
    : [
      `Issued ${zone.short(forecast.issued)}, quality ${forecast.quality.state}.`,
      forecast.plan ? `It assumes the plan “${forecast.plan.name}”.` : plan ? `It does not use the plan “${plan.name}”.` : "",
      ...forecast.refused_plans.map((why) => `Plan refused: ${why}.`),
    ];
  setText(byId("assumed"), notes.join(" "));

  const number = (text) => [text, "number"];
  const points = (current ? forecast.points : []).map((point) => [
    [zone.short(point.time), "time"], ...["q05", "q25", "q50", "q75", "q95"].map((q) => number(point[q].toFixed(2))),
  ]);
  const heads = ["Level in m at", ...["5%", "25%", "Median", "75%", "95%"].map(number)];
  setTable(byId("points"), heads, points, "There is no current forecast.");
  if (changed(byId("downloads"), row.station)) {
    const link = (text, type) => Object.assign(element("a", "", text), {
      href: `api/stations/${row.station}/forecast.${type}`, download: `${row.station}.${type}`,
    });
    byId("downloads").replaceChildren(link("CSV", "csv"), " · ", link("PI XML", "xml"));
  }
}

function skill({ forecast }) {
  const skill = forecast?.skill;
  const figures = !skill ? [["Live skill", "not yet verified"]] : [
    ["Skill over persistence", `${skill.skill > 0 ? "+" : ""}${percent(skill.skill)}`],
    [`Mean miss (persistence: ${metres(skill.persistence_mae_m)})`, metres(skill.mae_m)],
    ["Levels in the 90% range", percent(skill.cover90)],
    ["Steps verified, all leads", skill.verified.toLocaleString("en")],
  ];
  if (!changed(byId("skill"), figures)) return;
  const figure = ([name, value]) => element("div", "", element("dt", "", name), element("dd", "", value));
  byId("skill").replaceChildren(...figures.map(figure));
}

function thresholds({ alarm, overview }, row, zone) {
  const current = alarm && overview.connected && row.online !== false && seconds(alarm.expires) > seconds(overview.now);
  const lines = (alarm?.thresholds ?? []).map((each) => {
    const state = current && (each.state === "active" || !row.forecast?.expired) ? each.state : "unknown";
    const limit = `${{ high: "above", low: "below" }[each.kind] ?? `${each.kind} of`} ${metres(each.limit)}`;
    const ahead = state === "expected" || state === "clear";
    return [
      each.name, limit + (each.per_s ? ` in ${duration(each.per_s)}` : ""), [STATES[state], `state ${state}`],
      [ahead && each.chance !== null ? percent(Math.min(each.chance, 0.99)) : "", "number"], [ahead ? zone.short(each.likeliest) : "", "time"],
    ];
  });
  const heads = ["Name", "Limit", "State", ["Chance", "number"], "Likeliest"];
  setTable(byId("thresholds"), heads, lines, alarm ? "The station has no thresholds." : "None has been reported.");
}

function sensors({ status, reading, past, overview }, row, zone) {
  const silent = row.online === false || seconds(status?.expires) < seconds(overview.now);
  const channels = new Set([...Object.keys(status?.sensors ?? {}), ...Object.keys(reading?.values ?? {})]);
  const lines = [...channels].map((name) => {
    const value = reading?.values[name] ?? null;
    const health = status?.sensors[name]
      ?? { state: FLAGS[reading.flags[name] ?? 2], value, last_good: value === null ? null : reading.time };
    const newer = value !== null && !(seconds(health.last_good) > seconds(reading.time));
    const [good, time] = newer ? [value, reading.time] : [health.value, health.last_good];
    const state = silent ? "unknown" : health.state;
    const unit = unitOf(status?.units[name] ?? (name === "level" ? "m" : ""));
    return [
      name, state === "ok" ? "✓ ok" : [`! ${state}${health.detail ? `: ${health.detail}` : ""}`, "state fault"],
      [good === null ? "" : `${Number(good.toFixed(3))} ${unit}`, "number time"], [zone.short(time), "time"],
    ];
  });
  setTable(byId("sensors"), ["Channel", "State", ["Last good", "number"], "At"], lines, "No reading has come.");
  const flags = past.flags.map(([time, channel, why]) => [[zone.short(time), "time"], channel, why]);
  setTable(byId("flags"), ["Time", "Channel", "Flag"], flags, "None in the period shown.");
}

function updates({ status, forecast, update, training, past }, row, zone) {
  const model = status?.model ?? forecast?.model;
  const { wants, receiving, probation } = status?.update ?? {};
  const notes = [
    model && `In use: ${model.name}${model.version ? `, version ${model.version}` : ""}.`,
    wants && `It asks for training: ${wants.detail}.`,
    receiving && `Receiving version ${receiving.version}: ${receiving.done} of ${receiving.of} pieces.`,
    probation && `On probation: ${probation.done} of ${probation.of} steps verified.`,
  ];
  setText(byId("model"), notes.filter(Boolean).join(" "));
  const told = (stage, { version, detail }) => `${stage.replaceAll("_", " ")}${version ? ` ${version}` : ""}: ${detail}`;
  const lines = [
    ...past.events.filter(([, kind]) => kind === "model").map(([time, , text]) => [time, "station", text]),
    ...(update?.events ?? []).toReversed().map((event) => [seconds(event.time), "station", told(event.stage, event)]),
    ...(training?.jobs ?? []).toReversed().map((job) => [seconds(job.changed), "host", told(job.state, job)]),
  ].sort((a, b) => b[0] - a[0]);
  const timed = lines.map(([time, ...rest]) => [[zone.short(time), "time"], ...rest]);
  setTable(byId("updates"), ["Time", "At", "What"], timed, "No change has been seen.");
}

function log({ status, past }, row, zone) {
  const facts = [
    status?.software && `Forebay ${status.software}`,
    status?.started && `started ${zone.short(status.started)}`,
    status?.clock && `clock ${status.clock}`,
    status?.disk && `disk ${status.disk.state}, ${(status.disk.free_bytes / 1e9).toFixed(1)} GB free`,
    status?.backlog && `${status.backlog} readings still to send`,
  ];
  setText(byId("health"), facts.filter(Boolean).join(" · "));
  const events = past.events.filter(([, kind]) => kind !== "model");
  const lines = events.map(([time, , text]) => [[zone.short(time), "time"], text]);
  setTable(byId("events"), ["Time", "What"], lines, "Nothing has happened.");
}
