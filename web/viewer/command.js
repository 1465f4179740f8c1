// The viewer starts nothing. Where a run must go on, it shows the command for the reader's terminal.

import { h } from "../shared/dom.js";

export function resumeCommand({ dir }) {
  const quoted = /^[\w/.-]+$/.test(dir) ? dir : `'${dir.replaceAll("'", "'\\''")}'`;
  return h("code.command", `svep resume ${quoted}`);
}
