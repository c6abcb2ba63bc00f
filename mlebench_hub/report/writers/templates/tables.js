// Searching and sorting. The page is complete without this script, which adds its own controls.
const collator = new Intl.Collator("en", { numeric: true });

function numberIn(text) {
  const share = /^(\d+)\/(\d+)$/.exec(text);
  if (share) return share[1] / share[2];
  return /^[-+]?[\d.,]+(e[-+]?\d+)?(?=$|[\s%])/.test(text) ? parseFloat(text.replaceAll(",", "")) : NaN;
}

function sortBy(table, header) {
  const column = header.cellIndex;
  const keyed = [...table.tBodies[0].rows].map(row => {
    const text = row.cells[column].dataset.sort ?? row.cells[column].textContent.trim();
    return { row, text, number: numberIn(text) };
  });
  const hasNumbers = keyed.some(key => !isNaN(key.number));
  const before = header.getAttribute("aria-sort");
  const sign = (before ? before === "ascending" : hasNumbers) ? -1 : 1;
  // In either direction, cells without a number come last.
  keyed.sort((a, b) =>
    isNaN(a.number) - isNaN(b.number) ||
    sign * (isNaN(a.number) ? collator.compare(a.text, b.text) : a.number - b.number));
  for (const other of header.parentNode.cells) other.removeAttribute("aria-sort");
  header.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
  for (const { row } of keyed) table.tBodies[0].append(row);
}

function addSearch(table) {
  const box = Object.assign(document.createElement("div"), { className: "search" });
  const input = Object.assign(document.createElement("input"), { type: "search", placeholder: "Search" });
  const count = document.createElement("output");
  input.setAttribute("aria-label", `Search in ${table.closest("section").querySelector("h2").textContent}`);
  input.addEventListener("input", () => {
    const words = input.value.toLowerCase().split(/\s+/).filter(Boolean);
    const rows = [...table.tBodies[0].rows];
    for (const row of rows) {
      const text = [...row.cells].map(cell => cell.textContent).join(" ").toLowerCase();
      row.hidden = !words.every(word => text.includes(word));
    }
    count.value = `${rows.filter(row => !row.hidden).length} of ${rows.length} rows`;
  });
  count.value = `${table.tBodies[0].rows.length} rows`;
  box.append(input, count);
  table.parentNode.before(box);
}

for (const table of document.querySelectorAll(".table table")) {
  if (table.tBodies[0].rows.length < 2) continue;
  for (const header of table.tHead.rows[0].cells) {
    const button = Object.assign(document.createElement("button"), { type: "button" });
    button.append(...header.childNodes);
    header.append(button);
    header.addEventListener("click", () => sortBy(table, header));
  }
  if (table.closest(".detail")) addSearch(table);
}

addEventListener("beforeprint", () => {
  const closed = document.querySelectorAll("details:not([open])");
  for (const one of closed) one.open = true;
  addEventListener("afterprint", () => closed.forEach(one => { one.open = false; }), { once: true });
});
