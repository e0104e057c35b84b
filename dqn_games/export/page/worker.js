// The agent, on a thread of its own. The first message brings it; each later one asks about a position.

onmessage = ({ data: { tree, numbers } }) => {
  const ready = unpack(tree, numbers).then(agentOf);
  onmessage = ({ data: question, ports: [port] }) =>
    ready
      .then((answer) => port.postMessage(answer(question)))
      .catch((error) => port.postMessage({ error: String(error) }));
};

function agentOf({ configuration, steps, weights, sight, constants }) {
  const shape = [configuration.rows, configuration.columns];
  const [network, see] = [compile(steps, weights, shape), sight && compile(sight, {}, shape)];
  const qValues = (position) => network(position.cells);

  return ({ moves, budget = 0, seconds = Infinity }) => {
    const deadline = performance.now() + 1000 * seconds;
    const position = Position.after(configuration, moves);
    const q = [...qValues(position)];
    const answer = { q, best: greatest(position.legal, (column) => q[column]), pixels: see && see(position.cells) };
    if (!budget) return answer;
    const { chosen, edges, spent } = search(position, qValues, budget, deadline, constants);
    const visits = edges.map((edge) => edge.visits - 1);
    return { ...answer, best: chosen.column, proof: chosen.proof, plies: chosen.plies, visits, spent };
  };
}
