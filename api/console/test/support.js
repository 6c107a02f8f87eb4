// One Chromium page, which reaches the daemon through a relay that a test can cut.

import assert from "node:assert/strict";
import { once } from "node:events";
import { createRequire } from "node:module";
import net from "node:net";
import { after, afterEach } from "node:test";
import { setTimeout } from "node:timers/promises";

import { Cairn } from "../../../sdk/typescript/dist/index.js";

const sdkRequire = createRequire(new URL("../../../sdk/typescript/", import.meta.url));
const daemon = new URL(process.env.CAIRN_API_URL);
const PATIENCE_MS = 180_000;

const sockets = new Set();
let isCut = false;
const relay = net.createServer((socket) => {
  if (isCut) return socket.destroy();
  const upstream = net.connect(daemon.port, daemon.hostname);
  for (const [from, to] of [
    [socket, upstream],
    [upstream, socket],
  ]) {
    from.on("error", () => to.destroy()).pipe(to);
    sockets.add(from);
  }
});
await once(relay.listen(0, "127.0.0.1"), "listening");

export function setCut(cut) {
  isCut = cut;
  if (cut) sockets.forEach((socket) => socket.destroy());
}

export const origin = `http://127.0.0.1:${relay.address().port}`;
export const operator = new Cairn();

const browser = await sdkRequire("playwright-core").chromium.launch({
  executablePath: process.env.CAIRN_TEST_CHROMIUM,
  args: ["--disable-gpu", "--disable-quic"],
});
export const page = await browser.newPage({
  viewport: { width: 1200, height: 760 },
  locale: "en-US",
  reducedMotion: "reduce",
});
page.setDefaultTimeout(PATIENCE_MS);

const faults = [];
function checkAddress(address) {
  const isOwn = address.replace(/^ws/, "http").startsWith(`${origin}/`);
  if (!isOwn || /(cairn|console)_[a-z2-7]{40}/.test(address)) faults.push(address);
}
page.on("request", (request) => checkAddress(request.url()));
page.on("websocket", (socket) => checkAddress(socket.url()));
page.on("download", (download) => checkAddress(download.url()));
page.on("pageerror", (error) => faults.push(error.stack));
page.on("console", (message) => {
  if (/Content.Security.Policy/.test(message.text())) faults.push(message.text());
});

// In every test: no request leaves the origin or has a secret in its URL, and no script fails.
afterEach(() => assert.deepEqual(faults.splice(0), []));
after(async () => {
  await browser.close();
  relay.close();
  setCut(true);
});

export const button = (name, within = page) => within.getByRole("button", { name, exact: true });
export const dialog = page.getByRole("dialog");
export const history = page.getByRole("listbox", { name: "History" });
export const panel = page.getByRole("tabpanel");
export const row = (name) => history.getByRole("option").filter({ has: text(name) });
export const text = (wanted) => page.getByText(wanted, { exact: true });
export const openTab = (name) => page.getByRole("tab", { name }).click();

export async function until(isDone) {
  const deadline = Date.now() + PATIENCE_MS;
  while (!(await isDone())) {
    assert.ok(Date.now() < deadline, `gave up on ${isDone}`);
    await setTimeout(100);
  }
}

export async function confirm(label) {
  await button(label, dialog).click();
  await dialog.waitFor({ state: "detached" });
}

export function focusedName() {
  return page.locator(":focus").evaluate((element) => element.ariaLabel ?? element.textContent);
}

/** Presses Tab until the focus is on what has that name, and shows there. */
export async function tabTo(name) {
  for (let presses = 0; presses < 60; presses++) {
    await page.keyboard.press("Tab");
    if ((await page.locator(":focus-visible").count()) && (await focusedName()) === name) return;
  }
  assert.fail(`Tab does not reach ${name}`);
}

/** Gives a client with a new key, and the key's record as its `record`. */
export async function withNewKey(fields) {
  const record = await operator.request("POST", "/v1/keys", fields);
  return Object.assign(new Cairn({ apiKey: record.key }), { record });
}

export async function linkFor(client) {
  return origin + (await client.request("POST", "/v1/console/tickets")).path;
}

export async function visit(address) {
  await page.goto("about:blank");
  await page.goto(address);
}

export async function signIn(client, place = "") {
  await visit((await linkFor(client)) + place);
  await text("Live").waitFor();
}
