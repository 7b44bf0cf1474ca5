// The two trees in the side bar: pending files, and prompts with their files.

import * as path from "node:path";
import * as vscode from "vscode";
import type { Target } from "./actions";
import { asText, type PendingFile, type Turn } from "./guard";
import type { Project, Projects, Subscriptions } from "./project";

const LONGEST_TOOLTIP = 2000;

function fileItem(project: Project, file: PendingFile, turn: Turn | undefined): vscode.TreeItem {
  const item = new vscode.TreeItem(project.uriOf(file.path));
  const relative = (to: string) => path.relative(project.review?.workspace ?? project.root, to);
  const status = file.from === null ? file.status : `moved from ${relative(file.from)}`;
  // The line counts add up the changes of all prompts, so they are left out where the file is listed under one prompt.
  const counts = turn === undefined && file.added + file.removed > 0 ? `+${file.added} −${file.removed}` : "";
  const parts = [relative(path.dirname(file.path)), file.status === "modified" ? "" : status, counts];
  item.id = `${turn?.id ?? ""}:${file.path}`;
  item.description = asText(parts.filter((part) => part !== "").join(" · "));
  item.tooltip = asText(`${relative(file.path)} (${status})`);
  item.contextValue = "file";
  item.command = { command: "guard.compare", title: "Compare", arguments: [item.resourceUri] };
  return item;
}

function turnItem(turn: Turn): vscode.TreeItem {
  const item = new vscode.TreeItem(asText(turn.title), vscode.TreeItemCollapsibleState.Expanded);
  item.id = turn.id;
  item.tooltip = asText((turn.prompt ?? turn.title).slice(0, LONGEST_TOOLTIP));
  item.iconPath = new vscode.ThemeIcon(turn.is_prompt ? "comment" : "terminal");
  item.contextValue = turn.is_prompt ? "prompt" : "command";
  return item;
}

function tree(id: string, projects: Projects, top: (project: Project) => Target[]): vscode.TreeView<Target> {
  const treeDataProvider: vscode.TreeDataProvider<Target> = {
    onDidChangeTreeData: projects.onDidChange,
    getTreeItem: ({ project, file, turn }) =>
      file ? fileItem(project, file, turn) : turn ? turnItem(turn) : new vscode.TreeItem(project.root),
    getChildren: (parent) => {
      if (parent === undefined) {
        return projects.distinct().flatMap(top);
      }
      const files = parent.project.review?.files.filter((file) => file.turns.includes(parent.turn?.id ?? ""));
      return files?.map((file) => ({ ...parent, file }));
    },
  };
  return vscode.window.createTreeView(id, { treeDataProvider });
}

export function registerViews(projects: Projects): Subscriptions {
  const files = tree(
    "guard.files",
    projects,
    (project) => project.review?.files.map((file) => ({ project, file })) ?? [],
  );
  const prompts = tree(
    "guard.prompts",
    projects,
    (project) => project.review?.turns.map((turn) => ({ project, turn })) ?? [],
  );
  const update = () => {
    const pending = projects
      .distinct()
      .flatMap((project) => project.review?.files.map((file) => project.uriOf(file.path)) ?? []);
    const problem = projects.all.find((project) => project.problem !== undefined)?.problem;
    files.message = problem === undefined ? (pending.length === 0 ? "Nothing is pending." : "") : asText(problem);
    files.badge = { value: pending.length, tooltip: `${pending.length} to review` };
    void vscode.commands.executeCommand(
      "setContext",
      "guard.pendingPaths",
      pending.map((uri) => uri.fsPath),
    );
  };
  return [files, prompts, projects.onDidChange(update)];
}
