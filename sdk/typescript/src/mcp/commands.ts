import { z } from "zod";

import { Excerpt, MAX_RESULT_BYTES } from "./bounds.js";
import { findSandbox, sandbox } from "./names.js";
import { tool } from "./tool.js";

/** Many clients give up on a call after a minute, and would then get no output at all. */
const DEFAULT_TIMEOUT_SECONDS = 50;

const runCommand = tool({
  name: "run_command",
  title: "Run a command",
  description:
    "Runs a bash script as root in a running sandbox, and waits for it to end. Each call is a " +
    "new shell, so `cd` and variables do not carry over. Start a server in the background: " +
    "`nohup CMD >/tmp/log 2>&1 &`. Of long output only the start and the end are kept; redirect " +
    "it to a file to have it all.",
  effect: "anything",
  input: {
    sandbox,
    command: z.string().min(1).describe("The script"),
    cwd: z.string().optional().describe("By default the sandbox's cwd"),
    env: z.record(z.string(), z.string()).optional().describe("More environment variables"),
    stdin: z.string().optional(),
    timeout_seconds: z
      .number()
      .positive()
      .max(86_400)
      .default(DEFAULT_TIMEOUT_SECONDS)
      .describe("The command is killed after this long"),
  },
  output: {
    exit_code: z.int().describe("-1 after a signal or a time-out"),
    signal: z.string().optional(),
    timed_out: z.boolean().optional(),
    oom_killed: z.boolean().optional(),
    stdout: z.string(),
    stderr: z.string(),
    stdout_truncated: z.boolean().optional(),
    stderr_truncated: z.boolean().optional(),
    duration_ms: z.int(),
  },
  async run(cairn, { sandbox, command, timeout_seconds, ...options }) {
    const stdout = new Excerpt(MAX_RESULT_BYTES / 2);
    const stderr = new Excerpt(MAX_RESULT_BYTES / 2);
    const box = await findSandbox(cairn, sandbox);
    const result = await box.exec(command, {
      ...options,
      timeoutMs: timeout_seconds * 1000,
      maxOutputBytes: 0,
      onStdout: (data) => stdout.add(data),
      onStderr: (data) => stderr.add(data),
    });
    return {
      ...result,
      stdout: String(stdout),
      stderr: String(stderr),
      stdout_truncated: stdout.truncated || undefined,
      stderr_truncated: stderr.truncated || undefined,
    };
  },
});

export const commandTools = [runCommand];
