// Fails unless a running daemon gives the project graph.
const assert = require("node:assert");
const { daemonClient } = require("nx/src/daemon/client/client");

async function main() {
  assert(await daemonClient.isServerAvailable());
  const { projectGraph } = await daemonClient.getProjectGraphAndSourceMaps();
  assert(projectGraph.nodes.demo.data.targets.build);
  console.log("the daemon answers");
  process.exit();
}

main();
