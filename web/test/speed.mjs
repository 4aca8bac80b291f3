// Seconds that LiteRT.js takes for each input, on one thread. benchmarks/browser.py calls this.
// Usage: speed.mjs BUNDLE FOLDER COUNT NAME..., where FOLDER holds NAME.tflite and NAME-i.f32.

import { join } from "node:path";
import * as esbuild from "esbuild";
import { launch, serve } from "./browser.mjs";

const [bundle, folder, count, ...names] = process.argv.slice(2);
const site = await serve(bundle, folder);
const outfile = join(folder, "litert.js");
await esbuild.build({ entryPoints: ["@litertjs/core"], bundle: true, format: "esm", outfile });
const browser = await launch();
const page = await browser.newPage();
await page.goto(`${site.url}litert.js`);

async function measure([count, names]) {
  const litert = await import("./litert.js");
  await litert.loadLiteRt("./");
  const models = {};
  const seconds = Object.fromEntries(names.map((name) => [name, 0]));
  for (const name of names) {
    models[name] = await litert.loadAndCompile(`${name}.tflite`, { accelerator: "wasm" });
  }
  for (let clip = -1; clip < count; clip++) {
    for (const [name, model] of Object.entries(models)) {
      const data = await (await fetch(`${name}-${Math.max(clip, 0)}.f32`)).arrayBuffer();
      const input = new litert.Tensor(new Float32Array(data), model.getInputDetails()[0].shape);
      const began = performance.now();
      const outputs = await model.run([input]);
      if (clip >= 0) seconds[name] += (performance.now() - began) / 1000; // the first warms up
      for (const tensor of [input, ...outputs]) tensor.delete();
    }
  }
  return seconds;
}

try {
  const seconds = await page.evaluate(measure, [Number(count), names]);
  console.log(JSON.stringify({ chromium: browser.version(), seconds }));
} finally {
  await browser.close();
  site.stop();
}
