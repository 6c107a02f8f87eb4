// Just enough of tar to find one file: ustar, GNU and pax headers, read forwards only.

import { type Chunks, gather, toText } from "./bytes.js";
import { CairnError } from "./errors.js";
import { damaged } from "./gunzip.js";

const BLOCK_BYTES = 512;
const MAX_HELD_BYTES = 8 * 1024 * 1024;
const SPACE = 0x20;

const FIELDS = {
  name: [0, 100],
  size: [124, 136],
  checksum: [148, 156],
  type: [156, 157],
  magic: [257, 263],
  prefix: [345, 500],
} as const;

/** Where a GNU sparse header, and each block that continues it, says that another follows. */
const MORE_SPARSE = { header: 482, block: 504 };

const FILE_TYPES = ["", "0", "7"];
const BODILESS_TYPES = ["1", "2", "3", "4", "5", "6"];

/** What the records before an entry say of it. */
interface Overrides {
  name?: string;
  size?: number;
}

class Cursor {
  readonly #chunks: AsyncIterator<Uint8Array, unknown>;
  #rest: Uint8Array = new Uint8Array();

  constructor(chunks: Chunks) {
    this.#chunks = chunks[Symbol.asyncIterator]();
  }

  async atEnd(): Promise<boolean> {
    while (!this.#rest.length) {
      const next = await this.#chunks.next();
      if (next.done) return true;
      this.#rest = next.value;
    }
    return false;
  }

  async read(size: number): Promise<Uint8Array> {
    if (size > MAX_HELD_BYTES) {
      throw new CairnError(0, "too_large", "the archive has a manifest or a header over 8 MiB");
    }
    return gather(this.#parts(size));
  }

  async skip(size: number): Promise<void> {
    while (size > 0) size -= (await this.#take(size)).length;
  }

  async *#parts(size: number): Chunks {
    while (size > 0) {
      const part = await this.#take(size);
      size -= part.length;
      yield part;
    }
  }

  async #take(most: number): Promise<Uint8Array> {
    if (await this.atEnd()) throw damaged("it is cut short");
    const part = this.#rest.subarray(0, most);
    this.#rest = this.#rest.subarray(part.length);
    return part;
  }
}

function field(header: Uint8Array, name: keyof typeof FIELDS): Uint8Array {
  const [start, end] = FIELDS[name];
  return header.subarray(start, end);
}

function textOf(bytes: Uint8Array): string {
  const end = bytes.indexOf(0);
  return toText(end < 0 ? bytes : bytes.subarray(0, end));
}

function parseCount(digits: string, radix: 8 | 10): number {
  const valid = radix === 8 ? /^[0-7]+$/ : /^\d+$/;
  if (!valid.test(digits)) throw damaged("a header has a bad number");
  return parseInt(digits, radix);
}

/** Octal, or from 8 GiB on, base 256 behind a marker. */
function numberOf(bytes: Uint8Array): number {
  return bytes[0] === 0x80
    ? bytes.subarray(1).reduce((value, byte) => value * 256 + byte, 0)
    : parseCount(textOf(bytes).trim() || "0", 8);
}

function checkHeader(header: Uint8Array): void {
  const sum = (bytes: Uint8Array) => bytes.reduce((total, byte) => total + byte, 0);
  const checksum = field(header, "checksum");
  if (numberOf(checksum) !== sum(header) - sum(checksum) + SPACE * checksum.length) {
    throw damaged("a header's checksum is wrong");
  }
}

/** GNU's headers, whose magic ends in a space, keep other things where POSIX has the prefix. */
function nameOf(header: Uint8Array): string {
  const prefix = textOf(field(header, "magic")) === "ustar" && textOf(field(header, "prefix"));
  return (prefix ? `${prefix}/` : "") + textOf(field(header, "name"));
}

/** Each record is "LENGTH KEY=VALUE\n", where a value may hold anything. */
function parsePax(body: Uint8Array): Overrides {
  const overrides: Overrides = {};
  while (body[0]) {
    const space = body.indexOf(SPACE);
    const length = parseCount(toText(body.subarray(0, Math.max(space, 0))), 10);
    if (length <= space + 1 || length > body.length) throw damaged("a pax record is malformed");
    const record = toText(body.subarray(space + 1, length - 1));
    if (record.startsWith("path=")) overrides.name = record.slice("path=".length);
    if (record.startsWith("size=")) overrides.size = parseCount(record.slice("size=".length), 10);
    body = body.subarray(length);
  }
  return overrides;
}

function padded(size: number): number {
  return Math.ceil(size / BLOCK_BYTES) * BLOCK_BYTES;
}

/** Gives the first regular file whose name is wanted, and reads no further. */
export async function findFile(
  tar: Chunks,
  wanted: (name: string) => boolean,
): Promise<Uint8Array | undefined> {
  const cursor = new Cursor(tar);
  let overrides: Overrides = {};
  while (!(await cursor.atEnd())) {
    const header = await cursor.read(BLOCK_BYTES);
    if (header.every((byte) => !byte)) break;
    checkHeader(header);
    const type = textOf(field(header, "type"));
    const ownSize = numberOf(field(header, "size"));

    if (type === "L" || type === "x") {
      const body = (await cursor.read(padded(ownSize))).subarray(0, ownSize);
      Object.assign(overrides, type === "L" ? { name: textOf(body) } : parsePax(body));
    } else if (type === "K" || type === "g") {
      await cursor.skip(padded(ownSize));
    } else {
      const { name = nameOf(header), size = ownSize } = overrides;
      overrides = {};
      if (FILE_TYPES.includes(type) && wanted(name)) return cursor.read(size);
      let more = type === "S" && header[MORE_SPARSE.header];
      while (more) more = (await cursor.read(BLOCK_BYTES))[MORE_SPARSE.block];
      if (!BODILESS_TYPES.includes(type)) await cursor.skip(padded(size));
    }
  }
  return undefined;
}
