// Calls the TypeScript SDK for clients.py: a line "METHOD ID" in, the result's JSON out.
import { createInterface } from "node:readline";

import { Cairn } from "../../../sdk/typescript/dist/index.js";

const { snapshots } = new Cairn();
for await (const line of createInterface({ input: process.stdin })) {
  const [method, id] = line.split(" ");
  console.log(JSON.stringify(await snapshots[method](id)));
}
