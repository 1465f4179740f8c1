// Every view has an address: `#/RUN/VIEW?name=value`. The viewer's own pages have no run.

/** The address of a view. Values that are undefined are left out. */
export function address(run, view, query = {}) {
  const pairs = new URLSearchParams(known(query)).toString();
  const path = run ? `${encodeURIComponent(run)}/${view}` : view;
  return `#/${path}${pairs && `?${pairs}`}`;
}

/** The run, view and query that the page is at. */
export function current() {
  const [path, pairs] = location.hash.slice(2).split("?");
  const [view, run] = path.split("/").map(decodeURIComponent).reverse();
  return { run, view, query: Object.fromEntries(new URLSearchParams(pairs)) };
}

/** Loads the view at the page's address anew. */
export function reload() {
  dispatchEvent(new Event("hashchange"));
}

/** A query's pairs, without those that are undefined. */
export function known(query) {
  return Object.entries(query).filter(([, value]) => value !== undefined);
}

/** Scrolls to the section whose id is the page's address, or else to the top. */
export function scrollToAddress() {
  const section = document.getElementById(location.hash.slice(1));
  if (section?.matches("section, article + article")) section.scrollIntoView();
  else scrollTo(0, 0);
}
