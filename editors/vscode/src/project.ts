// Holds guard's latest answer about each open folder, and asks again when a file watcher says so. Nothing polls.

import { type FSWatcher, realpathSync, watch } from "node:fs";
import * as path from "node:path";
import * as vscode from "vscode";
import { messageOf, type PendingFile, type Review, run } from "./guard";

/** How long to wait for more events after guard has recorded something. */
const AFTER_RECORD_MS = 20;
/**
 * How long to wait for more events after any file has changed. A build changes files all the time, so this is longer.
 */
const AFTER_FILE_MS = 500;

/** What a part of the extension has registered with the editor. */
export type Subscriptions = vscode.ExtensionContext["subscriptions"];

export class Project implements vscode.Disposable {
  review: Review | undefined;
  /** The reason why guard could not list the pending changes, if it could not. */
  problem: string | undefined;
  private files = new Map<string, PendingFile>();
  private readonly watchers = new Map<string, FSWatcher>();
  private readonly fileWatcher: vscode.Disposable;
  private readonly realRoot: string;
  private timer: NodeJS.Timeout | undefined;
  private queue = Promise.resolve();
  private isQueued = false;

  constructor(
    readonly root: string,
    private readonly onRefresh: (hasChanged: boolean) => void,
  ) {
    this.realRoot = realPath(root);
    const watcher = vscode.workspace.createFileSystemWatcher(new vscode.RelativePattern(root, "**"));
    const changed = (uri: vscode.Uri) => {
      if (this.file(uri) !== undefined) {
        this.schedule(AFTER_RECORD_MS);
      } else if (this.problem === undefined && !/\/(\.git|node_modules)\//.test(uri.path)) {
        this.schedule(AFTER_FILE_MS);
      }
    };
    const listeners = [watcher.onDidChange(changed), watcher.onDidCreate(changed), watcher.onDidDelete(changed)];
    this.fileWatcher = vscode.Disposable.from(watcher, ...listeners);
  }

  /**
   * Returns the editor's URI for a path from guard, which resolves symlinks above the project's folder where the editor
   * does not.
   */
  uriOf(file: string): vscode.Uri {
    return vscode.Uri.file(
      isWithin(file, this.realRoot) ? path.join(this.root, path.relative(this.realRoot, file)) : file,
    );
  }

  file(uri: vscode.Uri): PendingFile | undefined {
    return this.files.get(uri.with({ scheme: "file", query: "" }).fsPath);
  }

  /**
   * Asks guard for the pending changes again. With `isThorough`, guard also scans for changes by commands that are
   * still running.
   */
  refresh(isThorough = false): Promise<void> {
    if (!this.isQueued || isThorough) {
      this.isQueued = true;
      this.queue = this.queue.then(() => this.read(isThorough));
    }
    return this.queue;
  }

  private async read(isThorough: boolean): Promise<void> {
    this.isQueued = false;
    const answer = () => JSON.stringify([this.review, this.problem]);
    const earlier = answer();
    try {
      this.review = await run<Review>(this.root, "review", isThorough ? [] : ["--quick"]);
      this.problem = undefined;
    } catch (error) {
      [this.review, this.problem] = [undefined, messageOf(error)];
    }
    this.files = new Map(this.review?.files.map((file) => [this.uriOf(file.path).fsPath, file]));
    for (const file of this.review?.watch ?? []) {
      this.watch(file);
    }
    this.onRefresh(answer() !== earlier);
  }

  /** Watches the file's folder, since the file may be replaced or may not exist yet. */
  private watch(file: string): void {
    if (this.watchers.has(file)) {
      return;
    }
    try {
      const watcher = watch(path.dirname(file), (_, name) => {
        if (name === path.basename(file)) {
          this.schedule(AFTER_RECORD_MS);
        }
      });
      this.watchers.set(
        file,
        watcher.on("error", () => this.watchers.delete(file)),
      );
    } catch {
      // The folder does not exist, as outside a git repository. The next refresh tries again.
    }
  }

  private schedule(delay: number): void {
    if (this.timer === undefined || delay === AFTER_RECORD_MS) {
      clearTimeout(this.timer);
      this.timer = setTimeout(() => {
        this.timer = undefined;
        void this.refresh();
      }, delay);
    }
  }

  dispose(): void {
    clearTimeout(this.timer);
    this.fileWatcher.dispose();
    for (const watcher of this.watchers.values()) {
      watcher.close();
    }
  }
}

/** One project for each folder of the window. */
export class Projects implements vscode.Disposable {
  all: Project[] = [];
  private readonly changes = new vscode.EventEmitter<void>();
  /** Fires when the list of pending changes is different. */
  readonly onDidChange = this.changes.event;
  private readonly refreshes = new vscode.EventEmitter<void>();
  /** Fires after each answer from guard, since a file's text may have changed although the list has not. */
  readonly onDidRefresh = this.refreshes.event;
  private readonly reopenings = new vscode.EventEmitter<void>();
  readonly onDidReopen = this.reopenings.event;

  reopen(): void {
    this.dispose();
    const folders = (vscode.workspace.workspaceFolders ?? []).filter((folder) => folder.uri.scheme === "file");
    const refreshed = (hasChanged: boolean) => {
      this.refreshes.fire();
      if (hasChanged) {
        this.changes.fire();
      }
    };
    this.all = folders.map((folder) => new Project(folder.uri.fsPath, refreshed));
    this.reopenings.fire();
    this.changes.fire();
    void this.refresh();
  }

  async refresh(): Promise<void> {
    await Promise.all(this.all.map((project) => project.refresh(true)));
  }

  /** Returns one project for each repository, since two folders of a repository have the same pending changes. */
  distinct(): Project[] {
    const workspaces = this.all.map((project) => project.review?.workspace ?? project.root);
    return this.all.filter((_, at) => workspaces.indexOf(workspaces[at] ?? "") === at);
  }

  of(uri: vscode.Uri): Project | undefined {
    const holdsIt = (project: Project) => isWithin(uri.fsPath, project.root);
    return this.all.find((project) => project.file(uri) !== undefined) ?? this.all.find(holdsIt);
  }

  dispose(): void {
    vscode.Disposable.from(...this.all).dispose();
  }
}

export function isWithin(file: string, folder: string): boolean {
  const relative = path.relative(folder, file);
  return relative.split(path.sep)[0] !== ".." && !path.isAbsolute(relative);
}

function realPath(folder: string): string {
  try {
    return realpathSync.native(folder);
  } catch {
    return folder;
  }
}
