// Preloaded into Expo, so that a file's access time says whether Expo needs it: a file that is
// only looked for gets read, and the reads of Metro's crawl, which visits every file, leave no mark.

const fs = require("node:fs");
const Module = require("node:module");

const CRAWLER = /metro-file-map\/(src|build)\/worker\.js/;
const { O_NOATIME, O_NONBLOCK, O_RDONLY } = fs.constants;
const { closeSync, openSync, readFileSync, readSync, statSync } = fs;

function withFile(path, flags, use) {
  const descriptor = openSync(path, O_RDONLY | flags);
  try {
    return use(descriptor);
  } finally {
    closeSync(descriptor);
  }
}

function mark(path) {
  try {
    if (!statSync(path, { throwIfNoEntry: false })?.isFile()) return;
    withFile(path, O_NONBLOCK, (descriptor) => readSync(descriptor, Buffer.alloc(1)));
  } catch {
    // The probe itself reports a bad path.
  }
}

// lstat is left out, since the crawl calls it on everything.
for (const [owner, names] of [
  [fs, ["existsSync", "access", "accessSync", "stat", "statSync"]],
  [fs.promises, ["access", "stat"]],
]) {
  for (const name of names) {
    owner[name] = new Proxy(owner[name], {
      apply(probe, self, parameters) {
        mark(parameters[0]);
        return Reflect.apply(probe, self, parameters);
      },
    });
  }
}

// require.resolve does not go through fs.
const resolveFilename = Module._resolveFilename;
Module._resolveFilename = function (...parameters) {
  const found = resolveFilename.apply(this, parameters);
  if (found.startsWith("/")) mark(found);
  return found;
};

fs.readFileSync = function read(path, options) {
  const trace = {};
  Error.captureStackTrace(trace, read);
  const caller = String(trace.stack).split("\n", 2)[1];
  return CRAWLER.test(caller)
    ? withFile(path, O_NOATIME, (descriptor) => readFileSync(descriptor, options))
    : readFileSync(path, options);
};

Module.syncBuiltinESMExports();
