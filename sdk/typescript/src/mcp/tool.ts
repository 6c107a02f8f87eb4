import type { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import type { CallToolResult } from "@modelcontextprotocol/sdk/types.js";
import { z } from "zod";

import type { Cairn } from "../client.js";
import { CairnError, reasonOf } from "../errors.js";
import { optional } from "../timing.js";

const PROGRESS_INTERVAL_MS = 5000;

const EFFECTS = {
  reads: { readOnlyHint: true },
  adds: { readOnlyHint: false, destructiveHint: false, idempotentHint: false },
  wakes: { readOnlyHint: false, destructiveHint: false, idempotentHint: true },
  replaces: { readOnlyHint: false, destructiveHint: true, idempotentHint: true },
  anything: { readOnlyHint: false, destructiveHint: true, idempotentHint: false },
};

interface Definition<Input extends z.ZodRawShape, Output extends z.ZodRawShape> {
  name: string;
  title: string;
  description: string;
  effect: keyof typeof EFFECTS;
  input: Input;
  output: Output;
  /** The client's calls end if the tool's call is cancelled. */
  run: (cairn: Cairn, input: z.output<z.ZodObject<Input>>) => Promise<z.input<z.ZodObject<Output>>>;
}

export type Tool = (server: McpServer, cairn: Cairn) => void;

function failure(error: unknown): CallToolResult {
  const text = error instanceof CairnError ? `${error.message} (${error.code})` : reasonOf(error);
  return { isError: true, content: [{ type: "text", text }] };
}

/** Results are JSON, so that nothing a guest prints can pass for an exit code or a note. */
export function tool<Input extends z.ZodRawShape, Output extends z.ZodRawShape>({
  name,
  effect,
  input,
  output,
  run,
  ...texts
}: Definition<Input, Output>): Tool {
  const outputSchema = z.object(output);
  // Strict, since a misspelt option must not fall back to its default.
  const inputSchema = z.strictObject(input);
  const config = {
    ...texts,
    inputSchema,
    outputSchema,
    annotations: { ...EFFECTS[effect], openWorldHint: effect === "anything" },
  };
  return (server, cairn) => {
    server.registerTool<z.ZodObject, z.ZodObject>(
      name,
      config,
      async (values, { signal, _meta, sendNotification }) => {
        const progressToken = _meta?.progressToken;
        let progress = 0;
        const pulse = setInterval(() => {
          if (progressToken === undefined) return;
          const params = { progressToken, progress: ++progress };
          void optional(sendNotification({ method: "notifications/progress", params }));
        }, PROGRESS_INTERVAL_MS);
        try {
          // Parsing drops the fields that the schema does not name, such as the environment.
          const structuredContent = outputSchema.parse(
            await run(cairn.withSignal(signal), values as z.output<z.ZodObject<Input>>),
          );
          return {
            structuredContent,
            content: [{ type: "text", text: JSON.stringify(structuredContent) }],
          };
        } catch (error) {
          return failure(error);
        } finally {
          clearInterval(pulse);
        }
      },
    );
  };
}
