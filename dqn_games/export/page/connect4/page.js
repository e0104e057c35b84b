// The game of Connect Four in progress: what the visitor does, what the agent is asked, and the address.
//
// `game` holds:
//   position, seat   the board, and the visitor's disc
//   reply            if the agent made the last move: its `answer`, and the level if the move was random (`randomAt`)
//   note             words to say in place of the usual news
//   faults           what was wrong with the address, which stays as it was typed until the visitor acts
//   stopped          the address had a bad move, and it is the turn of the agent, which waits
//   hinting          the visitor has asked for a hint

const THINKING_SECONDS = 1.5; // a slow device searches less, not for longer
const HINT_SECONDS = 0.4;
const PACE_SECONDS = 0.5; // the agent never answers sooner, so the second half of a double tap finds no turn to take
const HINT_BUDGET = Math.max(...Object.values(about.levels).map(([, budget]) => budget));

const view = new View(about);
const settings = byId("settings").elements;
const shelved = []; // the games that a new one has replaced, which Undo brings back
let swaps = []; // the position and the seat before each swap of sides in this game, which Undo also brings back

const yourTurn = ({ position, seat }) => !position.over && position.mover === seat;
const pliesSince = (position, seat) => (position.mover === seat ? 2 : 1); // back to the last move of `seat`
const hasMoved = (position, seat) => position.moves.length >= pliesSince(position, seat);
const ask = (position, budget = 0, seconds = THINKING_SECONDS) => askAgent({ moves: position.moves, budget, seconds });

function change(next) {
  game = next;
  const { position, seat, faults, stopped, note } = game;
  const bars = settings.bars.value;
  settings.seat.value = seat;
  document.body.dataset.bars = bars;
  document.body.dataset.turn = position.over ? "over" : yourTurn(game) ? "you" : stopped ? "nobody" : "agent";
  byId("meaning").textContent = levelMeaning(about.levels[settings.level.value]);
  byId("resume").hidden = !stopped;
  byId("hint").hidden = Boolean(stopped);
  byId("hint").setAttribute("aria-disabled", !yourTurn(game));
  byId("undo").setAttribute("aria-disabled", !hasMoved(position, seat) && !swaps.length && !shelved.length);
  view.board(position, seat);
  view.thoughts("");
  say(headline(game), faults || note || news(game));
  if (!faults) {
    writeAddress({ moves: position.text, seat, level: settings.level.value, bars: bars === "agent" ? undefined : bars });
  }
  catchUp(think);
}

async function think(seen) {
  if (seen.hinting) return showHint(seen);
  if (seen.position.over || seen.stopped || yourTurn(seen)) return showBars(seen);
  return makeReply(seen);
}

async function makeReply(seen) {
  const { position, seat, faults, note } = seen;
  const level = settings.level.value;
  const [epsilon, budget] = about.levels[level];
  const [answer] = await Promise.all([ask(position, budget), wait(PACE_SECONDS)]);
  if (seen !== game) return;
  const anyColumn = position.legal[Math.floor(Math.random() * position.legal.length)];
  const column = Math.random() < epsilon ? anyColumn : answer.best;
  const reply = { answer, randomAt: column === answer.best ? null : level };
  const next = { position: position.play(column), seat, faults, reply };
  change({ ...next, note: note && `${note} ${news(next)}` });
}

// The bars are always about the side that the setting names: its coming move if that is yours, else its last one.
async function showBars(seen) {
  const { position, seat, reply } = seen;
  const side = settings.bars.value === "you" ? seat : 3 - seat;
  const whose = side === seat ? "Your chances" : "The agent's chances";
  if (side === seat && yourTurn(seen)) {
    const answer = await ask(position);
    if (seen === game) view.thoughts(`${whose} in each column`, position, answer);
  } else if (hasMoved(position, side)) {
    const before = position.earlier(pliesSince(position, side));
    const answer = side !== seat && reply ? reply.answer : await ask(before);
    if (seen !== game) return;
    view.thoughts(`${whose} at ${side === seat ? "your" : "its"} last move`, before, answer);
    if (answer === reply?.answer && !seen.faults) say(headline(seen), (seen.note || news(seen)) + doubt(answer));
  } else {
    const { pixels } = await ask(position);
    if (seen !== game) return;
    view.thoughts(`${whose} will show here`);
    showPixels(pixels);
  }
}

async function showHint(seen) {
  const { position, seat } = seen;
  const answer = await ask(position, HINT_BUDGET, HINT_SECONDS);
  if (seen !== game) return;
  view.board(position, seat, answer.best);
  view.thoughts("Hint: your chances, looking ahead", position, answer);
  say(headline(seen), advice(answer));
}

// A message that changes nothing.
const tell = (words) => say(headline(game), words, true);

// Puts the present game aside, if the visitor would miss it. Returns whether it did.
function shelve() {
  if (game === null) return false;
  const { position, seat } = game;
  const worthKeeping = position.over || hasMoved(position, seat) || swaps.length > 0;
  if (worthKeeping) shelved.push({ position, seat, swaps });
  swaps = [];
  return worthKeeping;
}

function startGame(seat) {
  const note = shelve() ? "This is a new game. Undo brings the last one back." : "";
  change({ position: new Position(about.configuration), seat, note });
}

function swapSides(seat) {
  const { position } = game;
  const begun = position.moves.length > 0;
  if (begun) swaps.push({ position, seat: game.seat });
  change({ position, seat, note: begun ? "You have swapped sides." : "" });
}

const actions = {
  play(column) {
    const { position, seat, stopped } = game;
    if (position.over) tell(`${news(game)} Choose New game or Undo.`);
    else if (!yourTurn(game)) return stopped && tell("It is the agent's turn. Choose Play on.");
    else if (column >= about.configuration.columns) tell(`There is no column ${column + 1}.`);
    else if (!position.legal.includes(column)) tell(`Column ${column + 1} is full. Choose another.`);
    else change({ position: position.play(column), seat });
  },
  undo() {
    const { position, seat } = game;
    const plies = pliesSince(position, seat);
    const swappedLast = swaps.length > 0 && position.moves.length - plies < swaps.at(-1).position.moves.length;
    if (swappedLast) {
      change({ ...swaps.pop(), note: "Undo swapped the sides back." });
    } else if (hasMoved(position, seat)) {
      change({ position: position.earlier(plies), seat, note: takenBack(position.moves.slice(-plies)) });
    } else if (shelved.length) {
      const last = shelved.pop();
      swaps = last.swaps;
      change({ position: last.position, seat: last.seat, note: "Undo brought the last game back." });
    } else {
      tell("There is no move of yours to undo.");
    }
  },
  hint() {
    const { position, seat, reply, hinting } = game;
    if (yourTurn(game) && !hinting) change({ position, seat, reply, hinting: true, note: "Looking for a good move…" });
  },
  restart: () => startGame(game.seat),
  resume: () => change({ position: game.position, seat: game.seat }),
};

function onSetting({ target }) {
  const { position, seat, reply, stopped } = game;
  if (target.name !== "seat") change({ position, seat, reply, stopped });
  else if (position.over) startGame(Number(target.value)); // a result stands, so this is a rematch
  else swapSides(Number(target.value));
}

function openAddress() {
  const address = readAddress({ ...asChoices(["moves", "seat", "level", "bars"]), move: "moves", side: "seat" }, "moves");
  const { position, fault } = Position.read(about.configuration, address.values.moves ?? "");
  const seat = choiceIn(address, "seat", { 1: 1, 2: 2, first: 1, second: 2 }) ?? position.mover;
  settings.level.value = choiceIn(address, "level", asChoices(Object.keys(about.levels))) ?? about.level;
  settings.bars.value = choiceIn(address, "bars", asChoices(["agent", "you", "off"])) ?? "agent";
  const faults = [fault, ...address.faults].filter(Boolean).slice(0, 3).join(" ");
  shelve();
  change({ position, seat, faults, stopped: Boolean(fault) && !position.over && position.mover !== seat });
}

function onKey(key, event) {
  const cursor = view.columns.indexOf(document.activeElement);
  const count = view.columns.length;
  const step = { arrowleft: -1, arrowright: 1 }[key];
  const action = { h: "hint", u: "undo", n: "restart" }[key];
  if (step) {
    view.columns[cursor < 0 ? count >> 1 : (cursor + step + count) % count].focus();
    return true;
  }
  if (event.repeat) return false;
  if (/^[1-9]$/.test(key)) {
    view.columns[key - 1]?.focus({ preventScroll: true }); // so that a later Enter is not for some button
    actions.play(key - 1);
  } else if (action) {
    actions[action]();
  }
  return false;
}

view.columns.forEach((button, column) => {
  button.onclick = (event) => event.detail > 1 || actions.play(column); // `detail` counts the clicks of a double click
});
byId("settings").onchange = onSetting;
listenToButtons(actions);
listenToKeys(onKey);
addEventListener("hashchange", openAddress);
openAddress();
