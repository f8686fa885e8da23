import type { JSX } from "preact";
import type { Run } from "../../generated/ringside/v1/runs";
import type { SlowInstance } from "../../generated/ringside/v1/slowest";
import type { SpanStats } from "../../generated/ringside/v1/spans";
import type { ValueStats } from "../../generated/ringside/v1/values";
import { count, duration, number, time } from "../format";
import { Answer, LeftOut } from "../parts/answer";
import { Histogram, Sparkline, TimeDetails, timeColumns } from "../parts/distribution";
import { numberColumn, Table } from "../parts/table";

function Slowest({ instance }: { instance?: SlowInstance }): JSX.Element | null {
  if (!instance) return null;
  const percent = (ns: string): string => `${(100 * Number(ns)) / Number(instance.duration_ns)}%`;
  const deepest = Math.max(0, ...instance.children.map((child) => child.depth));
  return (
    <>
      <h3>
        The slowest took {duration(instance.duration_ns)}, at {time(instance.started)} in process{" "}
        {instance.pid}
      </h3>
      <div class="flame" style={{ height: `${deepest * 22}px` }}>
        {instance.children.map((child, index) => (
          <span
            key={index}
            title={`${child.name}: ${duration(child.duration_ns)}`}
            style={{
              left: percent(child.offset_ns),
              width: percent(child.duration_ns),
              top: `${(child.depth - 1) * 22}px`,
            }}
          >
            {child.name}
          </span>
        ))}
      </div>
    </>
  );
}

function SpanDetails({ run, span }: { run: Run; span: SpanStats }): JSX.Element {
  return (
    <>
      <TimeDetails time={span.time} />
      <Answer panel="slowest" run={run} withoutCoverage>
        {({ slowest }) => <Slowest instance={slowest.find(({ name }) => name === span.name)} />}
      </Answer>
    </>
  );
}

function ValueTable({ values }: { values: ValueStats[] }): JSX.Element {
  return (
    <Table<ValueStats>
      rows={values}
      id={(value) => value.name}
      empty="No values were recorded."
      details={(value) => <Histogram bins={value.histogram} format={number} />}
      columns={[
        { title: "Value", kind: "name", value: (value) => value.name },
        numberColumn("Count", (value) => value.count, count),
        numberColumn("Mean", (value) => value.mean, number),
        numberColumn("Min", (value) => value.min, number),
        numberColumn("p50", (value) => value.p50, number),
        numberColumn("p99", (value) => value.p99, number),
        numberColumn("Max", (value) => value.max, number),
        {
          title: "Distribution",
          kind: "number",
          value: (value) => value.stddev,
          show: (value) => <Sparkline bins={value.histogram} />,
        },
      ]}
    />
  );
}

export function SpansView({ run }: { run: Run }): JSX.Element {
  return (
    <>
      <section>
        <h2>Spans</h2>
        <Answer panel="spans" run={run}>
          {({ spans, page }) => (
            <>
              <Table<SpanStats>
                rows={spans}
                id={(span) => span.name}
                empty="No spans were recorded."
                details={(span) => <SpanDetails run={run} span={span} />}
                columns={[
                  { title: "Span", kind: "name", value: (span) => span.name },
                  { title: "Origin", value: (span) => span.origin },
                  numberColumn("Self", (span) => span.self_ns, duration),
                  numberColumn("GPU", (span) => span.gpu_ns, duration),
                  ...timeColumns<SpanStats>(),
                ]}
              />
              <LeftOut page={page} shown={spans.length} />
            </>
          )}
        </Answer>
      </section>
      <section>
        <h2>Values</h2>
        <Answer panel="values" run={run}>
          {({ values, page }) => (
            <>
              <ValueTable values={values} />
              <LeftOut page={page} shown={values.length} />
            </>
          )}
        </Answer>
      </section>
    </>
  );
}
