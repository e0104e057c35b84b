// The agent, on a thread of its own. The first message brings it; each later one asks about a position.
// Each game has its own `agentOf`, which returns a function from a question to its answer.

onmessage = ({ data: { tree, numbers } }) => {
  const ready = unpack(tree, numbers).then(agentOf);
  onmessage = ({ data: question, ports: [port] }) =>
    ready
      .then((answer) => port.postMessage(answer(question)))
      .catch((error) => port.postMessage({ error: String(error) }));
};
