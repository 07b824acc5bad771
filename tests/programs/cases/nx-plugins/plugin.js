// Gives the project `demo` its target `build`, which records where this plugin was loaded.
// nx loads a plugin in its own process if it cannot reach a worker.
const place = global.NX_PLUGIN_WORKER ? "a worker" : "the main process";
const targets = { build: { command: `echo planned in ${place} > demo/output` } };

exports.createNodes = [
  "demo/project.json",
  (files) => files.map((file) => [file, { projects: { demo: { targets } } }]),
];
