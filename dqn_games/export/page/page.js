// The game in progress: what the visitor does, what the agent is asked, and the address that holds it all.

const THINKING_SECONDS = 1.5; // a slow device searches less, not for longer
const about = JSON.parse(byId("about").textContent);
const HINT_BUDGET = Math.max(...Object.values(about.levels).map(([, budget]) => budget));
const view = new View(about);
const form = byId("settings");
const worker = new Worker(URL.createObjectURL(new Blob([byId("worker").textContent], { type: "text/javascript" })));
worker.postMessage({ tree: byId("tree").textContent, numbers: byId("numbers").textContent });
worker.onerror = (event) => fail(event.message);

// Replaced whole by every change, so that an answer about an earlier one can be told and dropped.
let game = { position: null, hinting: false, fault: "" };
let catchingUp = false;

const seat = () => Number(form.elements.seat.value);
const yourTurn = ({ over, mover }) => !over && mover === seat();
const earlier = (position, plies) => Position.after(about.configuration, position.moves.slice(0, -plies));
const ownLastMove = (position) => (position.mover === seat() ? 2 : 1); // how many plies ago
const fail = (why) => view.say("The agent cannot run here", `Open this file in a newer browser. ${why ?? ""}`);

function ask(position, budget = 0, seconds = THINKING_SECONDS) {
  const { port1, port2 } = new MessageChannel();
  worker.postMessage({ moves: position.moves, budget, seconds }, [port2]);
  return new Promise((resolve, reject) => {
    port1.onmessage = ({ data }) => (data.error ? reject(data.error) : resolve(data));
  });
}

function change(position, more = {}) {
  game = { position, ...more };
  view.board(position, seat());
  view.say(headline(position), game.fault || (game.hinting ? "Looking for a good move…" : news(position)));
  byId("undo").setAttribute("aria-disabled", position.moves.length < ownLastMove(position));
  byId("hint").setAttribute("aria-disabled", !yourTurn(position));
  document.body.dataset.bars = form.elements.bars.value;
  if (!catchingUp) catchUp();
  try {
    history.replaceState(null, "", `#moves=${position.text}&seat=${seat()}&level=${form.elements.level.value}`);
  } catch {
    // A page inside another, such as a notebook, may have no address of its own.
  }
}

// One question at a time, always about the newest game, so that quick clicks pile up no work.
async function catchUp() {
  catchingUp = true;
  for (let seen; seen !== game; ) {
    seen = game;
    await (seen.position.over || yourTurn(seen.position) ? showThoughts(seen) : reply(seen)).catch(fail);
  }
  catchingUp = false;
}

async function reply(seen) {
  const { position, fault } = seen;
  const [epsilon, budget] = about.levels[form.elements.level.value];
  const { best } = await ask(position, budget);
  const anyColumn = position.legal[Math.floor(Math.random() * position.legal.length)];
  if (seen === game) change(position.play(Math.random() < epsilon ? anyColumn : best), { fault });
}

async function showThoughts(seen) {
  const { position, hinting } = seen;
  const agentsLast = position.mover === seat() ? 1 : 2;
  const wantsAgents = position.over || (form.elements.bars.value === "agent" && !hinting);
  const back = wantsAgents && position.moves.length >= agentsLast;
  const shown = back ? earlier(position, agentsLast) : position;
  const answer = await ask(shown, hinting ? HINT_BUDGET : 0);
  if (seen !== game) return;
  const caption = back ? "How the agent rated its choices last turn" : "How the agent rates your choices";
  view.thoughts(caption, shown, answer, back ? position.moves.at(-agentsLast) : answer.best);
  if (hinting) {
    view.board(position, seat(), answer.best);
    view.say(headline(position), advice(answer));
  }
}

function headline({ over, winner, mover }) {
  if (over) return winner === seat() ? "You win!" : winner ? "The agent wins" : "A draw";
  return mover === seat() ? "Your move" : "Thinking…";
}

function news({ moves, mover }) {
  if (!moves.length) return mover === seat() ? "Choose a column." : "The agent begins.";
  return `${mover === seat() ? "The agent" : "You"} played column ${moves.at(-1) + 1}.`;
}

function advice({ best, proof, plies }) {
  const column = `column ${best + 1}`;
  if (proof === 1) return `Play ${column}: it wins ${plies === 1 ? "at once" : `within ${(plies + 1) / 2} moves`}.`;
  if (proof === -1) return `Every move can be beaten, but try ${column}.`;
  return proof === 0 ? `Play ${column}: it holds a draw.` : `Try ${column}.`;
}

const actions = {
  play(column) {
    if (yourTurn(game.position) && game.position.legal.includes(column)) change(game.position.play(column));
  },
  undo() {
    const plies = ownLastMove(game.position);
    if (game.position.moves.length >= plies) change(earlier(game.position, plies));
  },
  hint() {
    if (yourTurn(game.position) && !game.hinting) change(game.position, { hinting: true });
  },
  restart: () => change(new Position(about.configuration)),
};

function readAddress() {
  const address = new URLSearchParams(location.hash.slice(1));
  const { position, fault } = Position.read(about.configuration, address.get("moves") ?? "");
  form.elements.seat.value = ["1", "2"].includes(address.get("seat")) ? address.get("seat") : position.mover;
  form.elements.level.value = Object.hasOwn(about.levels, address.get("level")) ? address.get("level") : about.level;
  change(position, { fault });
}

function onKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  if (step && !form.contains(event.target)) {
    const [at, count] = [view.columns.indexOf(document.activeElement), view.columns.length];
    view.columns[at < 0 ? count >> 1 : (at + step + count) % count].focus();
    event.preventDefault();
  } else if (!event.repeat) {
    if (/^[1-9]$/.test(event.key)) actions.play(Number(event.key) - 1);
    actions[{ h: "hint", u: "undo", n: "restart" }[event.key.toLowerCase()]]?.();
  }
}

view.columns.forEach((button, column) => (button.onclick = () => actions.play(column)));
for (const id of ["undo", "hint", "restart"]) byId(id).onclick = actions[id];
form.onchange = () => change(game.position);
addEventListener("keydown", onKey);
addEventListener("hashchange", readAddress);
readAddress();
