// The page keeps a token and never a key, and only for as long as its tab is open.

import { Cairn, CairnError } from "cairn-sdk";

import { field, form, textInput } from "./controls.js";
import { h, setText } from "./dom.js";
import { sentence } from "./format.js";

const ROUTE = "/v1/console/session";
const STORED = "cairn-token";

export const baseUrl = new URL("..", location.href).href;

export function storedToken(): string | null {
  return sessionStorage.getItem(STORED);
}

export function forgetToken(): void {
  sessionStorage.removeItem(STORED);
}

async function signIn(apiKey: string, ticket?: string): Promise<void> {
  const cairn = new Cairn({ apiKey, baseUrl });
  const { token } = await cairn.request<{ token: string }>("POST", ROUTE, undefined, { ticket });
  sessionStorage.setItem(STORED, token);
}

export async function signInByTicket(ticket: string): Promise<void> {
  // The daemon looks at no key beside a ticket, but the SDK must be given one.
  await signIn("none", ticket).catch((error: unknown) => {
    const spent = error instanceof CairnError && error.status === 401;
    throw spent ? new Error("That link has been used or has expired.") : error;
  });
}

export async function signOut(cairn: Cairn): Promise<void> {
  await cairn.request("DELETE", ROUTE);
}

export function signInPage(reason: string, onSignedIn: () => void): HTMLElement {
  const key = textInput({ type: "password", required: true, pattern: "\\s*[!-~]+\\s*" });
  const problem = h("p", { class: "problem", role: "alert" }, reason);
  const submit = h("button", { class: "button primary" }, "Sign in");
  const send = (): void => {
    submit.ariaBusy = "true";
    signIn(key.value).then(onSignedIn, (error: unknown) => {
      const narrow = error instanceof CairnError && error.code === "token_scope";
      setText(problem, narrow ? "The console needs a full or a read-only key." : sentence(error));
      submit.ariaBusy = null;
      key.select();
    });
  };

  return h(
    "main",
    { class: "sign-in" },
    form(
      "card",
      send,
      h("img", { src: "console.svg", alt: "" }),
      h("h1", {}, "Sign in to Cairn"),
      h("p", {}, "Run ", h("code", {}, "cairn console"), " for a link, or paste a key."),
      field("API key", key),
      problem,
      submit,
    ),
  );
}
