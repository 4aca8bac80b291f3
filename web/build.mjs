// Builds the page around an exported model. With --serve, also serves it on loopback.

import { createHash } from "node:crypto";
import { createReadStream } from "node:fs";
import { copyFile, mkdir, readdir, readFile, stat } from "node:fs/promises";
import { createServer } from "node:http";
import { join, resolve } from "node:path";
import { pipeline } from "node:stream/promises";
import { fileURLToPath } from "node:url";
import { parseArgs } from "node:util";
import * as esbuild from "esbuild";
import sirv from "sirv";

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

function fail(message) {
  console.error(message);
  process.exit(1);
}

/** Copies the large files into `outdir`, and returns their sizes and checksums by name. */
async function copyAssets(modelPath, outdir) {
  const runtime = join(here, "node_modules/@litertjs/core/wasm");
  const builds = (await readdir(runtime)).filter((name) => !name.includes("jspi"));
  const sources = {
    "model.tflite": modelPath,
    "resampler.js": join(
      here,
      "node_modules/@alexanderolsen/libsamplerate-js/dist/libsamplerate.js",
    ),
    ...Object.fromEntries(builds.map((name) => [name, join(runtime, name)])),
  };
  const assets = {};
  for (const [name, source] of Object.entries(sources)) {
    await copyFile(source, join(outdir, name));
    const hash = createHash("sha256");
    await pipeline(createReadStream(source), hash);
    assets[name] = { bytes: (await stat(source)).size, sha256: hash.digest("hex") };
  }
  return assets;
}

function serve(outdir) {
  const files = sirv(outdir, { dev: true, etag: true });
  const server = createServer((request, response) => {
    // These two give the page shared memory, and so threads.
    response.setHeader("Cross-Origin-Opener-Policy", "same-origin");
    response.setHeader("Cross-Origin-Embedder-Policy", "require-corp");
    files(request, response);
  });
  server.on("error", ({ code }) => {
    fail(`Cannot serve on port ${values.port} (${code}). Choose another with --port N.`);
  });
  server.listen(Number(values.port), "127.0.0.1", () => {
    console.log(`Serving ${outdir} at http://127.0.0.1:${server.address().port}/`);
  });
}

const bundle = resolve(caller, positionals[0] ?? "");
const manifest = await readFile(join(bundle, "manifest.json"))
  .then(JSON.parse)
  .catch(() => null);
if (manifest?.kind !== "audio-file") {
  fail(`${bundle} is not a folder from \`whisperlite export --single-file --input audio\``);
}
const model = Object.keys(manifest.files).find((name) => name.endsWith(".tflite"));

const outdir = resolve(caller, values.out);
await mkdir(outdir, { recursive: true });
const assets = await copyAssets(join(bundle, model), outdir);
if (assets["model.tflite"].sha256 !== manifest.files[model].sha256) {
  fail(`${join(bundle, model)} does not match its manifest. Copy or export the model again.`);
}

const shell = {
  "index.html": "index.html",
  "page.css": "page.css",
  "page.js": "page/page.ts",
  "worker.js": "worker/worker.ts",
  "capture.js": "capture.ts",
};
const sources = [...Object.values(shell), "service-worker.ts"];
await esbuild.build({
  entryPoints: sources.map((source) => join(here, "src", source)),
  entryNames: "[name]",
  loader: { ".html": "copy" },
  define: {
    LANGUAGES: JSON.stringify(Object.keys(manifest.tokens.languages)),
    ASSETS: JSON.stringify(assets),
    SHELL: JSON.stringify(Object.keys(shell)),
  },
  bundle: true,
  minify: true,
  outdir,
});
if (values.serve) serve(outdir);
else console.log(`Wrote ${outdir}`);
