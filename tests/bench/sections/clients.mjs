// Calls the TypeScript SDK for clients.py: a line "ACTION ID" in, the result's JSON out.
import { createInterface } from "node:readline";

import { Cairn } from "../../../sdk/typescript/dist/index.js";

const { sandboxes, snapshots } = new Cairn();
const box = await sandboxes.get(process.argv[2]);
const actions = {
  snapshot: async () => (await box.snapshot()).id,
  restore: (id) => snapshots.restore(id),
  exec: () => box.exec(["true"]),
  fork: async () => (await box.fork()).id,
  list: async () => (await box.snapshots()).length,
};
for await (const line of createInterface({ input: process.stdin })) {
  const [action, id] = line.split(" ");
  console.log(JSON.stringify(await actions[action](id)));
}
