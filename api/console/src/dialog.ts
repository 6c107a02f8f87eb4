import { button, form } from "./controls.js";
import { type Child, h, holdFocus, setText } from "./dom.js";
import { sentence } from "./format.js";
import { announce, complain } from "./notices.js";

export interface Question {
  title: string;
  body: Child[];
  confirm: string;
  /** Then the focus starts on Cancel. */
  destroys?: boolean;
  /** If it fails, the dialog stays and says why. If the dialog is closed first, it goes on. */
  work?: () => Promise<unknown>;
}

/** Resolves when the dialog closes, with whether it was confirmed and its work done. */
export function ask({ title, body, confirm, destroys, work }: Question): Promise<boolean> {
  const refocus = holdFocus();
  const problem = h("p", { class: "problem", role: "alert" });
  const cancel = button("Cancel", () => dialog.close());
  const submit = h("button", { class: `button ${destroys ? "danger" : "primary"}` }, confirm);
  cancel.autofocus = Boolean(destroys);

  const run = async (): Promise<void> => {
    submit.ariaBusy = "true";
    setText(problem, "");
    setText(cancel, "Hide");
    try {
      await work?.();
      dialog.close("done");
    } catch (error) {
      if (dialog.open) setText(problem, sentence(error));
      else complain(error);
    }
    submit.ariaBusy = null;
    setText(cancel, "Cancel");
  };

  const dialog = h(
    "dialog",
    { "aria-labelledby": "dialog-title", "aria-describedby": destroys && "dialog-body" },
    form(
      "question",
      () => void (submit.ariaBusy ?? run()),
      h("h2", { id: "dialog-title" }, title),
      h("div", { id: "dialog-body" }, ...body),
      problem,
      h("footer", {}, cancel, submit),
    ),
  );
  document.body.append(dialog);
  dialog.showModal();

  return new Promise((resolve) => {
    dialog.addEventListener("close", () => {
      if (submit.ariaBusy) announce("That goes on, and a notice will tell how it ends.");
      dialog.remove();
      refocus();
      resolve(dialog.returnValue === "done");
    });
  });
}

export function paragraph(...children: Child[]): HTMLElement {
  return h("p", {}, ...children);
}
