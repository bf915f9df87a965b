// Numbers and times as operators read them.

export const seconds = (time) => (typeof time === "number" ? time : Date.parse(time) / 1000);
export const percent = (share) => `${Math.round(share * 100)}%`;
export const metres = (value) => `${value.toFixed(value && Math.abs(value) < 0.1 ? 3 : 2)} m`;
export const unitOf = (unit) => (unit === "m3/s" ? "m³/s" : (unit ?? ""));

export function duration(span) {
  const [size, unit] = [[86400, "d"], [3600, "h"], [60, "min"], [1, "s"]].find(
    ([size]) => size === 1 || (span >= size && span % size === 0),
  );
  return `${Math.round(span / size)} ${unit}`;
}

// A station's clock. All its times take the zone's present offset, so no hour is shown twice.
export class Zone {
  constructor(row, stepSeconds) {
    this.offset = row.utc_offset_s;
    this.length = stepSeconds < 60 ? 8 : 5;
    const size = new Date(Math.abs(this.offset) * 1000).toISOString().slice(11, 16);
    const offset = `UTC${this.offset < 0 ? "−" : "+"}${size}`;
    this.name = row.timezone === "UTC" ? "UTC" : `${row.timezone}, ${offset}`;
  }

  // The chart library shows such a string as it stands.
  exact = (time) =>
    new Date((seconds(time) + this.offset) * 1000).toISOString().slice(0, 19).replace("T", " ");

  short(time) {
    if (time == null) return "";
    const [, day, month, , clock] = new Date((seconds(time) + this.offset) * 1000).toUTCString().split(" ");
    return `${Number(day)} ${month} ${clock.slice(0, this.length)}`;
  }
}
