import { CairnError } from "./errors.js";

export type Environment = Record<string, string>;

export function environmentList(env: Environment | undefined): string[] | undefined {
  if (!env) return undefined;
  return Object.entries(env).map(([name, value]) => {
    if (name.includes("=")) {
      throw new CairnError(0, "invalid_request", `a variable's name cannot hold "=": ${name}`);
    }
    return `${name}=${value}`;
  });
}

/** Options under the API's names. Unknown ones go too, so that the daemon refuses a typo. */
export function fieldsOf(options: object): Record<string, unknown> {
  const { env } = options as { env?: Environment };
  return Object.fromEntries(
    Object.entries({ ...options, env: environmentList(env) }).map(([name, value]) => [
      name.replace(/[A-Z]/g, (capital) => `_${capital.toLowerCase()}`),
      value,
    ]),
  );
}
