// Plays a transcript's page from a word that the keyboard reaches, and prints what it saw as JSON.

import { pathToFileURL } from "node:url";
import { launch } from "../../web/test/browser.mjs";

const browser = await launch();
const page = await browser.newPage({ viewport: { width: 360, height: 400 } });
await page.goto(pathToFileURL(process.argv[2]).href);
for (const key of ["Tab", "Tab", "ArrowRight", "ArrowRight", "ArrowLeft", "Enter"]) {
  await page.keyboard.press(key);
}
const seen = await page.evaluate(async () => {
  const audio = document.querySelector("audio");
  const counts = { frames: 0, wrong: 0, hidden: 0 };
  while (!audio.paused && audio.currentTime < 4) {
    await new Promise(requestAnimationFrame);
    const word = document.querySelector(".playing");
    const { top, bottom } = word?.getBoundingClientRect() ?? {};
    counts.frames++;
    counts.wrong += !(word && audio.currentTime < Number(word.dataset.end) + 0.03);
    counts.hidden += top < 0 || bottom > audio.getBoundingClientRect().top;
  }
  return { ...counts, focused: document.activeElement.textContent, scrolled: scrollY };
});
console.log(JSON.stringify(seen));
await browser.close();
