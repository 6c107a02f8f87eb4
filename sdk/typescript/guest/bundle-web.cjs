// Starts Expo's development server in the working directory with an empty cache, fetches the web
// page and what it links to, and prints the size and hash of each. Its argument is a port to try.

const { spawn } = require("node:child_process");
const { createHash } = require("node:crypto");
const { once } = require("node:events");
const http = require("node:http");
const net = require("node:net");
const { buffer } = require("node:stream/consumers");
const { setTimeout: sleep } = require("node:timers/promises");

const POLL_MS = 500;
const QUOTED_BYTES = 1000;
// By default Node gives each address of localhost 250 ms, which a busy guest can miss.
const CONNECTION = { agent: false, autoSelectFamilyAttemptTimeout: 600_000 };
const SETTINGS = {
  BROWSER: "none",
  EXPO_OFFLINE: "1",
  EXPO_NO_TELEMETRY: "1",
  // Otherwise the targets of import() are bundled only when a browser asks for them.
  EXPO_NO_METRO_LAZY: "1",
};

/** In a fork, a frozen server may still hold the port. */
async function freePort(wanted) {
  const server = net.createServer().listen(wanted, "localhost");
  try {
    await once(server, "listening");
    return server.address().port;
  } catch (error) {
    if (error.code !== "EADDRINUSE") throw error;
    return await freePort(0);
  } finally {
    server.close();
  }
}

function startExpo(port) {
  const cli = require.resolve("expo/bin/cli", { paths: ["."] });
  const options = ["--web", "--clear", "--localhost", "--port", port];
  const expo = spawn(process.execPath, [cli, "start", ...options], {
    env: { ...process.env, ...SETTINGS },
    stdio: ["ignore", 2, 2],
  });
  process.on("exit", () => expo.kill("SIGKILL"));
  expo.on("exit", () => fail(new Error("Expo ended before the bundle was done")));
}

/** Not fetch, which gives up on a reply after 300 s. */
async function get(url) {
  const [reply] = await once(http.get(url, CONNECTION), "response");
  const body = await buffer(reply);
  if (reply.statusCode !== 200) {
    throw new Error(`${url.pathname} gave ${reply.statusCode}: ${body.subarray(0, QUOTED_BYTES)}`);
  }
  return body;
}

async function getOnceListening(url) {
  for (;;) {
    try {
      return await get(url);
    } catch (error) {
      if (error.code !== "ECONNREFUSED") throw error;
      await sleep(POLL_MS);
    }
  }
}

async function bundle(wantedPort) {
  const port = await freePort(wantedPort);
  startExpo(port);
  const home = new URL(`http://localhost:${port}/`);
  const page = String(await getOnceListening(home));
  const links = [...page.matchAll(/<(?:script|link)\b[^>]*\b(?:src|href)="([^"]+)"/g)]
    .map(([, link]) => new URL(link.replaceAll("&amp;", "&"), home))
    .filter((url) => url.origin === home.origin);
  const isBundle = (url) => url.pathname.endsWith(".bundle");
  if (!links.some(isBundle)) throw new Error("the page loads no bundle; is web a platform?");

  for (const url of links) {
    // A missing icon or style sheet does not stop a page.
    const body = await get(url).catch((error) => (isBundle(url) ? fail(error) : ""));
    console.log(url.pathname, body.length, createHash("sha256").update(body).digest("hex"));
  }
}

function fail(error) {
  console.error(error.message || error);
  process.exit(1);
}

bundle(Number(process.argv[1])).then(() => process.exit(0), fail);
