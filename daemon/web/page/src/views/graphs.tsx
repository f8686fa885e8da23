import type { JSX } from "preact";
import type { Graph } from "../../generated/ringside/v1/graphs";
import type { Run } from "../../generated/ringside/v1/runs";
import { count, duration } from "../format";
import { Answer, LeftOut } from "../parts/answer";
import { numberColumn, Table } from "../parts/table";

const MARKS: Record<string, string> = { "+": "added", "-": "removed" };

function Change({ text }: { text: string }): JSX.Element {
  return (
    <pre class="wrapped">
      {text.split("\n").map((line, index) => (
        <div key={index} class={MARKS[line.charAt(0)]}>
          {line}
        </div>
      ))}
    </pre>
  );
}

function GraphDetails({ run, graph }: { run: Run; graph: Graph }): JSX.Element {
  return (
    <>
      {graph.context?.reason && <pre class="wrapped">{graph.context.reason}</pre>}
      {graph.compared_with && (
        <>
          <h3>Change from {graph.compared_with.slice(0, 8)}</h3>
          <Answer panel="graph_text" run={run} details={[graph.hash, graph.compared_with]}>
            {(text) => <Change text={text} />}
          </Answer>
        </>
      )}
      <h3>Text</h3>
      <Answer panel="graph_text" run={run} details={[graph.hash]}>
        {(text) => <pre>{text}</pre>}
      </Answer>
    </>
  );
}

function Site({ run, graphs }: { run: Run; graphs: Graph[] }): JSX.Element {
  return (
    <>
      <h3>
        {graphs[0]?.site || "Unknown call site"}{" "}
        {graphs.some((graph) => graph.recompiling) && (
          <span class="badge died">keeps recompiling</span>
        )}
      </h3>
      <Table<Graph>
        rows={graphs}
        id={(graph) => graph.hash}
        empty=""
        details={(graph) => <GraphDetails run={run} graph={graph} />}
        columns={[
          { title: "Hash", value: (graph) => graph.hash.slice(0, 8) },
          { title: "Name", value: (graph) => graph.name },
          { title: "Change", kind: "name", value: (graph) => graph.change || "the first here" },
          numberColumn("Seen", (graph) => graph.count, count),
          numberColumn("Nodes", (graph) => graph.node_count, count),
          numberColumn("Compiling", (graph) => graph.compile_ns, duration),
        ]}
      />
    </>
  );
}

export function GraphsView({ run }: { run: Run }): JSX.Element {
  return (
    <section>
      <h2>Graphs, by call site</h2>
      <Answer panel="graphs" run={run}>
        {({ graphs, page }) => (
          <>
            {graphs.length === 0 && <p class="note">No graphs were recorded.</p>}
            {[...new Set(graphs.map((graph) => graph.site))].map((site) => (
              <Site key={site} run={run} graphs={graphs.filter((graph) => graph.site === site)} />
            ))}
            <LeftOut page={page} shown={graphs.length} />
          </>
        )}
      </Answer>
    </section>
  );
}
