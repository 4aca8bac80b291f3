// The built page, served on loopback, and a Chromium to open it in.

import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { chromium } from "playwright-core";

export async function serve(bundle, out) {
  const flags = ["--serve", "--port", "0", "--out", out];
  const server = spawn("node", ["build.mjs", bundle, ...flags], { stdio: ["ignore", "pipe", 2] });
  const [line] = await Promise.race([once(server.stdout, "data"), once(server, "exit")]);
  return { url: String(line).match(/http\S+/)[0], stop: () => server.kill() };
}

export function launch(...args) {
  const executablePath =
    process.env.CHROMIUM ?? execFileSync("which", ["chromium"]).toString().trim();
  return chromium.launch({ executablePath, args });
}
