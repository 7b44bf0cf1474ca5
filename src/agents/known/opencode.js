// Written by `guard init`. Shows guard each prompt and tool call. A tool that guard cannot check is blocked.
import { spawnSync } from "node:child_process"

const guard = "GUARD"

export const Guard = async ({ client, directory }) => {
  // A subagent works in a session of its own, for its parent's prompt.
  const parents = new Map()
  const rootOf = (id) => (parents.has(id) ? rootOf(parents.get(id)) : id)
  const show = (message, variant) => client.tui.showToast({ body: { message, variant, duration: 10000 } }).catch(() => {})

  const send = (name, session, fields) => {
    const event = { hook_event_name: name, session_id: rootOf(session), cwd: directory, ...fields }
    if (parents.has(session)) event.agent_id = session
    const done = spawnSync(guard, ["hook", "opencode"], { input: JSON.stringify(event), encoding: "utf8" })
    const failure = `guard could not check this: ${done.error ?? done.stderr}`
    const answer = done.stdout ? JSON.parse(done.stdout) : done.status === 0 ? {} : { decision: "deny", reason: failure }
    if (answer.systemMessage) show(answer.systemMessage, "warning")
    return answer
  }

  return {
    event: async ({ event: { type, properties } }) => {
      if (type === "session.created" && properties.info.parentID) parents.set(properties.info.id, properties.info.parentID)
      if (type === "session.idle" && !parents.has(properties.sessionID)) send("Stop", properties.sessionID)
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
    },
    "tool.execute.after": async ({ tool, sessionID, callID, args }, result) => {
      const call = { tool_name: tool, tool_use_id: callID, tool_input: args, exit_code: result?.metadata?.exit }
      const { context } = send("PostToolUse", sessionID, call)
      if (context && typeof result?.output === "string") result.output += `\n\n${context}`
      else if (context) result?.content?.push({ type: "text", text: context })
    },
  }
}
