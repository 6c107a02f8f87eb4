// Reads the programs in node_modules/.bin, and all that they or the files already read import by a
// literal name: code that this run did not reach, such as an error's path, may be reached later.
// Its argument is a file that was written when the run began.

const fs = require("node:fs");
const { createRequire } = require("node:module");
const path = require("node:path");

const IMPORT = /\b(?:from|import|(?:import|require|require\.resolve)\s*\()\s*["']([^"'\n]+)["']/g;
const SOURCE = /(\.[cm]?[jt]sx?|\/[^./]+)$/;

// Metro also tries these, which Node does not.
const ENDINGS = ["", "/index"].flatMap((index) =>
  [".web", ""].flatMap((platform) =>
    [".ts", ".tsx", ".mjs", ".js", ".jsx", ".cjs"].map((type) => index + platform + type),
  ),
);

const top = fs.realpathSync("node_modules");
const began = fs.statSync(process.argv[1]).mtimeMs;
const isFile = (file) => fs.existsSync(file) && fs.statSync(file).isFile();

function* usedFiles(directory) {
  for (const entry of fs.readdirSync(directory, { withFileTypes: true })) {
    const file = path.join(directory, entry.name);
    if (entry.isDirectory()) yield* usedFiles(file);
    else if (directory.endsWith("/.bin") && isFile(file)) yield fs.realpathSync(file);
    else if (entry.isFile() && fs.statSync(file).atimeMs >= began) yield file;
  }
}

function resolve(name, importer) {
  try {
    return createRequire(importer).resolve(name);
  } catch {
    // It may also be optional, or only text that looks like an import.
    if (!name.startsWith(".")) return undefined;
    const stem = path.resolve(path.dirname(importer), name);
    return ENDINGS.map((ending) => stem + ending).find(isFile);
  }
}

// A loop over a set also visits what it adds.
const needed = new Set(usedFiles(top));
for (const file of needed) {
  const text = fs.readFileSync(file, "latin1");
  if (!SOURCE.test(file)) continue;
  for (const [, name] of text.matchAll(IMPORT)) {
    const found = resolve(name, file);
    if (found?.startsWith(`${top}/`)) needed.add(found);
  }
}
