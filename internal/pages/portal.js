const filter = document.getElementById("filter");
if (filter) {
  const apps = [...document.querySelectorAll(".apps li")];
  filter.hidden = false;
  filter.addEventListener("input", () => {
    const wanted = filter.value.trim().toLowerCase();
    for (const app of apps) app.hidden = !app.querySelector(".about").textContent.toLowerCase().includes(wanted);
    document.getElementById("nothing").hidden = apps.some((app) => !app.hidden);
  });
  filter.addEventListener("keydown", (event) => {
    if (event.key === "Enter") apps.find((app) => !app.hidden)?.querySelector("a").click();
  });
}
