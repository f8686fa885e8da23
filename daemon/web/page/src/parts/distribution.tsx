// A distribution: small for a table's cell, large for its details, and the columns of timed rows.
import type { JSX } from "preact";
import uPlot from "uplot";
import type { HistogramBin, TimeStats } from "../../generated/ringside/v1/common";
import { count, duration, type Numeric } from "../format";
import { axis, Chart, themed } from "./chart";
import { type Column, numberColumn } from "./table";

// Evenly spaced bars, on a logarithmic scale where the values allow and call for one.
function rebin(
  bins: HistogramBin[],
  bars: number,
): { at: (bar: number) => number; counts: number[] } {
  const low = bins[0]?.lower ?? 0;
  const high = bins.at(-1)?.upper ?? 0;
  const logarithmic = low > 0 && high > 4 * low;
  const scale = logarithmic ? Math.log : (value: number) => value;
  const width = (scale(high) - scale(low)) / bars || 1;
  const counts = new Array<number>(bars).fill(0);
  const placeOf = (value: number): number => (scale(value) - scale(low)) / width;
  for (const bin of bins) {
    // A bin is shared among the bars that it overlaps, or else some would stay empty by chance.
    const [from, to] = [placeOf(bin.lower), placeOf(bin.upper)];
    const first = Math.min(bars - 1, Math.floor(from));
    for (let bar = first; bar === first || bar < Math.min(bars, to); bar++) {
      const part = to > from ? (Math.min(to, bar + 1) - Math.max(from, bar)) / (to - from) : 1;
      counts[bar] = (counts[bar] ?? 0) + part * Number(bin.count);
    }
  }
  const at = (bar: number): number => {
    const place = scale(low) + (bar + 0.5) * width;
    return logarithmic ? Math.exp(place) : place;
  };
  return { at, counts };
}

export function Sparkline({ bins }: { bins: HistogramBin[] }): JSX.Element {
  const { counts } = rebin(bins, 24);
  const most = Math.max(...counts);
  // Square roots keep a rare tail visible.
  const heights = counts.map((n) => n && Math.max(1, 16 * Math.sqrt(n / most)));
  return (
    <svg class="sparkline" width="96" height="16" aria-hidden="true">
      <path d={heights.map((height, bar) => `M${bar * 4} 16v${-height}h3V16z`).join("")} />
    </svg>
  );
}

interface HistogramProps {
  bins: HistogramBin[];
  format: (value: Numeric) => string;
}

export function Histogram({ bins, format }: HistogramProps): JSX.Element | null {
  if (bins.length === 0) return null;
  const bars = Math.min(60, Math.max(8, bins.length));
  const { at, counts } = rebin(bins, bars);
  return (
    <Chart
      data={[counts.map((_, bar) => bar), counts]}
      options={{
        height: 170,
        scales: { x: { time: false, range: [-1, bars] }, y: { range: (_, __, most) => [0, most] } },
        axes: [{ ...axis("below", (bar) => format(at(bar))), space: 80 }, axis("left", count)],
        series: [
          { label: "about", value: (_, bar) => (bar === null ? "–" : format(at(bar))) },
          {
            label: "count",
            value: (_, n) => (n === null ? "–" : count(Math.round(n))),
            fill: themed("--accent"),
            width: 0,
            points: { show: false },
            paths: uPlot.paths.bars?.({ size: [0.9, Infinity] }),
          },
        ],
      }}
    />
  );
}

export function TimeDetails({ time }: { time?: TimeStats }): JSX.Element | null {
  if (!time) return null;
  return (
    <>
      <p class="note">
        min {duration(time.min_ns)} · p50 {duration(time.p50_ns)} · p90 {duration(time.p90_ns)} ·
        p99 {duration(time.p99_ns)} · max {duration(time.max_ns)} · deviation{" "}
        {duration(time.stddev_ns)} · over {count(time.recorded)} of {count(time.count)}
      </p>
      <Histogram bins={time.histogram} format={duration} />
    </>
  );
}

export function timeColumns<Row extends { time?: TimeStats }>(): Column<Row>[] {
  return [
    numberColumn("Count", (row) => row.time?.count, count),
    numberColumn("Total", (row) => row.time?.total_ns, duration),
    numberColumn("Mean", (row) => row.time?.mean_ns, duration),
    numberColumn("p50", (row) => row.time?.p50_ns, duration),
    numberColumn("p99", (row) => row.time?.p99_ns, duration),
    {
      title: "Distribution",
      kind: "number",
      value: ({ time }) =>
        time?.histogram.length ? Number(time.stddev_ns) / (time.mean_ns || 1) : undefined,
      show: ({ time }) => time && <Sparkline bins={time.histogram} />,
    },
  ];
}
