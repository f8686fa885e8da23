// A table that sorts, searches and opens a row's details.
import { type ComponentChildren, Fragment, type JSX } from "preact";
import { useState } from "preact/hooks";
import { count, type Numeric } from "../format";

export interface Column<Row> {
  title: string;
  // What it is sorted by and, if text, searched in. A column with none at all is not shown.
  value: (row: Row) => number | string | undefined;
  show?: (row: Row) => ComponentChildren;
  kind?: "number" | "name";
}

export function numberColumn<Row>(
  title: string,
  value: (row: Row) => Numeric,
  format: (value: Numeric) => string,
): Column<Row> {
  return {
    title,
    kind: "number",
    value: (row) => (value(row) === undefined ? undefined : Number(value(row))),
    show: (row) => format(value(row)),
  };
}

interface Props<Row> {
  rows: Row[];
  columns: Column<Row>[];
  empty: string;
  // Tells a row from the others, also after a refresh.
  id: (row: Row) => string;
  details?: (row: Row) => ComponentChildren;
  onPick?: (row: Row) => void;
  picked?: string;
}

const PAGE_ROWS = 50;
const SEARCH_FROM_ROWS = 8;

function compare(a: number | string | undefined, b: number | string | undefined): number {
  if (typeof a === "string" && typeof b === "string") return a.localeCompare(b);
  return Number(a ?? -Number.MAX_VALUE) - Number(b ?? -Number.MAX_VALUE);
}

export function Table<Row>(props: Props<Row>): JSX.Element {
  const [search, setSearch] = useState("");
  const [order, setOrder] = useState<{ title: string; sign: number }>();
  const [limit, setLimit] = useState(PAGE_ROWS);
  const [opened, setOpened] = useState<string>();
  if (props.rows.length === 0) return <p class="note">{props.empty}</p>;

  const columns = props.columns.filter((column) =>
    props.rows.some((row) => (column.value(row) ?? "") !== ""),
  );
  const wanted = search.toLowerCase();
  const rows = props.rows.filter((row) =>
    columns.some(
      (c) =>
        c.kind !== "number" &&
        String(c.value(row) ?? "")
          .toLowerCase()
          .includes(wanted),
    ),
  );
  const sorted = columns.find((column) => column.title === order?.title);
  if (sorted && order) rows.sort((a, b) => order.sign * compare(sorted.value(a), sorted.value(b)));

  const sortBy = (column: Column<Row>): void => {
    const first = column.kind === "number" ? -1 : 1;
    setOrder({ title: column.title, sign: column === sorted && order ? -order.sign : first });
  };
  const pick = (row: Row): void => {
    props.onPick?.(row);
    setOpened(opened === props.id(row) ? undefined : props.id(row));
  };
  const pickable = Boolean(props.details ?? props.onPick);
  const direction = order?.sign === 1 ? "ascending" : "descending";

  return (
    <div class="table">
      {props.rows.length >= SEARCH_FROM_ROWS && (
        <input
          type="search"
          placeholder={`Search ${count(props.rows.length)} rows`}
          aria-label="Search"
          value={search}
          onInput={(event) => setSearch(event.currentTarget.value)}
        />
      )}
      <table>
        <thead>
          <tr>
            {columns.map((column) => (
              <th
                key={column.title}
                class={column.kind}
                aria-sort={column === sorted ? direction : undefined}
              >
                <button onClick={() => sortBy(column)}>{column.title}</button>
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.slice(0, limit).map((row) => (
            <Fragment key={props.id(row)}>
              <tr
                tabIndex={pickable ? 0 : undefined}
                class={
                  pickable && (props.picked ?? opened) === props.id(row) ? "picked" : undefined
                }
                onClick={() => pick(row)}
                onKeyDown={(event) => event.key === "Enter" && pick(row)}
              >
                {columns.map((column) => (
                  <td
                    key={column.title}
                    class={column.kind}
                    title={column.kind === "name" ? String(column.value(row)) : undefined}
                  >
                    {(column.show ?? column.value)(row)}
                  </td>
                ))}
              </tr>
              {props.details && opened === props.id(row) && (
                <tr class="details">
                  <td colSpan={columns.length}>{props.details(row)}</td>
                </tr>
              )}
            </Fragment>
          ))}
        </tbody>
      </table>
      {rows.length > limit && (
        <button class="action" onClick={() => setLimit(limit * 4)}>
          Show more of {count(rows.length)}
        </button>
      )}
    </div>
  );
}
