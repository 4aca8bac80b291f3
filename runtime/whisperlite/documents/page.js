const audio = document.querySelector("audio");
const chooser = document.querySelector("label");
const main = document.querySelector("main");
const words = [...document.querySelectorAll("[data-end]")];
const spans = words.map(({ dataset }) => [Number(dataset.start), Number(dataset.end)]);

function playFrom(element) {
  audio.currentTime = Number(element.dataset.start);
  audio.play().catch(() => {}); // a pause came first, or the chooser is showing
}

main.addEventListener("click", ({ target }) => {
  const timed = target.closest("[data-start]");
  if (timed && (getSelection().isCollapsed || target.tagName === "BUTTON")) playFrom(timed);
});

// Tab stops at each paragraph's time and at one word. The arrow keys reach the other words.
const stops = [...main.querySelectorAll("[data-start]")];
let tabStop = words[0];
for (const word of words) word.tabIndex = word === tabStop ? 0 : -1;
main.addEventListener("focusin", ({ target }) => {
  if (!target.dataset.end) return;
  tabStop.tabIndex = -1;
  tabStop = target;
  tabStop.tabIndex = 0;
});
main.addEventListener("keydown", (event) => {
  const { key, target } = event;
  if (event.altKey || event.ctrlKey || event.metaKey || event.shiftKey) return;
  const step = { ArrowLeft: -1, ArrowRight: 1 }[key] * (target.closest("[dir=rtl]") ? -1 : 1);
  if (step) stops[stops.indexOf(target) + step]?.focus();
  else if (target.dataset.end && (key === "Enter" || key === " ")) playFrom(target);
  else return;
  event.preventDefault();
});
addEventListener("keydown", ({ key }) => {
  if (key === "Escape") audio.pause();
});

function isInView(word) {
  const { top, bottom } = word.getBoundingClientRect();
  return top >= 0 && bottom <= document.querySelector("footer").getBoundingClientRect().top;
}

let lit = [];
let followed; // the word lit last: a reader who has scrolled away from it is left there

function light() {
  const now = audio.currentTime;
  const spoken = words.filter((_, index) => spans[index][0] <= now && now < spans[index][1]);
  for (const word of lit) word.classList.toggle("playing", spoken.includes(word));
  for (const word of spoken) word.classList.toggle("playing", true);
  lit = spoken;
  const word = spoken.at(-1);
  if (!word || word === followed) return;
  if (!isInView(word) && (!followed || isInView(followed))) word.scrollIntoView({ block: "center" });
  followed = word;
}

// `timeupdate` comes four times a second, which is longer than many a word.
let frame;
function lightEachFrame() {
  light();
  cancelAnimationFrame(frame);
  if (!audio.paused) frame = requestAnimationFrame(lightEachFrame);
}
for (const type of ["play", "seeking"]) {
  audio.addEventListener(type, () => {
    followed = undefined;
    lightEachFrame();
  });
}

chooser.hidden = Boolean(audio.src) && !audio.error;
audio.addEventListener("error", () => {
  chooser.hidden = false;
});
chooser.addEventListener("change", ({ target }) => {
  if (!target.files.length) return;
  audio.src = URL.createObjectURL(target.files[0]);
  chooser.hidden = true;
});
