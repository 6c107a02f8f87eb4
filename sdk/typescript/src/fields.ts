import { CairnError } from "./errors.js";

export type Environment = Record<string, string>;

/** Variables or labels, as NAME=VALUE. */
export function pairsOf(values: Record<string, string> | undefined): string[] | undefined {
  if (!values) return undefined;
  return Object.entries(values).map(([name, value]) => {
    if (name.includes("=")) {
      throw new CairnError(0, "invalid_request", `a name cannot hold "=": ${name}`);
    }
    return `${name}=${value}`;
  });
}

/** Options under the API's names. Unknown ones go too, so that the daemon refuses a typo. */
export function fieldsOf(options: object): Record<string, unknown> {
  const { env, retention } = options as { env?: Environment; retention?: object | null };
  const nested = { env: pairsOf(env), retention: retention && fieldsOf(retention) };
  return Object.fromEntries(
    Object.entries({ ...options, ...nested }).map(([name, value]) => [
      name.replace(/[A-Z]/g, (capital) => `_${capital.toLowerCase()}`),
      // In JSON an invalid date is null, which would clear the field.
      value instanceof Date && isNaN(value.getTime()) ? String(value) : value,
    ]),
  );
}
