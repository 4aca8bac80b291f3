// The texts on the page, and their copy in the browser's local storage.

import { clock } from "../clock";
import type { Part, Segment, Span } from "../whisperlite";
import * as storage from "./storage";

/** The text of one file or dictation. */
export interface Entry {
  /** Entries sort by it in the order of their making. */
  id: string;
  /** The name of the file. A dictation has none. */
  file?: string;
  created: number;
  languages: string[];
  translated: boolean;
  /** The text with the visitor's edits. */
  text: string;
  /** The text as the model gave it, with its times. */
  segments: Segment[];
  missed: Span[];
  /** How much of the audio has been transcribed. */
  seconds: number;
  /** Why the text stops early. It is set from the start, in case the page is closed. */
  partial?: string;
  /** What was lost of the audio, which may be anywhere in it. */
  damage?: string;
}

export function newEntry(file: string | undefined, translated: boolean): Entry {
  const created = Date.now();
  const id = `${created}-${Math.random().toString(36).slice(2)}`;
  const empty = { languages: [], text: "", segments: [], missed: [], seconds: 0 };
  return { id, file, created, translated, ...empty, partial: "It had not finished." };
}

/** Adds a part of the model's output to an entry, and returns the text that this appended. */
export function extend(entry: Entry, part: Part): string {
  const added = entry.text.trim() ? part.text : part.text.trimStart();
  entry.text += added;
  entry.segments.push(...part.segments);
  entry.seconds = part.seconds;
  if (part.missed) entry.missed.push(part.missed);
  if (added && !entry.languages.includes(part.language)) entry.languages.push(part.language);
  return added;
}

/** Sentences that say what an entry's text lacks. */
export function gaps({ partial, damage, seconds, missed }: Entry): string[] {
  const spans = missed.map(({ start, end }) => `${clock(start)} to ${clock(end)}`);
  return [
    ...(partial ? [`Partial: only the first ${clock(seconds)}. ${partial}`] : []),
    ...(damage ? [`Partial: some audio is missing. ${damage}`] : []),
    ...(spans.length ? [`A voice gave no text from ${spans.join(", ")}.`] : []),
  ];
}

// Each entry has its own key, so that two tabs do not overwrite each other's texts.
const KEY = "entry ";

export const storedEntries = () => storage.readAll<Entry>(KEY);
/** Returns whether the browser kept the entry. */
export const store = (entry: Entry) => storage.write(KEY + entry.id, entry);
export const forget = (entry: Entry) => storage.write(KEY + entry.id, undefined);
/** Calls back when another tab stores an entry, or with no entry when it clears one. */
export const onOtherTab = (changed: (id: string, entry?: Entry) => void) =>
  storage.watch(KEY, changed);
