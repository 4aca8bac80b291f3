// Opens a transcript's page in Chromium, clicks a word, and prints what happened as JSON.

import { pathToFileURL } from "node:url";
import { launch } from "../../web/test/browser.mjs";

const [file, word, recording] = process.argv.slice(2);
const browser = await launch();
const page = await browser.newPage();
const requests = [];
const errors = [];
page.on("request", (request) => requests.push(request.url()));
page.on("pageerror", (error) => errors.push(error.message));
page.on("console", (message) => message.type() === "error" && errors.push(message.text()));
await page.goto(pathToFileURL(file).href);
if (recording) await page.locator("label:visible input").setInputFiles(recording);

const audio = page.locator("audio");
await audio.evaluate((element) => {
  element.addEventListener("play", () => (element.dataset.from = element.currentTime));
});
await page.locator("main").getByText(word, { exact: true }).click();
await page.locator(".playing").first().waitFor();
await page.keyboard.press("Escape");
const result = await audio.evaluate((element) => ({
  from: Number(element.dataset.from),
  paused: element.paused,
  duration: element.duration,
}));
const text = await page.locator("main").innerText();
const marked = await page.locator("mark").allInnerTexts();
console.log(JSON.stringify({ ...result, text, marked, requests, errors }));
await browser.close();
