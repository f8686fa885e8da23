// uPlot, sized to its place and drawn in the page's colours.
import type { JSX } from "preact";
import { useEffect, useRef } from "preact/hooks";
import uPlot from "uplot";

// A canvas cannot use CSS variables, so they are read at each drawing.
export function themed(variable: string): () => string {
  return () => getComputedStyle(document.documentElement).getPropertyValue(variable);
}

export function axis(side: "below" | "left", format: (value: number) => string): uPlot.Axis {
  return {
    stroke: themed("--muted"),
    grid: { stroke: themed("--line"), width: 1 },
    ticks: { show: false },
    size: side === "below" ? 28 : 70,
    values: (_: uPlot, ticks: (number | null)[]) =>
      ticks.map((tick) => (tick === null ? "" : format(tick))),
  };
}

interface Props {
  options: Omit<uPlot.Options, "width">;
  data: uPlot.AlignedData;
}

export function Chart({ options, data }: Props): JSX.Element {
  const place = useRef<HTMLDivElement>(null);
  useEffect(() => {
    const element = place.current;
    if (!element) return undefined;
    // The page's own legend has the colours. The padding is for the last label.
    const frame: Partial<uPlot.Options> = {
      legend: { markers: { show: false } },
      padding: [12, 40, 0, 0],
    };
    const plot = new uPlot({ ...frame, ...options, width: element.clientWidth }, data, element);
    const resizes = new ResizeObserver(() =>
      plot.setSize({ width: element.clientWidth, height: options.height }),
    );
    resizes.observe(element);
    const scheme = matchMedia("(prefers-color-scheme: dark)");
    scheme.onchange = () => plot.redraw();
    return () => {
      scheme.onchange = null;
      resizes.disconnect();
      plot.destroy();
    };
  }, [JSON.stringify(data)]);
  return <div class="chart" ref={place} />;
}
