// Decodes files with the page's own code, in Chromium, and prints their problems as JSON.
// Usage: decode.mjs FOLDER FILE..., which writes each file's samples to FOLDER/NAME.f32.

import { writeFile } from "node:fs/promises";
import { basename, join } from "node:path";
import * as esbuild from "esbuild";
import { host, launch } from "./browser.mjs";

const [folder, ...files] = process.argv.slice(2);
const contents = `
  import * as LibSampleRate from "@alexanderolsen/libsamplerate-js";
  import { concatenate } from "./src/whisperlite";
  import { resample } from "./src/worker/samples";
  import { SoundFile } from "./src/worker/sound-file";
  Object.assign(self, { LibSampleRate, concatenate, resample, SoundFile });`;
const outfile = join(folder, "decode.js");
await esbuild.build({ stdin: { contents, resolveDir: "." }, bundle: true, outfile });
await writeFile(join(folder, "index.html"), '<input type="file"><script src="decode.js"></script>');

async function decode(input) {
  const file = new SoundFile(input.files[0]);
  const bytes = new Uint8Array(concatenate(await Array.fromAsync(resample(file))).buffer);
  return [bytes.toBase64(), file.problem ?? null];
}

const [site, browser] = [await host(folder), await launch()];
try {
  const page = await browser.newPage();
  await page.goto(site.url);
  const problems = {};
  for (const path of files) {
    await page.setInputFiles("input", path);
    const [samples, problem] = await page.$eval("input", decode);
    await writeFile(join(folder, `${basename(path)}.f32`), samples, "base64");
    problems[basename(path)] = problem;
  }
  console.log(JSON.stringify(problems));
} finally {
  await browser.close();
  site.stop();
}
