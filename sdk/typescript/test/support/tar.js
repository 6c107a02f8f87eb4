// Writes tar by hand, since no tool makes the odd and broken archives that the tests need.

export const MANIFEST = "lifo-snapshot.json";
export const END = Buffer.alloc(1024);

/** `size` is a number, or the field's bytes. */
export function header(name, size, { type = "0", prefix = "", magic = "ustar\x0000" } = {}) {
  const block = Buffer.alloc(512);
  block.write(name, 0, 100);
  block.write("0000644", 100);
  block.set(typeof size === "number" ? Buffer.from(size.toString(8).padStart(11, "0")) : size, 124);
  block.write(type, 156);
  block.write(magic, 257);
  block.write(prefix, 345, 155);
  return seal(block);
}

export function seal(block) {
  const sum = block.fill(" ", 148, 156).reduce((total, byte) => total + byte, 0);
  block.write(`${sum.toString(8).padStart(6, "0")}\0`, 148);
  return block;
}

export function entry(name, text, options = {}) {
  const body = Buffer.from(text);
  const head = header(name, options.size ?? body.length, options);
  return Buffer.concat([head, body, Buffer.alloc(-body.length & 511)]);
}

export const longName = (name, type = "L") => entry("././@LongLink", `${name}\0`, { type });

export function pax(fields, type = "x") {
  const records = Object.entries(fields).map(([key, value]) => {
    const rest = ` ${key}=${value}\n`;
    let length = 0;
    while (length !== Buffer.byteLength(length + rest)) length++;
    return length + rest;
  });
  return entry("PaxHeader", records.join(""), { type });
}
