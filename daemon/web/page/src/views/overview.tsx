// What stands out in a run, and where its steps' time goes.
import type { JSX } from "preact";
import uPlot from "uplot";
import type { Run } from "../../generated/ringside/v1/runs";
import type { StepStats } from "../../generated/ringside/v1/steps";
import { count, duration, time } from "../format";
import { Answer } from "../parts/answer";
import { axis, Chart, themed } from "../parts/chart";
import { TimeDetails } from "../parts/distribution";
import { Findings } from "../parts/findings";
import { colourOf, Legend, partsOf, ShareBar } from "../parts/shares";
import { Tiles } from "../parts/tiles";

function StepSummary({ steps }: { steps: StepStats }): JSX.Element {
  const parts = partsOf(steps.phases);
  return (
    <>
      <Tiles
        figures={{
          "Steps, over all ranks": count(steps.time?.count),
          Mean: duration(steps.time?.mean_ns),
          Median: duration(steps.time?.p50_ns),
          p99: duration(steps.time?.p99_ns),
          "GPU time in a step":
            steps.gpu?.mean_ns === undefined ? undefined : duration(steps.gpu.mean_ns),
        }}
      />
      {parts.length > 0 && <ShareBar parts={parts} />}
      <Legend parts={parts} />
    </>
  );
}

function clockTime(seconds: number): string {
  return time(new Date(seconds * 1000).toISOString()).slice("2000-".length);
}

function StepChart({ series }: { series: StepStats[] }): JSX.Element {
  const names = [...new Set(series.flatMap((steps) => steps.phases.map((phase) => phase.name)))];
  const meanOf = (steps: StepStats | undefined, name: string): number | undefined =>
    steps?.phases.find((phase) => phase.name === name)?.time?.mean_ns;
  // Each bar reaches the top of its part of the stack, and the tallest is drawn first.
  const stack = names
    .map((name, level) => ({
      name,
      tops: series.map((steps) =>
        names.slice(0, level + 1).reduce((top, below) => top + (meanOf(steps, below) ?? 0), 0),
      ),
    }))
    .reverse();
  const times = series.map((steps) => Date.parse(steps.group?.start ?? "") / 1000);
  const gap = Math.min(...times.slice(1).map((start, before) => start - (times[before] ?? 0)));
  const margin = Number.isFinite(gap) ? gap / 2 : 10;
  return (
    <Chart
      data={[
        times,
        ...stack.map(({ tops }) => tops),
        series.map((steps) => steps.time?.p50_ns ?? null),
      ]}
      options={{
        height: 260,
        scales: {
          x: {
            range: (_, first, last) =>
              times.length > 1 ? [first - margin, last + margin] : [first - margin, first + margin],
          },
          y: { range: (_, __, most) => [0, most * 1.1] },
        },
        axes: [
          { ...axis(clockTime), space: 130 },
          { ...axis(duration), size: 70 },
        ],
        series: [
          { label: "from", value: (_, seconds) => (seconds === null ? "–" : clockTime(seconds)) },
          ...stack.map(({ name }): uPlot.Series => ({
            label: name,
            fill: themed(colourOf(name)),
            width: 0,
            points: { show: false },
            paths: uPlot.paths.bars?.({ size: [0.85, 120] }),
            value: (_, __, ___, at) => duration(meanOf(series[at ?? -1], name)),
          })),
          {
            label: "median step",
            stroke: themed("--text"),
            width: 2,
            value: (_, ns) => duration(ns ?? undefined),
          },
        ],
      }}
    />
  );
}

export function OverviewView({ run }: { run: Run }): JSX.Element {
  return (
    <>
      <section>
        <h2>Findings</h2>
        <Answer panel="findings" run={run}>
          {({ findings }) => <Findings findings={findings} none="Nothing stands out." />}
        </Answer>
      </section>
      <section>
        <h2>Steps</h2>
        <Answer panel="steps" run={run}>
          {({ steps: [steps] }) =>
            steps ? (
              <>
                <StepSummary steps={steps} />
                <h3>Step time over time</h3>
                <Answer panel="step_series" run={run}>
                  {(series) => series.steps.length > 0 && <StepChart series={series.steps} />}
                </Answer>
                <h3>Distribution of step times</h3>
                <TimeDetails time={steps.time} />
              </>
            ) : (
              <p class="note">No steps were recorded.</p>
            )
          }
        </Answer>
      </section>
    </>
  );
}
