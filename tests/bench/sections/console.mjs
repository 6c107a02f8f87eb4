// Times the console for clients.py, by the page's own clock. Prints one JSON object for each round.
import { createRequire } from "node:module";

import { Cairn } from "../../../sdk/typescript/dist/index.js";

const [executablePath, sandbox, rounds] = process.argv.slice(2);
const sdkRequire = createRequire(new URL("../../../sdk/typescript/", import.meta.url));
const browser = await sdkRequire("playwright-core").chromium.launch({
  executablePath,
  args: ["--disable-gpu", "--disable-quic"],
});
const page = await browser.newPage({ reducedMotion: "reduce" });
const button = (name, within) => within.getByRole("button", { name, exact: true });
const dialog = page.getByRole("dialog");

async function open() {
  const { path } = await new Cairn().request("POST", "/v1/console/tickets");
  await page.goto("about:blank");
  await page.goto(`${process.env.CAIRN_API_URL}${path}&sandbox=${sandbox}`, {
    waitUntil: "commit",
  });
  const shown = await page.waitForFunction(
    () => document.querySelector("[role=option]") && performance.now(),
  );
  await page.getByRole("tab", { name: "Details" }).click();
  return shown.jsonValue();
}

/** From the click on a dialog's button until the dialog has gone. */
async function confirm(label) {
  await page.waitForTimeout(500);
  return button(label, dialog).evaluate(async (element) => {
    const start = performance.now();
    element.click();
    while (element.isConnected) await new Promise((resume) => setTimeout(resume));
    return performance.now() - start;
  });
}

for (let round = 0; round < rounds; round++) {
  const list = await open();
  await button("Snapshot", page).click();
  const snapshot = await confirm("Take snapshot");
  await button("Restore", page).click();
  await dialog.getByRole("checkbox").uncheck();
  console.log(JSON.stringify({ list, snapshot, restore: await confirm("Restore") }));
}
await browser.close();
