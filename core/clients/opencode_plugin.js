// Hands OpenCode's events to memdesk's hook. To undo it: memdesk setup opencode --remove
import { execFile } from "node:child_process"

const HOOK = ["memdesk", "hook"]
const TOOLS = ["bash", "read", "edit", "write", "apply_patch"]

export const Memdesk = async ({ client, directory }) => {
  const parents = new Map() // Of the sessions made in this run. A subagent's has one.
  const briefed = new Set()
  const briefingsAfterCompaction = new Map()
  const topOf = (id) => (parents.get(id) ? topOf(parents.get(id)) : id)

  // Whatever goes wrong, the reply is empty and the agent carries on.
  const ask = (id, event) =>
    new Promise((resolve) => {
      const hook = execFile(HOOK[0], HOOK.slice(1), { timeout: 20000 }, (_, printed) => resolve(printed))
      const agent_id = parents.get(id) && id
      hook.stdin.on("error", () => {})
      hook.stdin.end(JSON.stringify({ session_id: topOf(id), agent_id, cwd: directory, ...event }))
    })
      .then((printed) => {
        const { systemMessage: message, hookSpecificOutput = {} } = JSON.parse(printed)
        if (message) client.tui.showToast({ body: { message, variant: "info" } }).catch(() => {})
        return hookSpecificOutput
      })
      .catch(() => ({}))

  return {
    event: async ({ event: { type, properties } }) => {
      if (type === "session.created") parents.set(properties.info.id, properties.info.parentID)
      if (type === "session.compacted") {
        const reply = ask(properties.sessionID, { hook_event_name: "SessionStart", source: "compact" })
        briefingsAfterCompaction.set(properties.sessionID, reply)
      }
    },

    // The agent goes on after compaction with no message that the briefing could join.
    "experimental.chat.system.transform": async ({ sessionID }, { system }) => {
      const reply = await briefingsAfterCompaction.get(sessionID)
      if (reply?.additionalContext) system.push(reply.additionalContext)
    },

    "chat.message": async ({ sessionID }, { message, parts }) => {
      const events = []
      const isSubagent = parents.get(sessionID)
      if (!briefed.has(sessionID)) {
        briefed.add(sessionID)
        const source = parents.has(sessionID) ? "startup" : "resume"
        events.push({ hook_event_name: isSubagent ? "SubagentStart" : "SessionStart", source })
      }
      const typed = parts.filter((part) => part.type === "text" && !part.synthetic)
      const prompt = typed.map((part) => part.text).join("\n")
      if (!isSubagent) events.push({ hook_event_name: "UserPromptSubmit", prompt })
      for (const event of parts.length ? events : []) {
        const { additionalContext: text } = await ask(sessionID, event)
        const id = `${parts.at(-1).id}m`
        if (text) parts.push({ id, sessionID, messageID: message.id, type: "text", synthetic: true, text })
      }
    },

    "shell.env": async ({ sessionID }, { env }) => {
      if (sessionID) env.OPENCODE_SESSION_ID = topOf(sessionID)
    },

    "tool.execute.before": async ({ tool, sessionID }, { args }) => {
      if (tool.startsWith("memdesk_") && args) args.memdesk_session = topOf(sessionID)
      if (!TOOLS.includes(tool) || tool === "read") return
      const reply = await ask(sessionID, { hook_event_name: "PreToolUse", tool_name: tool, tool_input: args })
      if (reply.permissionDecision === "deny") throw new Error(reply.permissionDecisionReason)
    },

    "tool.execute.after": async ({ tool, sessionID, args }, result) => {
      if (!TOOLS.includes(tool) || !result) return
      const tool_response = tool === "bash" ? { ...result.metadata, output: result.output } : {}
      const event = { hook_event_name: "PostToolUse", tool_name: tool, tool_input: args, tool_response }
      const { additionalContext } = await ask(sessionID, event)
      if (additionalContext) result.output += `\n\n${additionalContext}`
    },
  }
}
