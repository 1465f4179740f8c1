// The name that a person's answers and grades are recorded under. The browser remembers it.

import { h } from "../shared/dom.js";

const KEY = "svep.name";

export function nameField() {
  const oninput = ({ target }) => localStorage.setItem(KEY, target.value);
  const box = h("input", {
    value: localStorage.getItem(KEY),
    autocomplete: "name",
    required: true,
    oninput,
  });
  return {
    element: h("label.field", h("span", "Your name"), box),
    /** The name, or null after pointing at the empty field. */
    read: () => (box.reportValidity() ? box.value : null),
  };
}
