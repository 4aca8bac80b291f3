// tests/web/test_page.py exports the model and prepares the speech, then runs this.

import assert from "node:assert/strict";
import { join } from "node:path";
import { after, before, test } from "node:test";
import { launch, serve } from "./browser.mjs";

const { MODEL, SPEECH, WORDS, SCRATCH } = process.env;
let site;
let browser;

before(async () => {
  site = await serve(MODEL, join(SCRATCH, "site"));
  const microphone = ["--use-fake-device-for-media-stream", "--use-fake-ui-for-media-stream"];
  browser = await launch(...microphone, `--use-file-for-fake-audio-capture=${SPEECH}`);
});
after(async () => {
  site?.stop();
  await browser?.close();
});

const reach = (page, phase) =>
  page.waitForSelector(`body[data-phase=${phase}]`, { timeout: 120_000 });

async function open(prepare = async () => {}, phase = "idle") {
  const page = await browser.newPage({ viewport: { width: 360, height: 640 } });
  await prepare(page.context());
  await page.goto(site.url);
  await reach(page, phase);
  return page;
}

async function give(page, file) {
  await page.setInputFiles("#file", file);
  await reach(page, "idle");
  return page.textContent("#transcript");
}

test("a file is transcribed on a phone's screen, and no other host is asked", async () => {
  const requests = [];
  const page = await open((context) => context.on("request", (r) => requests.push(r)));
  assert.match(await give(page, SPEECH), new RegExp(WORDS, "i"));
  assert.ok(requests.some((request) => request.url().endsWith("model.tflite")));
  assert.ok(requests.every((r) => r.url().startsWith(site.url) && r.method() === "GET"));
  assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth));
  await page.screenshot({ path: join(SCRATCH, "page.png") });
});

test("a long file shows its progress, can be cancelled, and then runs whole", async () => {
  const page = await open();
  const long = join(SCRATCH, "long.wav");
  await page.setInputFiles("#file", long);
  await page.waitForSelector("#progress[value^='0.']");
  await page.click("#cancel");
  await reach(page, "idle");
  assert.ok((await page.textContent("#transcript")).length > 0);
  assert.equal((await give(page, long)).match(/kitchen/g).length, 6);
});

test("the microphone is transcribed", async () => {
  const page = await open();
  await page.click("#record");
  await reach(page, "recording");
  await page.waitForTimeout(8000);
  await page.click("#record");
  await reach(page, "idle");
  assert.match(await page.textContent("#transcript"), new RegExp(WORDS, "i"));
});

test("silence and a file that is not audio are explained", async () => {
  const page = await open();
  assert.equal(await give(page, join(SCRATCH, "silence.wav")), "");
  assert.match(await page.textContent("#status"), /No speech/);
  await give(page, { name: "notes.mp3", mimeType: "audio/mpeg", buffer: Buffer.from("not audio") });
  assert.match(await page.textContent("#status"), /no audio that it can read/);
});

test("a missing model is explained", async () => {
  const lose = (context) => context.route("**/model.tflite", (r) => r.fulfill({ status: 404 }));
  assert.match(await (await open(lose, "broken")).textContent("#status"), /answered 404/);
});

test("a transcript stays text", async () => {
  const text = "<b>bold</b> &amp;";
  const body = `postMessage({ kind: "part", text: "${text}", language: "en", done: 1 });
    postMessage({ kind: "ready" });`;
  const script = { contentType: "text/javascript", body };
  const page = await open((context) => context.route("**/worker.js", (r) => r.fulfill(script)));
  assert.equal(await page.textContent("#transcript"), text);
});
