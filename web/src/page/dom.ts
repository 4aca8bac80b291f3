// Small steps that the page and the transcript share.

export const element = <T extends HTMLElement>(id: string) => document.getElementById(id) as T;

/** Writes a message into its place beside a control. */
export function say(place: HTMLElement, message: string, isError = false): void {
  if (place.textContent !== message) place.textContent = message; // or it is announced again
  place.classList.toggle("error", isError);
}

/** Marks a control as unavailable. Unlike `disabled`, this leaves the keyboard's focus on it. */
export function setAvailable(control: HTMLElement, available: boolean): void {
  control.setAttribute("aria-disabled", String(!available));
}

/** Shows or hides a control. If it has the focus when it is hidden, `heir` takes that. */
export function setShown(control: HTMLElement, shown: boolean, heir: HTMLElement): void {
  if (!shown && document.activeElement === control) heir.focus();
  control.hidden = !shown;
}

/** Handles a button, once for a double click or a held key: the repeat would undo the first. */
export function onPress(button: HTMLElement, pressed: () => void): void {
  button.onclick = (event) => event.detail > 1 || pressed();
  button.onkeydown = (event) => !(event.repeat && event.key === "Enter");
}

export function download(name: string, text: string): void {
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([text]));
  link.download = name;
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

const languageNames = new Intl.DisplayNames(["en"], { type: "language" });

export const languageName = (code: string) => languageNames.of(code) ?? code;
