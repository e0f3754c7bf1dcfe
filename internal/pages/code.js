const box = document.querySelector(".detail");
const code = location.hash.slice(1).replace(/%3D/g, "=").match(/^[\w=-]*/)[0];
const button = Object.assign(document.createElement("button"), { className: "action", textContent: "Copy" });
button.setAttribute("aria-live", "polite");

// The newer clipboard API is closed to an isolated page, and to any over plain HTTP.
button.addEventListener("click", () => {
  getSelection().selectAllChildren(box);
  button.textContent = document.execCommand("copy") ? "Copied" : "Now copy the selected text";
});

if (code) {
  box.textContent = code;
  box.classList.add("code");
  const actions = document.createElement("nav");
  actions.append(button);
  document.querySelector("footer").before(actions);
} else {
  box.textContent = "This address has no code. Run gateway login again.";
}
