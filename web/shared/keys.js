// Keyboard shortcuts. An element with `data-key="x y"` is clicked, or focused if it takes text, by
// those keys. The links marked `data-row` are walked with j and k.

const STEPS = { j: 1, k: -1 };

/** The attributes of an element that these keys work, with the first one as its tooltip. */
export function shortcut(...keys) {
  return { "data-key": keys.join(" "), title: `Key: ${keys[0]}` };
}

export function listenForKeys() {
  addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.target.matches("input:not([type=checkbox]), textarea, select")) {
      if (event.key === "Escape") event.target.blur();
    } else if (press(event.key) || walk(STEPS[event.key])) {
      event.preventDefault();
    }
  });
}

function visible(selector) {
  return [...document.querySelectorAll(selector)].filter(
    (it) => it.checkVisibility() && !it.closest("[inert]"),
  );
}

function press(key) {
  const element = visible("[data-key]").find((it) => it.dataset.key.split(" ").includes(key));
  if (element?.matches("input")) element.focus();
  else element?.click();
  return element;
}

function walk(step) {
  if (!step) return false;
  const rows = visible("[data-row]");
  const row = rows[Math.max(0, rows.indexOf(document.activeElement) + step)];
  row?.focus();
  return row;
}
