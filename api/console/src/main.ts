import "../styles/index.css";

import { Cairn } from "cairn-sdk";

import { App } from "./app.js";
import { setChildren } from "./dom.js";
import { sentence } from "./format.js";
import { complain, notices } from "./notices.js";
import { takeTicket } from "./place.js";
import {
  baseUrl,
  forgetToken,
  signInByTicket,
  signInPage,
  signOut,
  storedToken,
} from "./sign-in.js";
import { Slot } from "./states.js";
import { Workspace } from "./workspace.js";

let life = new AbortController();

/** Ends all that the page was doing, and removes all that it showed. */
function clear(): AbortSignal {
  life.abort();
  life = new AbortController();
  document.title = "Cairn";
  setChildren(notices);
  setChildren(document.body);
  return life.signal;
}

function showSignIn(reason: string): void {
  clear();
  forgetToken();
  document.body.append(signInPage(reason, start));
  document.querySelector("input")?.focus();
}

function start(): void {
  const apiKey = storedToken();
  if (!apiKey) {
    showSignIn("");
    return;
  }

  const signal = clear();
  const watchedFetch = async (url: string, init: RequestInit): Promise<Response> => {
    const response = await fetch(url, init);
    if (response.status === 401) showSignIn("Your sign-in has expired, or its key was revoked.");
    return response;
  };
  const cairn = new Cairn({ apiKey, baseUrl, fetch: watchedFetch, signal });
  const leave = async (): Promise<void> => {
    // A daemon that is out of reach must not keep anyone signed in.
    await signOut(cairn).catch(() => undefined);
    showSignIn("");
  };

  const page = new Slot(signal);
  document.body.append(page.element, notices);
  page.load("Connecting…", async () => [
    new App(new Workspace(cairn, await cairn.whoami(), signal), leave).element,
  ]);
}

/** Gives whether the address had a ticket. */
function followLink(): boolean {
  const ticket = takeTicket();
  if (!ticket) return false;
  signInByTicket(ticket).then(start, (error: unknown) => {
    if (!storedToken()) {
      showSignIn(sentence(error));
      return;
    }
    start();
    complain(error);
  });
  return true;
}

addEventListener("hashchange", followLink);
if (!followLink()) start();
