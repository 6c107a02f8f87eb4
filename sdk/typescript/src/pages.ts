export interface Page {
  next_cursor: string | null;
}

/** The items of `page` and of those after it, each of which is fetched when it is reached. */
export async function* itemsFrom<P extends Page, Item>(
  page: P,
  itemsOf: (page: P) => Item[],
  fetchPage: (cursor: string) => Promise<P>,
): AsyncGenerator<Item, void> {
  yield* itemsOf(page);
  while (page.next_cursor) yield* itemsOf((page = await fetchPage(page.next_cursor)));
}
