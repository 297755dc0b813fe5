"use strict";
// Sorts and filters the table of best settings. Without scripts, the table still shows every row.
const table = document.getElementById("best-table"), filter = document.querySelector(".filter");
const rows = [...table.tBodies[0].rows], headings = [...table.tHead.rows[0].cells];
const texts = rows.map(row => [...row.cells].map(cell => cell.textContent).join(" ").toLowerCase());
const collator = new Intl.Collator("en", {numeric: true});
const input = filter.querySelector("input");

function show() {
  const words = input.value.toLowerCase().split(/\s+/);
  rows.forEach((row, place) => row.hidden = !words.every(word => texts[place].includes(word)));
  const count = rows.filter(row => !row.hidden).length;
  filter.querySelector("output").value = `${count} of ${rows.length} rows.`;
}

function sortBy(column) {
  const heading = headings[column], sign = heading.getAttribute("aria-sort") == "ascending" ? -1 : 1;
  headings.forEach(each => each.removeAttribute("aria-sort"));
  heading.setAttribute("aria-sort", sign == 1 ? "ascending" : "descending");
  const compare = (a, b) => {
    const [x, y] = [a.dataset.value, b.dataset.value];
    if (x && y) return sign * (x - y);
    // A cell without a number comes last either way.
    return x ? -1 : y ? 1 : sign * collator.compare(a.textContent, b.textContent);
  };
  table.tBodies[0].replaceChildren(...[...rows].sort((a, b) => compare(a.cells[column], b.cells[column])));
}

headings.forEach((heading, column) => {
  const button = document.createElement("button");
  button.append(...heading.childNodes);
  button.addEventListener("click", () => sortBy(column));
  heading.append(button);
});
input.addEventListener("input", show);
filter.hidden = false;
show();
