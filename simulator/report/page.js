for (const section of document.querySelectorAll("section.table")) {
  const body = section.querySelector("tbody");
  let shown = body.rows.length;
  // Rows past the first few wait in an inert template, so that a long table costs nothing to open.
  const rows = [...body.rows, ...(section.querySelector("template")?.content.children ?? [])];
  const show = () => body.replaceChildren(...rows.slice(0, shown));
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
