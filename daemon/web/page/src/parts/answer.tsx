// One answer: its content, or why there is none, and what it rests on.
import type { ComponentChildren, JSX } from "preact";
import type { Coverage, Page } from "../../generated/ringside/v1/common";
import type { Run } from "../../generated/ringside/v1/runs";
import { type Panels, useReply } from "../data";
import { count, sentence } from "../format";

function CoverageNote({ coverage }: { coverage: Coverage }): JSX.Element | null {
  const fates: [string, string][] = [
    [coverage.ledger_only, "in counts and totals only"],
    [coverage.sampled_out, "sampled out"],
    [coverage.dropped, "dropped"],
    [coverage.refused, "refused"],
  ];
  const missing = fates.filter(([n]) => n !== "0").map(([n, fate]) => `, ${count(n)} ${fate}`);
  if (missing.length + coverage.reasons.length === 0) return null;
  return (
    <p class="note">
      Coverage: {count(coverage.recorded)} recorded{missing}.{" "}
      {coverage.reasons.map(sentence).join(" ")}
    </p>
  );
}

interface Props<P extends keyof Panels> {
  panel: P;
  run?: Run;
  details?: string[];
  // Where an answer beside it already says what both rest on.
  withoutCoverage?: boolean;
  children: (answer: Panels[P]) => ComponentChildren;
}

export function Answer<P extends keyof Panels>(props: Props<P>): JSX.Element {
  const reply = useReply(props.panel, props.run, props.details);
  if (!reply) return <p class="note loading">Loading…</p>;
  if ("error" in reply) return <p class="note error">{reply.error}</p>;
  const { coverage } = reply.answer as { coverage?: Coverage };
  return (
    <>
      {props.children(reply.answer)}
      {coverage && !props.withoutCoverage && <CoverageNote coverage={coverage} />}
    </>
  );
}

export function LeftOut({ page, shown }: { page?: Page; shown: number }): JSX.Element | null {
  if (!page || Number(page.total_rows) <= shown) return null;
  return (
    <p class="note">
      The page has the top {count(shown)} of {count(page.total_rows)}; the command line has all.
    </p>
  );
}
