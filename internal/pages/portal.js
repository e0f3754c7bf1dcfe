// The server does the searching, so the page works the same without this script.
const form = document.getElementById("search");
const byID = (id, page = document) => page.getElementById(id);
let shown = form?.q.value;
let pending;

// show reports whether the list is now that of the text in the box.
async function show() {
  const query = form.q.value;
  pending?.abort();
  if (query === shown) return true;
  pending = new AbortController();
  try {
    const reply = await fetch(form.action + "?q=" + encodeURIComponent(query), {
      headers: { Accept: "text/html" },
      signal: pending.signal,
    });
    const page = new DOMParser().parseFromString(await reply.text(), "text/html");
    if (!reply.ok) throw new Error(reply.statusText);
    byID("count").textContent = byID("count", page).textContent;
    byID("apps").replaceWith(byID("apps", page));
    shown = query;
    // Back loads this page anew, so the search must be in its URL.
    history.replaceState(null, "", location.pathname + (query && "?q=" + encodeURIComponent(query)));
    return true;
  } catch (error) {
    if (error.name !== "AbortError") form.submit(); // the session may have ended
    return false;
  }
}

form?.addEventListener("input", show);
// A browser does not submit on the Enter that confirms an input method's text.
form?.addEventListener("submit", async (event) => {
  event.preventDefault();
  if (await show()) document.querySelector(".ranked li:first-child a")?.click();
});
