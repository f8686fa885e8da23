// What each process is doing or was when it ended, and the trace of those moments.
import type { JSX } from "preact";
import { useState } from "preact/hooks";
import type { Process } from "../../generated/ringside/v1/process";
import type { Run } from "../../generated/ringside/v1/runs";
import { ask } from "../data";
import { count, duration, time } from "../format";
import { Answer, LeftOut } from "../parts/answer";
import { numberColumn, Table } from "../parts/table";

const DEEPEST_INDENT = 20;

function stateOf(process: Process): string {
  if (process.host_silent) return "silent";
  return process.stalled ? "stalled" : process.state;
}

function ProcessDetails({ process }: { process: Process }): JSX.Element {
  const spans = process.open_spans.map(
    (span) =>
      `${span.thread}  ${"  ".repeat(Math.min(span.depth, DEEPEST_INDENT))}${span.name}, open for ${duration(span.age_ns)}`,
  );
  const facts = Object.entries(process.facts).map(([name, value]) => `${name}: ${value}`);
  return (
    <pre class="wrapped">
      {[...(spans.length ? spans : ["No span was open."]), "", ...facts.sort()].join("\n")}
    </pre>
  );
}

function TraceButton({ run }: { run: Run }): JSX.Element {
  const [error, setError] = useState("");
  const download = (base64: string): void => {
    const content = Uint8Array.from(atob(base64), (character) => character.charCodeAt(0));
    const link = document.createElement("a");
    link.href = URL.createObjectURL(new Blob([content], { type: "application/gzip" }));
    link.download = "trace.json.gz";
    link.click();
    URL.revokeObjectURL(link.href);
  };
  return (
    <p>
      <button
        class="action"
        onClick={() =>
          void ask("trace", run).then(download, (cause: Error) => setError(cause.message))
        }
      >
        Download the trace
      </button>{" "}
      <span class={error ? "note error" : "note"}>
        {error || "The run's last seconds, for Perfetto or DevTools."}
      </span>
    </p>
  );
}

export function ProcessesView({ run }: { run: Run }): JSX.Element {
  return (
    <section>
      <h2>Processes and their last moments</h2>
      <TraceButton run={run} />
      <Answer panel="processes" run={run}>
        {({ processes, page }) => (
          <>
            <Table<Process>
              rows={processes}
              id={(process) => `${process.host} ${process.id}`}
              empty="No processes were recorded."
              details={(process) => <ProcessDetails process={process} />}
              columns={[
                { title: "Program", value: (process) => process.program },
                numberColumn("Pid", (process) => process.pid, String),
                numberColumn("Rank", (process) => process.rank, count),
                { title: "Host", value: (process) => process.host },
                {
                  title: "State",
                  value: stateOf,
                  show: (process) => (
                    <span class={`badge ${stateOf(process)}`}>{stateOf(process)}</span>
                  ),
                },
                numberColumn("Last step", (process) => process.last_step, count),
                { title: "Ended", value: (process) => process.ended && time(process.ended) },
                {
                  title: "Open spans",
                  kind: "name",
                  value: (process) => process.open_spans.map((span) => span.name).join(" › "),
                },
                numberColumn("For", (process) => process.open_spans.at(-1)?.age_ns, duration),
              ]}
            />
            <LeftOut page={page} shown={processes.length} />
          </>
        )}
      </Answer>
    </section>
  );
}
