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

function StepSummary({ steps, ranks }: { steps: StepStats; ranks: number }): JSX.Element {
  const parts = partsOf(steps.phases);
  return (
    <>
      <Tiles
        figures={{
          [ranks > 1 ? `Steps of ${count(ranks)} ranks` : "Steps"]: count(steps.time?.count),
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

const DAY_SECONDS = 24 * 3600;

function timeAt(seconds: number): string {
  return time(new Date(seconds * 1000).toISOString());
}

function StepChart({ series }: { series: StepStats[] }): JSX.Element {
  const names = [
    ...new Set(series.flatMap((steps) => partsOf(steps.phases).map((part) => part.name))),
  ];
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
  const [first, last] = [Math.min(...times) - margin, Math.max(...times) + margin];
  const tickText = (seconds: number): string =>
    last - first < DAY_SECONDS ? timeAt(seconds).slice(-8) : timeAt(seconds).slice(5, -3);
  return (
    <Chart
      data={[
        times,
        ...stack.map(({ tops }) => tops),
        series.map((steps) => steps.time?.p50_ns ?? null),
      ]}
      options={{
        height: 240,
        scales: {
          x: { range: [first, last] },
          y: { range: (_, __, most) => [0, most * 1.1] },
        },
        axes: [{ ...axis("below", tickText), space: 110 }, axis("left", duration)],
        series: [
          { label: "from", value: (_, seconds) => (seconds === null ? "–" : timeAt(seconds)) },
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
        <Answer panel="findings" run={run} withoutCoverage>
          {({ findings }) => <Findings findings={findings} none="Nothing stands out." />}
        </Answer>
      </section>
      <section>
        <h2>Steps</h2>
        <Answer panel="steps" run={run}>
          {({ steps: [steps] }) =>
            steps ? (
              <>
                <StepSummary steps={steps} ranks={Number(run.rank_count)} />
                <h3>Step time over time: the mean of each phase, and the median step</h3>
                <Answer panel="step_series" run={run} withoutCoverage>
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
