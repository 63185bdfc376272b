const table = document.getElementById("kernels");
const headings = [...table.tHead.rows[0].cells];
headings.forEach((heading, column) => {
  heading.querySelector("button")?.addEventListener("click", () => {
    const sign = heading.getAttribute("aria-sort") === "descending" ? 1 : -1;
    headings.forEach((other) => other.removeAttribute("aria-sort"));
    heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
    const order = (a, b) =>
      "value" in a.dataset
        ? a.dataset.value - b.dataset.value
        : a.textContent.localeCompare(b.textContent, undefined, { numeric: true });
    const rows = [...table.tBodies[0].rows];
    rows.sort((a, b) => sign * order(a.cells[column], b.cells[column]));
    rows.forEach((row) => table.tBodies[0].append(row));
  });
});
document.querySelectorAll("a[href^='#']").forEach((link) => {
  link.addEventListener("click", () => (document.querySelector(link.hash).open = true));
});
