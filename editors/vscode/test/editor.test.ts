// Drives the packaged extension in code-server. The steps share one editor, and each builds on the one before.

import assert from "node:assert/strict";
import * as fs from "node:fs";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { Editor, Scratch, until } from "./world";

const CART = `TAX = 0.19


def subtotal(items):
    return sum(item.price for item in items)


def shipping(items):
    return 4.90


def total(items):
    return subtotal(items) * (1 + TAX) + shipping(items)
`;
const BRIEFLY = { timeout: 2000 };
const [FILES, PROMPTS] = ["Pending Files", "Prompts"];

void test("the extension, in a real editor", async (suite) => {
  const scratch = new Scratch();
  fs.writeFileSync(`${scratch.project}/cart.py`, CART);
  scratch.shell("echo 'Prices of 2019' > prices.txt; echo '# Shop' > README.md; git init -q; git add .");
  scratch.shell("git -c user.name=test -c user.email=test@example.com commit -qm first");
  const editor = await Editor.open(scratch);
  const { page } = editor;
  const statusBar = page.locator(".statusbar");
  let hasFailed = false;
  const step = (name: string, body: () => Promise<void>) =>
    suite.test(name, { skip: hasFailed && "an earlier step failed" }, async () => {
      await body().catch(async (error: unknown) => {
        hasFailed = true;
        await editor.photograph("failure");
        throw error;
      });
    });
  suite.after(async () => {
    await editor.close();
    fs.rmSync(scratch.root, { recursive: true, force: true, maxRetries: 10 });
  });

  await step("runs nothing until the folder is trusted", async () => {
    const trust = page.getByRole("button", { name: /Yes, I trust/ });
    await trust.waitFor();
    await sleep(2000);
    assert.equal(scratch.runsOfGuard(), 0);
    await trust.click();
    await statusBar.getByText("guard: not protected").waitFor();
  });

  await step("offers guard init, and then says that the folder is protected", async () => {
    fs.mkdirSync(`${scratch.env.HOME}/.claude`);
    await statusBar.getByText("guard: not protected").click();
    await page.locator(".xterm:visible").waitFor();
    const isProtected = statusBar.getByText("guard: protected");
    await until("guard init has been answered", async () => {
      await page
        .locator(".xterm-helper-textarea")
        .first()
        .pressSequentially("y\n", BRIEFLY)
        .catch(() => undefined);
      await sleep(500);
      return isProtected.isVisible();
    });
    // The panel closes by itself if a key reached the terminal after guard had ended.
    const panel = page.locator(".part.panel");
    await until("the panel is closed", async () => {
      await panel
        .getByRole("button", { name: /Hide Panel/ })
        .click(BRIEFLY)
        .catch(() => undefined);
      return panel.isHidden();
    });
  });

  await step("follows the agent, and leaves a save during its command to the user", async () => {
    await page.getByRole("tab", { name: /^Guard/ }).click();
    await editor.view(FILES).getByText("Nothing is pending.").waitFor();
    await scratch.turn("Count quantities in the subtotal", "sed -i 's/item.price/item.price * item.quantity/' cart.py");
    await editor.row(FILES, "cart.py").waitFor();
    const freeShipping = "sed -i 's/return 4.90/return 0 if subtotal(items) > 50 else 4.90/' cart.py";
    await scratch.turn("Ship for free above 50", `${freeShipping}; echo 'Free above 50.' >> README.md`, async () => {
      await editor.openFile("cart.py");
      await editor.line("TAX = 0.19").click();
      await page.keyboard.press("End");
      await page.keyboard.type("  # mine");
      await page.keyboard.press("Control+s");
      await page.locator(".tab.active:not(.dirty)").waitFor();
      await until("the save has ended", () => scratch.read("cart.py").includes("# mine"));
      await until(
        "guard has recorded the save",
        () => fs.readdirSync(`${scratch.env.GUARD_HOME}/snapshots/calls`).length === 1,
      );
    });
    await scratch.turn("Remove unused files", "rm prices.txt");
    await editor.row(PROMPTS, "Remove unused files").waitFor();
    await statusBar.getByText("guard: protected, 3 to review").waitFor();
    assert.match(await editor.row(FILES, "cart.py").innerText(), /\+2 −2/);
  });

  await step("marks the agent's lines in the gutter, and shows their prompt on hover", async () => {
    await until("two lines are marked", async () => (await page.locator(".dirty-diff-glyph:visible").count()) === 2);
    await until("the hover shows", async () => {
      await page.mouse.move(0, 0);
      await editor.line("quantity").getByText("quantity").hover();
      await sleep(1500);
      return page.locator(".monaco-hover:visible", { hasText: "Count quantities in the subtotal" }).isVisible();
    });
    await editor.photograph("hover");
  });

  await step("shows the editor's own diff, in both themes", async () => {
    await editor.row(FILES, "cart.py").click();
    await page.locator(".monaco-diff-editor .line-insert").first().waitFor();
    await page.locator(".monaco-diff-editor .codelens-decoration a:visible").first().waitFor();
    await page.mouse.move(700, 560);
    for (const [colorScheme, workbench] of [
      ["light", "vs"],
      ["dark", "vs-dark"],
    ] as const) {
      await page.emulateMedia({ colorScheme });
      await page.locator(`.monaco-workbench.${workbench}`).waitFor();
      await sleep(500);
      await editor.photograph(colorScheme);
    }
  });

  await step("keeps one hunk, undoes another, and brings a deleted file back", async () => {
    await editor.pressOnHunk("Keep", 0, 2);
    await editor.pressOnHunk("Undo", 0, 1);
    await editor.row(FILES, "cart.py").waitFor({ state: "detached" });
    assert.equal(
      scratch.read("cart.py"),
      CART.replace("0.19", "0.19  # mine").replace("item.price", "item.price * item.quantity"),
    );
    await editor.press(editor.row(FILES, "prices.txt"), "Undo");
    await editor.row(FILES, "prices.txt").waitFor({ state: "detached" });
    assert.equal(scratch.read("prices.txt"), "Prices of 2019\n");
  });

  await step("does not overwrite an unsaved buffer, or the user's rewriting of a line", async () => {
    await editor.openFile("README.md");
    await editor.line("Free above").click();
    await page.keyboard.press("End");
    await page.keyboard.type(" Really.");
    await page.locator(".tab.active.dirty").waitFor();
    await editor.press(editor.row(FILES, "README.md"), "Undo");
    await editor.notifies("README.md has unsaved edits");
    assert.equal(scratch.read("README.md"), "# Shop\nFree above 50.\n");
    await editor.command("File: Save All Files");
    await until("it is saved", () => scratch.read("README.md").includes("Really."));
    await editor.press(editor.row(FILES, "README.md"), "Undo");
    await editor.notifies("has your own edit");
    assert.equal(scratch.read("README.md"), "# Shop\nFree above 50. Really.\n");
    await editor.press(editor.row(PROMPTS, "Ship for free"), "Keep");
    await editor.view(FILES).getByText("Nothing is pending.").waitFor();
  });

  await step("shows prompts and file names as text, and goes back to before a prompt", async () => {
    const name = "$(touch run) <b>.txt";
    await scratch.turn("<b>bold</b> $(zap) [link](command:x)", `echo one > '${name}'`);
    await scratch.turn("Later work", "echo two > later.txt");
    await editor.row(FILES, "later.txt").waitFor();
    const prompt = editor.row(PROMPTS, "<b>bold</b>");
    assert.equal((await prompt.innerText()).replaceAll("\u200b", "").trim(), "<b>bold</b> $(zap) [link](command:x)");
    await editor.press(editor.row(FILES, "<b>.txt"), "Keep");
    await editor.row(FILES, "<b>.txt").waitFor({ state: "detached" });
    await scratch.turn("Last work", "echo three > last.txt");
    await editor.row(FILES, "last.txt").waitFor();
    await editor.press(editor.row(PROMPTS, "Later work"), "Go Back to Before This Prompt");
    await page.locator(".monaco-dialog-box").getByRole("button", { name: "Yes" }).click();
    await editor.view(FILES).getByText("Nothing is pending.").waitFor();
    assert.deepEqual(
      [name, "run", "later.txt", "last.txt"].map((file) => scratch.has(file)),
      [true, false, false, false],
    );
  });

  await step("comes to rest, and then does not run guard", () => scratch.rest(5000));

  await step("says so if guard is too old or missing", async () => {
    scratch.installGuard(`echo "error: unrecognized subcommand '$1'" >&2; exit 2`);
    await editor.command("Guard: Refresh");
    await editor.view(FILES).getByText("too old").waitFor();
    fs.writeFileSync(
      `${scratch.root}/editor/Machine/settings.json`,
      JSON.stringify({ "guard.path": `${scratch.root}/none` }),
    );
    await editor.view(FILES).getByText("guard was not found").waitFor();
    await statusBar.getByText("guard: unavailable").waitFor();
  });
});
