import type { JSX } from "preact";
import type { RanksResponse, RankStats } from "../../generated/ringside/v1/ranks";
import type { Run } from "../../generated/ringside/v1/runs";
import { count, duration } from "../format";
import { Answer } from "../parts/answer";
import { Findings } from "../parts/findings";
import { Legend, partsOf, ShareBar } from "../parts/shares";
import { numberColumn, Table } from "../parts/table";

function Ranks({ ranks, findings, groups, stalled }: RanksResponse): JSX.Element {
  const phasesTotal = (rank: RankStats): number =>
    partsOf(rank.phases).reduce((sum, part) => sum + part.ns, 0);
  const longest = Math.max(...ranks.map(phasesTotal));
  const phases = new Set(ranks.flatMap((rank) => partsOf(rank.phases).map((part) => part.name)));
  return (
    <>
      {ranks.length > 0 && <Findings findings={findings} none="No rank holds up the others." />}
      <Table<RankStats>
        rows={ranks}
        id={(rank) => String(rank.rank)}
        empty="This run has no ranks."
        columns={[
          numberColumn("Rank", (rank) => rank.rank, count),
          { title: "Host", value: (rank) => rank.host },
          {
            title: "State",
            value: (rank) => (rank.straggler ? "straggler" : rank.state),
            show: (rank) => (
              <>
                <span class={`badge ${rank.state}`}>{rank.state}</span>{" "}
                {rank.straggler && <span class="badge straggler">straggler</span>}
              </>
            ),
          },
          numberColumn("Last step", (rank) => rank.last_step, count),
          numberColumn("Median step", (rank) => rank.step?.p50_ns, duration),
          numberColumn("Waits", (rank) => rank.wait_ns, duration),
          {
            title: "Phases",
            kind: "name",
            value: (rank) => rank.phases.map((phase) => phase.name).join(", "),
            show: (rank) => <ShareBar parts={partsOf(rank.phases)} whole={longest} />,
          },
          {
            title: "Loses time in",
            value: (rank) => rank.phase || rank.span,
          },
          numberColumn("Lost in a step", (rank) => rank.lost_ns, duration),
          numberColumn("Steps behind", (rank) => (stalled ? rank.steps_behind : undefined), count),
          numberColumn(
            "Collectives behind",
            (rank) => (stalled ? rank.collectives_behind : undefined),
            count,
          ),
        ]}
      />
      <Legend parts={[...phases].map((name) => ({ name }))} />
      {groups.map((group) => (
        <div key={group.ranks[0]}>
          <h3>Rank {group.ranks.join(", ")}</h3>
          <pre class="wrapped">{group.open_spans.join("\n") || "No span is open."}</pre>
        </div>
      ))}
    </>
  );
}

export function RanksView({ run }: { run: Run }): JSX.Element {
  return (
    <section>
      <h2>Ranks</h2>
      <Answer panel="ranks" run={run}>
        {(answer) => <Ranks {...answer} />}
      </Answer>
    </section>
  );
}
