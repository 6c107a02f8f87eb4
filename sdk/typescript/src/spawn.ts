import { type Data, checkData, chunksOf } from "./bytes.js";
import { CairnError, TimeoutError, dropped } from "./errors.js";
import { type Environment, pairsOf } from "./fields.js";
import { inputMessages, messageOf, receive } from "./messages.js";
import { Backlog, type OutputChunk, Transcript } from "./output.js";
import type { Socket } from "./platform/types.js";
import type { ExecResult, Exit } from "./records.js";
import { Watchdog, follow, optional, rejection } from "./timing.js";
import type { Transport } from "./transport.js";

const DEFAULT_MAX_OUTPUT_BYTES = 16 * 1024 * 1024;

/** A script for `bash -lc`, or a program and its arguments. */
export type Command = string | readonly string[];

export interface SpawnOptions {
  /** Absolute, or relative to the session's directory. */
  cwd?: string;
  /** Laid over the session's variables. */
  env?: Environment;
  /** Written to stdin, which is then closed. */
  stdin?: Data;
  /** After this long the command is killed, and the result has `timed_out`. */
  timeoutMs?: number;
  /** Gets output as it comes. The command is held back until a returned promise settles. */
  onStdout?: (chunk: Uint8Array) => unknown;
  onStderr?: (chunk: Uint8Array) => unknown;
  /** Runs in a terminal, where all output is stdout. */
  tty?: boolean;
  rows?: number;
  cols?: number;
  /** How much of each stream the result keeps. By default 16 MiB. */
  maxOutputBytes?: number;
}

export function programOf(command: Command): { command: string } | { argv: readonly string[] } {
  // In a query an empty list would read as no command, which opens a shell.
  if (!command.length) throw new CairnError(0, "invalid_request", "the command is empty");
  return typeof command === "string" ? { command } : { argv: command };
}

/** A running command. Iterate it for output, or `wait` for its result. */
export class CommandHandle implements AsyncIterable<OutputChunk> {
  /** Aborted when the command is over for any reason, which closes the socket. */
  readonly #life: Watchdog;
  readonly #socket: Promise<Socket>;
  readonly #result: Promise<ExecResult>;
  readonly #backlog = new Backlog();
  #lastInput: Promise<void> = Promise.resolve();
  #stdinClosed = false;
  #abandoned = false;

  /** @internal */
  constructor(
    transport: Transport,
    sandboxPath: string,
    command: Command | undefined,
    options: SpawnOptions,
  ) {
    const { cwd, env, tty, rows, cols, stdin } = options;
    const query = { ...(command !== undefined && programOf(command)), cwd, tty, rows, cols };
    const variables = pairsOf(env);
    if (stdin !== undefined) checkData(stdin);
    this.#life = new Watchdog(options.timeoutMs ?? Infinity, "the command");
    follow(this.#life, transport.options.signal);
    this.#socket = transport.socket(sandboxPath, "attach", {
      query,
      env: variables,
      signal: this.#life.signal,
    });
    this.#result = optional(this.#run(options, transport.baseUrl));

    if (options.onStdout ?? options.onStderr) this.#backlog.allowOverflow();
    if (stdin !== undefined) {
      void this.sendStdin(stdin);
      this.closeStdin();
    }
  }

  /** Resolves when the command has started. */
  async ready(): Promise<void> {
    await this.#socket;
  }

  wait(): Promise<ExecResult> {
    this.#backlog.allowOverflow();
    return this.#result;
  }

  async *[Symbol.asyncIterator](): AsyncGenerator<OutputChunk, void> {
    yield* this.#backlog.read();
    if (!this.#abandoned) await this.#result;
  }

  /** Writes keep their order. Await each to go no faster than the command reads. */
  sendStdin(data: Data): Promise<void> {
    if (this.#stdinClosed) throw new CairnError(0, "stdin_closed", "stdin is already closed");
    checkData(data);
    return this.#queueInput(async () => {
      for await (const chunk of chunksOf(data)) {
        for (const message of inputMessages(chunk)) await this.#send(message);
      }
    });
  }

  closeStdin(): void {
    if (!this.#stdinClosed) void this.#queueInput(() => this.#send(messageOf("e")));
    this.#stdinClosed = true;
  }

  resize(rows: number, cols: number): void {
    void optional(this.#send(messageOf("r", `${rows} ${cols}`)));
  }

  /** Signals the process group. With no signal, drops the connection, which kills the command. */
  kill(signal?: string): void {
    if (signal) {
      void optional(this.#send(messageOf("s", signal)));
    } else {
      this.#abandoned = true;
      this.#life.abort(new CairnError(0, "attach_closed", "the command was ended by kill()"));
    }
  }

  #queueInput(write: () => Promise<void>): Promise<void> {
    this.#lastInput = this.#lastInput.then(write);
    // If the source fails, the command must not take half of its input for all of it.
    this.#lastInput.catch((error: unknown) => this.#life.abort(error));
    return this.#lastInput;
  }

  async #send(message: Uint8Array<ArrayBuffer>): Promise<void> {
    const socket = await this.#socket;
    if (this.#life.signal.aborted) throw new CairnError(0, "stdin_closed", "the command has ended");
    await socket.send(message);
  }

  async #run(options: SpawnOptions, baseUrl: string): Promise<ExecResult> {
    const { maxOutputBytes = DEFAULT_MAX_OUTPUT_BYTES } = options;
    const kept = { stdout: new Transcript(maxOutputBytes), stderr: new Transcript(maxOutputBytes) };
    const callbacks = { stdout: options.onStdout, stderr: options.onStderr };
    const deliver = async (type: string, data: Uint8Array): Promise<void> => {
      if (type !== "o" && type !== "x") return;
      const chunk: OutputChunk = { stream: type === "o" ? "stdout" : "stderr", data };
      kept[chunk.stream].add(chunk.data);
      await callbacks[chunk.stream]?.(chunk.data);
      await this.#backlog.put(chunk);
    };

    try {
      const socket = await this.#socket;
      const started = performance.now();
      this.#life.arm();
      const exit = await Promise.race([
        rejection(this.#life.signal).catch(timedOut),
        receive(socket, deliver),
      ]);
      if (!exit) throw dropped("attach_closed", baseUrl);
      return {
        ...exit,
        stdout: kept.stdout.finish(),
        stderr: kept.stderr.finish(),
        duration_ms: Math.round(performance.now() - started),
        ...(kept.stdout.truncated && { stdout_truncated: true }),
        ...(kept.stderr.truncated && { stderr_truncated: true }),
      };
    } finally {
      this.#life.abort();
      this.#backlog.end();
    }
  }
}

/** A time-out is a result, and any other reason to abort is an error. */
function timedOut(reason: unknown): Exit {
  if (reason instanceof TimeoutError) return { exit_code: -1, timed_out: true };
  throw reason;
}
