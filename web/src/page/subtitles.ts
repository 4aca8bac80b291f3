// Subtitles from an edited text and the times of the text that the model gave.

import { diffArrays } from "diff";
import type { Segment } from "../whisperlite";
import { cuesOf } from "./wrapping";

export type SubtitleFormat = "srt" | "vtt";

const DIFF_MS = 2000; // a long text that was wholly replaced is spread evenly instead
const SENTENCE_END = /[.!?。！？]$/;
const segmenter = new Intl.Segmenter(undefined, { granularity: "word" });

/** Shares `edited` out among the segments. A kept word stays in its segment, and new words take
 * the place of those that they replace. */
export function retime(segments: Segment[], edited: string): Segment[] {
  if (
    edited.trim() ===
    segments
      .map(({ text }) => text)
      .join("")
      .trim()
  )
    return segments;
  const wordsBySegment = segments.map(({ text }) => words(text));
  const owners = wordsBySegment.flatMap((found, segment) => found.map(() => segment));
  const [before, after] = [wordsBySegment.flat(), words(edited)];
  const comparator = (a: string, b: string) => a.trim() === b.trim();
  const changes = diffArrays(before, after, { comparator, timeout: DIFF_MS }) ?? [
    { removed: true, added: false, count: before.length },
    { removed: false, added: true, count: after.length },
  ];

  const retimed = segments.map((segment) => ({ ...segment, text: "" }));
  let [passed, placed, replaced] = [0, 0, 0]; // words of `before`, of `after`, and just removed
  for (const { added, removed, count } of changes) {
    for (let i = 0; i < count && !removed; i++) {
      let original = passed + i;
      if (added && replaced) original = passed - replaced + Math.floor((i * replaced) / count);
      else if (added) original = SENTENCE_END.test(before[passed - 1] ?? ".") ? passed : passed - 1;
      retimed[owners[original] ?? retimed.length - 1].text += after[placed++];
    }
    replaced = removed ? count : 0;
    if (!added) passed += count;
  }
  return retimed;
}

/** Words and punctuation marks, each with the white space before it. */
function words(text: string): string[] {
  const found: string[] = [];
  let word = "";
  for (const { segment } of segmenter.segment(text)) {
    word += segment;
    if (segment.trim()) [found[found.length], word] = [word, ""];
  }
  return found;
}

export function subtitles(segments: Segment[], format: SubtitleFormat): string {
  const [point, quote] = format === "vtt" ? [".", quoteVtt] : [",", quoteSrt];
  const time = (seconds: number) =>
    new Date(Math.round(seconds * 1000)).toISOString().slice(11, 23).replace(".", point);
  const block = ({ start, end, text }: Segment, i: number) =>
    `${i + 1}\n${time(start)} --> ${time(end)}\n${quote(text)}\n\n`;
  const cues = segments.flatMap(cuesOf).map(block);
  return (format === "vtt" ? "WEBVTT\n\n" : "") + cues.join("");
}

function quoteVtt(text: string): string {
  return text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
}

/** SubRip has no escapes, yet players act on <tags>, {\codes} and arrows. A word joiner stops them. */
function quoteSrt(text: string): string {
  return text.replace(/<|\{|--(?=>)/g, "$&\u2060");
}
