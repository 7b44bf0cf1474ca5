// The commands that keep, undo and redo. guard decides what each one changes.

import * as path from "node:path";
import * as vscode from "vscode";
import { asText, type Hunk, messageOf, type PendingFile, run, type Turn, type Undo } from "./guard";
import { isWithin, type Project, type Projects, type Subscriptions } from "./project";

/** What a keep or an undo acts on. If only `project` is set, that is every pending change in the project. */
export interface Target {
  project: Project;
  turn?: Turn;
  file?: PendingFile;
  hunk?: Hunk;
}

const MOST_NAMED = 10;

function argumentsOf({ turn, file, hunk }: Target): string[] {
  return [
    ...(turn ? ["--turn", turn.id] : []),
    ...(hunk ? ["--hunk", hunk.id] : []),
    ...(file ? ["--", file.path] : []),
  ];
}

function refuseUnsaved(project: Project, { changes }: Undo): void {
  const paths = changes.flatMap((change) => [change.path, change.from ?? change.path]);
  const isChanged = (uri: vscode.Uri) => paths.some((it) => isWithin(uri.fsPath, project.uriOf(it).fsPath));
  const documents = [...vscode.workspace.textDocuments, ...vscode.workspace.notebookDocuments];
  const unsaved = documents.find((document) => document.isDirty && isChanged(document.uri));
  if (unsaved !== undefined) {
    throw new Error(`${path.basename(unsaved.uri.fsPath)} has unsaved edits, so nothing was changed. Save it first.`);
  }
}

/** Runs a subcommand that changes files. A dry run comes first, to learn which files those are. */
async function change(project: Project, subcommand: string, args: string[], question?: string): Promise<void> {
  const plan = await run<Undo>(project.root, subcommand, ["--dry-run", ...args]);
  refuseUnsaved(project, plan);
  if (question !== undefined) {
    const names = plan.changes
      .slice(0, MOST_NAMED)
      .map((it) => vscode.workspace.asRelativePath(project.uriOf(it.path)));
    const more = plan.changes.length > MOST_NAMED ? [`and ${plan.changes.length - MOST_NAMED} more`] : [];
    const detail = asText([...names, ...more, ...plan.warnings].join("\n"));
    if ((await vscode.window.showWarningMessage(asText(question), { modal: true, detail }, "Yes")) === undefined) {
      return;
    }
    refuseUnsaved(project, plan);
  }
  const outcome = await run<Undo>(project.root, subcommand, ["--yes", ...args]);
  if (!outcome.complete && outcome.warnings.length > 0) {
    void vscode.window.showWarningMessage(asText(outcome.warnings.join("; ")));
  }
}

async function keep(target: Target): Promise<void> {
  await run(target.project.root, "keep", argumentsOf(target));
}

/**
 * Undoes the target's pending changes. It asks first unless the target is one file or hunk, since Redo can reverse any
 * undo.
 */
function undo(target: Target): Promise<void> {
  const question = target.turn ? `Undo what is pending of "${target.turn.title}"?` : "Undo all that is pending?";
  return change(target.project, "review", ["--undo", ...argumentsOf(target)], target.file ? undefined : question);
}

async function goBack({ project, turn }: Target): Promise<void> {
  if (turn !== undefined) {
    const question = `Go back to before "${turn.title}"? This undoes it and all later prompts, even what you have kept.`;
    await change(project, "undo", ["--since", turn.id], question);
  }
}

export function registerActions(projects: Projects): Subscriptions {
  const all = () =>
    projects
      .distinct()
      .filter((project) => project.review?.files.length !== 0)
      .map((project) => ({ project }));
  const given = (target: Target) => [target];
  const inEditor = (uri = vscode.window.activeTextEditor?.document.uri) => {
    const project = uri && projects.of(uri);
    const file = uri && project?.file(uri);
    return project && file ? [{ project, file }] : [];
  };
  const current = () => {
    const uri = vscode.window.activeTextEditor?.document.uri;
    const project = (uri && projects.of(uri)) ?? projects.all[0];
    return project ? [{ project }] : [];
  };
  const register = (id: string, targets: (argument: never) => Target[], act: (target: Target) => Promise<void>) =>
    vscode.commands.registerCommand(`guard.${id}`, async (argument: never) => {
      for (const target of targets(argument)) {
        await act(target).catch((error: unknown) => void vscode.window.showErrorMessage(asText(messageOf(error))));
        await target.project.refresh();
      }
    });
  return [
    register("keep", given, keep),
    register("undo", given, undo),
    register("keepFile", inEditor, keep),
    register("undoFile", inEditor, undo),
    register("keepAll", all, keep),
    register("undoAll", all, undo),
    register("goBack", given, goBack),
    register("redo", current, ({ project }) => change(project, "redo", [], "Redo the last undo?")),
  ];
}
