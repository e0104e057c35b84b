// What Connect Four's page says. `seat` is the visitor's disc.

function headline({ position: { over, winner, mover }, seat, stopped }) {
  if (over) return winner === seat ? "You win!" : winner ? "The agent wins" : "A draw";
  if (stopped) return "The agent is waiting";
  return mover === seat ? "Your move" : "Thinking…";
}

// The last move, and how it ended the game if it did.
function news({ position, seat, reply }) {
  const { moves, mover, over, winner } = position;
  if (!moves.length) return mover === seat ? "Choose a column." : "The agent begins.";
  const who = mover === seat ? "The agent" : "You";
  const random = reply?.randomAt ? ` at random, as it sometimes does at ${capitalised(reply.randomAt)}` : "";
  const ending = winner ? ` ${winningLine(position)}` : over ? " The board is full." : "";
  return `${who} played column ${moves.at(-1) + 1}${random}.${ending}`;
}

// Rows count from the bottom. Of several lines, it names the one that is found first.
function winningLine({ lines: [line], configuration: { rows, columns } }) {
  const places = line.map((cell) => ({ column: (cell % columns) + 1, row: rows - Math.floor(cell / columns) }));
  places.sort((a, b) => a.column - b.column || a.row - b.row);
  const [from, to] = [places[0], places.at(-1)];
  if (from.column === to.column) return `The winning line is up column ${from.column}, rows ${from.row} to ${to.row}.`;
  if (from.row === to.row) return `The winning line is along row ${from.row}, columns ${from.column} to ${to.column}.`;
  return `The winning line is diagonal, from column ${from.column}, row ${from.row} to column ${to.column}, row ${to.row}.`;
}

// `columns` are the visitor's last move, and then any reply.
function takenBack([yours, agents]) {
  const reply = agents === undefined ? "" : `, and the agent's in column ${agents + 1}`;
  return `Undo took back your disc in column ${yours + 1}${reply}.`;
}

function advice(answer) {
  const { best, proof, plies } = answer;
  const column = `column ${best + 1}`;
  if (proof === 1) return `Play ${column}: it wins ${plies === 1 ? "at once" : `within ${(plies + 1) / 2} moves`}.`;
  if (proof === -1) return `Every move can be beaten, but try ${column}.`;
  return `${proof === 0 ? `Play ${column}: it holds a draw.` : `Try ${column}.`}${doubt(answer)}`;
}

// A search prefers a move that it has looked at closely to one that only seems a little better.
function doubt({ values, best }) {
  return values.some((value) => value > values[best] + 0.005) ? " The higher bars are less sure." : "";
}

function levelMeaning([epsilon, budget]) {
  if (epsilon) return `${Math.round(100 * epsilon)}% random moves`;
  return budget ? "no random moves, looks ahead" : "no random moves";
}
