const form = document.getElementById("form");
const functionForm = document.getElementById("function-form");
const results = document.getElementById("results");
const errorLine = document.getElementById("error");
const statusLine = document.getElementById("status");
const latexSource = document.getElementById("latex");
let pendingRequest;

async function updateResults() {
  pendingRequest?.abort();
  pendingRequest = new AbortController();
  const { signal } = pendingRequest;
  const query = `?${new URLSearchParams(new FormData(form))}`;
  // Until the response arrives, the results are for other inputs, and must not be copied.
  results.inert = true;
  latexSource.value = statusLine.textContent = "";
  const html = await fetch(query, { signal })
    .then((response) => response.text())
    .catch(() => "");
  if (signal.aborted) return;
  const page = new DOMParser().parseFromString(html, "text/html");
  results.replaceChildren(...(page.getElementById("results")?.childNodes ?? []));
  results.inert = false;
  errorLine.textContent = page.getElementById("error")?.textContent ?? "The server did not answer.";
  latexSource.value = page.getElementById("latex")?.value ?? "";
  history.replaceState(null, "", query);
}

async function copyText(text, description) {
  if (!text) return;
  try {
    await navigator.clipboard.writeText(text);
    statusLine.textContent = `Copied ${description}`;
  } catch {
    const code = Object.assign(document.createElement("code"), { textContent: text });
    statusLine.replaceChildren("The browser refused. Copy the selected text: ", code);
    getSelection().selectAllChildren(code);
  }
  statusLine.scrollIntoView({ block: "nearest" });
}

document.body.classList.add("scripted");
functionForm.addEventListener("change", () => functionForm.submit());
// After Back, the browser would show the function that was chosen last beside this one's inputs.
addEventListener("pageshow", () => functionForm.reset());
document.addEventListener("input", ({ target }) => target.form === form && updateResults());
form.addEventListener("submit", (event) => {
  event.preventDefault();
  updateResults();
});
results.addEventListener("click", ({ target }) => copyText(target.dataset.latex, target.dataset.latex));
document.getElementById("copy").addEventListener("click", () => copyText(latexSource.value, "the table."));
