// The page as a visitor uses it. tests/web/test_page.py prepares the model and audio, then runs this.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFile } from "node:fs/promises";
import { availableParallelism } from "node:os";
import { join } from "node:path";
import { after, before, beforeEach, test } from "node:test";
import { build, give, host, launch, PATIENCE_MS, reach, texts } from "./browser.mjs";

const { MODEL, SCRATCH } = process.env;
// The microphone plays the weather, a pause, the lights and a pause, again and again.
const [MICROPHONE, LIGHTS, LONG, SILENCE, TWO_HOURS] = [
  "microphone.wav",
  "lights.wav",
  "long.wav",
  "silence.wav",
  "two-hours.mp3",
].map((name) => join(SCRATCH, name));
const NOT_AUDIO = { name: "notes.mp3", mimeType: "audio/mpeg", buffer: Buffer.from("not audio") };

let site;
let browser;
let context;
let page; // shared, as starting the model costs more than most tests
const requests = [];
const errors = [];

/** Lets a test hold the browser's prompt open, refuse in its place, silence the microphone, and see
 * the tracks. */
function spyOnMicrophone() {
  if (!navigator.mediaDevices) return; // about:blank
  const open = navigator.mediaDevices.getUserMedia.bind(navigator.mediaDevices);
  window.tracks = [];
  navigator.mediaDevices.getUserMedia = async (constraints) => {
    await window.asking?.();
    const stream = await open(constraints);
    stream.getTracks()[0].enabled = !window.silent;
    tracks.push(...stream.getTracks());
    return stream;
  };
}

before(async () => {
  site = await host(build(MODEL, join(SCRATCH, "site")));
  browser = await launch(
    "--use-fake-device-for-media-stream",
    `--use-file-for-fake-audio-capture=${MICROPHONE}`,
  );
  context = await browser.newContext({ viewport: { width: 360, height: 740 } });
  context.setDefaultTimeout(PATIENCE_MS);
  context.on("request", (request) => requests.push(request));
  context.on("weberror", (error) => errors.push(error.error()));
  await context.addInitScript(spyOnMicrophone);
  page = await context.newPage();
  page.on("dialog", (dialog) => dialog.accept());
  await page.goto(site.url);
});
beforeEach(async () => {
  await context.grantPermissions(["microphone", "clipboard-read", "clipboard-write"]);
  await reach(page, "idle");
  await page.evaluate(() => {
    window.asking = window.silent = undefined;
    tracks.length = 0;
    document.querySelector("#clear").click();
  });
});
after(async () => {
  site?.stop();
  await browser?.close();
});

const hear = (words) => page.locator("#transcript .text", { hasText: words }).last().waitFor();
const says = async (selector, words) => assert.match(await page.textContent(selector), words);
const focused = () => page.evaluate(() => document.activeElement.id);
const trackStates = () => page.evaluate(() => tracks.map((track) => track.readyState));

async function startRecording() {
  await page.click("#record");
  await reach(page, "recording");
}

/** Waits until the microphone has played into the first sentence, short of the pause after it. */
async function playFirstWords() {
  await page.waitForFunction(() => document.querySelector("#level").value > 0.2);
  await page.waitForTimeout(3000);
}

async function tabWithoutModel() {
  const other = await context.newPage();
  await other.addInitScript(() => {
    window.Worker = class {
      terminate() {}
    };
  });
  await other.goto(site.url);
  return other;
}

async function saved(selector) {
  const [file] = await Promise.all([page.waitForEvent("download"), page.click(selector)]);
  return [file.suggestedFilename(), await readFile(await file.path(), "utf8")];
}

test("dictation shows each sentence at its pause, and later audio only adds text", async () => {
  await startRecording();
  await hear(/cold and clear/i);
  await hear(/kitchen/i);
  assert.equal(await page.getAttribute("body", "data-phase"), "recording");
  await page.click("#record");
  await reach(page, "idle");
  const [first] = await texts(page);

  await startRecording();
  await playFirstWords();
  await page.dblclick("#record", { delay: 60 }); // the second click neither discards nor records
  await reach(page, "idle");
  assert.deepEqual(await trackStates(), ["ended", "ended"]);

  await page.evaluate(() => (window.silent = true));
  await startRecording();
  await page.waitForTimeout(1500);
  await page.click("#record");
  await reach(page, "idle");
  await says("#record-message", /No speech/);
  await give(page, LIGHTS);

  const all = await texts(page);
  assert.equal(all.length, 3);
  assert.equal(all[0], first);
  assert.match(all[1], /weather/i);
  assert.match(all[2], /kitchen/i);
  await page.screenshot({ path: join(SCRATCH, "phone.png"), fullPage: true });
  assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth));
});

test("a second click that comes after Stop has finished does not record again", async () => {
  await startRecording();
  await page.mouse.down({ clickCount: 1 });
  await page.mouse.up({ clickCount: 1 });
  await reach(page, "idle");
  await page.mouse.down({ clickCount: 2 });
  await page.mouse.up({ clickCount: 2 });
  assert.equal(await page.getAttribute("body", "data-phase"), "idle");
});

test("edits are saved as text and subtitles, stay text, and last until Clear", async () => {
  await give(page, LIGHTS);
  await page.click(".text");
  await page.keyboard.press("Control+End");
  await page.keyboard.type("\n<b>bold</b> &amp;");
  const [edited] = await texts(page);
  assert.match(edited, /kitchen.*\n<b>bold<\/b> &amp;$/i);
  await page.selectOption("#language", "en");

  await page.goto("about:blank");
  await page.goto(site.url);
  assert.deepEqual(await texts(page), [edited]);
  assert.equal(await page.inputValue("#language"), "en");
  await reach(page, "idle");
  await page.selectOption("#language", "");
  assert.deepEqual(await saved("#save"), ["transcript.txt", `${edited}\n`]);
  const [name, vtt] = await saved(".vtt");
  assert.equal(name, "lights.vtt");
  assert.match(vtt, /^WEBVTT\n\n1\n00:00:00\.\d+ --> 00:00:0[1-3]\.\d+\n.*kitchen.*\n&lt;b&gt;/i);
  assert.match((await saved(".srt"))[1], /^1\n00:00:00,\d+ --> /);
  await page.click("#copy");
  await page.getByText("Copied.").waitFor();
  assert.equal(await page.evaluate(() => navigator.clipboard.readText()), edited);

  await page.click("#clear");
  assert.deepEqual(await texts(page), []);
  assert.ok(!(await page.evaluate(() => JSON.stringify(localStorage))).includes("bold"));
  await page.click("#undo");
  assert.deepEqual(await texts(page), [edited]);
});

test("two tabs share their texts, and a full storage is reported", async () => {
  await give(page, LIGHTS);
  const other = await tabWithoutModel();
  await other.fill(".text", "Edited elsewhere.");
  await hear(/Edited elsewhere/);

  await other.evaluate(() => {
    for (let size = 2 ** 22, key = 0; size >= 1; key++) {
      try {
        localStorage.setItem(`filler ${key}`, "x".repeat(size));
      } catch {
        size /= 2;
      }
    }
  });
  await other.fill(".text", "No room for this. ".repeat(9));
  assert.match(await other.textContent("#text-message"), /storage is full/);
  await other.evaluate(() => localStorage.clear());
  await other.close();
});

const isInView = (selector) =>
  page
    .locator(selector)
    .last()
    .evaluate((element) => {
      const { left, right, top, bottom } = element.getBoundingClientRect();
      const corners = [
        [left + 4, top + 4],
        [right - 4, bottom - 4],
      ];
      return corners.every(([x, y]) => element.contains(document.elementFromPoint(x, y)));
    });

test("on a small phone each new text shows, and each removal can be undone", async () => {
  await page.setViewportSize({ width: 360, height: 640 });
  for (const words of ["First.", "Second.", "Third."]) {
    await give(page, LIGHTS);
    assert.ok(await isInView(".text"));
    await page.locator(".text").last().fill(words);
    await saved("article:last-child .srt");
  }
  await page.locator(".remove").nth(1).click();
  assert.deepEqual(await texts(page), ["First.", "Third."]);
  await page.click("#clear");
  assert.ok(await isInView("#undo"));
  await give(page, LIGHTS);
  await page.click("#clear");
  for (let i = 0; i < 3; i++) await page.click("#undo");
  assert.deepEqual((await texts(page)).slice(0, 3), ["First.", "Second.", "Third."]);
  assert.equal((await texts(page)).length, 4);
  await page.setViewportSize({ width: 360, height: 740 });
});

test("Undo in another tab does not cut a finished dictation short", async () => {
  const other = await tabWithoutModel();
  await startRecording();
  await other.locator(".text").waitFor();
  await other.$eval("#clear", (clear) => clear.click());
  await hear(/kitchen/i);
  await page.click("#record");
  await reach(page, "idle");
  await other.locator(".text", { hasText: /kitchen/i }).waitFor();
  await other.$eval("#undo", (undo) => undo.click());
  assert.match((await texts(other)).join(), /weather.*kitchen/i);
  await other.close();
});

test("a file that is damaged in the middle says so, until that note is dismissed", async () => {
  await give(page, join(SCRATCH, "damaged.mp3"));
  await says(".gaps", /^Partial: some audio is missing\. .*damaged/);
  assert.equal((await saved(".srt"))[0], "damaged.partial.srt");
  await page.click(".dismiss");
  assert.doesNotMatch((await saved("#save"))[1], /Partial/);
  assert.equal((await saved(".srt"))[0], "damaged.srt");
});

test("Chinese comes in the script that was chosen", async () => {
  for (const locale of ["zh-CN", "zh-TW"]) {
    await page.selectOption("#language", locale);
    await give(page, join(SCRATCH, "chinese.wav"));
  }
  await page.selectOption("#language", "");
  const [simplified, traditional] = await texts(page);
  assert.match(simplified, /现/);
  assert.match(traditional, /現/);
});

test("all of a long dictation is captured on a busy machine", async () => {
  await page.evaluate(() => {
    const post = Worker.prototype.postMessage;
    Worker.prototype.postMessage = function (command) {
      if (command.kind === "dictation") window.capture = { rate: command.rate, seconds: 0 };
      if (command.kind !== "audio") return post.call(this, command);
      capture.seconds += command.samples.length / capture.rate;
      capture.lag = performance.now() / 1000 - capture.seconds;
    };
    window.restore = () => (Worker.prototype.postMessage = post);
  });
  await startRecording();
  await page.waitForTimeout(31_000);
  const before = await page.evaluate(() => capture.lag);
  const spin = "for (const end = Date.now() + 8000; Date.now() < end; );";
  const load = () => once(spawn("node", ["-e", spin]), "exit");
  await Promise.all(Array.from({ length: 3 * availableParallelism() }, load));
  await page.waitForTimeout(1000);
  const lost = (await page.evaluate(() => capture.lag)) - before;
  await page.evaluate(() => restore());
  await page.click("#record");
  await reach(page, "idle");
  assert.ok(lost < 0.4, `${lost} s were lost`);
});

test("Cancel is ready at once, even offline, and marks the text as partial", async () => {
  await page.setInputFiles("#file", LONG);
  await page.waitForSelector("#progress[value^='0.']");
  await hear(/weather/i);
  site.fault = (_, response) => response.destroy();
  const asked = requests.length;
  await page.focus("#cancel");
  const phase = await page.$eval("#cancel", (cancel) => {
    cancel.click();
    return document.body.dataset.phase;
  });
  assert.equal(phase, "idle");
  assert.equal(await focused(), "choose");
  await says(".gaps", /^Partial: only the first \d:\d\d\. It was cancelled/);
  const [partial] = await texts(page);

  await give(page, LIGHTS);
  assert.equal(requests.length, asked);
  site.fault = undefined;
  assert.equal((await texts(page))[0], partial);
  assert.match((await texts(page))[1], /^[^.]*kitchen[^.]*\.?$/i);
  assert.match((await saved("#save"))[1], /\n\[Partial: /);
  assert.equal((await saved(".srt"))[0], "long.partial.srt");
});

test("a two-hour MP3 gives text before it is read whole, which a reload keeps", async () => {
  await page.setInputFiles("#file", TWO_HOURS);
  await hear(/weather/i);
  assert.match(await page.getAttribute("#progress", "title"), / of 2:0\d:\d\d$/);
  await page.reload();
  assert.match((await texts(page))[0], /weather/i);
  await says(".gaps", /^Partial: .* It had not finished/);
});

test("the keyboard keeps its focus on Record, and every control has a ring", async () => {
  await give(page, LIGHTS);
  await page.focus("#record");
  await page.keyboard.press("Enter");
  await reach(page, "recording");
  assert.equal(await focused(), "record");
  await page.keyboard.press("Space");
  await reach(page, "idle");
  assert.equal(await focused(), "record");

  await page.click("h1");
  const controls = await page.locator(":is(button, select, input, .text):visible").count();
  assert.ok(controls >= 10);
  for (let i = 0; i < controls; i++) {
    await page.keyboard.press("Tab");
    const ring = await page.evaluate(() => {
      const { outlineStyle, outlineWidth, opacity } = getComputedStyle(document.activeElement);
      return [outlineStyle, outlineWidth, opacity];
    });
    assert.deepEqual(ring, ["solid", "3px", "1"], `control ${i}`);
  }
});

for (const [loss, lose, reason] of [
  ["revoked", () => revoke(), /permission was withdrawn/],
  ["taken by another program", () => signal("mute"), /Another program/],
]) {
  test(`a microphone that is ${loss} stops, keeps the audio and says why`, async () => {
    await startRecording();
    await playFirstWords();
    await lose();
    await reach(page, "idle");
    await says("#record-message.error", reason);
    assert.match((await texts(page))[0], /weather/i);
    assert.deepEqual(await trackStates(), ["ended"]);
  });
}

/** Chromium then ends the track, which is also all that it does when a device is unplugged. */
const revoke = () => context.clearPermissions();
const signal = (type) => page.evaluate((type) => tracks[0].dispatchEvent(new Event(type)), type);

test("a microphone that cannot be opened is explained", async () => {
  for (const [name, reason] of Object.entries({
    NotReadableError: /busy/,
    NotFoundError: /No microphone/,
    NotAllowedError: /blocked/,
  })) {
    await page.evaluate((name) => {
      window.asking = () => Promise.reject(new DOMException("", name));
    }, name);
    await page.click("#record");
    await reach(page, "idle");
    await says("#record-message.error", reason);
  }
});

test("a file that is chosen during the browser's prompt releases the microphone", async () => {
  await page.evaluate(() => {
    window.asking = () => new Promise((resolve) => (window.answer = resolve));
  });
  await page.click("#record");
  await page.waitForFunction(() => window.answer);
  await page.setInputFiles("#file", LIGHTS);
  await page.evaluate(() => answer());
  await page.waitForFunction(() => tracks.length);
  assert.deepEqual(await trackStates(), ["ended"]);
  await reach(page, "idle");
  assert.match((await texts(page)).join(), /kitchen/i);
  assert.equal(await page.textContent("#record-message"), "");
});

test("a file that is dropped during a recording is refused in words", async () => {
  await startRecording();
  const dataTransfer = await page.evaluateHandle(() => {
    const dragged = new DataTransfer();
    dragged.items.add(new File(["RIFF"], "dropped.wav"));
    return dragged;
  });
  await page.dispatchEvent("h1", "drop", { dataTransfer });
  await says("#file-message", /Stop the recording first/);
  await page.click("#record");
  await reach(page, "idle");
  assert.equal(await page.textContent("#file-message"), "");
});

test("after a bad file, the earlier text still shows its own file and language", async () => {
  await give(page, { name: "<i>.wav", mimeType: "audio/wav", buffer: await readFile(LIGHTS) });
  await give(page, NOT_AUDIO);
  await says("#file-message.error", /^notes\.mp3: The file has no audio/);
  await give(page, SILENCE);
  await says("#file-message:not(.error)", /^silence\.wav: No speech/);
  assert.deepEqual(await page.locator("article h3").allTextContents(), ["<i>.wav"]);
  await says(".details", /^English/);
});

test("a worker that fails releases the microphone, and Try again starts another", async () => {
  await startRecording();
  const worker = page.workers().at(-1);
  await worker.evaluate(() => void setTimeout(reportError, 100, new Error("provoked")));
  await reach(page, "broken");
  assert.deepEqual(await trackStates(), ["ended"]);
  await says("#record-message.error", /The model stopped/);
  await page.focus("#retry");
  await page.keyboard.press("Enter");
  await reach(page, "idle");
  assert.equal(await focused(), "record");
});

test("no other host was asked, nothing was uploaded, and no script failed", () => {
  const sent = requests.filter((request) => !request.url().startsWith("blob:"));
  assert.ok(sent.some((request) => request.url().endsWith("model.tflite")));
  assert.ok(sent.every((r) => r.url().startsWith(site.url) && r.method() === "GET"));
  assert.deepEqual(
    errors.filter(({ message }) => !message.includes("provoked")),
    [],
  );
});
