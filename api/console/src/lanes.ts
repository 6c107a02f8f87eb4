// Lays a history out in lanes, one row for each node, as `git log --graph` does.

export interface Node {
  id: string;
  parent: string | null;
}

/** What one row draws. */
export interface Row {
  /** Where its node sits. */
  lane: number;
  /** The lanes that come from above and end at the node. */
  arriving: number[];
  /** The lanes that cross the row. */
  passing: number[];
  /** The lane in which the line to its parent leaves, which may be one that passes. */
  leaving?: number;
}

/** Children come before their parents. Lane 0 is kept for the first node and its ancestors. */
export function layOut(nodes: readonly Node[]): Row[] {
  const known = new Set(nodes.map(({ id }) => id));
  /** For each lane, the node that its line leads to. */
  const awaited: (string | undefined)[] = [undefined];

  const lanesWhere = (test: (id: string) => boolean): number[] =>
    awaited.flatMap((id, lane) => (id !== undefined && test(id) ? [lane] : []));
  const freeLane = (): number => {
    const lane = awaited.indexOf(undefined, 1);
    return lane < 0 ? awaited.push(undefined) - 1 : lane;
  };

  return nodes.map(({ id, parent }, index) => {
    const arriving = lanesWhere((each) => each === id);
    const passing = lanesWhere((each) => each !== id);
    const lane = index ? (arriving[0] ?? freeLane()) : 0;
    for (const each of arriving) awaited[each] = undefined;
    if (parent === null || !known.has(parent)) return { lane, arriving, passing };

    // Siblings share one line, or many tries from one snapshot would take a lane each.
    const shared = awaited.indexOf(parent);
    const leaving = lane > 0 && shared >= 0 ? shared : lane;
    awaited[leaving] = parent;
    return { lane, arriving, passing, leaving };
  });
}
