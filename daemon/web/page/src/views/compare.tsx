import type { JSX } from "preact";
import { useState } from "preact/hooks";
import type { Change, DiffResponse } from "../../generated/ringside/v1/diff";
import type { Run } from "../../generated/ringside/v1/runs";
import { duration, number, share } from "../format";
import { Answer } from "../parts/answer";
import { Findings } from "../parts/findings";
import { RunPicker } from "../parts/run_picker";
import { numberColumn, Table } from "../parts/table";
import { Tiles } from "../parts/tiles";

function Changes({
  changes,
  verdict,
}: {
  changes: Change[];
  verdict: "slower" | "faster";
}): JSX.Element {
  const sign = verdict === "slower" ? "+" : "−";
  const size = (change: Change): number => Math.abs(change.after_ns - change.before_ns);
  return (
    <Table<Change>
      rows={changes}
      id={(change) => `${change.kind} ${change.name}`}
      empty={`Nothing got ${verdict}.`}
      columns={[
        { title: "Name", kind: "name", value: (change) => change.name },
        { title: "Kind", value: (change) => change.kind },
        numberColumn("Before", (change) => change.before_ns, duration),
        numberColumn("After", (change) => change.after_ns, duration),
        {
          title: "Change",
          kind: "number",
          value: size,
          show: (change) => <span class={verdict}>{sign + duration(size(change))}</span>,
        },
        numberColumn("Of the whole", (change) => Math.abs(change.share), share),
        numberColumn("Calls before", (change) => change.before_calls, number),
        numberColumn("Calls after", (change) => change.after_calls, number),
      ]}
    />
  );
}

function Comparison(diff: DiffResponse): JSX.Element {
  return (
    <>
      <Tiles
        figures={{
          "Median step before":
            diff.unit === "step" ? duration(diff.before?.step?.p50_ns) : undefined,
          "Median step after":
            diff.unit === "step" ? duration(diff.after?.step?.p50_ns) : undefined,
          "Noise floor": share(diff.noise_floor),
        }}
      />
      <h3>Slower, in each {diff.unit}</h3>
      <Changes changes={diff.regressions} verdict="slower" />
      <h3>Faster, in each {diff.unit}</h3>
      <Changes changes={diff.improvements} verdict="faster" />
      <h3>Likely causes</h3>
      <Findings findings={diff.causes} none="Nothing else differs." />
    </>
  );
}

export function CompareView({ run, runs }: { run: Run; runs: Run[] }): JSX.Element {
  const earlier = runs.slice(runs.indexOf(run) + 1);
  const [base, setBase] = useState(earlier.find(({ job }) => job === run.job) ?? earlier[0]);
  return (
    <section>
      <h2>This run against an earlier one</h2>
      {base ? (
        <>
          <p>
            <RunPicker label="Earlier run" runs={earlier} current={base} onPick={setBase} />
          </p>
          <Answer panel="diff" run={run} details={[base.job, base.id]}>
            {(diff) => <Comparison {...diff} />}
          </Answer>
        </>
      ) : (
        <p class="note">There is no earlier run.</p>
      )}
    </section>
  );
}
