// Where the user is, kept in the fragment so that reloading, Back and links work.

export interface Place {
  sandbox?: string;
  snapshot?: string;
}

function fragment(): URLSearchParams {
  return new URLSearchParams(location.hash.slice(1));
}

export function currentPlace(): Place {
  const { sandbox, snapshot } = Object.fromEntries(fragment());
  return { sandbox, snapshot };
}

export function linkTo({ sandbox, snapshot }: Place): string {
  const fields = new URLSearchParams({
    ...(sandbox && { sandbox }),
    ...(snapshot && { snapshot }),
  });
  return `#${fields.toString()}`;
}

/** Only a move to another sandbox is a step for the Back button. */
export function goTo(place: Place): void {
  const from = currentPlace().sandbox;
  history[from && from !== place.sandbox ? "pushState" : "replaceState"](null, "", linkTo(place));
  dispatchEvent(new Event("hashchange"));
}

/** Gives a sign-in link's ticket, and takes it out of the address. */
export function takeTicket(): string | null {
  const ticket = fragment().get("ticket");
  if (ticket) history.replaceState(null, "", linkTo(currentPlace()));
  return ticket;
}
