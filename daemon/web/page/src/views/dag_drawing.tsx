// A DAG's drawing. Layout takes far more than linear time, and thousands of boxes cannot be read,
// so a large DAG is drawn a stretch at a time, picked from a strip of all its operators.
import { Graph, layout } from "@dagrejs/dagre";
import type { JSX } from "preact";
import { useEffect, useMemo, useRef, useState } from "preact/hooks";
import type { DagEdge, DagOpStats, DagStats } from "../../generated/ringside/v1/dags";
import { count, duration, share } from "../format";

const STRETCH_OPS = 40;
const STRETCH_EDGES = 300;
const STRIP_BARS = 500;
const BOX = { height: 38, letterWidth: 7.2, padding: 8 };
const LABEL_LENGTH = 36;
const MARGIN = 8;

interface Point {
  x: number;
  y: number;
}

export function isCritical(op: DagOpStats | undefined): boolean {
  return (op?.critical_share ?? 0) >= 0.5;
}

function labelsOf(op: DagOpStats): [string, string] {
  const type = op.type.length > LABEL_LENGTH ? `${op.type.slice(0, LABEL_LENGTH - 1)}…` : op.type;
  return [type, `#${op.id} · ${duration(op.time?.mean_ns)}`];
}

function widthOf(op: DagOpStats): number {
  return 2 * BOX.padding + BOX.letterWidth * Math.max(...labelsOf(op).map(({ length }) => length));
}

// Leaves out each edge that a longer way implies. Those are most of PyTorch's, and no path's length
// depends on them.
function withoutShortcuts(edges: DagEdge[]): DagEdge[] {
  const next = Map.groupBy(edges, ({ from }) => from);
  return [...next.values()].flatMap((own) => {
    const further = new Set<number>();
    const visit = ({ to }: DagEdge): void => {
      for (const edge of next.get(to) ?? []) {
        if (further.has(edge.to)) continue;
        further.add(edge.to);
        visit(edge);
      }
    };
    own.forEach(visit);
    // On a cycle every edge is implied by the others.
    return own.filter(({ from, to }) => further.has(from) || !further.has(to));
  });
}

function layOut(dag: DagStats, first: number, end: number) {
  const graph = new Graph().setGraph({ rankdir: "LR", nodesep: 14, ranksep: 24 });
  const ops = dag.ops.slice(first, end);
  for (const op of ops) graph.setNode(String(op.id), { width: widthOf(op), height: BOX.height });
  const within = (id: number): boolean => id >= first && id < end;
  const isOnPath = (from: number, to: number): boolean =>
    isCritical(dag.ops[from]) && isCritical(dag.ops[to]);
  const needed = withoutShortcuts(dag.edges.filter(({ from, to }) => within(from) && within(to)));
  const edges = needed
    .toSorted((a, b) => Math.abs(a.to - a.from) - Math.abs(b.to - b.from))
    .slice(0, STRETCH_EDGES);
  for (const { from, to } of edges) {
    graph.setEdge(String(from), String(to), { weight: isOnPath(from, to) ? 10 : 1 });
  }
  layout(graph);
  const boxes = ops.map((op) => ({ op, at: graph.node(String(op.id)) as Point }));
  const lines = edges.map(({ from, to }) => ({
    critical: isOnPath(from, to),
    points: (graph.edge(String(from), String(to)) as { points: Point[] }).points,
  }));
  // The library's size is that of the boxes, and edges may pass outside them.
  const { width, height } = graph.graph() as { width: number; height: number };
  const ys = [0, height, ...lines.flatMap(({ points }) => points.map(({ y }) => y))];
  const top = Math.min(...ys) - MARGIN;
  const frame = {
    left: -MARGIN,
    top,
    width: width + 2 * MARGIN,
    height: Math.max(...ys) + MARGIN - top,
  };
  const leaving = dag.edges.filter(({ from, to }) => within(from) !== within(to)).length;
  return { frame, boxes, lines, undrawn: leaving + needed.length - edges.length };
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
  const [type, figures] = labelsOf(op);
  const width = widthOf(op);
  return (
    <g
      class={`op ${isCritical(op) ? "critical" : ""} ${op.id === picked ? "picked" : ""}`}
      transform={`translate(${at.x - width / 2} ${at.y - BOX.height / 2})`}
      onClick={() => onPick(op.id)}
    >
      <title>{`${op.name}\non the critical path in ${share(op.critical_share)} of runs`}</title>
      <rect width={width} height={BOX.height} rx="6" />
      <text x={BOX.padding} y="16">
        {type}
      </text>
      <text x={BOX.padding} y="31" class="muted">
        {figures}
      </text>
    </g>
  );
}

export function DagDrawing(props: Props): JSX.Element {
  const { dag, picked } = props;
  const first = Math.max(0, Math.min(picked - STRETCH_OPS / 2, dag.ops.length - STRETCH_OPS));
  const end = Math.min(first + STRETCH_OPS, dag.ops.length);
  const [zoom, setZoom] = useState(1);
  const { frame, boxes, lines, undrawn } = useMemo(() => layOut(dag, first, end), [dag, first]);
  const canvas = useRef<HTMLDivElement>(null);
  useEffect(() => {
    const at = boxes[picked - first]?.at;
    const view = canvas.current;
    if (!at || !view) return;
    view.scrollTo(
      zoom * (at.x - frame.left) - view.clientWidth / 2,
      zoom * (at.y - frame.top) - view.clientHeight / 2,
    );
  }, [dag.hash, picked, zoom]);
  const partial = end - first < dag.ops.length;
  return (
    <>
      {partial && <Strip {...props} first={first} />}
      <div class="drawing" ref={canvas}>
        <svg
          width={zoom * frame.width}
          height={zoom * frame.height}
          viewBox={`${frame.left} ${frame.top} ${frame.width} ${frame.height}`}
        >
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
        <label class="zoom">
          Zoom{" "}
          <input
            type="range"

            min="0.2"
            max="1"
            step="0.1"
            value={zoom}
            onInput={(event) => setZoom(event.currentTarget.valueAsNumber)}
          />
        </label>
        Orange operators were on the critical path in at least half of the runs. Edges that a longer
        way implies are left out.
        {partial &&
          ` This is #${first} to #${end - 1} of ${count(dag.ops.length)}: pick another from the strip or the table.`}
        {undrawn > 0 && ` ${count(undrawn)} other edges are not drawn.`}
      </p>
    </>
  );
}
