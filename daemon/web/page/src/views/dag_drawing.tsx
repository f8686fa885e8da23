// A DAG's drawing. Layout takes far more than linear time, and thousands of boxes cannot be read,
// so a large DAG is drawn a stretch at a time, picked from a strip of all its operators.
import { Graph, layout } from "@dagrejs/dagre";
import type { JSX } from "preact";
import { useEffect, useMemo, useRef } from "preact/hooks";
import type { DagOpStats, DagStats } from "../../generated/ringside/v1/dags";
import { count, duration, share } from "../format";

const STRETCH_OPS = 40;
const STRETCH_EDGES = 300;
const STRIP_BARS = 500;
const BOX = { width: 168, height: 40 };
const LABEL_LENGTH = 22;

interface Point {
  x: number;
  y: number;
}

export function isCritical(op: DagOpStats | undefined): boolean {
  return (op?.critical_share ?? 0) >= 0.5;
}

function layOut(dag: DagStats, first: number, end: number) {
  const graph = new Graph().setGraph({
    rankdir: "LR",
    nodesep: 14,
    ranksep: 30,
    marginx: 8,
    marginy: 8,
  });
  const within = (id: number): boolean => id >= first && id < end;
  for (let id = first; id < end; id++) graph.setNode(String(id), { ...BOX });
  const isOnPath = (from: number, to: number): boolean =>
    isCritical(dag.ops[from]) && isCritical(dag.ops[to]);
  const edges = dag.edges
    .filter(({ from, to }) => within(from) && within(to))
    .sort((a, b) => Math.abs(a.to - a.from) - Math.abs(b.to - b.from))
    .slice(0, STRETCH_EDGES);
  for (const { from, to } of edges) {
    graph.setEdge(String(from), String(to), { weight: isOnPath(from, to) ? 10 : 1 });
  }
  layout(graph);
  return {
    size: graph.graph() as { width: number; height: number },
    boxes: dag.ops.slice(first, end).map((op) => ({ op, at: graph.node(String(op.id)) as Point })),
    lines: edges.map(({ from, to }) => ({
      critical: isOnPath(from, to),
      points: (graph.edge(String(from), String(to)) as { points: Point[] }).points,
    })),
    undrawn: dag.edges.filter(({ from, to }) => within(from) || within(to)).length - edges.length,
  };
}

interface Props {
  dag: DagStats;
  picked: number;
  onPick: (id: number) => void;
}

// Each bar stands for the longest of the operators under it.
function Strip({ dag, first, onPick }: Props & { first: number }): JSX.Element {
  const mean = (op: DagOpStats): number => op.time?.mean_ns ?? 0;
  const perBar = Math.ceil(dag.ops.length / STRIP_BARS);
  const bars = Array.from({ length: Math.ceil(dag.ops.length / perBar) }, (_, bar) =>
    dag.ops.slice(bar * perBar, (bar + 1) * perBar).reduce((a, b) => (mean(b) > mean(a) ? b : a)),
  );
  const most = Math.max(1, ...bars.map(mean));
  return (
    <svg class="strip" viewBox={`0 0 ${bars.length} 60`} preserveAspectRatio="none">
      <rect
        class="stretch"
        x={first / perBar}
        width={Math.max(2, STRETCH_OPS / perBar)}
        height="60"
      />
      {bars.map((op, bar) => {
        const height = 2 + 58 * Math.sqrt(mean(op) / most);
        return (
          <g
            key={bar}
            class={isCritical(op) ? "critical" : undefined}
            onClick={() => onPick(op.id)}
          >
            <title>{`${op.name}: ${duration(op.time?.mean_ns)}`}</title>
            <rect x={bar} width="1" height="60" fill="transparent" />
            <rect class="bar" x={bar} y={60 - height} width="0.85" height={height} />
          </g>
        );
      })}
    </svg>
  );
}

function Box({
  op,
  at,
  picked,
  onPick,
}: { op: DagOpStats; at: Point } & Omit<Props, "dag">): JSX.Element {
  const label = op.type.length > LABEL_LENGTH ? `${op.type.slice(0, LABEL_LENGTH - 1)}…` : op.type;
  return (
    <g
      class={`op ${isCritical(op) ? "critical" : ""} ${op.id === picked ? "picked" : ""}`}
      transform={`translate(${at.x - BOX.width / 2} ${at.y - BOX.height / 2})`}
      onClick={() => onPick(op.id)}
    >
      <title>{`${op.name}\non the critical path in ${share(op.critical_share)} of runs`}</title>
      <rect {...BOX} rx="6" />
      <text x="8" y="16">
        {label}
      </text>
      <text x="8" y="32" class="muted">{`#${op.id} · ${duration(op.time?.mean_ns)}`}</text>
    </g>
  );
}

export function DagDrawing(props: Props): JSX.Element {
  const { dag, picked } = props;
  const first = Math.max(0, Math.min(picked - STRETCH_OPS / 2, dag.ops.length - STRETCH_OPS));
  const end = Math.min(first + STRETCH_OPS, dag.ops.length);
  const { size, boxes, lines, undrawn } = useMemo(() => layOut(dag, first, end), [dag, first]);
  const canvas = useRef<HTMLDivElement>(null);
  useEffect(() => {
    const at = boxes[picked - first]?.at;
    const view = canvas.current;
    if (at && view) view.scrollTo(at.x - view.clientWidth / 2, at.y - view.clientHeight / 2);
  }, [dag.hash, picked]);
  const partial = end - first < dag.ops.length;
  return (
    <>
      {partial && <Strip {...props} first={first} />}
      <div class="drawing" ref={canvas}>
        <svg width={size.width} height={size.height}>
          <marker
            id="arrow"
            viewBox="0 0 8 8"
            refX="8"
            refY="4"
            markerWidth="8"
            markerHeight="8"
            markerUnits="userSpaceOnUse"
            orient="auto"
          >
            <path d="M0 0L8 4L0 8z" fill="context-stroke" />
          </marker>
          {lines.map(({ critical, points }, index) => (
            <polyline
              key={index}
              class={critical ? "critical" : undefined}
              marker-end="url(#arrow)"
              points={points.map(({ x, y }) => `${x},${y}`).join(" ")}
            />
          ))}
          {boxes.map((box) => (
            <Box key={box.op.id} {...box} picked={picked} onPick={props.onPick} />
          ))}
        </svg>
      </div>
      <p class="note">
        Orange operators were on the critical path in at least half of the runs.
        {partial &&
          ` This is #${first} to #${end - 1} of ${count(dag.ops.length)}: pick another from the strip or the table.`}
        {undrawn > 0 && ` ${count(undrawn)} of their edges are not drawn.`}
      </p>
    </>
  );
}
