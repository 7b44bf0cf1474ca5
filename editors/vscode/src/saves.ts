// Tells guard of each save, so that guard does not mistake the user's edit during an agent's command for the agent's.

import * as vscode from "vscode";
import { start } from "./guard";
import type { Projects, Subscriptions } from "./project";

/**
 * How long a save may wait for guard. VS Code gives a listener 1.5 seconds, and stops calling one that often takes
 * longer.
 */
const LONGEST_DELAY_MS = 1200;
/** How long `guard saving` may run. A save that fails sends no second event, so only this limit would end it. */
const LONGEST_SAVE_MS = 10_000;

export function registerSaves(projects: Projects): Subscriptions {
  const endings = new Map<vscode.TextDocument, () => void>();
  const begin = (event: vscode.TextDocumentWillSaveEvent) => {
    const { document } = event;
    const project = document.uri.scheme === "file" ? projects.of(document.uri) : undefined;
    if (project?.review === undefined) {
      return;
    }
    endings.get(document)?.();
    const guard = start(project.root, ["saving", "--", document.uri.fsPath]);
    const end = () => {
      clearTimeout(timer);
      endings.delete(document);
      guard.stdin.destroy();
    };
    const timer = setTimeout(end, LONGEST_SAVE_MS);
    endings.set(document, end);
    event.waitUntil(
      new Promise((ready) => {
        guard.stdout.once("data", ready);
        guard.on("error", ready).on("close", ready);
        setTimeout(ready, LONGEST_DELAY_MS);
      }).then(() => undefined),
    );
  };
  return [
    vscode.workspace.onWillSaveTextDocument(begin),
    vscode.workspace.onDidSaveTextDocument((document) => endings.get(document)?.()),
  ];
}
