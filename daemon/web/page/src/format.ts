// Numbers and times as people read them. Protobuf's JSON writes 64-bit integers as strings.
export type Numeric = number | string | undefined;

const UNKNOWN = "–";

function inUnits(value: Numeric, units: [name: string, perNext: number][]): string {
  if (value === undefined) return UNKNOWN;
  let amount = Number(value);
  let shown = "";
  for (const [name, perNext] of units) {
    shown = `${Number.isInteger(amount) ? amount : amount.toPrecision(3)} ${name}`;
    // Three digits are used up before a larger unit is taken: 90 s, not 1.50 min.
    if (Math.round(Math.abs(amount)) < (perNext < 100 ? 100 : 1000)) break;
    amount /= perNext;
  }
  return shown;
}

export function duration(ns: Numeric): string {
  return inUnits(ns, [
    ["ns", 1000],
    ["µs", 1000],
    ["ms", 1000],
    ["s", 60],
    ["min", 60],
    ["h", 24],
    ["d", 1],
  ]);
}

export function bytes(size: Numeric): string {
  return inUnits(size, [
    ["B", 1024],
    ["KiB", 1024],
    ["MiB", 1024],
    ["GiB", 1024],
    ["TiB", 1],
  ]);
}

export function count(value: Numeric): string {
  return value === undefined ? UNKNOWN : Number(value).toLocaleString("en-US");
}

export function number(value: Numeric): string {
  return value === undefined ? UNKNOWN : String(Number(Number(value).toPrecision(5)));
}

export function share(part: Numeric): string {
  return part === undefined ? UNKNOWN : `${(Number(part) * 100).toFixed(1)}%`;
}

export function time(timestamp: string | undefined): string {
  // Swedish dates are ISO dates, in local time.
  return timestamp ? new Date(timestamp).toLocaleString("sv-SE") : UNKNOWN;
}

export function sentence(clause: string): string {
  return clause.charAt(0).toUpperCase() + clause.slice(1) + (clause.endsWith(".") ? "" : ".");
}

export function pairs(map: Record<string, string>): string {
  return Object.entries(map)
    .map(([key, value]) => `${key}=${value}`)
    .sort()
    .join(", ");
}
