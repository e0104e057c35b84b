// Answers the page's questions about Connect Four, inside the worker.

function agentOf({ configuration, steps, quick_steps, weights, sight, constants }) {
  const shape = [configuration.rows, configuration.columns];
  const network = compile(steps, weights, shape);
  const see = sight && compile(sight, {}, shape);
  const quickNetwork = compile(quick_steps, weights, shape); // does not average over the mirror image

  // `q` is the network's own. `values` are what `best` was chosen by, and `proofs` those that are certain.
  return ({ moves, budget = 0, seconds = Infinity }) => {
    const deadline = performance.now() + 1000 * seconds;
    const position = Position.after(configuration, moves);
    const q = [...network(position.cells)];
    const pixels = see && see(position.cells);
    if (!budget) return { q, pixels, values: q, proofs: [], best: greatest(position.legal, (column) => q[column]) };
    const qValues = (reached) => (reached === position ? q : quickNetwork(reached.cells));
    const { chosen, edges, spent } = search(position, qValues, budget, deadline, constants);
    const [values, proofs] = [[], []];
    for (const edge of edges) [values[edge.column], proofs[edge.column]] = [edge.value, edge.proof];
    const visits = edges.map((edge) => edge.visits - 1);
    return { q, pixels, values, proofs, best: chosen.column, proof: chosen.proof, plies: chosen.plies, visits, spent };
  };
}
