// Bundles the page into page.inc, a C++ string, in the current folder, which has the packages.
import { createHash } from "node:crypto";
import { writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { resolve } from "node:path";
import { fileURLToPath, URL } from "node:url";

const { buildSync } = createRequire(resolve("package.json"))("esbuild");
const { outputFiles } = buildSync({
  entryPoints: [fileURLToPath(new URL("src/main.tsx", import.meta.url))],
  nodePaths: [resolve("node_modules")],
  bundle: true,
  minify: true,
  outdir: ".",
  write: false,
});
const [script, style] = [".js", ".css"].map(
  (ending) => outputFiles.find(({ path }) => path.endsWith(ending)).text,
);

// Only this script runs, and it reaches nothing but the server that it came from.
const hash = createHash("sha256").update(script).digest("base64");
const policy = `default-src 'none'; script-src 'sha256-${hash}'; style-src 'unsafe-inline'; img-src data:; connect-src 'self'`;

const page = `<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="referrer" content="no-referrer">
<meta http-equiv="Content-Security-Policy" content="${policy}">
<title>Ringside</title>
<link rel="icon" href="data:,">
<style>${style}</style>
<!--answers-->
<script type="module">${script}</script>
</head>
<body></body>
</html>
`;
writeFileSync("page.inc", `R"ringside(${page})ringside"\n`);
