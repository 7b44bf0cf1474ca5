// Runs the guard program, and describes the JSON that it prints. No shell is ever involved.

import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { accessSync, constants } from "node:fs";
import * as path from "node:path";
import * as vscode from "vscode";

export interface Hunk {
  id: string;
  old_lines: number;
  /**
   * The hunk's first line in the current text, counted from 1. If the hunk only removes lines, this is the line after
   * them.
   */
  new_start: number;
  new_lines: number;
  edited: boolean;
}

export interface PendingFile {
  path: string;
  from: string | null;
  status: "created" | "deleted" | "moved" | "modified";
  /** Whether the file is text that can be compared line by line. */
  text: boolean;
  added: number;
  removed: number;
  turns: string[];
  hunks: Hunk[];
  /** The file's text with all pending changes taken back. guard gives it only with `--diff`. */
  accepted?: string;
}

export interface Turn {
  id: string;
  /** False for an agent's command that belongs to no prompt. */
  is_prompt: boolean;
  prompt: string | null;
  title: string;
}

export interface Review {
  workspace: string;
  /** The files that change when the history or git's `HEAD` does. */
  watch: string[];
  files: PendingFile[];
  turns: Turn[];
}

export interface Status {
  protection: "full" | "partial" | "none";
  by: { name: string; detail: string }[];
}

export interface Blame {
  lines: { turn: string | null; prompt: string | null }[];
}

export interface Undo {
  complete: boolean;
  changes: { path: string; from?: string | null }[];
  warnings: string[];
}

/** guard's exit code for arguments that it does not know. */
const USAGE_ERROR = 2;

/** Finds guard's binary. Relative folders on `PATH` are skipped, since they could find a program inside the project. */
export function program(): string {
  const name = vscode.workspace.getConfiguration("guard").get("path", "guard");
  const folders = (process.env.PATH ?? "").split(path.delimiter).filter((folder) => path.isAbsolute(folder));
  const places = path.isAbsolute(name) ? [name] : folders.map((folder) => path.join(folder, name));
  const files = process.platform === "win32" ? places.map((place) => place.replace(/(\.exe)?$/i, ".exe")) : places;
  const found = files.find(isExecutable);
  if (found === undefined) {
    throw new Error(`guard was not found as "${name}". Install it, or put its path in the setting guard.path.`);
  }
  return found;
}

function isExecutable(file: string): boolean {
  try {
    accessSync(file, constants.X_OK);
    return true;
  } catch {
    return false;
  }
}

export function start(folder: string, args: string[]): ChildProcessWithoutNullStreams {
  return spawn(program(), args, { cwd: folder, windowsHide: true });
}

/** Runs a subcommand with `--json`. If it fails, the error holds guard's own words. */
export async function run<Result>(folder: string, subcommand: string, args: string[] = []): Promise<Result> {
  const child = start(folder, [subcommand, "--json", ...args]);
  child.stdin.end();
  let [stdout, stderr] = ["", ""];
  child.stdout.setEncoding("utf8").on("data", (text: string) => (stdout += text));
  child.stderr.setEncoding("utf8").on("data", (text: string) => (stderr += text));
  const code = await new Promise<number | null>((resolve, reject) => child.on("error", reject).on("close", resolve));
  if (code === 0) {
    return JSON.parse(stdout) as Result;
  }
  if (code === USAGE_ERROR && /unrecognized subcommand|unexpected argument/.test(stderr)) {
    throw new Error("This version of guard is too old for the extension. Upgrade guard.");
  }
  // Only guard's message is kept. Its hints name command-line flags, and its last line repeats the message as JSON.
  const message = stderr
    .split(/^(?:hint: |\{)/m)[0]
    ?.replace(/^guard: /gm, "")
    .trim();
  throw new Error(message === undefined || message === "" ? `guard ${subcommand} failed.` : message);
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/**
 * Escapes text for a label or a notification, where VS Code turns `$(name)` into an icon and `[a](b)` into a link. A
 * zero-width space prevents both.
 */
export function asText(text: string): string {
  return text.replace(/([$\]])\(/g, "$1\u200b(");
}
