import type { JSX } from "preact";
import type { Run } from "../../generated/ringside/v1/runs";
import { count, duration, pairs, time } from "../format";
import { keyOf } from "../parts/run_picker";
import { numberColumn, Table } from "../parts/table";

function lengthOf({ started, ended }: Run): number | undefined {
  return started && ended ? (Date.parse(ended) - Date.parse(started)) * 1e6 : undefined;
}

interface Props {
  runs: Run[];
  current?: Run;
  onPick: (run: Run) => void;
}

export function RunsView({ runs, current, onPick }: Props): JSX.Element {
  return (
    <section>
      <h2>Jobs and runs</h2>
      <Table<Run>
        rows={runs}
        id={keyOf}
        picked={current && keyOf(current)}
        onPick={onPick}
        empty="No runs were recorded. Start with `ringside run -- python train.py`."
        columns={[
          { title: "Job", kind: "name", value: (run) => run.job },
          { title: "Run", value: (run) => run.id },
          { title: "User", value: (run) => run.user },
          {
            title: "State",
            value: (run) => run.state,
            show: (run) => <span class={`badge ${run.state}`}>{run.state}</span>,
          },
          { title: "Started", value: (run) => time(run.started) },
          numberColumn("Length", lengthOf, duration),
          numberColumn("Processes", (run) => run.process_count, count),
          numberColumn("Steps", (run) => run.last_step, count),
          numberColumn("Hosts", (run) => run.hosts.length, count),
          { title: "Labels", kind: "name", value: (run) => pairs(run.labels) },
        ]}
      />
    </section>
  );
}
