// The daemon's conclusions, each with its evidence.
import type { JSX } from "preact";
import type { Finding } from "../../generated/ringside/v1/findings";

export function Findings({ findings, none }: { findings: Finding[]; none: string }): JSX.Element {
  if (findings.length === 0) return <p class="note">{none}</p>;
  return (
    <ul class="findings">
      {findings.map((finding) => (
        <li key={finding.summary} class={finding.fault ? "fault" : undefined}>
          <b>{finding.summary}</b>
          <p>{finding.evidence}</p>
          <p class="note">{finding.fix}</p>
        </li>
      ))}
    </ul>
  );
}
