const audio = document.querySelector("audio");
const chooser = document.querySelector("label");
const words = [...document.querySelectorAll("[data-end]")];

document.querySelector("main").addEventListener("click", ({ target }) => {
  const start = target.closest("[data-start]")?.dataset.start;
  const selecting = !getSelection().isCollapsed && target.tagName !== "BUTTON";
  if (start === undefined || selecting) return;
  audio.currentTime = Number(start);
  audio.play().catch(() => {}); // a pause came first, or the chooser is showing
});

addEventListener("keydown", ({ key }) => {
  if (key === "Escape") audio.pause();
});

audio.addEventListener("timeupdate", () => {
  const now = audio.currentTime;
  for (const word of words) {
    word.classList.toggle("playing", word.dataset.start <= now && now < word.dataset.end);
  }
});

chooser.hidden = Boolean(audio.src) && !audio.error;
audio.addEventListener("error", () => {
  chooser.hidden = false;
});
chooser.addEventListener("change", ({ target }) => {
  if (!target.files.length) return;
  audio.src = URL.createObjectURL(target.files[0]);
  chooser.hidden = true;
});
