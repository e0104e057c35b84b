// The game of 2048 in progress: the visitor plays it, watches the agent play it, or gets advice on one played elsewhere.
//
// A moment is one step of a game. It is never changed, and it holds:
//   board, score   the tiles, and the points so far
//   phase          "move"; or for advice also "setup", and "spawn" while the page waits to hear of the new tile
//   earlier        the moment that Undo goes back to, which may be in the game before
//   move, sources  the slide that led here, if one did; `newest` is the cell of the new tile
//   chosen, wrong  in a setup: the cell to fill next, if any; and by cell, what was typed there if that is no tile
//
// `game` holds the present `moment`, and what lasts only until the next change:
//   note     words to say in place of the usual news
//   faults   what was wrong with the address, which stays as it was typed until the visitor acts
//   hinting  the visitor has asked for a hint
//   stepping the agent is to make one move
//   typed    what has been typed into the chosen cell so far

const SPEEDS = [0.5, 1, 2, 4, 8, 16, 64, 256, Infinity]; // moves a second
const SPEED_NAMES = SPEEDS.map((speed) => (speed === Infinity ? "max" : String(speed))); // for the address
const SEARCH_SECONDS = 0.1;
const FRAME_SECONDS = 1 / 8; // each board shown goes into the address, and browsers limit how often that may change
const SWIPE_PIXELS = 20;

const rules = new Rules(about.side);
const view = new View(about);
const settings = byId("settings").elements;
const modes = byId("modes").elements.mode;

let mode = "play";
let otherMoment = null; // advice has a game of its own; whichever is not shown waits here
let paused = false;
let advised; // the move that the page now advises, if any

const newGame = (earlier) => ({ board: rules.start(Math.random), score: 0, phase: "move", earlier });
const newSetup = (earlier, board = rules.empty(), score = 0) => ({ board, score, phase: "setup", earlier, chosen: 0 });
const legalMoves = ({ board, phase }) => (phase === "move" ? rules.legal(board) : []);
const isOver = (moment) => moment.phase === "move" && !legalMoves(moment).length;
const speed = () => SPEEDS[settings.speed.value];
const running = () => mode === "watch" && !paused && !isOver(game.moment);
const ownBudget = () => (settings.search.value === "on" ? about.budget : 0);
const ask = (board, budget = ownBudget(), seconds = SEARCH_SECONDS) => askAgent({ board, budget, seconds });

// The moment after a move. For advice, the new tile is for the visitor to tell.
function after(moment, move) {
  const { board, points, sources } = rules.slide(moment.board, move);
  const slid = { board, score: moment.score + points, phase: "spawn", earlier: moment, move, sources };
  if (mode === "advice") return slid;
  const spawned = rules.spawn(board, Math.random(), Math.random());
  return { ...slid, board: spawned.board, newest: spawned.cell, phase: "move" };
}

// ---- Showing the game

function change(next) {
  const stepped = next.moment.earlier === game?.moment;
  game = next;
  advised = undefined;
  const { moment, faults, note } = game;
  const { score, phase } = moment;
  modes.value = mode;
  document.body.dataset.phase = phase;
  document.body.dataset.turn = isOver(moment) ? "over" : "you";
  byId("rule").textContent = mode === "advice" ? "For a game in another app" : `Score: ${grouped(score)}`;
  showControls();
  view.board(moment);
  if (stepped && !(running() && speed() > 8)) view.animate(moment);
  view.pointTo(undefined);
  if (!running()) view.thoughts(legalMoves(moment)); // while the agent plays on, empty bars would only flicker
  say(headline(moment), faults || note || news(moment));
  if (!faults) saveInAddress();
  catchUp(think);
}

function showControls() {
  const { moment, hinting } = game;
  const settingUp = moment.phase === "setup";
  const advising = mode === "advice" && !settingUp;
  const shown = {
    thoughts: !settingUp,
    palette: settingUp,
    follow: advising && !isOver(moment),
    edit: advising,
    done: settingUp,
    clear: settingUp,
    paste: settingUp,
    pause: mode === "watch",
    step: mode === "watch",
    pace: mode === "watch",
    hint: mode === "play",
    restart: mode !== "advice" || isOver(moment),
  };
  for (const [id, isShown] of Object.entries(shown)) byId(id).hidden = !isShown;
  for (const id of ["follow", "hint", "pause", "step"]) byId(id).setAttribute("aria-disabled", !legalMoves(moment).length);
  byId("undo").setAttribute("aria-disabled", !moment.earlier);
  byId("follow").textContent = moment.phase === "spawn" ? "Tap the tile" : "I moved…";
  byId("pause").textContent = paused ? "Go on" : "Pause";
  byId("speed").textContent = speed() === Infinity ? "as fast as it can" : `${speed()} moves a second`;
  settings.speed.setAttribute("aria-valuetext", byId("speed").textContent);
  byId("bars").classList.toggle("plain", settings.bars.value === "off" && !hinting);
}

function headline(moment) {
  if (moment.phase === "setup") return "Copy your board here";
  if (moment.phase === "spawn") return "Where is the new tile?";
  if (isOver(moment)) return "Game over";
  if (mode === "watch") return paused ? "Paused" : "The agent is playing";
  if (mode === "advice") return advised === undefined ? "Thinking…" : `Move ${MOVES[advised]}`;
  return "Your move";
}

function news(moment) {
  const { board, score, phase, move, newest } = moment;
  if (phase === "setup") return wrongTile(moment, game.typed) || howToSetUp();
  if (phase === "spawn") return "A 2 or a 4 has appeared in your game. Tap that number, in the same cell here.";
  if (isOver(moment)) {
    const points = mode === "advice" ? "" : ` The score is ${grouped(score)}.`;
    return `No move is left.${points} The largest tile is ${grouped(tileOf(Math.max(...board)))}.`;
  }
  if (mode === "advice") return "Do that in your game. Then tap “I moved”, or the arrow that you used.";
  if (running()) return "Choose Play to take over."; // news of every move would swamp a screen reader
  if (move === undefined) return "Swipe or use the arrows. Equal tiles merge: try to make 2048.";
  return `Moved ${MOVES[move]}. A new ${tileOf(board[newest])} is in ${view.placeOf(newest)}.`;
}

function howToSetUp() {
  const hasMouse = !matchMedia("(pointer: coarse)").matches;
  if (hasMouse) return "Pick, type or paste the numbers. An empty cell is 0.";
  return "Tap a cell, then pick its number. Or paste a board below.";
}

// Names the first cell that holds no tile, unless it holds the beginning of one and the visitor is still typing.
function wrongTile({ wrong = [], chosen }, typed = "") {
  const cell = wrong.findIndex((word, n) => word && !(n === chosen && typed && beginsTile(typed)));
  return cell < 0 ? "" : `${quoted(wrong[cell])} in ${view.placeOf(cell)} is no tile. Please correct it.`;
}

const beginsTile = (digits) => [...Array(LARGEST + 1).keys()].some((k) => String(tileOf(k)).startsWith(digits));

// A message that changes nothing.
const tell = (words) => say(headline(game.moment), words, true);

// ---- Asking the agent

async function think(seen) {
  const { moment, hinting, stepping, faults, note } = seen;
  const legal = legalMoves(moment);
  if (!legal.length) return;
  const start = performance.now();
  const answer = await ask(moment.board);
  if (seen !== game) return;
  view.thoughts(legal, settings.bars.value === "on" || hinting ? answer : undefined);
  showPixels(answer.pixels);
  if (hinting || mode === "advice") {
    advised = answer.best;
    view.pointTo(advised);
    byId("follow").textContent = `I moved ${MOVES[advised]}`;
    say(headline(moment), hinting ? `Hint: move ${MOVES[advised]}.` : faults || note || news(moment));
  }
  if (stepping) change({ moment: after(moment, answer.best) });
  else if (running()) await playOn(seen, answer.best, start);
}

// Makes the agent's move when it is due. At a high speed, it makes all the moves of one frame, and draws only the last.
async function playOn(seen, best, start) {
  const elapsed = () => (performance.now() - start) / 1000;
  let moment = after(seen.moment, best);
  let moves = 1;
  while (moves / speed() < FRAME_SECONDS && elapsed() < FRAME_SECONDS && !isOver(moment)) {
    moment = after(moment, (await ask(moment.board)).best);
    moves++;
  }
  while (seen === game && elapsed() < moves / speed()) await wait(Math.min(0.05, moves / speed() - elapsed()));
  if (seen === game) change({ moment });
}

// ---- What the visitor does

const actions = {
  move(move) {
    const { moment } = game;
    if (moment.phase !== "move" || isOver(moment)) return tell(news(moment));
    if (!legalMoves(moment).includes(move)) return tell(`No tile can move ${MOVES[move]}.`);
    if (mode === "watch") mode = "play"; // a move takes the game over
    change({ moment: after(moment, move) });
  },
  undo() {
    const { earlier, move, phase } = game.moment;
    paused = true;
    if (!earlier) return tell("There is nothing to undo.");
    let note = "Undo brought the earlier board back.";
    if (move !== undefined) note = `Undo took back the move ${MOVES[move]}.`;
    else if (earlier.phase === "spawn" && phase === "move") note = "Undo took back the new tile. Tap the correct one.";
    change({ moment: earlier, note });
  },
  hint() {
    if (mode === "play" && !isOver(game.moment)) change({ moment: game.moment, hinting: true });
  },
  restart() {
    if (mode === "advice") return actions.clear();
    const { moment } = game;
    const untouched = moment.move === undefined && !moment.score && moment.earlier;
    paused = false;
    const note = "This is a new game. Undo brings the last one back.";
    change({ moment: newGame(untouched ? moment.earlier : moment), note });
  },
  pause() {
    paused = !paused;
    change({ moment: game.moment });
  },
  step() {
    paused = true;
    change({ moment: game.moment, stepping: true });
  },

  // The rest are for advice.
  follow() {
    if (advised !== undefined) actions.move(advised);
    else if (game.moment.phase === "spawn") tell("On the board, tap the 2 or the 4 in the cell of the new tile.");
  },
  spawn(cell, exponent) {
    const { board, score } = game.moment;
    change({ moment: { board: withTile(board, cell, exponent), score, phase: "move", earlier: game.moment, newest: cell } });
  },
  edit() {
    const { board, score } = game.moment;
    change({ moment: newSetup(game.moment, board, score) });
  },
  clear() {
    change({ moment: newSetup(game.moment), note: "The board is empty. Undo brings the last one back." });
  },
  choose(cell) {
    change({ moment: { ...game.moment, chosen: cell } });
  },
  // Puts a word into the chosen cell. All the keys of one word are one step for Undo.
  put(word, earlier = game.moment) {
    const { board, chosen, wrong = [] } = game.moment;
    if (chosen === undefined) return tell("That was the last cell. Choose Advise me, or a cell to change.");
    const exponent = exponentOf(word || "0");
    const cells = {
      board: withTile(board, chosen, Math.max(exponent, 0)),
      wrong: withTile(wrong, chosen, exponent < 0 ? word : ""),
    };
    change({ moment: { ...game.moment, ...cells, earlier }, typed: word });
  },
  // The last cell does not lead round to the first, where one number too many would replace a tile unnoticed.
  nextCell() {
    const { chosen } = game.moment;
    if (chosen !== undefined) actions.choose(chosen + 1 < cellCount ? chosen + 1 : undefined);
  },
  paste(text) {
    const { board, fault } = readBoard(text, about.side);
    if (fault) tell(`That is no board: ${fault}.`);
    else change({ moment: newSetup(game.moment, board), note: "Check the board, then choose Advise me." });
  },
  done() {
    const { board, score } = game.moment;
    const fault = wrongTile(game.moment);
    if (fault) tell(fault);
    else if (!board.some(Boolean)) tell("The board is empty. Tap a cell, then pick its number.");
    else change({ moment: { board, score, phase: "move", earlier: game.moment } });
  },
};

function switchMode(next) {
  let { moment } = game;
  if ((next === "advice") !== (mode === "advice")) {
    [moment, otherMoment] = [otherMoment ?? (next === "advice" ? newSetup() : newGame()), moment];
  }
  [mode, paused] = [next, false];
  change({ moment });
}

// ---- Keys, swipes and taps

const KEY_MOVES = { arrowup: 0, arrowright: 1, arrowdown: 2, arrowleft: 3, w: 0, d: 1, s: 2, a: 3 };
const cellCount = about.side ** 2;

function onKey(key, event) {
  const { phase } = game.moment;
  const move = KEY_MOVES[key];
  if (phase === "setup" && onSetupKey(key, move)) return true;
  if (phase === "spawn" && onSpawnKey(key, move)) return true;
  if (move !== undefined) {
    if (!event.repeat) actions.move(move);
    return true;
  }
  if (mode === "advice" && /^\d$/.test(key)) tell("To type tiles, first choose Edit board.");
  const ofMode = { play: { h: "hint" }, watch: { " ": "pause", ".": "step" }, advice: { enter: "follow", e: "edit" } };
  const action = { u: "undo", n: "restart", ...ofMode[mode] }[key];
  const pressesButton = ["enter", " "].includes(key) && event.target.matches(".offers button");
  if (!action || pressesButton) return false;
  if (!event.repeat || action === "undo" || action === "step") actions[action]();
  return true;
}

// The next cell in the direction of `move`. The edges lead round to the other side.
function beside(cell, move) {
  const step = [-about.side, 1, about.side, -1][move];
  return (cell + step + cellCount) % cellCount;
}

function onSetupKey(key, move) {
  const { moment, typed = "" } = game;
  const earlier = typed ? moment.earlier : moment;
  if (move !== undefined) actions.choose(moment.chosen === undefined ? 0 : beside(moment.chosen, move));
  else if (key === "enter") actions.done();
  else if (key === "backspace" || key === "delete") actions.put(typed.slice(0, -1), earlier);
  else if (key.length > 1 || key === "u" || key === "n") return false;
  else if (!SEPARATOR.test(key)) actions.put(typed + key, earlier);
  else if (typed) actions.nextCell(); // so a comma and a space together go on by one cell
  view.cells[game.moment.chosen]?.tile.focus({ preventScroll: true });
  return true;
}

// The arrows go from one empty cell to the next, and 2 or 4 puts that tile there.
function onSpawnKey(key, move) {
  const free = emptyCells(game.moment.board);
  let cell = view.cells.findIndex(({ offers }) => !offers.hidden && offers.contains(document.activeElement));
  if (key === "2" || key === "4") {
    if (cell < 0 && free.length > 1) tell("First choose the new tile's cell with the arrows.");
    else actions.spawn(cell < 0 ? free[0] : cell, exponentOf(key));
    return true;
  }
  if (move === undefined) return false;
  if (cell < 0) cell = free[0];
  else do cell = beside(cell, move); while (!free.includes(cell));
  view.cells[cell].offers.firstChild.focus();
  return true;
}

// A swipe is one move, made as soon as it is long enough.
let swipeStart = null;
let swiped = false; // a mouse's swipe ends in a click, which is no tap

function onPointerDown(event) {
  swipeStart = game.moment.phase === "move" ? event : null;
  swiped = false;
}

function onPointerMove({ clientX, clientY, buttons }) {
  if (!swipeStart || !buttons) return;
  const [right, down] = [clientX - swipeStart.clientX, clientY - swipeStart.clientY];
  if (Math.hypot(right, down) < SWIPE_PIXELS) return;
  swipeStart = null;
  swiped = true;
  const lengths = [-down, right, down, -right];
  actions.move(lengths.indexOf(Math.max(...lengths)));
}

// The green arrow and the offered tiles give way to each other, so the second half of a double click is no tap either.
const isTap = (event) => event.detail === 0 || (event.detail === 1 && !swiped); // a key's click has a detail of 0

function onTileClick(event, cell) {
  if (game.moment.phase === "setup") actions.choose(cell);
  else if (mode === "advice" && advised !== undefined && isTap(event)) {
    tell("First tap “I moved”, or an arrow. To fix a tile, choose Edit board.");
  }
}

byId("board").onpointerdown = onPointerDown;
view.arrow.onclick = (event) => isTap(event) && actions.follow();
addEventListener("pointermove", onPointerMove);
addEventListener("pointerup", () => (swipeStart = null));
view.bars.forEach(({ bar }, move) => (bar.onclick = () => actions.move(move)));
view.cells.forEach(({ tile, offers }, cell) => {
  tile.onclick = (event) => onTileClick(event, cell);
  offers.childNodes.forEach((button, n) => (button.onclick = (event) => isTap(event) && actions.spawn(cell, n + 1)));
});
view.palette.forEach((button, exponent) => {
  button.onclick = () => {
    actions.put(String(tileOf(exponent)));
    actions.nextCell();
  };
});

addEventListener("paste", (event) => {
  if (mode !== "advice") return;
  event.preventDefault();
  byId("paste").blur(); // which puts a phone's keyboard away
  actions.paste(event.clipboardData.getData("text"));
});
byId("paste").oninput = ({ target }) => actions.paste(target.value); // a phone's keyboard may paste as if by typing
byId("paste").onmousedown = (event) => event.detail !== 2; // half of a double click on the button that was here
byId("paste").onblur = ({ target }) => (target.value = "");

// ---- The address
//
// It holds the game that is shown, and the other one under the same keys with "other-" in front.

function saveInAddress() {
  writeAddress({
    mode,
    ...partsOf(game.moment, ""),
    speed: mode === "watch" ? SPEED_NAMES[settings.speed.value] : undefined,
    paused: mode === "watch" && paused ? "yes" : undefined,
    search: settings.search.value === "on" ? "on" : undefined,
    bars: settings.bars.value === "off" ? "off" : undefined,
    ...partsOf(otherMoment, "other-"),
  });
}

function partsOf(moment, prefix) {
  if (!moment?.board.some(Boolean)) return {};
  return {
    [`${prefix}board`]: moment.board.map(tileOf).join(","),
    [`${prefix}score`]: moment.score || undefined,
    [`${prefix}phase`]: moment.phase === "move" ? undefined : moment.phase,
  };
}

// The moment that `partsOf` wrote, or undefined if the address has no such board.
function momentIn(address, prefix, isAdvice, earlier) {
  const { values, faults } = address;
  const [tiles, points] = [values[`${prefix}board`], values[`${prefix}score`]];
  const phase = choiceIn(address, `${prefix}phase`, asChoices(["move", "setup", "spawn"]));
  const hasScore = /^\d{1,9}$/.test(points);
  if (points && !hasScore) faults.push(`The address has an unknown score: ${quoted(points)}.`);
  const { board, fault } = tiles ? readBoard(tiles, about.side) : {};
  if (fault) faults.unshift(`The ${prefix}board in the address was not used: ${fault}.`);
  if (!board?.some(Boolean)) return undefined;
  const score = hasScore ? Number(points) : 0;
  if (isAdvice && phase === "setup") return newSetup(earlier, board, score);
  return { board, score, phase: isAdvice && phase === "spawn" && board.includes(0) ? "spawn" : "move", earlier };
}

function openAddress() {
  const gameKeys = ["board", "score", "phase"].flatMap((key) => [key, `other-${key}`]);
  const address = readAddress(asChoices([...gameKeys, "mode", "speed", "paused", "search", "bars"]), "board");
  const switches = { on: "on", off: "off", yes: "on", no: "off" };
  const wasAdvice = mode === "advice";
  mode = choiceIn(address, "mode", asChoices(["play", "watch", "advice"])) ?? "play";
  settings.speed.value = SPEED_NAMES.indexOf(choiceIn(address, "speed", asChoices(SPEED_NAMES)) ?? "4");
  settings.search.value = choiceIn(address, "search", switches) ?? "off";
  settings.bars.value = choiceIn(address, "bars", switches) ?? "on";

  const isAdvice = mode === "advice";
  const [earlier, otherEarlier] = isAdvice === wasAdvice ? [game?.moment, otherMoment] : [otherMoment, game?.moment];
  const moment = momentIn(address, "", isAdvice, earlier) ?? (isAdvice ? newSetup(earlier) : newGame(earlier));
  otherMoment = momentIn(address, "other-", !isAdvice, otherEarlier) ?? otherEarlier;
  paused = choiceIn(address, "paused", switches) === "on" || address.faults.length > 0;
  change({ moment, faults: address.faults.slice(0, 3).join(" ") });
}

settings.speed.max = SPEEDS.length - 1;
byId("modes").onchange = () => switchMode(modes.value);
byId("settings").oninput = () => change({ moment: game.moment });
listenToButtons(actions);
listenToKeys(onKey);
addEventListener("hashchange", openAddress);
openAddress();
