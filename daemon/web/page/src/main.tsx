// The page's frame: which run, and which view of it. Both are kept in the address.
import { type JSX, render } from "preact";
import { useEffect, useState } from "preact/hooks";
import "uplot/dist/uPlot.min.css";
import type { Run } from "../generated/ringside/v1/runs";
import { isReport } from "./data";
import { Answer } from "./parts/answer";
import { keyOf, RunPicker } from "./parts/run_picker";
import "./style.css";
import { CompareView } from "./views/compare";
import { DagsView } from "./views/dags";
import { GraphsView } from "./views/graphs";
import { KernelsView } from "./views/kernels";
import { OverviewView } from "./views/overview";
import { ProcessesView } from "./views/processes";
import { RanksView } from "./views/ranks";
import { RunsView } from "./views/runs";
import { SpansView } from "./views/spans";
import { UsageView } from "./views/usage";

const VIEWS: Record<string, (props: { run: Run; runs: Run[] }) => JSX.Element> = {
  Overview: OverviewView,
  Spans: SpansView,
  Kernels: KernelsView,
  DAGs: DagsView,
  Graphs: GraphsView,
  Ranks: RanksView,
  Compare: CompareView,
  Processes: ProcessesView,
  Usage: UsageView,
};

function useAddress(): URLSearchParams {
  const [hash, setHash] = useState(location.hash);
  useEffect(() => {
    window.onhashchange = () => setHash(location.hash);
  }, []);
  return new URLSearchParams(hash.slice(1));
}

function addressOf(view: string, run: Run | undefined): string {
  return `#${new URLSearchParams({ view, ...(run && { run: keyOf(run) }) }).toString()}`;
}

function Frame({ runs }: { runs: Run[] }): JSX.Element {
  const address = useAddress();
  const run = runs.find((candidate) => keyOf(candidate) === address.get("run")) ?? runs[0];
  const view = run ? (address.get("view") ?? "Overview") : "Runs";
  const View = Object.hasOwn(VIEWS, view) ? VIEWS[view] : undefined;
  const open = (name: string, picked: Run | undefined): void => {
    location.hash = addressOf(name, picked);
  };
  useEffect(() => {
    document.title = run ? `${run.job} · Ringside` : "Ringside";
  }, [run?.job]);
  return (
    <>
      <header>
        <h1>Ringside{isReport && " report"}</h1>
        <nav>
          {["Runs", ...(run ? Object.keys(VIEWS) : [])].map((name) => (
            <a
              key={name}
              href={addressOf(name, run)}
              aria-current={name === view ? "page" : undefined}
            >
              {name}
            </a>
          ))}
        </nav>
        {run && (
          <RunPicker
            label="Run"
            runs={runs}
            current={run}
            onPick={(picked) => open(view, picked)}
          />
        )}
      </header>
      <main key={addressOf(view, run)}>
        {View && run ? (
          <View run={run} runs={runs} />
        ) : (
          <RunsView runs={runs} current={run} onPick={(picked) => open("Overview", picked)} />
        )}
      </main>
    </>
  );
}

render(<Answer panel="runs">{({ runs }) => <Frame runs={runs} />}</Answer>, document.body);
