// The extension's entry point. The extension is a thin client of guard's JSON output. The editor starts it only in a
// trusted workspace, as package.json asks.

import * as vscode from "vscode";
import { registerActions } from "./actions";
import { registerEditor } from "./editor";
import { Projects } from "./project";
import { registerSaves } from "./saves";
import { registerStatus } from "./status";
import { registerViews } from "./views";

export function activate(context: vscode.ExtensionContext): void {
  const projects = new Projects();
  const parts = [registerViews, registerEditor, registerActions, registerSaves, registerStatus];
  context.subscriptions.push(
    projects,
    ...parts.flatMap((register) => register(projects)),
    vscode.workspace.onDidChangeWorkspaceFolders(() => {
      projects.reopen();
    }),
    vscode.workspace.onDidChangeConfiguration((event) => {
      if (event.affectsConfiguration("guard")) {
        projects.reopen();
      }
    }),
  );
  projects.reopen();
}
