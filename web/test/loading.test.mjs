// Storing the model, working offline, and each way in which loading can fail.

import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { mkdir, readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { after, before, test } from "node:test";
import { pathToFileURL } from "node:url";
import { build, give, host, launch, reach, serve, texts } from "./browser.mjs";

const { MODEL, SCRATCH } = process.env;
const LIGHTS = join(SCRATCH, "lights.wav");
const FOLDER = join(SCRATCH, "site");
const isLarge = (name) => /model|wasm|resampler/.test(name);

let browser;
before(async () => {
  browser = await launch();
});
after(() => browser?.close());

async function visit(t, bundle) {
  const site = await host(build(bundle, FOLDER));
  const page = await browser.newPage();
  t.after(() => page.close().then(site.stop));
  return { site, page };
}

async function transcribes(page) {
  await reach(page, "idle");
  await give(page, LIGHTS);
  assert.match(await page.textContent("#file-message"), /Transcribed/);
  assert.match((await texts(page)).at(-1), /kitchen/i);
}

/** MODEL with no signature named `serving_stream`, like an export from before there was one. */
async function olderModel() {
  const manifest = JSON.parse(await readFile(join(MODEL, "manifest.json")));
  const name = Object.keys(manifest.files).find((name) => name.endsWith(".tflite"));
  const bytes = await readFile(join(MODEL, name));
  for (let at = bytes.indexOf("serving_stream"); at >= 0; at = bytes.indexOf("serving_stream")) {
    bytes.write("serving_unused", at);
  }
  manifest.files[name].sha256 = createHash("sha256").update(bytes).digest("hex");
  const folder = join(SCRATCH, "older");
  await mkdir(folder, { recursive: true });
  await writeFile(join(folder, name), bytes);
  await writeFile(join(folder, "manifest.json"), JSON.stringify(manifest));
  return folder;
}

test("the model is stored, works offline, and gives way to a new one", async (t) => {
  const { site, page } = await visit(t, await olderModel());
  await page.goto(site.url);
  await transcribes(page);
  assert.match(await page.textContent("#status"), /one thread\. This older model/);
  await page.evaluate(() => navigator.serviceWorker.ready);

  site.sent.length = 0;
  await page.reload();
  await reach(page, "idle");
  assert.deepEqual(site.sent, []);

  build(MODEL, FOLDER);
  site.fault = (name, response) => name === "model.tflite" && response.writeHead(503).end();
  await page.reload();
  await reach(page, "idle");
  assert.match(await page.textContent("#status"), /answered 503\. The earlier model is in use/);

  site.fault = undefined;
  await page.reload();
  await reach(page, "idle");
  assert.equal(await page.textContent("#status"), "Ready, on one thread.");
  assert.deepEqual(site.sent.filter(isLarge), ["model.tflite"]);
  const storedModels = await page.evaluate(async () => {
    const cache = await caches.open((await caches.keys()).find((name) => /assets/.test(name)));
    return (await cache.keys("model.tflite", { ignoreSearch: true })).length;
  });
  assert.equal(storedModels, 1);

  site.stop();
  await page.goto(`${site.url}index.html`);
  await transcribes(page);
  assert.equal(await page.textContent("#status"), "Ready, on one thread.");
});

test("each failure to load gives its cause, and Try again recovers", async (t) => {
  const { site, page } = await visit(t, MODEL);
  const lose = (response) => response.writeHead(404).end();
  const faults = [
    [/^worker\.js/, lose, /Could not download worker\.js/],
    [/^model/, lose, /model\.tflite: the host answered 404/],
    [/^model/, (response) => response.destroy(), /model\.tflite: the connection failed/],
    [/^model/, (response) => response.end("<html>"), /model\.tflite: it is damaged/],
    [/^model/, (response) => response.writeHead(200).write("TFL3"), /model\.tflite: it stalled/],
  ];
  const fail = (names, answer) => {
    site.fault = (name, response) => names.test(name) && answer(response);
  };

  // The wasm comes first, as a later attempt would find it stored.
  site.fault = (name, response) =>
    name === "model.tflite" || (/wasm$/.test(name) && lose(response));
  await page.addInitScript(() => delete Navigator.prototype.serviceWorker);
  await page.goto(site.url);
  await reach(page, "broken");
  assert.match(await page.textContent("#status"), /internal\.wasm: the host answered 404\.$/);
  await page.screenshot({ path: join(SCRATCH, "broken.png") });
  for (const [names, answer, cause] of faults) {
    fail(names, answer);
    await page.click("#retry");
    await reach(page, "broken");
    assert.match(await page.textContent("#status.error"), cause);
  }
  site.fault = undefined;
  await page.click("#retry");
  await transcribes(page);

  await page.goto(pathToFileURL(join(FOLDER, "index.html")).href);
  await reach(page, "broken");
  assert.match(await page.textContent("#status"), /opened from disk.*npm start/);
});

test("npm start gives threads, which also work offline", async (t) => {
  const site = await serve(MODEL, FOLDER);
  const page = await browser.newPage();
  t.after(() => page.close().then(site.stop));
  await page.goto(site.url);
  await reach(page, "idle");
  await page.evaluate(() => navigator.serviceWorker.ready);
  site.stop();
  await page.reload();
  await transcribes(page);
  const cores = await page.evaluate(() => navigator.hardwareConcurrency);
  assert.match(await page.textContent("#status"), cores > 1 ? /on [234] threads/ : /one thread/);
  assert.ok(await page.evaluate(() => crossOriginIsolated));
});
