// Segments as cues of at most two lines of 42 columns, the usual limits for broadcast subtitles.

import type { Segment } from "../whisperlite";

const [WIDTH, LINES] = [42, 2];
const WIDE = /[\u1100-\u115f\u2e80-\ua4cf\uac00-\ud7a3\uf900-\ufaff\uff01-\uff60]/g;
const UNSPACED = /^[\u0e01-\u0eff\u1000-\u109f\u3041-\u30ff\u3400-\u9fff]/;
/** A title belongs to the name after it, a number to its counter and a bracket to its text. */
const LEADS = /(\b(Mrs?|M[sx]|Dr|Prof|St|Sra?|Mme)\.?\s|\d|[（「『【《〈])$/;
const AFTER_SENTENCE = /[.!?…。！？؟।]["'”’»)」』]*\s*$/;
const segmenter = new Intl.Segmenter(undefined, { granularity: "word" });

const columns = (text: string) => text.trim().replace(/\p{M}/gu, "").replace(WIDE, "__").length;

/** A segment that is too long is divided, first between sentences. Its time is shared by length. */
export function cuesOf({ start, end, text }: Segment): Segment[] {
  const all = units(text.trim().replace(/\s*\n\s*/g, "\n")); // an empty line would end the cue
  const groups: string[][] = [];
  for (const sentence of sentences(all)) {
    const last = groups.at(-1);
    if (last && fill([...last, ...sentence], WIDTH).length <= LINES) last.push(...sentence);
    else groups.push(sentence);
  }
  const texts = groups.map(balanced).flatMap((lines) => {
    const cue = (_: unknown, i: number) => lines.slice(i * LINES, (i + 1) * LINES).join("\n");
    return Array.from({ length: Math.ceil(lines.length / LINES) }, cue);
  });
  const pace = (end - start) / texts.join("").length;
  let passed = 0;
  return texts.map((text) => {
    const from = start + pace * passed;
    passed += text.length;
    return { start: from, end: start + pace * passed, text };
  });
}

/** The pieces of text between which a line may break, each with the white space after it. */
function units(text: string): string[] {
  const found: string[] = [];
  for (const { segment } of segmenter.segment(text)) {
    const last = found.at(-1);
    const opens = last?.match(/[ \n]$/) ? segment.trim() : UNSPACED.test(segment);
    if (!last || last.endsWith("\n") || (opens && !LEADS.test(last))) found.push(segment);
    else found[found.length - 1] += segment;
  }
  return found;
}

function sentences(units: string[]): string[][] {
  const found: string[][] = [];
  units.forEach((unit, i) => {
    if (!i || AFTER_SENTENCE.test(units[i - 1])) found.push([]);
    found[found.length - 1].push(unit);
  });
  return found;
}

/** Lines that each take as many units as fit. A line break that was typed stays. */
function fill(units: string[], width: number): string[] {
  const lines: string[] = [];
  for (const unit of units) {
    const last = lines.at(-1);
    if (!last || last.endsWith("\n") || columns(last + unit) > width) lines.push(unit);
    else lines[lines.length - 1] += unit;
  }
  return lines.map((line) => line.trim());
}

/** As few lines as `fill` needs, of about the same width. */
function balanced(units: string[]): string[] {
  const count = fill(units, WIDTH).length;
  let width = WIDTH;
  while (width > 1 && fill(units, width - 1).length === count) width--;
  return fill(units, width);
}
