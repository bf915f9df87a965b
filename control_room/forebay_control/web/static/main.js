// Asks the server again and again, and says loudly when what is shown is no longer live.

import { byId, setText } from "./dom.js";
import { showOverview } from "./overview.js";
import { showStation, stationQuery } from "./station.js";

const EVERY_MS = 1000;
const LOST_AFTER_MS = 8000;
const GIVE_UP_MS = 20000;
const NO_SERVER = "No connection to the control room's server";

const clock = new Intl.DateTimeFormat("en-GB", {
  weekday: "short", day: "numeric", month: "short",
  hour: "2-digit", minute: "2-digit", second: "2-digit", timeZoneName: "short",
});

let overview = null;
let heardAt = Date.now();
let fault = null;
let round = 0;

// Stations name their own channels, and one may be called "constructor".
const bare = (_, value) =>
  value && typeof value === "object" && !Array.isArray(value) ? Object.setPrototypeOf(value, null) : value;

async function get(path, reviver) {
  // A page opened as user:password@host may not fetch a relative address.
  const url = new URL(path, location.origin + location.pathname);
  const response = await fetch(url, { signal: AbortSignal.timeout(GIVE_UP_MS) });
  if (response.status === 404) return null;
  if (!response.ok) throw new Error(`it answered ${response.status}`);
  return JSON.parse(await response.text(), reviver);
}

function showLiveness() {
  const silence = Date.now() - heardAt;
  const lost = fault !== null || (!document.hidden && silence > LOST_AFTER_MS);
  const since = overview ? ` What you see is from ${clock.format(new Date(overview.now))}.` : "";
  const problems = lost
    ? [`${fault ?? NO_SERVER}.${since}`]
    : (overview?.problems ?? []);
  const dead = lost || overview?.connected === false;
  document.body.classList.toggle("dead", dead);
  byId("banner").hidden = !problems.length;
  setText(byId("banner"), `${dead ? "NOT LIVE. " : ""}${problems.join(". ")}`);
  setText(byId("pulse"), dead ? "✕ Not live" : overview ? "● Live" : "Connecting");
  const warnings = overview?.stations.filter((row) => ["active", "expected"].includes(row.alarm.state));
  document.title = `${dead ? "NOT LIVE · " : warnings?.length ? `▲ ${warnings.length} · ` : ""}Forebay`;
}

function showFrame() {
  setText(byId("clock"), clock.format(new Date(overview.now)));
  const simulated = overview.stations.filter((row) => row.simulated).length;
  byId("simulated").hidden = !simulated || simulated < overview.stations.length;
  const count = (number) => number.toLocaleString("en");
  const last = overview.last_malformed ? ` (the last: ${overview.last_malformed})` : "";
  setText(
    byId("footer"),
    `Advisory only. Broker ${overview.broker}: ${count(overview.messages)} messages, ` +
      `${count(overview.malformed)} malformed and skipped${last}.`,
  );
}

async function refresh() {
  const mine = ++round;
  const started = performance.now();
  const id = location.hash.slice(2);
  let reached = false;
  try {
    const [all, detail] = await Promise.all([
      get("api/stations"),
      id && get(`api/stations/${encodeURIComponent(id)}?${stationQuery(id)}`, bare),
    ]);
    if (mine !== round) return;
    [overview, heardAt] = [all, Date.now()];
    reached = true;
    byId("overview").hidden = Boolean(id);
    byId("station").hidden = !id;
    showFrame();
    if (id) showStation(detail, overview);
    else showOverview(overview);
    fault = null;
  } catch (error) {
    if (mine !== round) return;
    if (reached) reportError(error);
    fault = reached ? `This page cannot show what it was sent (${error.message})` : `${NO_SERVER} (${error.message})`;
  }
  showLiveness();
  // A large or slow site is asked less often.
  const wait = Math.min(Math.max(EVERY_MS, 3 * (performance.now() - started)), 3 * EVERY_MS);
  setTimeout(() => mine === round && refresh(), wait);
}

addEventListener("hashchange", () => refresh().then(() => scrollTo(0, 0)));
byId("station").addEventListener("change", refresh);
document.addEventListener("visibilitychange", () => document.hidden || refresh());
setInterval(showLiveness, EVERY_MS);
refresh();
