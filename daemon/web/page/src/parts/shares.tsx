// One bar, split into the parts of a whole.
import type { JSX } from "preact";
import type { PhaseStats } from "../../generated/ringside/v1/steps";
import { duration } from "../format";

export interface Part {
  name: string;
  ns: number;
}

export function partsOf(phases: PhaseStats[]): Part[] {
  return phases
    .map((phase) => ({ name: phase.name, ns: phase.time?.mean_ns ?? 0 }))
    .filter(({ ns }) => ns > 0);
}

// A part keeps its colour in every chart.
const COLOURS: Record<string, number> = {
  forward: 1,
  compute: 1,
  backward: 2,
  data: 3,
  transfers: 3,
  optimizer: 4,
  collectives: 5,
  communication: 5,
};

export function colourOf(name: string): string {
  return `--part-${COLOURS[name] ?? 0}`;
}

// `whole` is the time that the full width stands for.
export function ShareBar({ parts, whole }: { parts: Part[]; whole?: number }): JSX.Element {
  const total = whole ?? parts.reduce((sum, part) => sum + part.ns, 0);
  return (
    <div class="shares">
      {parts.map(({ name, ns }) => (
        <span
          key={name}
          title={`${name}: ${duration(ns)}`}
          style={{ width: `${(100 * ns) / total}%`, background: `var(${colourOf(name)})` }}
        />
      ))}
    </div>
  );
}

export function Legend({ parts }: { parts: { name: string; ns?: number }[] }): JSX.Element {
  return (
    <p class="legend">
      {parts.map(({ name, ns }) => (
        <span key={name}>
          <i style={{ background: `var(${colourOf(name)})` }} />
          {name} {ns !== undefined && <b>{duration(ns)}</b>}
        </span>
      ))}
    </p>
  );
}
