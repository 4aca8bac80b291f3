// Shows the entries, and lets the visitor edit, copy, save and remove them.

import type { Part } from "../whisperlite";
import { download, element, languageName, onPress, say, setAvailable, setShown } from "./dom";
import { type Entry, extend, forget, gaps, onOtherTab, store, storedEntries } from "./entries";
import { retime, subtitles } from "./subtitles";

const NEAR_END = 96; // pixels, which allows for a message that shrinks the list
const NOT_STORED =
  "This browser's storage is full or blocked, so the text will be lost when you leave. Save it.";

const list = element("transcript");
const message = element("text-message");
const [copy, save, clear, undo] = ["copy", "save", "clear", "undo"].map(element);

/** One entry on the page. */
class EntryView {
  readonly root = element<HTMLTemplateElement>("entry").content.firstElementChild?.cloneNode(
    true,
  ) as HTMLElement;
  readonly editor = this.find(".text");

  constructor(
    readonly entry: Entry,
    edited: () => void,
    removed: () => void,
  ) {
    this.editor.textContent = entry.text;
    this.editor.oninput = () => {
      // biome-ignore lint/performance/useDomNodeTextContent: a typed line break may be a <br>
      entry.text = this.editor.innerText;
      edited();
    };
    onPress(this.find(".remove"), removed);
    onPress(this.find(".dismiss"), () => {
      Object.assign(entry, { partial: undefined, damage: undefined, missed: [] });
      this.find(".remove").focus();
      this.describe(false);
      edited();
    });
    for (const format of ["srt", "vtt"] as const) {
      onPress(this.find(`.${format}`), () => {
        const stem = entry.file?.replace(/\.[^.]*$/, "") || "dictation";
        const name = `${stem}${entry.partial || entry.damage ? ".partial" : ""}.${format}`;
        download(name, subtitles(retime(entry.segments, entry.text), format));
      });
    }
  }

  /** Shows all but the text, which is left alone as the visitor may be typing in it. */
  describe(isRunning: boolean) {
    const { entry } = this;
    const title = entry.file ?? "Dictation";
    const languages = entry.languages.filter(Boolean).map(languageName).join(" and ");
    const made = new Date(entry.created).toLocaleString([], {
      dateStyle: "medium",
      timeStyle: "short",
    });
    const details = [languages, entry.translated && "translated to English", made];
    say(this.find("h3"), title);
    say(this.find(".details"), details.filter(Boolean).join(" · "));
    const lacks = gaps(isRunning ? { ...entry, partial: "" } : entry);
    say(this.find(".gaps"), lacks.join(" "));
    this.find(".dismiss").hidden = isRunning || !lacks.length;
    this.find(".remove").hidden = isRunning;
    this.find(".subtitles").hidden = !entry.segments.length;
    this.editor.lang = entry.translated ? "en" : (entry.languages[0] ?? "");
    this.editor.ariaLabel = `Text of ${title}`;
  }

  private find(selector: string) {
    return this.root.querySelector(selector) as HTMLElement;
  }
}

export class Transcript {
  private views = new Map<string, EntryView>();
  private unstored = new Set<string>();
  /** What each Clear or Remove took away, oldest first. */
  private removals: { label: string; entries: Entry[] }[] = [];
  private mayClear = true;

  constructor() {
    for (const entry of storedEntries()) this.show(entry);
    this.showEnd();
    this.render();
    onOtherTab((id, entry) => {
      this.remove(id);
      if (entry) this.show(entry);
      this.render();
    });
    onPress(copy, () => this.copy());
    onPress(save, () => this.hasText() && download("transcript.txt", `${this.plainText()}\n`));
    onPress(undo, () => {
      for (const entry of this.removals.pop()?.entries ?? []) this.keep(this.show(entry).entry);
      this.tell("The text is back.");
    });
  }

  /** Whether leaving the page would lose text. */
  get hasUnstoredText(): boolean {
    return this.unstored.size > 0;
  }

  /** Adds to a running job's entry. It appears with its first text, so silence leaves no entry. */
  add(entry: Entry, part: Part) {
    const isNew = !this.views.has(entry.id);
    const added = extend(entry, part);
    if (!added && !part.missed) return;
    this.follow(isNew, () => this.viewOf(entry, added).describe(true));
    this.keep(entry);
  }

  /** Ends a job's entry. */
  close(entry: Entry) {
    if (!entry.segments.length && !entry.missed.length) return;
    this.follow(false, () => this.viewOf(entry, "").describe(false));
    this.keep(entry);
  }

  allowClear(allowed: boolean) {
    this.mayClear = allowed;
    this.render();
  }

  clear() {
    if (this.hasText()) this.discard("Undo clear", this.entries());
  }

  private discard(label: string, entries: Entry[]) {
    this.removals.push({ label, entries });
    for (const entry of entries) {
      this.remove(entry.id);
      forget(entry);
    }
    this.tell("Removed.");
  }

  /** Makes a change, and keeps the end in view unless the visitor is reading or editing above it. */
  private follow(isNewEntry: boolean, change: () => void) {
    const atEnd = this.end() - list.scrollTop < NEAR_END;
    change();
    const isEditing = document.activeElement?.matches(".text");
    if ((isNewEntry || atEnd) && !isEditing) this.showEnd();
  }

  private showEnd() {
    list.scrollTop = this.end();
  }

  /** The scroll position that shows the last text: from its start if it fits, or else its end. */
  private end(): number {
    const bottom = list.scrollHeight - list.clientHeight;
    const last = list.lastElementChild as HTMLElement | null;
    const text = last?.querySelector<HTMLElement>(".text");
    if (!last || !text) return bottom;
    const fits = text.offsetTop + text.offsetHeight - last.offsetTop <= list.clientHeight;
    return fits ? Math.min(last.offsetTop, bottom) : bottom;
  }

  /** The view of a running job's entry, with `added` appended. Another tab may have edited or
   * cleared the entry meanwhile: an edit is taken over, and the job's output is kept. */
  private viewOf(entry: Entry, added: string): EntryView {
    const view = this.views.get(entry.id);
    if (view?.entry === entry) {
      view.editor.append(added);
      return view;
    }
    if (view) entry.text = view.entry.text + added;
    this.remove(entry.id);
    return this.show(entry);
  }

  private show(entry: Entry): EntryView {
    const view = new EntryView(
      entry,
      () => this.keep(entry),
      () => {
        this.discard("Undo", [entry]);
        undo.focus();
      },
    );
    // An entry that is back, as from a dictation in another tab, is newer than the removed copy.
    for (const removal of this.removals) {
      removal.entries = removal.entries.filter(({ id }) => id !== entry.id);
    }
    this.removals = this.removals.filter(({ entries }) => entries.length);
    view.describe(false);
    const later = this.entries().find(({ id }) => id > entry.id);
    list.insertBefore(view.root, (later && this.views.get(later.id)?.root) ?? null);
    this.views.set(entry.id, view);
    return view;
  }

  private remove(id: string) {
    this.views.get(id)?.root.remove();
    this.views.delete(id);
    this.unstored.delete(id);
  }

  private keep(entry: Entry) {
    if (store(entry)) this.unstored.delete(entry.id);
    else this.unstored.add(entry.id);
    this.tell("");
  }

  private tell(news: string) {
    say(message, this.hasUnstoredText ? NOT_STORED : news, this.hasUnstoredText);
    this.render();
  }

  private render() {
    for (const button of [copy, save]) setAvailable(button, this.views.size > 0);
    setAvailable(clear, this.mayClear && this.views.size > 0);
    setShown(undo, this.removals.length > 0, clear);
    undo.textContent = this.removals.at(-1)?.label ?? "";
  }

  private entries(): Entry[] {
    return [...this.views.keys()].sort().map((id) => (this.views.get(id) as EntryView).entry);
  }

  /** Whether there is an entry. If not, the visitor is told. */
  private hasText(): boolean {
    if (!this.views.size) say(message, "There is no text yet.");
    return this.views.size > 0;
  }

  /** All the texts. What one lacks follows it in brackets, so that a copy does not look whole. */
  private plainText(): string {
    const lines = (entry: Entry) => [entry.text.trim(), ...gaps(entry).map((gap) => `[${gap}]`)];
    const blocks = this.entries().map((entry) => lines(entry).filter(Boolean).join("\n"));
    return blocks.filter(Boolean).join("\n\n");
  }

  private async copy() {
    if (!this.hasText()) return;
    try {
      await navigator.clipboard.writeText(this.plainText());
      this.tell("Copied.");
    } catch {
      say(message, "This browser does not let the page copy. Select the text instead.", true);
    }
  }
}
