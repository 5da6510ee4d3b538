// Asks for the page again, which the server holds back until something changes, and applies the difference.

export const home = new URL("..", import.meta.url);
const PAUSE = 150; // ms between updates
const RETRY = 2000;
// A browser has six connections for all tabs, so a hidden one holds none open. It only keeps its title current.
const HIDDEN = 15000;
const STOPPED = "Interlock has stopped, so this is out of date. Start it again, and open the address that it prints.";
const RESTARTED = "Interlock has been started again. Open the new address that it printed.";

// Nodes that stay keep their focus, selection, scroll position and whether they are folded.
function morph(node, wanted) {
  if (node.nodeType !== Node.ELEMENT_NODE) {
    if (node.nodeValue !== wanted.nodeValue) node.nodeValue = wanted.nodeValue;
    return;
  }
  if (node.hasAttribute("data-kept")) return;
  for (const name of new Set([...node.getAttributeNames(), ...wanted.getAttributeNames()])) {
    const value = wanted.getAttribute(name);
    if (name === "open" || value === node.getAttribute(name)) continue;
    if (value === null) node.removeAttribute(name);
    else node.setAttribute(name, value);
  }
  const ids = new Set([...wanted.children].map((child) => child.id));
  for (const child of [...node.children]) if (child.id && !ids.has(child.id)) child.remove();
  const known = new Map([...node.children].map((child) => [child.id, child]));
  let next = node.firstChild;
  for (const child of [...wanted.childNodes]) {
    const match = child.id ? known.get(child.id) : next?.nodeName === child.nodeName && !next.id && next;
    // Moving a node would cost it its scroll position, so what is in its way goes.
    while (match && next !== match && !next.id) [next] = [next.nextSibling, next.remove()];
    if (match && match === next) next = next.nextSibling;
    else node.insertBefore(match || child, next);
    if (match) morph(match, child);
  }
  while (next) [next] = [next.nextSibling, next.remove()];
}

function show(html) {
  const page = new DOMParser().parseFromString(html, "text/html");
  const focused = document.activeElement;
  document.title = page.title;
  for (const id of ["nav", "main", "actions"]) morph(document.getElementById(id), page.getElementById(id));
  if (focused !== document.activeElement && focused.isConnected) focused.focus({ preventScroll: true });
}

function pause(ms, signal) {
  return new Promise((done) => {
    setTimeout(done, ms);
    signal.addEventListener("abort", done);
  });
}

export async function follow(updated) {
  const [main, offline] = ["main", "offline"].map((id) => document.getElementById(id));
  // What the diff on the screen was read from. It outlasts an error page.
  const read = new URLSearchParams(main.dataset.query);
  let asking = new AbortController();
  document.addEventListener("visibilitychange", () => asking.abort());
  while (main.dataset.version) {
    const { signal } = (asking = new AbortController());
    const query = new URLSearchParams([...new URLSearchParams(location.search), ...read]);
    query.set("after", document.hidden ? 0 : main.dataset.version);
    let problem = "";
    try {
      const response = await fetch(`?${query}`, { signal });
      const [text, isPage] = [await response.text(), response.headers.get("content-type").startsWith("text/html")];
      const hasReview = Boolean(document.getElementById("review"));
      if (!isPage) problem = RESTARTED;
      // The diff and any unsent comment stay through an error. A page that began as an error has to get its diff.
      else if (hasReview && response.headers.has("x-problem")) {
        problem = decodeURIComponent(response.headers.get("x-problem"));
      } else {
        show(text);
        if (!hasReview && document.getElementById("review")) return location.reload();
        updated();
      }
    } catch {
      if (signal.aborted) continue;
      problem = STOPPED;
    }
    if (offline.textContent !== problem) Object.assign(offline, { hidden: !problem, textContent: problem });
    await pause(document.hidden ? HIDDEN : problem ? RETRY : PAUSE, signal);
  }
}
