// What shows in a file: the editor's own diff and gutter marks, Keep and Undo above each hunk, and a hover.

import * as path from "node:path";
import * as vscode from "vscode";
import type { Target } from "./actions";
import { asText, type Blame, type Review, run } from "./guard";
import type { Projects, Subscriptions } from "./project";

/** The URI scheme of a file's accepted text, which is the file with all pending changes taken back. */
const ACCEPTED = "guard-accepted";
/** The URI scheme of the empty right side in the diff of a deleted file. */
const DELETED = "guard-deleted";
const LONGEST_PROMPT = 1000;

async function acceptedText(projects: Projects, uri: vscode.Uri): Promise<string> {
  const project = projects.of(uri);
  const file = project?.file(uri);
  if (project !== undefined && file !== undefined) {
    const review = await run<Review>(project.root, "review", ["--quick", "--diff", "--", file.path]);
    const accepted = review.files.find((it) => it.path === file.path)?.accepted;
    if (accepted !== undefined) {
      return accepted;
    }
  }
  // Nothing is pending any more, so an open diff shows no difference.
  const onDisk = vscode.workspace.fs.readFile(uri.with({ scheme: "file" }));
  return onDisk.then(
    (bytes) => new TextDecoder().decode(bytes),
    () => "",
  );
}

async function compare(projects: Projects, uri: vscode.Uri): Promise<void> {
  const file = projects.of(uri)?.file(uri);
  const name = asText(path.basename(uri.fsPath));
  if (file?.text === true) {
    const current = file.status === "deleted" ? uri.with({ scheme: DELETED }) : uri;
    await vscode.commands.executeCommand("vscode.diff", uri.with({ scheme: ACCEPTED }), current, `${name} (pending)`);
  } else if (file?.status === "deleted") {
    void vscode.window.showInformationMessage(`${name} was deleted, and cannot be shown as text.`);
  } else {
    await vscode.commands.executeCommand("vscode.open", uri);
  }
}

function lenses(projects: Projects, document: vscode.TextDocument): vscode.CodeLens[] {
  const project = projects.of(document.uri);
  const file = project?.file(document.uri);
  // guard's line numbers are those of the saved file, so they do not fit a document with unsaved edits.
  if (project === undefined || file === undefined || document.isDirty) {
    return [];
  }
  return file.hunks.flatMap((hunk) => {
    const { range } = document.lineAt(Math.min(hunk.new_start, document.lineCount) - 1);
    const target: Target = { project, file, hunk };
    return [
      new vscode.CodeLens(range, { title: "$(check) Keep", command: "guard.keep", arguments: [target] }),
      new vscode.CodeLens(range, { title: "$(discard) Undo", command: "guard.undo", arguments: [target] }),
    ];
  });
}

/** Shows the prompt behind a line. It asks guard once for each version of the file that is hovered over. */
class PromptHover implements vscode.HoverProvider {
  private last: { key: string; blame: Promise<Blame | undefined> } | undefined;

  constructor(private readonly projects: Projects) {}

  forget(): void {
    this.last = undefined;
  }

  async provideHover(document: vscode.TextDocument, position: vscode.Position): Promise<vscode.Hover | undefined> {
    const project = this.projects.of(document.uri);
    if (project?.review === undefined || document.isDirty) {
      return undefined;
    }
    const key = `${document.version} ${document.uri.fsPath}`;
    if (this.last?.key !== key) {
      this.last = { key, blame: run<Blame>(project.root, "blame", ["--", document.uri.fsPath]).catch(() => undefined) };
    }
    const line = (await this.last.blame)?.lines[position.line];
    if (line?.turn == null || line.prompt === null) {
      return undefined;
    }
    // A code block shows the prompt as it was typed, with no links or images.
    const text = new vscode.MarkdownString().appendText(`Written for prompt ${line.turn}:`);
    const prompt = line.prompt.slice(0, LONGEST_PROMPT);
    const fence = "`".repeat(prompt.split("`").length + 2);
    return new vscode.Hover(text.appendMarkdown(`\n\n${fence}plaintext\n${prompt}\n${fence}\n`));
  }
}

export function registerEditor(projects: Projects): Subscriptions {
  const acceptedChanges = new vscode.EventEmitter<vscode.Uri>();
  const hover = new PromptHover(projects);
  const gutter = vscode.scm.createSourceControl("guard", "Guard");
  gutter.inputBox.visible = false;
  const quickDiff: vscode.QuickDiffProvider = {
    provideOriginalResource: (uri) =>
      uri.scheme === "file" && projects.of(uri)?.file(uri)?.text === true ? uri.with({ scheme: ACCEPTED }) : undefined,
  };
  const updateTexts = () => {
    hover.forget();
    for (const { uri } of vscode.workspace.textDocuments.filter((it) => it.uri.scheme === ACCEPTED)) {
      acceptedChanges.fire(uri);
    }
  };
  const updateGutter = () => {
    // Setting the provider again makes the editor ask anew which files have marks.
    gutter.quickDiffProvider = undefined;
    gutter.quickDiffProvider = quickDiff;
  };
  return [
    gutter,
    projects.onDidRefresh(updateTexts),
    projects.onDidChange(updateGutter),
    vscode.workspace.registerTextDocumentContentProvider(ACCEPTED, {
      onDidChange: acceptedChanges.event,
      provideTextDocumentContent: (uri) => acceptedText(projects, uri),
    }),
    vscode.workspace.registerTextDocumentContentProvider(DELETED, { provideTextDocumentContent: () => "" }),
    vscode.languages.registerCodeLensProvider([{ scheme: "file" }, { scheme: DELETED }], {
      onDidChangeCodeLenses: projects.onDidChange,
      provideCodeLenses: (document) => lenses(projects, document),
    }),
    vscode.languages.registerHoverProvider({ scheme: "file" }, hover),
    vscode.commands.registerCommand("guard.compare", (uri: vscode.Uri) => compare(projects, uri)),
  ];
}
