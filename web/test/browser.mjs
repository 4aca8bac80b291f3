// The built page, hosts for it on loopback, and a Chromium to open it in.

import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { createServer } from "node:http";
import { chromium } from "playwright-core";
import sirv from "sirv";

export function build(bundle, out) {
  execFileSync("node", ["build.mjs", bundle, "--out", out]);
  return out;
}

/** What `npm start` does. Its headers give the page threads. */
export async function serve(bundle, out) {
  const flags = ["--serve", "--port", "0", "--out", out];
  const server = spawn("node", ["build.mjs", bundle, ...flags], { stdio: ["ignore", "pipe", 2] });
  const [line] = await Promise.race([once(server.stdout, "data"), once(server, "exit")]);
  return { url: String(line).match(/http\S+/)[0], stop: () => server.kill() };
}

/** A plain static host, with the page in a subfolder. It logs each file that it sends whole in
 * `sent`. If `fault(name, response)` returns true, it has dealt with the request itself. */
export async function host(folder) {
  const files = sirv(folder, { dev: true, etag: true });
  const site = { sent: [], fault: undefined };
  const server = createServer((request, response) => {
    request.url = request.url.replace(/^\/speech/, "");
    const name = request.url.slice(1);
    if (site.fault?.(name, response)) return;
    response.on("finish", () => response.statusCode === 200 && site.sent.push(name));
    files(request, response);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  site.url = `http://127.0.0.1:${server.address().port}/speech/`;
  site.stop = () => server.close().closeAllConnections();
  return site;
}

/** Playwright itself adds the flags against background networking, and --no-sandbox. */
export function launch(...args) {
  const executablePath =
    process.env.CHROMIUM ?? execFileSync("which", ["chromium"]).toString().trim();
  return chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic", ...args] });
}

export const PATIENCE_MS = 180_000;

export const reach = (page, phase) =>
  page.waitForSelector(`body[data-phase=${phase}]`, { timeout: PATIENCE_MS });

export const texts = (page) => page.locator("#transcript .text").allInnerTexts();

/** Chooses a file, and waits until the page is done with it. */
export async function give(page, file) {
  await page.setInputFiles("#file", file);
  await reach(page, "idle");
}
