// Where the user is. The fragment follows it, so that reloading, Back and links work.

export interface Place {
  sandbox?: string;
  snapshot?: string;
}

/** Browsers refuse to change the address as fast as a key repeats. */
const ADDRESS_DELAY_MS = 300;

function fragment(): Record<string, string | undefined> {
  return Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
}

const moves = new EventTarget();
let current: Place = fragment();
let timer: number | undefined;

function move({ sandbox, snapshot }: Place): void {
  clearTimeout(timer);
  current = { sandbox, snapshot };
  moves.dispatchEvent(new Event("move"));
}

addEventListener("hashchange", () => move(fragment()));

export function currentPlace(): Place {
  return current;
}

export function onMove(listener: () => void, signal: AbortSignal): void {
  moves.addEventListener("move", listener, { signal });
}

export function linkTo({ sandbox, snapshot }: Place): string {
  const fields = new URLSearchParams({
    ...(sandbox && { sandbox }),
    ...(snapshot && { snapshot }),
  });
  return `#${fields.toString()}`;
}

function writeAddress(): void {
  history.replaceState(null, "", linkTo(current));
}

/** Only a move to another sandbox is a step for the Back button. */
export function goTo(place: Place): void {
  if (current.sandbox && current.sandbox !== place.sandbox) {
    history.pushState(null, "", linkTo(place));
  }
  move(place);
  clearTimeout(timer);
  timer = setTimeout(writeAddress, ADDRESS_DELAY_MS);
}

/** Gives a sign-in link's ticket, and takes it out of the address. */
export function takeTicket(): string | undefined {
  const { ticket } = fragment();
  if (ticket) writeAddress();
  return ticket;
}
