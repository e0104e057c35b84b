// What both games' pages share: the agent's thread, the messages, the address and the keys.
// Words reach the page only as `textContent`, so none can become markup.

const byId = (id) => document.getElementById(id);
const about = JSON.parse(byId("about").textContent);
const wait = (seconds) => new Promise((done) => setTimeout(done, 1000 * seconds));
const grouped = (number) => number.toLocaleString("en");

function add(parent, tag, className = "", text = "") {
  return parent.appendChild(Object.assign(document.createElement(tag), { className, textContent: text }));
}

document.body.classList.remove("no-script");
document.title = `${document.title} with ${about.name}`;
byId("name").textContent = about.name;
byId("steps").textContent = `${grouped(about.steps)} moves`;
byId("sight").hidden = byId("sight-note").hidden = !about.sees_pixels;

// ---- Messages

// A screen reader speaks whatever changes in the status, so equal words are left alone, unless `again` is set.
function say(headline, detail, again = false) {
  if (byId("headline").textContent !== headline) byId("headline").textContent = headline;
  const repeated = byId("detail").textContent === detail;
  if (!repeated) byId("detail").textContent = detail;
  else if (again) byId("detail").textContent = `${detail}\u00a0`;
}

const fail = (why) => say("The agent cannot run here", `Open this file in a newer browser. ${why ?? ""}`);

function showPixels(pixels) {
  if (!pixels) return;
  const canvas = byId("pixels");
  const image = new ImageData(canvas.width, canvas.height);
  pixels.forEach((gray, i) => image.data.set([gray, gray, gray, 255], 4 * i));
  canvas.getContext("2d").putImageData(image, 0, 0);
}

// ---- The agent

const worker = new Worker(URL.createObjectURL(new Blob([byId("worker").textContent], { type: "text/javascript" })));
worker.onerror = (event) => fail(event.message);
worker.postMessage({ tree: byId("tree").textContent, numbers: byId("numbers").textContent });
byId("numbers").remove(); // the worker has its own copy

function askAgent(question) {
  const { port1, port2 } = new MessageChannel();
  worker.postMessage(question, [port2]);
  return new Promise((resolve, reject) => {
    port1.onmessage = ({ data }) => {
      port1.close();
      if (data.error) reject(data.error);
      else resolve(data);
    };
  });
}

// All that the page shows. Every change replaces it whole, so that an answer about an earlier one can be dropped.
let game = null;
let catchingUp = false;

// Calls `think` on one game at a time, always the newest, so that quick clicks pile up no work.
async function catchUp(think) {
  if (catchingUp) return;
  catchingUp = true;
  for (let seen; seen !== game; ) {
    seen = game;
    await think(seen).catch(fail);
  }
  catchingUp = false;
}

// ---- The address

// Reads `?key=value&…` and `#key=value&…`, in any case. `spellings` maps each known way to write a key to that key.
// A part with no key is for `mainKey`. Returns the values by key, and a sentence for each part that is not understood.
function readAddress(spellings, mainKey) {
  const values = {};
  const faults = [];
  for (const text of [location.search, location.hash]) {
    for (const [written, value] of new URLSearchParams(text.replace(/^[#?]+/, ""))) {
      const key = written.trim().toLowerCase();
      if (Object.hasOwn(spellings, key)) values[spellings[key]] = value.trim().toLowerCase();
      else if (!value && /^\d/.test(key)) values[mainKey] = key;
      // Mail and chat programs add keys of their own after the question mark.
      else if (key && !/^(utm_|[a-z]+clid$)/.test(key)) faults.push(`The address has an unknown part: ${quoted(written)}.`);
    }
  }
  return { values, faults };
}

const quoted = (text) => `“${text.length > 12 ? `${text.slice(0, 12)}…` : text}”`;

// The setting that the address gives for `key`, or undefined. `choices` maps each way to write it to the setting.
function choiceIn({ values, faults }, key, choices) {
  if (!values[key]) return undefined;
  if (Object.hasOwn(choices, values[key])) return choices[values[key]];
  faults.push(`The address has an unknown ${key}: ${quoted(values[key])}.`);
}

const asChoices = (words) => Object.fromEntries(words.map((word) => [word, word]));

let addressRetry;
function writeAddress(values) {
  clearTimeout(addressRetry);
  const parts = Object.entries(values).filter(([, value]) => value !== undefined);
  const address = new URL(location.href);
  address.search = "";
  address.hash = parts.map(([key, value]) => `${key}=${value}`).join("&");
  if (address.href === location.href) return;
  try {
    history.replaceState(null, "", address);
  } catch {
    // Safari refuses many changes in a row, where Chromium ignores them. And a notebook may give its page no address.
  }
  if (address.href !== location.href) addressRetry = setTimeout(writeAddress, 1000, values);
}

// ---- The buttons and the keys

// Each button of the row calls the action of its name, once for a double click. `detail` counts quick clicks.
function listenToButtons(actions) {
  for (const button of byId("actions").querySelectorAll("button")) {
    button.onclick = (event) => event.detail === 2 || actions[button.id]();
  }
}

// Calls `onKey(key, event)`, which returns true if it has used the key.
//
// A click leaves the focus on a setting or a button, but the visitor does not mean the next arrow or Enter for it.
// So a control outside the board keeps those keys only if the visitor came to it with Tab. A text box keeps all keys.
function listenToKeys(onKey) {
  let cameByTab = true;
  addEventListener("pointerdown", () => (cameByTab = false), true);
  addEventListener("keydown", (event) => {
    if (event.key === "Tab") cameByTab = true;
    if (event.ctrlKey || event.metaKey || event.altKey || ["Tab", "Shift"].includes(event.key)) return;
    if (event.target.matches("textarea")) return;
    const presses = event.key === "Enter" || event.key === " ";
    if (presses && event.repeat) return event.preventDefault(); // a held key presses a button once
    const onSetting = event.target.matches("input");
    const onButton = event.target.matches("button:not(#board *)");
    const isForControl = onSetting ? presses || event.key.startsWith("Arrow") : onButton && presses;
    if (isForControl && cameByTab) return;
    if (isForControl) event.target.blur();
    if (onKey(event.key.toLowerCase(), event) || isForControl) event.preventDefault();
  });
  addEventListener("submit", (event) => event.preventDefault());
}
