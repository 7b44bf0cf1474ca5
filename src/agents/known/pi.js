// Written by `guard init`. Shows guard each prompt and tool call. If guard cannot run, only tools that read may.
import { spawnSync } from "node:child_process"

const guard = "GUARD"
const cannotRun = "CANNOT_RUN"
const onlyReads = /^(READING_TOOLS)$/i

export default function (pi) {
  const show = (ctx, text, level) => (ctx.hasUI ? ctx.ui.notify(text, level) : console.error(text))

  const send = (name, ctx, fields) => {
    const session = { session_id: ctx.sessionManager.getSessionId(), cwd: ctx.cwd, unattended: !ctx.hasUI }
    const input = JSON.stringify({ hook_event_name: name, ...session, ...fields })
    const done = spawnSync(guard, ["hook", "pi"], { input, encoding: "utf8" })
    const mayGoOn = done.status === 0 || onlyReads.test(fields?.tool_name ?? "")
    const answer = done.stdout ? JSON.parse(done.stdout) : mayGoOn ? {} : { decision: "deny", reason: cannotRun }
    if (answer.systemMessage) show(ctx, answer.systemMessage, "warning")
    return answer
  }
  const call = (event) => ({ tool_name: event.toolName, tool_use_id: event.toolCallId, tool_input: event.input })

  for (const [verb, description] of [
    ["undo", "Take back what the last prompt did to files, or the turn with this id"],
    ["redo", "Bring back what was last undone"],
  ]) {
    const handler = async (args, ctx) => {
      const answer = send("UserPromptSubmit", ctx, { prompt: `/guard:${verb} ${args}` })
      show(ctx, answer.reason, "info")
    }
    pi.registerCommand(`guard:${verb}`, { description, handler })
  }

  let news
  // A prompt that is typed while pi works waits in a queue. Its turn begins when the model gets it.
  let queued = 0
  pi.on("message_start", ({ message }, ctx) => {
    if (message.role !== "user" || queued === 0) return
    queued--
    const parts = typeof message.content === "string" ? [message.content] : message.content.map((part) => part.text ?? "")
    news = send("UserPromptSubmit", ctx, { prompt: parts.join("") }).context ?? news
  })
  pi.on("input", (event, ctx) => {
    if (event.source === "extension") return
    queued = event.streamingBehavior ? queued + 1 : 0
    if (queued > 0) return
    const answer = send("UserPromptSubmit", ctx, { prompt: event.text })
    news = answer.context ?? news
    if (answer.decision !== "handled") return
    show(ctx, answer.reason, "info")
    return { action: "handled" }
  })
  pi.on("before_agent_start", () => {
    const content = news
    news = undefined
    if (content) return { message: { customType: "guard", content, display: false } }
  })
  pi.on("tool_call", async (event, ctx) => {
    const { decision, reason } = send("PreToolUse", ctx, call(event))
    if (decision === "ask" && ctx.hasUI && (await ctx.ui.confirm("Run it?", reason))) return
    if (decision) return { block: true, reason }
  })
  pi.on("tool_result", (event, ctx) => {
    const { context } = send("PostToolUse", ctx, { ...call(event), is_error: event.isError, exit_code: event.isError ? undefined : 0 })
    if (context) return { content: [...event.content, { type: "text", text: context }] }
  })
  pi.on("agent_end", (_, ctx) => void send("Stop", ctx))
}
