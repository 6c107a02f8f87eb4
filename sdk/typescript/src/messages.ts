// The WebSocket messages of commands and of ports. The first byte of each is its type.

import { toBytes, toText } from "./bytes.js";
import { CairnError } from "./errors.js";
import type { Socket } from "./platform/types.js";
import type { Exit } from "./records.js";

const INPUT_PIECE_BYTES = 256 * 1024;

export function messageOf(
  type: string,
  payload: string | Uint8Array = "",
): Uint8Array<ArrayBuffer> {
  const bytes = toBytes(payload);
  const message = new Uint8Array(1 + bytes.length);
  message[0] = type.charCodeAt(0);
  message.set(bytes, 1);
  return message;
}

export function* inputMessages(data: Uint8Array): Generator<Uint8Array<ArrayBuffer>, void> {
  for (let start = 0; start < data.length; start += INPUT_PIECE_BYTES) {
    yield messageOf("i", data.subarray(start, start + INPUT_PIECE_BYTES));
  }
}

/** Hands messages on until the exit. Gives nothing if the socket closes first. */
export async function receive(
  socket: Socket,
  deliver: (type: string, data: Uint8Array) => Promise<void>,
): Promise<Exit | undefined> {
  for await (const message of socket.messages) {
    const type = String.fromCharCode(message[0] ?? 0);
    const data = message.subarray(1);
    if (type === "q") return JSON.parse(toText(data)) as Exit;
    if (type === "!") throw new CairnError(0, "session_error", toText(data));
    await deliver(type, data);
  }
  return undefined;
}
