// The difference between two texts, word by word.

/** The most pairs of pieces that are held against each other. */
const MOST_PAIRS = 8_000_000;
/** Lines are tried where there are too many words. */
const PIECES = [/[\p{L}\p{N}]+ ?|\s+|./gsu, /[^\n]+|\n/g];

/** Stretches of `[kind, text]`, where the kind is `same`, `del` or `ins`. */
export function diff(before, after) {
  for (const pattern of PIECES) {
    const [a, b] = [before, after].map((text) => text.match(pattern) ?? []);
    const [head, tail] = commonEnds(a, b);
    const [gone, come] = [a, b].map((pieces) => pieces.slice(head, pieces.length - tail));
    if (gone.length * come.length > MOST_PAIRS) continue;
    const ends = [a.slice(0, head), a.slice(a.length - tail)].map((it) => ["same", it.join("")]);
    return tidy([ends[0], ...align(gone, come), ends[1]]);
  }
  return [
    ["del", before],
    ["ins", after],
  ];
}

function commonEnds(a, b) {
  const most = Math.min(a.length, b.length);
  let [head, tail] = [0, 0];
  while (head < most && a[head] === b[head]) head++;
  while (head + tail < most && a.at(-1 - tail) === b.at(-1 - tail)) tail++;
  return [head, tail];
}

/** By the longest common subsequence. */
function align(a, b) {
  const width = b.length + 1;
  const common = new Uint16Array((a.length + 1) * width);
  for (let i = a.length - 1; i >= 0; i--) {
    for (let j = b.length - 1; j >= 0; j--) {
      const at = i * width + j;
      common[at] =
        a[i] === b[j] ? common[at + width + 1] + 1 : Math.max(common[at + width], common[at + 1]);
    }
  }
  const steps = [];
  for (let i = 0, j = 0; i < a.length || j < b.length; ) {
    const at = i * width + j;
    if (a[i] === b[j]) {
      steps.push(["same", a[i++]]);
      j++;
    } else if (j === b.length || (i < a.length && common[at + width] >= common[at + 1])) {
      steps.push(["del", a[i++]]);
    } else {
      steps.push(["ins", b[j++]]);
    }
  }
  return steps;
}

/** Joins the changes between two common stretches, and those that only a space or a sign divides. */
function tidy(steps) {
  const groups = [{ same: "", del: "", ins: "" }];
  for (const [kind, text] of steps) {
    const last = groups.at(-1);
    if (kind === "same" && (last.del || last.ins)) groups.push({ same: text, del: "", ins: "" });
    else if (kind !== "same" && groups.length > 1 && last.same.trim().length < 2) {
      const [{ same }, previous] = [groups.pop(), groups.at(-1)];
      previous.del += same;
      previous.ins += same;
      previous[kind] += text;
    } else last[kind] += text;
  }
  return groups.flatMap(Object.entries).filter(([, text]) => text);
}
