"use strict";
// Shows the screens that Python works out. The offline page holds them all, each with the `next` for every
// answer; the served page holds the first, and asks its server for the rest.
// Names reach the page only as textContent.
const IMPOSSIBLE = -1;
const NOTHING_FOUND = "";
const PAUSE_MS = 350; // a new question takes no answer this soon, since nobody can have read it
const byId = (id) => document.getElementById(id);
const { questions, screens, model } = JSON.parse(byId("content").textContent);
const storageKey = `pgfs ${location.pathname} ${byId("content").dataset.key}`;

// A step has its answer, how that reads, and the screen that it led to.
let { steps, decided } = restore() ?? { steps: [], decided: false };
let waiting = false;
let pause = null;

function restore() {
  try {
    return JSON.parse(sessionStorage.getItem(storageKey));
  } catch {
    return null; // a notebook's frame has no storage
  }
}

function keep() {
  try {
    if (steps.length || decided) sessionStorage.setItem(storageKey, JSON.stringify({ steps, decided }));
    else sessionStorage.removeItem(storageKey);
  } catch {
    // The case goes on, but would not outlive a reload.
  }
}

const screenAfter = (count) => (count ? steps[count - 1].screen : screens[0]);
const current = () => screenAfter(steps.length);
const asked = () => (decided ? undefined : questions[current().ask]);

function fromTree(slot) {
  const position = current().next.at(slot);
  if (position === IMPOSSIBLE) throw new Error("The model rules this out, given the earlier answers.");
  return screens[position];
}

async function fromServer(answer) {
  const response = await fetch("screen", {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify({ model, answers: [...steps.map((step) => step.answer), answer] }),
    signal: AbortSignal.timeout(120_000),
  }).catch(() => null);
  const reply = await response?.json().catch(() => null);
  if (response?.ok && reply) return reply;
  throw new Error(reply?.detail?.[0]?.msg ?? "The server did not answer. Nothing is lost: try again.");
}

// `slot` is a state's position; nothing found and a skip count from the end.
async function take(value, slot, shown, caution = "") {
  const answer = [asked().feature, value];
  waiting = true;
  enable();
  try {
    const screen = model ? await fromServer(answer) : fromTree(slot);
    steps.push({ answer, shown, caution, screen });
    waiting = false;
    advance();
  } catch (error) {
    waiting = false;
    enable();
    say("problem", error.message);
  }
}

function takeNumber() {
  const { ranges, unit, usual } = asked();
  const typed = byId("number").value.trim().replace("\u2212", "-");
  if (/^[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?$/.test(typed)) {
    return say("problem", `${typed} can be read in two ways. Leave out the comma, or use a point for decimals.`);
  }
  const number = /^[-+]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?$/i.test(typed) ? Number(typed.replace(",", ".")) : NaN;
  if (!Number.isFinite(number)) return say("problem", "Type a number, or skip the question.");
  const slot = ranges.findIndex(([least, most]) => least <= number && number <= most);
  if (slot < 0) return say("problem", `${number} is outside the values that the model allows.`);
  const shown = `${number} ${unit}`.trim();
  const isUnusual = usual && (number < usual[0] || number > usual[1]);
  const caution = isUnusual ? `${shown} is outside the usual range, ${usual.join(" to ")}. Check it.` : "";
  take(number, slot, shown, caution);
}

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function say(id, text) {
  Object.assign(byId(id), { textContent: text, hidden: !text });
}

// The second click of a double click lands on whatever has come to lie under the pointer.
const once = (action) => (event) => event.detail > 1 || action();

function buttons({ choices, canBeEmpty }) {
  const button = (value, slot, label) => {
    const made = element("button", { onclick: once(() => take(value, slot, label)) }, label);
    if (current().next?.at(slot) === IMPOSSIBLE) made.title = "The model rules this out, given the earlier answers.";
    return made;
  };
  const named = choices.map(([state, label], slot) => button(state, slot, label));
  return canBeEmpty ? [...named, button(NOTHING_FOUND, -2, "Looked, and found nothing")] : named;
}

function bar([label, chance]) {
  const meter = element("meter", { max: 100, value: parseFloat(chance.replace(/^[<>]/, "")), ariaLabel: label });
  return element("div", {}, element("span", {}, label), meter, element("span", { className: "number" }, chance));
}

function row({ answer, shown, caution }, position) {
  const { ask, price } = screenAfter(position);
  return element(
    "tr",
    {},
    element("td", {}, questions[ask].text),
    element("td", {}, caution ? `${shown} (unusual)` : shown),
    element("td", { className: "number" }, answer[1] === null ? "" : price),
  );
}

function enable() {
  for (const button of document.querySelectorAll("#enter, #choices button, #controls button")) {
    button.disabled = waiting || pause !== null || Boolean(button.title);
  }
  byId("back").disabled = byId("restart").disabled = waiting || !(steps.length || decided);
}

function show() {
  const screen = current();
  const question = asked();
  const reason = decided ? "Decided early, on the answers so far." : screen.reason;
  const ending = [`Bill: ${screen.bill}`, screen.note, reason].filter(Boolean).join("\n");
  const last = steps.at(-1);
  say("heading", question ? question.text : screen.decision);
  say("detail", question ? `Price: ${screen.price}` : ending);
  say("spent", question ? screen.spent : screen.bill);
  say("caution", last?.caution && `${questions[screenAfter(steps.length - 1).ask].text}: ${last.caution}`);
  say("problem", "");
  say("hint", question && `Type ${question.hint}.`);
  say("unit", question?.unit);
  byId("number").value = "";
  byId("number").inputMode = question?.usual?.[0] >= 0 ? "decimal" : "text"; // a keypad may have no minus
  byId("entry").hidden = !question?.ranges.length;
  byId("choices").replaceChildren(...(question ? buttons(question) : []));
  byId("belief").replaceChildren(...screen.belief.map(bar));
  byId("trail").replaceChildren(...steps.map(row));
  byId("skip").hidden = byId("decide").hidden = !question;
  byId("print").hidden = Boolean(question);
  byId("standing").hidden = !screen.belief.length;
  byId("history").hidden = !steps.length;
  enable();
  byId(byId("entry").hidden ? "heading" : "number").focus({ preventScroll: true });
  scrollTo(0, 0);
}

function advance() {
  clearTimeout(pause);
  pause = setTimeout(() => {
    pause = null;
    enable();
  }, PAUSE_MS);
  keep();
  show();
}

byId("entry").onsubmit = (event) => {
  event.preventDefault();
  takeNumber();
};
byId("enter").onclick = (event) => event.detail <= 1;
byId("skip").onclick = once(() => take(null, -1, "skipped"));
byId("print").onclick = once(() => print());
byId("decide").onclick = once(() => {
  decided = true;
  advance();
});
byId("back").onclick = () => {
  if (!decided) steps.pop();
  decided = false;
  advance();
};
byId("restart").onclick = () => {
  [steps, decided] = [[], false];
  advance();
};
addEventListener("beforeprint", () => say("printed", `Printed ${new Date().toLocaleString()}.`));
show();
