const plain = (text) => text.toLowerCase().replaceAll("−", "-").trim();
const RELATIONS = { "=": (a, b) => a === b, "<": (a, b) => a < b, ">": (a, b) => a > b, "<=": (a, b) => a <= b, ">=": (a, b) => a >= b };

// A word matches the start of a label's word; a number matches a whole level.
const hasWord = (label, word) =>
  label.split(/[\s(),]+/).some((part) => (isNaN(word) ? part.startsWith(word) : part !== "" && +part === +word));

// The tests of a row's labels that some text asks for, such as "welch n = 100".
function testsOf(text, headers) {
  const names = headers.map((header) => plain(header.dataset.name));
  const headings = headers.map((header) => plain(header.textContent));
  headings.forEach((heading, column) => (text = text.replace(heading + " =", names[column] + " =")));
  return text.replace(/\s*([<>=]+)\s*/g, "$1").split(/[\s,]+/).filter(Boolean).map((term) => {
    const [, name, sign, wanted] = term.match(/^(.+?)([<>]=?|=)=?(.*)$/) ?? [];
    if (!name) return (labels) => labels.some((label) => hasWord(label, term));
    const column = names.includes(name) ? names.indexOf(name) : headings.findIndex((heading) => hasWord(heading, name));
    // Without a column of its own, the name may be an option within a label, as in "ridge (strength = 10)".
    const levelOf = (labels) => labels[column] ?? labels.join(",").split(`${name} = `)[1]?.split(/[,)]/)[0] ?? "";
    const holds = (level) => (isNaN(wanted) ? hasWord(level, wanted) : level !== "" && RELATIONS[sign](+level, +wanted));
    return (labels) => wanted === "" || holds(levelOf(labels));
  });
}

for (const section of document.querySelectorAll("section.table")) {
  const table = section.querySelector("table");
  const body = section.querySelector("tbody");
  let shown = body.rows.length;
  // Rows past the first few wait in an inert template, so that a long table costs nothing to open.
  const rows = [...body.rows, ...(section.querySelector("template")?.content.children ?? [])];
  const keys = [...section.querySelectorAll("th.key")];
  for (const column of table.dataset.spare.split(" ").filter(Boolean)) {
    for (const row of [...table.tHead.rows, ...rows]) row.cells[column].classList.add("spare");
  }
  // The first labels stay in view while the results scroll, as long as they leave room for these.
  const pin = () => {
    let left = 0;
    keys.forEach((header, column) => {
      const [width, start] = [header.getBoundingClientRect().width, left];
      left += width;
      for (const row of table.rows) {
        const isPinned = row.cells[column].classList.toggle("pinned", left < 0.6 * table.parentNode.clientWidth);
        row.cells[column].style.left = isPinned ? `${start}px` : "";
      }
    });
  };
  table.parentNode.addEventListener("scroll", () => table.parentNode.scrollLeft && pin());
  const filter = section.querySelector("input");
  const show = (count = shown) => {
    const tests = testsOf(plain(filter.value), keys);
    const labelsOf = (row) => keys.map((_, column) => plain(row.cells[column].textContent));
    const matching = rows.filter((row) => tests.every((test) => test(labelsOf(row))));
    body.replaceChildren(...matching.slice(0, count));
    const counts = `${matching.length.toLocaleString("en")} of ${rows.length.toLocaleString("en")} rows`;
    section.querySelector(".filtered").textContent = tests.length ? `Filtered by “${filter.value.trim()}”: ${counts} match.` : "";
    if (table.parentNode.scrollLeft) pin();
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
    copy.querySelectorAll(".spare").forEach((cell) => cell.classList.remove("spare"));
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
    header.addEventListener("keydown", (event) => event.key === "Enter" && header.click());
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
