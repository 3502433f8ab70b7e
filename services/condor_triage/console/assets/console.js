// Signs in from a link, applies filters as they change, and keeps the parts marked data-live current.
const REFRESH_MS = 5000;
const liveParts = (page) => [...page.querySelectorAll("[data-live]")];
let served = liveParts(document).map((part) => part.innerHTML);

function signInFromLink() {
  const form = document.querySelector("#sign-in");
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  if (!form || !token) return;
  history.replaceState(null, "", location.pathname);
  form.elements.token.value = token;
  form.submit();
}

async function refresh() {
  const offline = document.querySelector("#offline");
  try {
    const response = await fetch(location.href, { signal: AbortSignal.timeout(2 * REFRESH_MS) });
    if (!response.ok) throw new Error(response.statusText);
    const fresh = liveParts(new DOMParser().parseFromString(await response.text(), "text/html"));
    liveParts(document).forEach((part, index) => {
      const beingRead = !getSelection().isCollapsed && getSelection().containsNode(part, true);
      if (beingRead || fresh[index].innerHTML === served[index]) return;
      served[index] = fresh[index].innerHTML;
      part.replaceChildren(...fresh[index].childNodes);
    });
    offline.hidden = true;
  } catch {
    offline.hidden = false;
  }
}

signInFromLink();
addEventListener("hashchange", signInFromLink);
document.querySelectorAll("#filters select").forEach((menu) => menu.addEventListener("change", () => menu.form.submit()));
if (served.length > 1) { // the first is the notices, which every page has
  setInterval(() => document.hidden || refresh(), REFRESH_MS);
  document.addEventListener("visibilitychange", () => document.hidden || refresh());
}
