import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { test } from "node:test";
import { fileURLToPath } from "node:url";

const source = fileURLToPath(new URL("../src/lanes.ts", import.meta.url));
const code = execFileSync("esbuild", [source]).toString("base64");
const { layOut } = await import(`data:text/javascript;base64,${code}`);

/** Newest first. Each node's parent is older, missing or unknown. */
function randomHistory(seed, count) {
  const below = (limit) => (seed = (seed * 48271) % 2147483647) % limit;
  return Array.from({ length: count }, (_, index) => {
    const parent = index + 1 + (below(2) ? 0 : below(count));
    return { id: `n${index}`, parent: below(15) ? `n${parent}` : null };
  });
}

/** The index of the node that a reader reaches by following the line down from a node. */
function follow(rows, from) {
  const lane = rows[from].leaving;
  if (lane === undefined) return -1;
  return rows.findIndex((row, index) => {
    if (index <= from) return false;
    assert.notEqual(row.arriving.includes(lane), row.passing.includes(lane), "a broken line");
    return row.arriving.includes(lane);
  });
}

test("each line leads to the node's parent, and crosses no node", () => {
  for (let seed = 1; seed <= 300; seed++) {
    const nodes = randomHistory(seed, 1 + (seed % 40));
    const rows = layOut(nodes);
    let onTrunk = 0;
    for (const [index, { parent }] of nodes.entries()) {
      const wanted = nodes.findIndex(({ id }) => id === parent);
      assert.equal(follow(rows, index), wanted, `seed ${seed}, row ${index}`);
      assert.ok(!rows[index].passing.includes(rows[index].lane), `seed ${seed}, row ${index}`);
      assert.equal(rows[index].lane === 0, index === onTrunk, `seed ${seed}, row ${index}`);
      if (index === onTrunk) onTrunk = wanted;
    }
  }
});

test("500 tries from one snapshot share their lanes", () => {
  const tries = Array.from({ length: 500 }, (_, index) => ({ id: `n${index}`, parent: "base" }));
  const rows = layOut([{ id: "now", parent: null }, ...tries, { id: "base", parent: null }]);
  assert.equal(Math.max(...rows.map(({ lane }) => lane)), 2);
});
