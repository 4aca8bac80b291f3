// Builds the page around an exported model. With --serve, also serves it on loopback.

import { copyFile, mkdir, readdir, readFile } from "node:fs/promises";
import { join, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { parseArgs } from "node:util";
import * as esbuild from "esbuild";

const here = fileURLToPath(new URL(".", import.meta.url));
const caller = process.env.INIT_CWD ?? "."; // npm changes the working directory
const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    serve: { type: "boolean" },
    port: { type: "string", default: "8000" },
    out: { type: "string", default: join(here, "dist") },
  },
});

const bundle = resolve(caller, positionals[0] ?? "");
const manifest = await readFile(join(bundle, "manifest.json"))
  .then(JSON.parse)
  .catch(() => null);
if (manifest?.kind !== "audio-file") {
  console.error(
    `${bundle} is not a folder from \`whisperlite export --single-file --input audio\``,
  );
  process.exit(1);
}
const model = Object.keys(manifest.files).find((name) => name.endsWith(".tflite"));

const outdir = resolve(caller, values.out);
await mkdir(outdir, { recursive: true });
await copyFile(join(bundle, model), join(outdir, "model.tflite"));
// The threaded build needs headers that a plain static host does not send, so it is left out.
const runtime = join(here, "node_modules/@litertjs/core/wasm");
for (const name of await readdir(runtime)) {
  if (!/threaded|jspi/.test(name)) await copyFile(join(runtime, name), join(outdir, name));
}

const context = await esbuild.context({
  entryPoints: ["index.html", "page.css", "page.ts", "worker.ts"].map((n) => join(here, "src", n)),
  loader: { ".html": "copy" },
  define: {
    LANGUAGES: JSON.stringify(Object.keys(manifest.tokens.languages)),
    MODEL_BYTES: String(manifest.files[model].bytes),
  },
  bundle: true,
  minify: true,
  outdir,
});
await context.rebuild();
if (values.serve) {
  const address = { host: "127.0.0.1", port: Number(values.port) };
  const { port } = await context.serve({ ...address, servedir: outdir });
  console.log(`Serving ${outdir} at http://127.0.0.1:${port}/`);
} else {
  await context.dispose();
  console.log(`Wrote ${outdir}`);
}
