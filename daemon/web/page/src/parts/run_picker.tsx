import type { JSX } from "preact";
import type { Run } from "../../generated/ringside/v1/runs";
import { time } from "../format";

export function keyOf(run: Run): string {
  return JSON.stringify([run.user, run.job, run.id]);
}

interface Props {
  label: string;
  runs: Run[];
  current: Run;
  onPick: (run: Run | undefined) => void;
}

export function RunPicker({ label, runs, current, onPick }: Props): JSX.Element {
  return (
    <select
      aria-label={label}
      onChange={(event) => onPick(runs[event.currentTarget.selectedIndex])}
    >
      {runs.map((run) => (
        <option key={keyOf(run)} selected={keyOf(run) === keyOf(current)}>
          {run.job} · {time(run.started)} · {run.state}
        </option>
      ))}
    </select>
  );
}
