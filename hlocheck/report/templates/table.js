const body = document.querySelector("tbody");
if (body) {
  const [filter, verdict, count] = ["filter", "verdict", "count"].map((id) => document.getElementById(id));
  const rows = [...body.rows];

  function showMatches() {
    const words = filter.value.toLowerCase().split(/\s+/);
    for (const row of rows) {
      const text = row.textContent.toLowerCase();
      row.hidden = !words.every((word) => text.includes(word)) || ![row.dataset.verdict, ""].includes(verdict.value);
      document.getElementById(row.dataset.entry).hidden = row.hidden;
    }
    count.value = `${rows.filter((row) => !row.hidden).length} of ${rows.length}`;
  }

  const headings = [...document.querySelectorAll("th")];
  const collator = new Intl.Collator("en", { numeric: true });
  headings.forEach((heading, column) => {
    heading.addEventListener("click", () => {
      const sign = heading.ariaSort === "ascending" ? -1 : 1;
      const key = (row) => row.cells[column].dataset.key ?? row.cells[column].textContent;
      headings.forEach((each) => (each.ariaSort = null));
      heading.ariaSort = sign > 0 ? "ascending" : "descending";
      body.append(...rows.sort((a, b) => sign * collator.compare(key(a), key(b))));
    });
  });
  filter.addEventListener("input", showMatches);
  verdict.addEventListener("input", showMatches);
  showMatches();
}
