import type { JSX } from "preact";
import type { UsageStats } from "../../generated/ringside/v1/usage";
import { count, pairs, time } from "../format";
import { Answer, LeftOut } from "../parts/answer";
import { numberColumn, Table } from "../parts/table";

function UseDetails({ use }: { use: UsageStats }): JSX.Element {
  const lines = [
    `Jobs: ${use.jobs.join(", ")}`,
    `Users: ${use.users.join(", ")}`,
    ...use.variants.map((variant) => `${count(variant.count)} × ${pairs(variant.metadata)}`),
  ];
  return <pre class="wrapped">{lines.join("\n")}</pre>;
}

export function UsageView(): JSX.Element {
  return (
    <section>
      <h2>Usage inventory, over all jobs</h2>
      <Answer panel="usage">
        {({ usage, page }) => (
          <>
            <Table<UsageStats>
              rows={usage}
              id={(use) => use.name}
              empty="No uses were recorded."
              details={(use) => <UseDetails use={use} />}
              columns={[
                { title: "API", kind: "name", value: (use) => use.name },
                numberColumn("Jobs that use it", (use) => use.job_count, count),
                numberColumn("That do not", (use) => use.not_used_job_count, count),
                numberColumn("Unknown", (use) => use.unknown_job_count, count),
                numberColumn("Processes", (use) => use.process_count, count),
                numberColumn("Users", (use) => use.users.length, count),
                {
                  title: "Versions",
                  value: (use) =>
                    use.versions.map(({ name, version }) => `${name} ${version}`).join(", "),
                },
                { title: "First seen", value: (use) => time(use.first_seen) },
                { title: "Last seen", value: (use) => time(use.last_seen) },
              ]}
            />
            <LeftOut page={page} shown={usage.length} />
          </>
        )}
      </Answer>
    </section>
  );
}
