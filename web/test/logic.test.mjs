// The page's decisions that need no browser.

import assert from "node:assert/strict";
import { test } from "node:test";
import * as esbuild from "esbuild";

async function load(source) {
  const options = { entryPoints: [source], bundle: true, format: "esm", write: false };
  const [{ contents }] = (await esbuild.build(options)).outputFiles;
  return import(`data:text/javascript;base64,${Buffer.from(contents).toString("base64")}`);
}

const { next, REFUSALS } = await load("src/page/machine.ts");
const { retime, subtitles } = await load("src/page/subtitles.ts");
globalThis.location = new URL("http://localhost/");
const { extend, gaps, newEntry } = await load("src/page/entries.ts");
const timed = (...texts) => texts.map((text, i) => ({ start: 2 * i, end: 2 * i + 1.5, text }));

test("a failure ends every phase, and no action discards a dictation", () => {
  for (const phase of Object.keys(REFUSALS)) {
    assert.equal(next(phase, "failed") ?? phase, "broken");
  }
  for (const action of ["record", "file", "cancel", "clear", "retry"]) {
    assert.equal(next("recording", action), action === "record" ? "finishing" : undefined);
    assert.equal(next("finishing", action), undefined);
  }
});

test("an entry keeps each language, and says where a voice gave no text", () => {
  const entry = newEntry("talk.mp3", false);
  extend(entry, { text: " Hello.", segments: timed(" Hello."), language: "en", seconds: 30 });
  const missed = { start: 41, end: 65 };
  extend(entry, { text: "", segments: [], language: "fr", seconds: 65, missed });
  extend(entry, { text: " Hallo.", segments: timed(" Hallo."), language: "de", seconds: 3700 });
  assert.equal(entry.text, "Hello. Hallo.");
  assert.deepEqual(entry.languages, ["en", "de"]);
  assert.deepEqual(gaps(entry), [
    "Partial: only the first 1:01:40. It had not finished.",
    "A voice gave no text from 0:41 to 1:05.",
  ]);
});

test("edited words keep the times of the words that they replace", () => {
  const segments = timed(" It is cold,", " with a wind.", " Take a coat.");
  for (const expected of [
    ["It is mild,", " with a wind.", " Take a hat."],
    ["So it is cold,", " with a wind.", " Please take a coat. Thanks."],
    ["It is cold,", " with a wind.", " Now Take a coat."],
    ["It is cold,", "", " Take a coat."],
    ["a b c d", " e f g h", " i j k l"].map((text) => text.toUpperCase()),
    ["", "", ""],
  ]) {
    assert.deepEqual(retime(segments, expected.join("")), timed(...expected));
  }
  assert.deepEqual(
    retime(timed("今天很冷", "明天下雨"), "今天很热明天下雨"),
    timed("今天很热", "明天下雨"),
  );
});

test("no edit loses a character in the subtitles", () => {
  let seed = 1;
  const random = (below) => {
    seed = (seed * 48271) % 2147483647;
    return seed % below;
  };
  const pieces = [" a", " bc", ".", "\n", "雨", "  ", "é", "😀"];
  const text = () => Array.from({ length: random(9) }, () => pieces[random(8)]).join("");
  for (let i = 0; i < 300; i++) {
    const edited = text() + text();
    const kept = retime(timed(text(), text(), text()), edited).map((segment) => segment.text);
    assert.equal(kept.join("").trim(), edited.trim());
  }
});

test("a long segment is cut into cues of two lines, which share its time", () => {
  const said =
    " Margaret, said Mr. Hale as he came back from showing Mr. Thornton and Dr. Lee out." +
    " I could not help watching your face with some anxiety when he made his confession of" +
    " having been a shop boy.";
  for (const [text, most] of [
    [said, 42],
    ["这个项目在2021年8月开始，到十二月结束。".repeat(5), 24],
  ]) {
    const blocks = subtitles([{ start: 1, end: 21, text }], "srt")
      .trim()
      .split("\n\n");
    const cues = blocks.map((block) => block.split("\n").slice(2));
    assert.ok(cues.every((lines) => lines.length <= 2));
    assert.ok(cues.flat().every((line) => line.length <= most && !/^[，。年]|[MD]r\.$/.test(line)));
    assert.equal(cues.flat().join("").replaceAll(" ", ""), text.replaceAll(" ", ""));
    assert.match(blocks[0], /00:00:01,000 -->/);
    assert.match(blocks.at(-1), /--> 00:00:21,000/);
  }
});

test("no text breaks a subtitle format", () => {
  const segments = [...timed(" "), { start: 3599.9996, end: 3661.5, text: " <i>&\n\n1 --> {\\a}" }];
  assert.equal(
    subtitles(segments, "vtt"),
    "WEBVTT\n\n1\n01:00:00.000 --> 01:01:01.500\n&lt;i&gt;&amp;\n1 --&gt; {\\a}\n\n",
  );
  assert.equal(
    subtitles(segments, "srt"),
    "1\n01:00:00,000 --> 01:01:01,500\n<\u2060i>&\n1 --\u2060> {\u2060\\a}\n\n",
  );
});
