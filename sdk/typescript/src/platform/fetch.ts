import { chunksOf, isWhole, streamOf } from "../bytes.js";
import type { Send } from "./types.js";

export type Fetch = (url: string, init: RequestInit) => Promise<Response>;

export function sendBy(fetch: Fetch): Send {
  return async ({ url, body, ...request }) => {
    const init = {
      ...request,
      body: (!body || isWhole(body) ? body : streamOf(body)) as BodyInit | undefined,
      duplex: "half",
      // To be ready for a redirect, Node's fetch would keep a copy of the whole upload.
      redirect: "error" as const,
    };
    const response = await fetch(url.href, init);
    // Node's fetch holds the signal weakly, and can lose it while the body is still coming.
    const reply = response.body?.pipeThrough(new TransformStream<Uint8Array, Uint8Array>(), {
      signal: request.signal,
    });
    return {
      status: response.status,
      retryAfter: response.headers.get("Retry-After"),
      body: chunksOf(reply ?? ""),
    };
  };
}
