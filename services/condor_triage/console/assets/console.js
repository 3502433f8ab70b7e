// Signs in from a link, keeps the parts marked data-live current, and applies forms as they change.
const REFRESH_MS = 5000;
const CURRENT_FOR_MS = 4 * REFRESH_MS;
const PREVIEW_AFTER_MS = 300;
let refreshedAt = Date.now();

function signInFromLink() {
  const form = document.querySelector("#sign-in");
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  if (!form || !token) return;
  history.replaceState(null, "", location.pathname);
  form.elements.token.value = token;
  form.submit();
}

// Changes only what differs, so that the focus, a selection and scroll positions stay.
function update(node, fresh) {
  if (node.isEqualNode(fresh)) return;
  if (node.nodeType !== Node.ELEMENT_NODE) return void (node.nodeValue = fresh.nodeValue);
  for (const { name } of [...node.attributes]) if (!fresh.hasAttribute(name)) node.removeAttribute(name);
  for (const { name, value } of fresh.attributes) if (node.getAttribute(name) !== value) node.setAttribute(name, value);
  const identity = (child) => `${child.nodeName} ${child.dataset?.key ?? child.getAttribute?.("class") ?? ""}`;
  const unused = [...node.childNodes];
  let previous = null;
  for (const wanted of [...fresh.childNodes]) {
    // White space pairs up only in place, or it would skip the elements before it.
    const index = unused.findIndex((it, at) => identity(it) === identity(wanted) && (it.dataset || at === 0));
    const child = index < 0 ? wanted : unused[index];
    unused.splice(0, index + 1).forEach((passed) => passed === child || passed.remove());
    if (index >= 0) update(child, wanted);
    else node.insertBefore(wanted, previous ? previous.nextSibling : node.firstChild);
    previous = child;
  }
  unused.forEach((child) => child.remove());
}

// Returns the function that puts them into this page.
async function fetchParts(url, parts) {
  const response = await fetch(url, { signal: AbortSignal.timeout(2 * REFRESH_MS) });
  if (!response.ok) throw new Error(response.statusText);
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  return () => document.querySelectorAll(parts).forEach((part) => update(part, page.getElementById(part.id)));
}

function setCurrent(isCurrent) {
  document.body.classList.toggle("stale", !isCurrent);
  document.querySelector("#offline").hidden = isCurrent;
}

async function refresh() {
  if (document.hidden) return;
  if (Date.now() - refreshedAt > CURRENT_FOR_MS) document.body.classList.add("stale"); // it was hidden, or asleep
  const address = location.href;
  try {
    const apply = await fetchParts(address, "[data-live]");
    if (address !== location.href) return; // the filters have changed meanwhile
    apply();
    refreshedAt = Date.now();
    setCurrent(true);
  } catch {
    setCurrent(false);
  }
}

const queryOf = (form) => `?${new URLSearchParams([...new FormData(form)].filter(([, value]) => value))}`;

function followFilters(form) {
  const filter = () => {
    if (queryOf(form) !== (location.search || "?")) history.pushState(null, "", queryOf(form));
    refresh();
  };
  const followAddress = () => {
    const wanted = new URLSearchParams(location.search);
    for (const field of form.querySelectorAll("[name]")) field.value = wanted.get(field.name) ?? "";
    refresh();
  };
  form.addEventListener("change", filter);
  form.addEventListener("submit", (event) => (event.preventDefault(), filter()));
  addEventListener("popstate", followAddress);
  addEventListener("pageshow", (event) => event.persisted && followAddress());
}

function previewSilence(form) {
  let timer;
  form.addEventListener("input", () => {
    clearTimeout(timer);
    timer = setTimeout(async () => {
      const query = queryOf(form);
      const apply = await fetchParts(query, "#preview").catch(() => null);
      if (query === queryOf(form)) apply?.();
    }, PREVIEW_AFTER_MS);
  });
}

signInFromLink();
addEventListener("hashchange", signInFromLink);
document.querySelectorAll("#filters").forEach(followFilters);
document.querySelectorAll("#new-silence").forEach(previewSilence);
if (document.querySelectorAll("[data-live]").length > 1) { // the first is the notices, which every page has
  setInterval(refresh, REFRESH_MS);
  document.addEventListener("visibilitychange", refresh);
}
