// The tests of a group go on from each other, as a user's steps do. The daemon's workspace "crowded"
// has one stopped sandbox with 500 snapshots, which is the limit, and the newest is damaged.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readFile } from "node:fs/promises";
import { before, describe, test } from "node:test";

import {
  button,
  confirm,
  dialog,
  focusedName,
  history,
  linkFor,
  openTab,
  operator,
  origin,
  page,
  panel,
  row,
  setCut,
  signIn,
  tabTo,
  text,
  until,
  visit,
  withNewKey,
} from "./support.js";

const MARKUP = "<img src=x onerror=alert(1)>";
const { keyboard } = page;

const keyField = page.getByLabel("API key");
const selected = history.getByRole("option", { selected: true });
const heading = (name) => page.getByRole("heading", { name, level: 1, exact: true });
const alert = (pattern) => page.getByRole("alert").filter({ hasText: pattern });
const listed = (name, status) => page.getByRole("link", { name: `${name} ${status}` });

async function download(start) {
  const [file] = await Promise.all([page.waitForEvent("download"), start()]);
  return { name: file.suggestedFilename(), path: await file.path(), url: file.url() };
}

async function fillSmallSize() {
  for (const [label, value] of Object.entries({ vCPUs: "1", RAM: "256", Disk: "2" })) {
    await dialog.getByLabel(label).fill(value);
  }
}

describe("signing in", () => {
  test("a link works once, leaves the address, and outlasts a reload", async () => {
    const link = await linkFor(operator);
    await visit(link);
    await text("No sandboxes yet").waitFor();
    assert.doesNotMatch(page.url(), /ticket/);
    await page.reload();
    await button("Sign out").click();
    await keyField.waitFor();

    await visit(link);
    await alert("has been used or has expired").waitFor();
  });

  test("a pasted key is not kept, and revoking it signs the page out", async () => {
    const { record } = await withNewKey({});
    await visit(origin);
    await keyField.fill("cairn_wrong");
    await keyboard.press("Enter");
    await alert("not valid").waitFor();
    await keyboard.insertText(record.key);
    await keyboard.press("Enter");
    await text("No sandboxes yet").waitFor();
    const stored = await page.evaluate("JSON.stringify([sessionStorage, localStorage])");
    assert.match(stored, /console_/);
    assert.ok(!stored.includes(record.key));

    await operator.request("DELETE", `/v1/keys/${record.id}`);
    await alert("revoked").waitFor();
  });

  test("a key of the scope fleet may act", async () => {
    await signIn(await withNewKey({ scope: "fleet" }));
    await text("No sandboxes yet").waitFor();
    assert.equal(await button("Create a sandbox").count(), 1);
  });
});

describe("one sandbox", () => {
  let box;
  let archive;
  const sh = async (script) => (await box.exec(["sh", "-ec", script], { check: true })).stdout;
  const names = async () => (await box.snapshots()).map(({ name }) => name);
  const screen = page.getByRole("region", { name: "Terminal" });
  const shown = (pattern) => screen.getByRole("listitem").filter({ hasText: pattern }).waitFor();

  before(() => signIn(operator));

  test("a refused form says why and keeps its fields, and then makes a sandbox", async () => {
    await button("Create a sandbox").click();
    await fillSmallSize();
    await dialog.getByLabel("Name").fill("Not A Name");
    await button("Create", dialog).click();
    await alert(/name/i).waitFor();
    await dialog.getByLabel("Name").fill("web");
    await confirm("Create");

    await heading("web").waitFor();
    await text("Nothing to compare with").waitFor();
    [box] = await operator.sandboxes.list();
    assert.equal(box.record.ram_mb, 256);
  });

  test("the keyboard alone takes a snapshot, and the focus comes back", async () => {
    await openTab("Details");
    await sh(`printf 'one\\ntwo\\n' >notes; echo old >gone; printf '\\0a' >blob`);
    await tabTo("Snapshot");
    await keyboard.press("Enter");
    await keyboard.insertText(MARKUP);
    await keyboard.press("Tab");
    await keyboard.insertText(`step=${MARKUP}`);
    await tabTo("Take snapshot");
    await keyboard.press("Enter");
    await dialog.waitFor({ state: "detached" });

    assert.equal(await focusedName(), "Snapshot");
    const [{ name, labels }] = await box.snapshots();
    assert.deepEqual({ name, labels }, { name: MARKUP, labels: { step: MARKUP } });
    assert.match(await selected.textContent(), /^<img.*step=<img.*iB.* ms pause/);
  });

  test("a snapshot made elsewhere appears, and its diff shows everything as text", async () => {
    await box.files.write(`${MARKUP}\n\u202e.txt`, `${MARKUP}\x1b[2J\n`);
    await sh(`printf 'one\\n2\\n' >notes; rm gone; printf '\\0b' >blob; chmod 600 blob
      setsid -f sleep 4321 </dev/null >/dev/null 2>&1; mkdir many; cd many; seq 150 | xargs touch`);
    await box.snapshot("second");
    await row("second").click();
    await openTab("Changes");

    await button("Show more", panel).click();
    const change = (path) => panel.locator("details").filter({ hasText: `/workspace/${path}` });
    await change("notes").getByText("+2", { exact: true }).waitFor();
    assert.deepEqual(await change("notes").locator(".lines > *").allTextContents(), [
      " one",
      "-two",
      "+2",
    ]);
    assert.equal(await change("many/").count(), 151);
    assert.match(await change("gone").textContent(), /^deleted/);
    assert.match(await panel.getByRole("listitem").textContent(), /^startedsleep 4321/);
    await change("blob").click();
    await change("blob").getByText("A binary file").waitFor();
    assert.match(await change("blob").textContent(), /mode 644 → 600/);
    await change(`${MARKUP}␊<U+202E>.txt`).getByText(`+${MARKUP}␛[2J`).waitFor();
    assert.equal(await page.locator("main img").count(), 0);
  });

  test("a snapshot's files can be read, downloaded and restored one at a time", async () => {
    await row(MARKUP).click();
    await openTab("Files");
    await button("gone").waitFor();
    await page.getByLabel("Path", { exact: true }).fill("missing");
    await keyboard.press("Enter");
    await alert("/workspace/missing").waitFor();
    await button("Parent directory").click();
    await button("notes").click();
    await panel.getByText("two").waitFor();

    const file = await download(() => button("Download").click());
    assert.deepEqual([file.name, await readFile(file.path, "utf8")], ["notes", "one\ntwo\n"]);

    await button("Restore this path").click();
    await dialog.getByRole("checkbox").uncheck();
    await confirm("Restore path");
    assert.equal(await sh("cat notes; test ! -e gone"), "one\ntwo\n");
    await openTab("Details");
  });

  test("the terminal follows its size, and can be left by keyboard", async () => {
    const size = async (file) => {
      await keyboard.type(`stty size >${file}; echo ${file}-$((6*7))\n`);
      await shown(`${file}-42`);
      return parseInt(await box.files.readText(file));
    };
    await button("Terminal").click();
    const rows = await size("small");
    await keyboard.press("Shift+F6");
    assert.equal(await focusedName(), "Enlarge terminal");
    await keyboard.press("Enter");
    await until(async () => (await screen.getByRole("listitem").count()) > rows);
    await button("Terminal").click();
    assert.equal(await size("large"), await screen.getByRole("listitem").count());
    await button("Shrink terminal").click();
  });

  test("no output hangs the terminal or becomes markup", async () => {
    const repeats = [..."ILMSTZ"].map((letter) => `\x1b[99999999999${letter}`).join("");
    await box.files.write("hostile", `${repeats}\r\n${MARKUP}\n`);
    await button("Terminal").click();
    await keyboard.type("cat hostile\n");
    await shown(MARKUP);
    assert.equal(await page.locator("main img").count(), 0);
  });

  test("a restore is confirmed, keeps a way back, and ends the terminal", async () => {
    await button("Restore").click();
    assert.equal(await focusedName(), "Cancel");
    await keyboard.press("Escape");
    await dialog.waitFor({ state: "detached" });
    assert.equal(await focusedName(), "Restore");
    assert.deepEqual(await names(), ["second", MARKUP]);

    await keyboard.press("Enter");
    await confirm("Restore");
    assert.equal(await sh("ls"), "blob\ngone\nnotes\n");
    assert.deepEqual(await names(), ["before-restore", "second", MARKUP]);
    await history.getByText(`continues from ${MARKUP}`).waitFor();
    const lanes = await history
      .locator("circle")
      .evaluateAll((dots) => dots.map((dot) => dot.getAttribute("cx")));
    assert.deepEqual(lanes, [lanes[0], lanes[1], lanes[1], lanes[0]]);
    assert.notEqual(lanes[0], lanes[1]);

    await screen.getByText("The sandbox was restored").waitFor();
    await button("New shell").click();
    await keyboard.type("echo again-$((6*7))\n");
    await shown("again-42");
    await button("Close terminal").click();
    assert.equal(await focusedName(), "Terminal");
  });

  test("the browser itself downloads an export", async () => {
    await button("Export").click();
    await dialog.getByLabel("Leave out").fill("blob");
    archive = await download(() => confirm("Download"));
    assert.equal(archive.name, "web.tar.gz");
    assert.ok(archive.url.startsWith(`${origin}/v1/sandboxes/${box.id}/archive?`));
    const listing = execFileSync("tar", ["-tzPf", archive.path], { encoding: "utf8" });
    assert.match(listing, /workspace\/notes/);
    assert.doesNotMatch(listing, /blob/);
  });

  test("a picked file is imported, and a wrong one is refused", async () => {
    await sh("rm notes");
    await button("Import").click();
    const picker = dialog.getByLabel("Archive");
    await picker.setInputFiles({ name: "a.gz", mimeType: "text/plain", buffer: Buffer.from("no") });
    await button("Import", dialog).click();
    await alert(/archive|gzip/).waitFor();
    await picker.setInputFiles(archive.path);
    await confirm("Import");
    assert.equal(await sh("cat notes"), "one\ntwo\n");
    assert.equal((await names()).filter((name) => name.startsWith("before-import")).length, 1);
  });

  test("labels are edited, and deleting a pinned snapshot asks twice", async () => {
    await row("before-restore").click();
    await button("Edit labels").click();
    await dialog.getByLabel("Labels").fill("a=b=c");
    await confirm("Save");
    await button("Pin").click();
    await selected.getByRole("img", { name: "pinned" }).waitFor();
    assert.equal((await box.snapshots({ labels: { a: "b=c" } }))[0].pinned, true);

    await button("Delete snapshot").click();
    await button("Delete", dialog).click();
    await button("Delete anyway").waitFor();
    assert.ok((await names()).includes("before-restore"));
    await confirm("Delete anyway");
    assert.ok(!(await names()).includes("before-restore"));
    assert.equal(await focusedName(), "History");
  });

  test("the page says when it is cut off, and then catches up", async () => {
    setCut(true);
    await text("Reconnecting…").waitFor();
    await page.getByText("may be out of date").waitFor();
    await box.stop();
    setCut(false);
    await listed("web", "stopped").waitFor();
    await text("Live").waitFor();
    assert.ok(await button("Terminal").isDisabled());

    await button("Start").click();
    await listed("web", "running").waitFor();
    await button("Stop").click();
    await listed("web", "stopped").waitFor();
  });

  test("a fork of a snapshot opens, and can be deleted", async () => {
    await row("second").click();
    await button("Fork from here").click();
    await keyboard.insertText("copy");
    await confirm("Fork");
    await heading("copy").waitFor();
    const copy = (await operator.sandboxes.list()).at(-1);
    assert.equal(await copy.files.readText("notes"), "one\n2\n");

    await button("Delete sandbox").click();
    await confirm("Delete");
    await heading("web").waitFor();
    assert.equal((await copy.refresh()).status, "deleted");
  });

  test("a new sandbox starts from a picked file", async () => {
    await button("New sandbox").click();
    await dialog.getByLabel("Name").fill("unpacked");
    await dialog.getByLabel("Give it no network").check();
    await fillSmallSize();
    await dialog.getByLabel("Restore from a file").setInputFiles(archive.path);
    await confirm("Create");
    const made = (await operator.sandboxes.list()).at(-1);
    assert.equal(await made.files.readText("gone"), "old\n");

    await heading("unpacked").waitFor();
    await made.delete();
    await text("No such sandbox").waitFor();
  });

  test("a read-only key gets the history and no actions", async () => {
    await signIn(await withNewKey({ scope: "read_only" }), `&sandbox=${box.id}`);
    await row("second").click();
    await page.getByRole("definition").getByRole("link", { name: MARKUP }).waitFor();
    assert.deepEqual(await page.getByRole("button").allTextContents(), [
      "Skip the list of sandboxes",
      "Sign out",
    ]);
  });
});

describe("500 snapshots", () => {
  let snapshots;
  before(async () => {
    const client = await withNewKey({ workspace: "crowded" });
    snapshots = await client.snapshots.list();
    await signIn(client, `&sandbox=${snapshots[0].sandbox_id}&snapshot=${snapshots[0].id}`);
    await openTab("Details");
  });

  test("a damaged one says why, and cannot be restored", async () => {
    await selected.getByText("damaged").waitFor();
    await text("Damaged. A page has rotted.").waitFor();
    assert.ok(await button("Restore").isDisabled());
  });

  test("the keys walk the history, and the address follows", async () => {
    assert.equal(await history.locator("[role=option]").count(), 501);
    await history.focus();
    for (const key of ["End", "PageUp", "ArrowDown"]) await keyboard.press(key);
    const { id } = snapshots.at(-10);
    await page.waitForURL((url) => url.hash.includes(id));
    const [list, option] = [await history.boundingBox(), await selected.boundingBox()];
    assert.ok(option.y >= list.y && option.y + option.height <= list.y + list.height + 1);
  });

  test("nothing is restored if the snapshot before it is refused", async () => {
    const now = history.locator("[role=option]").first();
    const was = await now.textContent();
    await button("Restore").click();
    await button("Restore", dialog).click();
    await alert("500").waitFor();
    await confirm("Cancel");
    await page.reload();
    await openTab("Details");
    assert.equal(await now.textContent(), was);
  });

  test("a narrow window needs no sideways scrolling", async () => {
    await page.setViewportSize({ width: 340, height: 700 });
    const rightmost = await page
      .locator("main button, main [role=listbox], dd, html")
      .evaluateAll((all) => Math.max(...all.map((each) => each.getBoundingClientRect().right)));
    assert.ok(rightmost <= 340, `${rightmost}`);
    assert.equal(await page.evaluate("document.documentElement.scrollWidth"), 340);
  });

  test("the theme follows the system", async () => {
    const brightness = async (colorScheme) => {
      await page.emulateMedia({ colorScheme });
      const color = await page.evaluate("getComputedStyle(document.body).backgroundColor");
      return parseInt(color.slice("rgb(".length));
    };
    assert.ok((await brightness("dark")) < 64 && (await brightness("light")) > 192);
  });
});
