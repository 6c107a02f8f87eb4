export const SANDBOXES = "/v1/sandboxes";

export function pathOf(collection: string, id: string): string {
  return `${collection}/${encodeURIComponent(id)}`;
}
