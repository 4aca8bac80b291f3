// Gives a file to the page, and prints its text, messages and costs as JSON.
// Usage: transcribe.mjs BUNDLE FOLDER FILE [threads], which builds the page in FOLDER.

import { readFile } from "node:fs/promises";
import { build, host, launch, reach, serve, texts } from "./browser.mjs";

const [bundle, folder, file, threads] = process.argv.slice(2);
const site = await (threads ? serve(bundle, folder) : host(build(bundle, folder)));
const browser = await launch();
const session = await browser.newBrowserCDPSession();

/** The CPU seconds that the page's process has used, and on Linux its peak memory. */
async function costs() {
  const { processInfo } = await session.send("SystemInfo.getProcessInfo");
  const renderers = processInfo.filter(({ type }) => type === "renderer");
  const [{ id, cpuTime }] = renderers.sort((a, b) => b.cpuTime - a.cpuTime);
  const status = await readFile(`/proc/${id}/status`, "utf8").catch(() => "");
  return { cpuTime, megabytes: (status.match(/VmHWM:\s*(\d+)/)?.[1] * 1024) / 1e6 };
}

try {
  const page = await browser.newPage();
  await page.goto(site.url);
  await reach(page, "idle");
  const [before, began] = [await costs(), performance.now()];
  await page.setInputFiles("#file", file);
  await page.waitForSelector("body:not([data-phase=working])", { timeout: 0 });
  const seconds = (performance.now() - began) / 1000;
  const after = await costs();
  const result = {
    seconds,
    cpuSeconds: after.cpuTime - before.cpuTime,
    peakMegabytes: after.megabytes,
    text: (await texts(page)).join(""),
    details: (await page.locator(".details").allTextContents()).join(""),
    status: await page.textContent("#status"),
    message: await page.textContent("#file-message"),
  };
  console.log(JSON.stringify(result));
} finally {
  await browser.close();
  site.stop();
}
