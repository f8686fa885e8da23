// A row of headline figures.
import type { JSX } from "preact";

export function Tiles({ figures }: { figures: Record<string, string | undefined> }): JSX.Element {
  return (
    <dl class="tiles">
      {Object.entries(figures).map(
        ([title, value]) =>
          value && (
            <div key={title}>
              <dt>{title}</dt>
              <dd>{value}</dd>
            </div>
          ),
      )}
    </dl>
  );
}
