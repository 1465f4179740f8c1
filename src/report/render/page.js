for (const list of document.querySelectorAll(".items")) {
  if (list.children.length <= 10) continue;
  const search = document.createElement("input");
  search.type = "search";
  search.placeholder = search.ariaLabel = "Filter these items";
  search.oninput = () => {
    const wanted = search.value.toLowerCase();
    for (const item of list.children) {
      item.hidden = !item.textContent.toLowerCase().includes(wanted);
    }
  };
  list.before(search);
}
