// The status bar item, which says whether the folder is protected and offers `guard init`.

import * as vscode from "vscode";
import { asText, messageOf, program, run, type Status } from "./guard";
import type { Projects, Subscriptions } from "./project";

/** The levels of protection, from the worst to the best. A window with several folders shows its worst. */
const LEVELS = ["none", "partial", "full"] as const;
const WORDS = { none: "not protected", partial: "partly protected", full: "protected" };

export function registerStatus(projects: Projects): Subscriptions {
  const item = vscode.window.createStatusBarItem("guard.status", vscode.StatusBarAlignment.Left);
  item.name = "Guard";
  let worst: { root: string; status: Status } | undefined;

  const show = () => {
    const problem = projects.all.find((project) => project.problem !== undefined)?.problem;
    const pending = projects.distinct().reduce((sum, project) => sum + (project.review?.files.length ?? 0), 0);
    if (problem !== undefined) {
      [item.text, item.tooltip, item.command] = ["$(warning) guard: unavailable", asText(problem), "guard.files.focus"];
    } else if (worst === undefined) {
      item.hide();
      return;
    } else {
      const { protection, by } = worst.status;
      const offer = protection === "full" ? [] : ["Click to run guard init."];
      item.text = `$(shield) guard: ${WORDS[protection]}${pending > 0 ? `, ${pending} to review` : ""}`;
      item.tooltip = asText([...by.map((it) => `${it.name}: ${it.detail}`), ...offer].join("\n"));
      item.command = protection === "full" ? "guard.files.focus" : "guard.init";
    }
    item.show();
  };

  const ask = async () => {
    // Errors are ignored here. If `guard status` fails, `guard review` fails too, and `show` reports that.
    const of = async (root: string) => ({ root, status: await run<Status>(root, "status") });
    const answers = await Promise.all(projects.all.map(({ root }) => of(root))).catch(() => []);
    worst = LEVELS.flatMap((level) => answers.filter(({ status }) => status.protection === level))[0];
    show();
  };

  const init = () => {
    try {
      // The terminal's program is guard itself, which shows what it would set up and asks first.
      const task = new vscode.ProcessExecution(program(), ["init"], { cwd: worst?.root });
      void vscode.tasks.executeTask(
        new vscode.Task({ type: "process" }, vscode.TaskScope.Workspace, "init", "guard", task),
      );
    } catch (error) {
      void vscode.window.showErrorMessage(asText(messageOf(error)));
    }
  };

  // The status is read again when the window regains focus, since the user may have set an agent up in another window.
  let wasFocused = true;
  const askOnReturn = ({ focused }: vscode.WindowState) => {
    if (focused && !wasFocused) {
      void ask();
    }
    wasFocused = focused;
  };

  return [
    item,
    projects.onDidChange(show),
    vscode.commands.registerCommand("guard.init", init),
    vscode.commands.registerCommand("guard.refresh", () => Promise.all([projects.refresh(), ask()])),
    vscode.tasks.onDidEndTask(ask),
    vscode.window.onDidChangeWindowState(askOnReturn),
    projects.onDidReopen(ask),
  ];
}
