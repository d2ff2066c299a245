for (const section of document.querySelectorAll("section.table")) {
  const body = section.querySelector("tbody");
  let shown = body.rows.length;
  // Rows past the first few wait in an inert template, so that a long table costs nothing to open.
  const rows = [...body.rows, ...(section.querySelector("template")?.content.children ?? [])];
  const filter = section.querySelector("input");
  const show = (count = shown) => {
    const words = filter.value.toLowerCase().split(/\s+/).filter(Boolean);
    // A word matches the start of a label's word; a number matches a whole level.
    const has = (row, word) => [...row.querySelectorAll(".key")].some((cell) =>
      cell.textContent.toLowerCase().replace("−", "-").split(/[\s(),]+/).some((own) => (isNaN(word) ? own.startsWith(word) : own === word)));
    body.replaceChildren(...rows.filter((row) => words.every((word) => has(row, word))).slice(0, count));
    // Leading labels that repeat those above them are hidden.
    for (const row of body.rows) {
      let repeats = row.previousElementSibling !== null;
      [...row.querySelectorAll(".key")].slice(0, -1).forEach((cell, column) => {
        repeats &&= cell.textContent === row.previousElementSibling.cells[column].textContent;
        cell.classList.toggle("repeat", repeats);
      });
    }
  };
  show();
  filter.addEventListener("input", () => show());
  addEventListener("beforeprint", () => show(rows.length));
  addEventListener("afterprint", () => show());
  section.querySelector(".copy").addEventListener("click", () => {
    show(rows.length);
    const copy = section.appendChild(document.createElement("div"));
    copy.append(...[...section.querySelectorAll(":scope > :is(h3, .scroll, .notes)")].map((part) => part.cloneNode(true)));
    copy.querySelectorAll(".repeat").forEach((cell) => (cell.textContent = ""));
    // A word processor would take a button in a heading for a control.
    copy.querySelectorAll("button").forEach((button) => button.replaceWith(button.textContent));
    getSelection().selectAllChildren(copy);
    document.execCommand("copy");
    copy.remove();
    show();
  });
  section.querySelector(".more button")?.addEventListener("click", (event) => {
    shown = rows.length;
    event.target.parentNode.remove();
    show();
  });
  section.querySelectorAll("th").forEach((header, column, headers) => {
    header.addEventListener("click", () => {
      const sign = header.ariaSort === "ascending" ? -1 : 1;
      headers.forEach((other) => (other.ariaSort = null));
      header.ariaSort = sign > 0 ? "ascending" : "descending";
      rows.sort((first, second) => {
        const [a, b] = [first.cells[column], second.cells[column]];
        if (a.dataset.order && b.dataset.order) return sign * (a.dataset.order - b.dataset.order || 0);
        return !a.dataset.order - !b.dataset.order || sign * a.textContent.localeCompare(b.textContent);
      });
      show();
    });
  });
}
