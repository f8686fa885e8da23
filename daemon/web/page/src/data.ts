// Where answers come from: `ringside ui`, or the file that `ringside report` wrote.
import { useEffect, useState } from "preact/hooks";
import type { DagsResponse } from "../generated/ringside/v1/dags";
import type { DiffResponse } from "../generated/ringside/v1/diff";
import type { FindingsResponse } from "../generated/ringside/v1/findings";
import type { GraphsResponse } from "../generated/ringside/v1/graphs";
import type { KernelsResponse } from "../generated/ringside/v1/kernels";
import type { ProcessesResponse } from "../generated/ringside/v1/processes";
import type { RanksResponse } from "../generated/ringside/v1/ranks";
import type { Run, RunsResponse } from "../generated/ringside/v1/runs";
import type { SlowestResponse } from "../generated/ringside/v1/slowest";
import type { SpansResponse } from "../generated/ringside/v1/spans";
import type { StepsResponse } from "../generated/ringside/v1/steps";
import type { UsageResponse } from "../generated/ringside/v1/usage";
import type { ValuesResponse } from "../generated/ringside/v1/values";

// daemon/web/panels.cc makes these.
export interface Panels {
  runs: RunsResponse;
  usage: UsageResponse;
  findings: FindingsResponse;
  steps: StepsResponse;
  step_series: StepsResponse;
  spans: SpansResponse;
  values: ValuesResponse;
  slowest: SlowestResponse;
  kernels: KernelsResponse;
  dags: DagsResponse;
  dag: DagsResponse;
  graphs: GraphsResponse;
  graph_text: string;
  ranks: RanksResponse;
  processes: ProcessesResponse;
  diff: DiffResponse;
  // Gzipped, in base64.
  trace: string;
}

type Reply<T> = { answer: T } | { error: string };

const embedded = document.getElementById("answers")?.textContent;
const report = embedded ? (JSON.parse(embedded) as Record<string, Reply<unknown>>) : undefined;

export const isReport = report !== undefined;

function questionOf(panel: string, run: Run | undefined, details: string[]): string {
  return [panel, run?.user, run?.job, run?.id, ...details].join("\0");
}

export async function ask<P extends keyof Panels>(
  panel: P,
  run?: Run,
  details: string[] = [],
): Promise<Panels[P]> {
  const question = questionOf(panel, run, details);
  let reply: Reply<unknown>;
  if (report) {
    reply = report[question] ?? {
      error: "This report does not hold that. `ringside ui` shows everything.",
    };
  } else {
    const encoded = btoa(String.fromCharCode(...new TextEncoder().encode(question)));
    // The page's own query is the token.
    const response = await fetch(`/answer/${encoded}${location.search}`).catch(() => undefined);
    if (!response?.ok) throw new Error("`ringside ui` does not answer. Is it still running?");
    reply = (await response.json()) as Reply<unknown>;
  }
  if ("error" in reply) throw new Error(reply.error);
  return reply.answer as Panels[P];
}

const REFRESH_MS = 10_000;

// The latest reply, asked for again now and then while the run goes on.
export function useReply<P extends keyof Panels>(
  panel: P,
  run?: Run,
  details: string[] = [],
): Reply<Panels[P]> | undefined {
  const key = questionOf(panel, run, details);
  const live = !isReport && (run ? run.state === "running" : panel === "runs");
  const [latest, setLatest] = useState<{ key: string; reply: Reply<Panels[P]> }>();
  useEffect(() => {
    let wanted = true;
    let timer: number | undefined;
    const load = async (): Promise<void> => {
      const reply = await ask(panel, run, details).then(
        (answer) => ({ answer }),
        (error: Error) => ({ error: error.message }),
      );
      if (!wanted) return;
      setLatest({ key, reply });
      if (live) timer = window.setTimeout(() => void load(), REFRESH_MS);
    };
    void load();
    return () => {
      wanted = false;
      clearTimeout(timer);
    };
  }, [key, live]);
  return latest?.key === key ? latest.reply : undefined;
}
