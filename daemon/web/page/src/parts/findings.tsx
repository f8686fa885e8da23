// The daemon's conclusions, each with its evidence.
import type { JSX } from "preact";
import type { Finding } from "../../generated/ringside/v1/findings";

// A fix is a command, or a sentence that may quote one.
function Fix({ text }: { text: string }): JSX.Element {
  const pieces = text.startsWith("ringside ") ? ["", text] : text.split("`");
  return (
    <p class="note">
      {pieces.map((piece, at) => (at % 2 ? <code key={at}>{piece}</code> : piece))}
    </p>
  );
}

export function Findings({ findings, none }: { findings: Finding[]; none: string }): JSX.Element {
  if (findings.length === 0) return <p class="note">{none}</p>;
  return (
    <ul class="findings">
      {findings.map((finding, index) => (
        <li key={index} class={finding.fault ? "fault" : undefined}>
          <b>{finding.summary}</b>
          <p>{finding.evidence}</p>
          <Fix text={finding.fix} />
        </li>
      ))}
    </ul>
  );
}
