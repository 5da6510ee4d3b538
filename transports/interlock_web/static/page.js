// Buttons and comments. The server renders everything else, and live.js keeps it current.
import { follow, home } from "./live.js";

const $ = (selector, within = document) => within.querySelector(selector);
const copyOf = (id) => $(id).content.firstElementChild.cloneNode(true);

async function post(path, body) {
  const request = { method: "POST", body: JSON.stringify(body) };
  const response = await fetch(new URL(path, home), request).catch(() => {
    throw new Error("Interlock does not answer. Start `interlock ui` again, and open the address that it prints.");
  });
  const isJson = response.headers.get("content-type") === "application/json";
  const answer = isJson ? await response.json() : { text: await response.text() };
  if (!response.ok) throw new Error(answer.text);
  return answer;
}

// Actions

const SUCCESS_SHOWN = 20000; // ms
const dialog = $("#ask");
const approvals = new Set(); // that this page has started

// `details` is a promise of {text, refused}. Nobody can agree before they have seen it.
function ask(title, why, label, details) {
  const [text, yes] = [$("pre", dialog), $("[value=yes]", dialog)];
  const asking = (dialog.asking = {});
  $("h2", dialog).textContent = title;
  $("p", dialog).textContent = why;
  Object.assign(text, { hidden: !details, textContent: "Finding out what would happen…" });
  Object.assign(yes, { hidden: !label, disabled: Boolean(details), textContent: label });
  details
    ?.catch((error) => ({ text: error.message, refused: true }))
    .then((answer) => {
      if (dialog.asking === asking) [text.textContent, yes.disabled] = [answer.text, answer.refused];
    });
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((done) => (dialog.onclose = () => done(dialog.returnValue === "yes")));
}

async function act(button) {
  const { verb, ask: question, why, preview } = button.dataset;
  const [given, label] = [JSON.parse(button.dataset.arguments), button.textContent];
  if (button.ariaDisabled) return;
  const details = preview === undefined ? null : post(`preview/${verb}`, given);
  if (question && !(await ask(question, why, label, details))) return;
  try {
    const { id } = await post(`actions/${verb}`, given);
    if (verb === "approve") approvals.add(id);
    showWhatChanged();
  } catch (error) {
    ask(`${label} did not start`, error.message);
  }
}

function showWhatChanged() {
  for (const id of approvals) {
    if ($(`#action-${id}[data-code=edited-since]`) && approvals.delete(id)) location.assign($("#since").href);
  }
}

function dismiss(button) {
  post(`dismiss/${button.dataset.dismiss}`, {}).catch(() => button.closest("section").remove());
}

// A success goes once it has been on the screen for a while. A refusal stays until it is dismissed.
function dismissSuccesses() {
  for (const button of document.querySelectorAll(".action.done [data-dismiss]")) {
    if (!document.hidden) button.timer ??= setTimeout(() => {
      button.timer = null;
      if (button.isConnected && !document.hidden && !$("#actions:is(:hover, :focus-within)")) dismiss(button);
    }, SUCCESS_SHOWN);
  }
}

// Comments

const commentButton = copyOf("#comment-button");

function openComment(after, line) {
  if (after.nextElementSibling?.matches("form")) return $("textarea", after.nextElementSibling).focus();
  const form = copyOf("#comment-form");
  const [field, name] = [$("textarea", form), JSON.parse($("#bar").dataset.agent)];
  const place = line && {
    path: JSON.parse(line.closest(".code").dataset.path),
    line: Number(line.dataset.new ?? line.dataset.old),
    removed: !line.dataset.new,
    quote: line.firstElementChild.textContent.slice(0, 2000),
  };
  $("span", form).textContent = place ? `Comment to ${name} on line ${place.line}` : `Comment to ${name}`;
  const close = () => {
    form.remove();
    focus(line ?? $("button", after));
  };
  $("[data-cancel]", form).onclick = close;
  form.onkeydown = (event) => {
    if (event.key === "Escape" && !field.value) close();
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) form.requestSubmit();
  };
  form.onsubmit = async (event) => {
    event.preventDefault();
    if (field.readOnly) return;
    field.readOnly = true;
    try {
      const { text } = await post("comment", { name, text: field.value, ...place });
      const sent = copyOf("#comment-sent");
      [sent.children[0].textContent, sent.children[1].textContent] = [field.value, `Sent. ${text}`];
      form.before(sent);
      close();
    } catch (error) {
      [$(".problem", form).textContent, field.readOnly] = [error.message, false];
    }
  };
  after.after(form);
  field.focus();
}

function focus(element) {
  if (element.matches(".line")) element.tabIndex = -1;
  element.focus();
}

const LINES = ".code[data-path] .line:is([data-old], [data-new])";

// A file is one stop for Tab. Within it, the arrow keys move from line to line.
function onKey(event) {
  if (!event.target.matches(`.code[data-path], ${LINES}`) || event.ctrlKey || event.metaKey || event.altKey) return;
  const lines = [...event.target.closest(".code").querySelectorAll(LINES)].filter((each) => !each.closest(".unchanged:not([open])"));
  const at = lines.indexOf(event.target);
  const to = { ArrowDown: at + 1, j: at + 1, ArrowUp: at - 1, k: at - 1, Home: 0, End: lines.length - 1 }[event.key];
  if (event.key === "Enter" && at >= 0) openComment(lines[at], lines[at]);
  else if (lines[to]) focus(lines[to]);
  else return;
  event.preventDefault();
}

function onClick({ target }) {
  const [button, line] = [target.closest("button"), target.closest(LINES)];
  if (line && (target === line || button) && getSelection().isCollapsed) openComment(line, line);
  else if (!button) return;
  else if (button.closest("dialog")) dialog.close(button.value);
  else if (button.dataset.verb) act(button);
  else if (button.dataset.dismiss) dismiss(button);
  else if ("comment" in button.dataset) openComment(button.parentElement);
}

// Files

// Only each line's code is replaced, so that comments and the focus stay.
async function colour(code) {
  const response = await fetch(code.dataset.colours).catch(() => null);
  if (!response?.ok) return;
  const coloured = Object.assign(document.createElement("template"), { innerHTML: await response.text() });
  const lines = coloured.content.querySelectorAll(".line");
  code.querySelectorAll(".line").forEach((line, at) => line.firstChild.replaceWith(lines[at].firstChild));
}

const nearby = new IntersectionObserver(
  (entries) => {
    for (const { target } of entries.filter((each) => each.isIntersecting)) {
      nearby.unobserve(target);
      colour(target);
    }
  },
  { rootMargin: "200% 0px" },
);
const colourOnceInView = (within) => within.querySelectorAll("[data-colours]").forEach((code) => nearby.observe(code));

async function unfold({ target: file }) {
  const address = file.dataset.load;
  if (!(address && file.open)) return;
  delete file.dataset.load;
  const response = await fetch(address).catch(() => null);
  if (response?.ok) {
    file.lastElementChild.innerHTML = await response.text();
    return colourOnceInView(file);
  }
  $(".aside", file).textContent = "This file is no longer at hand. Load the page again.";
  file.dataset.load = address;
}

colourOnceInView(document);
document.addEventListener("click", onClick);
document.addEventListener("keydown", onKey);
document.addEventListener("toggle", unfold, true);
document.addEventListener("pointerover", ({ target }) => {
  const line = target.closest(LINES);
  if (line && commentButton.parentElement !== line) line.append(commentButton);
});
addEventListener("beforeunload", (event) => {
  if ([...document.querySelectorAll("textarea")].some((field) => field.value.trim())) event.preventDefault();
});

dismissSuccesses();
follow(() => {
  dismissSuccesses();
  showWhatChanged();
  // A page that has no diff has no place to lose.
  const link = $("[data-follow]");
  if (link && !$("textarea") && !dialog.open) location.replace(link.href);
});
