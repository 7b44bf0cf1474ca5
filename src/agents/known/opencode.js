// Written by `guard init`. Shows guard each prompt and tool call. If guard cannot run, only tools that read may.
import { spawnSync } from "node:child_process"

const guard = "GUARD"
const cannotRun = "CANNOT_RUN"
const onlyReads = /^(READING_TOOLS)$/i

export const Guard = async ({ client, directory }) => {
  // A subagent works in a session of its own, for its parent's prompt.
  const parents = new Map()
  const rootOf = (id) => (parents.has(id) ? rootOf(parents.get(id)) : id)
  // The ids of the calls that guard let through, until they end.
  const running = new Set()
  const show = (message, variant) => client.tui.showToast({ body: { message, variant, duration: 10000 } }).catch(() => {})

  const send = (name, session, fields) => {
    const event = { hook_event_name: name, session_id: rootOf(session), cwd: directory, ...fields }
    if (parents.has(session)) event.agent_id = session
    const done = spawnSync(guard, ["hook", "opencode"], { input: JSON.stringify(event), encoding: "utf8" })
    const mayGoOn = done.status === 0 || onlyReads.test(fields?.tool_name ?? "")
    const answer = done.stdout ? JSON.parse(done.stdout) : mayGoOn ? {} : { decision: "deny", reason: cannotRun }
    if (answer.systemMessage) show(answer.systemMessage, "warning")
    return answer
  }

  return {
    event: async ({ event: { type, properties } }) => {
      if (type === "session.created" && properties.info.parentID) parents.set(properties.info.id, properties.info.parentID)
      if (type === "session.idle" && !parents.has(properties.sessionID)) send("Stop", properties.sessionID)
      // OpenCode calls "tool.execute.after" only for a tool that succeeded.
      const part = type === "message.part.updated" ? properties.part : undefined
      if (part?.type === "tool" && part.state.status === "error" && running.delete(part.callID)) {
        send("PostToolUseFailure", part.sessionID, { tool_name: part.tool, tool_use_id: part.callID, tool_input: part.state.input })
      }
    },
    "shell.env": async ({ sessionID }, { env }) => {
      if (sessionID) env.OPENCODE_SESSION_ID = rootOf(sessionID)
    },
    "chat.message": async ({ sessionID }, { message, parts }) => {
      const typed = parts.filter((part) => part.type === "text" && !part.synthetic)
      if (parents.has(sessionID) || typed.length === 0) return
      // `opencode run` puts quotes around an argument with a space in it.
      const prompt = typed.map((part) => part.text).join("\n").replace(/^"([^"]*)"\s*$/, "$1")
      const answer = send("UserPromptSubmit", sessionID, { prompt, prompt_id: message.id })
      if (answer.decision === "handled") {
        // Only an error keeps a prompt from the model. OpenCode hides its text, and toasts a failure of its own.
        if (process.argv.includes("run")) console.error(answer.reason)
        else setTimeout(() => show(answer.reason, "info"), 500)
        throw new Error(answer.reason)
      }
      if (answer.context) parts.push({ ...typed[0], id: `${typed[0].id}g`, text: answer.context, synthetic: true })
    },
    "tool.execute.before": async ({ tool, sessionID, callID }, { args }) => {
      const answer = send("PreToolUse", sessionID, { tool_name: tool, tool_use_id: callID, tool_input: args })
      if (answer.decision) throw new Error(answer.reason)
      running.add(callID)
    },
    "tool.execute.after": async ({ tool, sessionID, callID, args }, result) => {
      running.delete(callID)
      const call = { tool_name: tool, tool_use_id: callID, tool_input: args, exit_code: result?.metadata?.exit }
      const { context } = send("PostToolUse", sessionID, call)
      if (context && typeof result?.output === "string") result.output += `\n\n${context}`
      else if (context) result?.content?.push({ type: "text", text: context })
    },
  }
}
