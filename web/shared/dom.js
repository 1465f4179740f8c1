// Building elements. A string always becomes a text node, so users' and models' text stays text.

const SVG = "http://www.w3.org/2000/svg";

/** An element from a selector such as `a.button.quiet`, attributes if any, and children. */
export function h(selector, ...rest) {
  return build((tag) => document.createElement(tag), selector, rest);
}

/** As `h`, within a drawing. */
export function svg(selector, ...rest) {
  return build((tag) => document.createElementNS(SVG, tag), selector, rest);
}

/** Replaces an element's children. Lists are flattened, and false, null and "" left out. */
export function fill(element, ...children) {
  const shown = children.flat(Infinity).filter((child) => child || child === 0);
  element.replaceChildren(...shown);
  return element;
}

function build(create, selector, rest) {
  const [tag, ...classes] = selector.split(".");
  const element = create(tag);
  const attributes = rest[0]?.constructor === Object ? rest.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value === true) element.setAttribute(name, "");
    else if (value || value === 0) element.setAttribute(name, value);
  }
  element.classList.add(...classes.filter(Boolean));
  return fill(element, rest);
}

/** A labelled choice among texts, or among `[value, text]` pairs. */
export function select(label, offered, chosen, onchoose) {
  const options = offered.map((it) => (Array.isArray(it) ? it : [it, it]));
  const onchange = (event) => onchoose(options[event.target.selectedIndex][0]);
  const option = ([value, text]) => h("option", { selected: value === chosen }, text);
  const menu = h("select", { onchange, "aria-label": label }, options.map(option));
  return h("label.field", h("span", label), menu);
}

/** Redraws, and gives the keyboard back to the menu that had it. */
export function keepingFocus(redraw) {
  const label = document.activeElement?.matches("select") && document.activeElement.ariaLabel;
  redraw();
  [...document.querySelectorAll("select")].find((it) => it.ariaLabel === label)?.focus();
}

/** Something that the reader must not miss. */
export function caution(lead, text) {
  return h("p.callout.caution", { role: "alert" }, h("strong", lead), text);
}

/** What stands in place of a view that could not be loaded. */
export function failure(error) {
  return caution("Nothing to show.", error.message);
}

/** Wraps a function that loads something, so that only its latest call goes on to `show`. */
export function latestOnly(load, show, fail) {
  let latest = 0;
  return async (...given) => {
    const turn = ++latest;
    try {
      const loaded = await load(...given);
      if (turn === latest) show(loaded, ...given);
    } catch (error) {
      if (turn === latest) fail(error, ...given);
    }
  };
}
