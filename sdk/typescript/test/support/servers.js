// The guest's TCP servers are those of the daemon's own tests, which pass their script.

export const PORTS = { echo: 7001, digest: 7003, greeter: 7004, resetter: 7005, closed: 7006 };

export function startServers(sandbox) {
  const stdin = process.env.CAIRN_TEST_SERVERS;
  return sandbox.exec(["sh", "-c", "perl >/dev/null"], { stdin, check: true });
}
