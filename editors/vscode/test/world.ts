// A scratch project with a simulated agent that calls guard's hooks, and a real editor that has the project open.

import { type ChildProcess, execFileSync, spawn } from "node:child_process";
import * as fs from "node:fs";
import { tmpdir } from "node:os";
import * as path from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { type Browser, chromium, type Locator, type Page } from "playwright-core";

/** This limit only ends a test that hangs. */
const PATIENCE_MS = 60_000;

/** A click is lost if its button is redrawn at that moment, so a click waits this long after the last refresh. */
const REDRAW_MS = 1000;

function required(variable: string): string {
  const value = process.env[variable];
  if (value === undefined) {
    throw new Error(`${variable} is not set. Run this test through .ci/editor.`);
  }
  return value;
}

export async function until(what: string, holds: () => boolean | Promise<boolean>): Promise<void> {
  const deadline = Date.now() + PATIENCE_MS;
  while (!(await holds())) {
    if (Date.now() > deadline) {
      throw new Error(`gave up waiting until ${what}`);
    }
    await sleep(50);
  }
}

export class Scratch {
  readonly root = fs.realpathSync(fs.mkdtempSync(path.join(tmpdir(), "guard-editor-")));
  readonly project = path.join(this.root, "shop");
  readonly env = {
    PATH: [path.join(this.root, "bin"), process.env.PATH].join(path.delimiter),
    SHELL: "/bin/bash",
    HOME: path.join(this.root, "home"),
    GUARD_HOME: path.join(this.root, "store"),
  };
  private calls = 0;

  constructor() {
    for (const folder of ["shop", "home", "bin"]) {
      fs.mkdirSync(path.join(this.root, folder));
    }
    // The editor takes its PATH from a login shell.
    fs.writeFileSync(path.join(this.env.HOME, ".profile"), `export PATH='${this.env.PATH}'\n`);
    // The editor finds this script, which counts how often guard is run.
    this.installGuard(`echo "$1" >> '${this.root}/runs'; exec '${required("GUARD_BINARY")}' "$@"`);
  }

  installGuard(script: string): void {
    fs.writeFileSync(path.join(this.root, "bin/guard"), `#!/bin/sh\n${script}\n`, { mode: 0o755 });
  }

  runsOfGuard(): number {
    const log = path.join(this.root, "runs");
    return fs.existsSync(log) ? fs.readFileSync(log, "utf8").split("\n").length - 1 : 0;
  }

  /** Waits until the editor has not run guard for this long. */
  async rest(milliseconds: number): Promise<void> {
    await until("the editor has stopped running guard", async () => {
      const runs = this.runsOfGuard();
      await sleep(milliseconds);
      return this.runsOfGuard() === runs;
    });
  }

  run(program: string, args: string[], input = ""): string {
    return execFileSync(program, args, { cwd: this.project, env: this.env, input, encoding: "utf8" });
  }

  shell(script: string): void {
    this.run("bash", ["-ec", script]);
  }

  has(file: string): boolean {
    return fs.existsSync(path.join(this.project, file));
  }

  read(file: string): string {
    return fs.readFileSync(path.join(this.project, file), "utf8");
  }

  private hook(event: string, fields: object): void {
    const input = JSON.stringify({ hook_event_name: event, session_id: "s1", cwd: this.project, ...fields });
    this.run(required("GUARD_BINARY"), ["hook", "claude"], input);
  }

  /** Simulates a prompt for which the agent runs `script`. `meanwhile` is called while that command is running. */
  async turn(prompt: string, script: string, meanwhile?: () => Promise<void>): Promise<void> {
    const call = { tool_name: "Bash", tool_use_id: `call${this.calls++}`, tool_input: { command: "./work" } };
    this.hook("UserPromptSubmit", { prompt });
    this.hook("PreToolUse", call);
    await meanwhile?.();
    this.shell(script);
    this.hook("PostToolUse", call);
    this.hook("Stop", {});
  }
}

export class Editor {
  private constructor(
    private readonly scratch: Scratch,
    private readonly server: ChildProcess,
    private readonly browser: Browser,
    readonly page: Page,
  ) {}

  /** Installs the packaged extension in a new code-server, and opens the project there. */
  static async open(scratch: Scratch): Promise<Editor> {
    const data = path.join(scratch.root, "editor");
    const folders = ["--user-data-dir", data, "--extensions-dir", path.join(data, "extensions")];
    const settings = {
      "workbench.startupEditor": "none",
      "workbench.secondarySideBar.defaultVisibility": "hidden",
      "workbench.reduceMotion": "on",
      "window.autoDetectColorScheme": true,
      "security.workspace.trust.enabled": true,
      "security.workspace.trust.startupPrompt": "always",
      "files.autoSave": "off",
      "editor.minimap.enabled": false,
      "editor.quickSuggestions": { other: "off" },
      "diffEditor.renderSideBySide": false,
      "chat.disableAIFeatures": true,
      "extensions.autoCheckUpdates": false,
      "extensions.ignoreRecommendations": true,
      "telemetry.telemetryLevel": "off",
      // With git's own marks off, every mark in the gutter is guard's.
      "git.enabled": false,
    };
    fs.mkdirSync(path.join(data, "User"), { recursive: true });
    fs.writeFileSync(path.join(data, "User/settings.json"), JSON.stringify(settings));
    const env = { ...scratch.env, EXTENSIONS_GALLERY: "{}" };
    execFileSync("code-server", [...folders, "--install-extension", required("GUARD_VSIX")], { env });
    const flags = ["--auth", "none", "--bind-addr", "127.0.0.1:0", "--disable-telemetry", "--disable-update-check"];
    const server = spawn("code-server", [...folders, ...flags], {
      env,
      detached: true,
      stdio: ["ignore", "pipe", "ignore"],
    });
    process.once("exit", () => {
      stop(server);
    });
    let log = "";
    server.stdout.on("data", (text: Buffer) => (log += text.toString()));
    const address = () => /listening on (http:\S+)/.exec(log)?.[1];
    await until("code-server listens", () => address() !== undefined);

    const browser = await chromium.launch({ executablePath: required("CHROMIUM") });
    const page = await browser.newPage({ viewport: { width: 1200, height: 640 }, colorScheme: "dark" });
    page.setDefaultTimeout(PATIENCE_MS);
    await page.route(
      (url) => url.hostname !== "127.0.0.1",
      (route) => route.abort(),
    );
    await page.goto(`${address() ?? ""}?folder=${encodeURIComponent(scratch.project)}`);
    return new Editor(scratch, server, browser, page);
  }

  view(title: string): Locator {
    return this.page.locator(".pane", { has: this.page.locator(".pane-header", { hasText: title }) });
  }

  row(view: string, text: string): Locator {
    return this.view(view).getByRole("treeitem").filter({ hasText: text }).first();
  }

  /** Presses one of the buttons that show on a row of a view. */
  async press(row: Locator, button: string): Promise<void> {
    await this.scratch.rest(REDRAW_MS);
    await row.hover();
    await row.getByRole("button", { name: button, exact: true }).click();
  }

  /** Waits until the open file has `count` hunks, and presses Keep or Undo on one of them, counted from the top. */
  async pressOnHunk(button: string, at: number, count: number): Promise<void> {
    const buttons = this.page.locator(".codelens-decoration a:visible", { hasText: button });
    await until(`there are ${count} hunks`, async () => (await buttons.count()) === count);
    await this.scratch.rest(REDRAW_MS);
    const tops = await buttons.evaluateAll((all) => all.map((it) => it.getBoundingClientRect().top));
    await buttons.nth(tops.indexOf([...tops].sort((one, other) => one - other)[at] ?? NaN)).click();
  }

  line(text: string): Locator {
    return this.page.locator(".editor-instance .view-line:visible", { hasText: text }).last();
  }

  async openFile(name: string): Promise<void> {
    await this.pick(name, name);
    await this.page.locator(".tab.active", { hasText: name, hasNotText: "pending" }).waitFor();
  }

  command(title: string): Promise<void> {
    return this.pick(`>${title}`, title);
  }

  private async pick(typed: string, entry: string): Promise<void> {
    await this.page.locator(".command-center-center").click();
    await this.page.locator(".quick-input-box input").fill(typed);
    await this.page.locator(".quick-input-list .monaco-list-row", { hasText: entry }).first().click();
  }

  /** Waits for a notification, and closes it. */
  async notifies(text: string): Promise<void> {
    await this.page.locator(".notification-toast", { hasText: text }).waitFor();
    await this.command("Notifications: Clear All Notifications");
  }

  async photograph(name: string): Promise<void> {
    await this.page.screenshot({ path: `screenshots/${name}.png` });
  }

  async close(): Promise<void> {
    await this.browser.close();
    stop(this.server);
  }
}

/** Ends the server's whole process group, which holds its extension hosts too. */
function stop({ pid }: ChildProcess): void {
  try {
    if (pid !== undefined) {
      process.kill(-pid, "SIGKILL");
    }
  } catch {
    // The server has ended already.
  }
}
