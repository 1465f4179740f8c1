// The words that a reader searches for, and showing where they stand.

import { ending, start } from "./format.js";

/** A query's words in lower case. What stands in double quotes is one. */
export function searchWords(query = "") {
  const found = query.toLowerCase().matchAll(/"([^"]+)"|([^\s"]+)/g);
  return [...found].map(([, phrase, word]) => phrase ?? word);
}

/** About `most` letters around the first of the words in a text, or null if it has none. */
export function excerpt(whole, words, most) {
  const at = words.map((word) => whole.toLowerCase().indexOf(word)).find((place) => place >= 0);
  if (at === undefined) return null;
  const before =
    ending(whole.slice(0, at), most >> 2) + (/\s/.test(whole[at - 1] ?? "") ? " " : "");
  return before + start(whole.slice(at), most - before.length);
}

/** Marks the words wherever they stand in an element's text. */
export function highlight(element, words) {
  const [ranges, texts] = [[], document.createTreeWalker(element, NodeFilter.SHOW_TEXT)];
  for (let node = texts.nextNode(); node && words.length; node = texts.nextNode()) {
    const lower = node.data.toLowerCase();
    for (const word of words) {
      for (let at = lower.indexOf(word); at >= 0; at = lower.indexOf(word, at + word.length)) {
        const place = { startOffset: at, endOffset: at + word.length };
        ranges.push(new StaticRange({ startContainer: node, endContainer: node, ...place }));
      }
    }
  }
  CSS.highlights?.set("found", new Highlight(...ranges.slice(0, 2000)));
  return element;
}
