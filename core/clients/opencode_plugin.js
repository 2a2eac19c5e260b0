// Hands OpenCode's events to memdesk's hook. To undo it: memdesk setup opencode --remove
// OpenCode 1 calls `server`, and OpenCode 2 calls `setup`.
import { execFile } from "node:child_process"

const HOOK = ["memdesk", "hook"]
const SHELLS = ["bash", "shell"]
const CHECKED = [...SHELLS, "edit", "write", "apply_patch", "patch"]

// What both versions ask of memdesk. Whatever goes wrong, the reply is empty and the agent carries on.
function connect(folder, sessionOf, show = () => {}) {
  const topOf = async (id) => {
    const { parentID } = await sessionOf(id)
    return parentID ? topOf(parentID) : id
  }

  const ask = async (id, event) => {
    try {
      const session_id = await topOf(id)
      const agent_id = session_id === id ? undefined : id
      const printed = await new Promise((resolve) => {
        const hook = execFile(HOOK[0], HOOK.slice(1), { timeout: 20000 }, (_, printed) => resolve(printed))
        hook.stdin.on("error", () => {})
        hook.stdin.end(JSON.stringify({ session_id, agent_id, cwd: folder, ...event }))
      })
      const { systemMessage, hookSpecificOutput = {} } = JSON.parse(printed)
      if (systemMessage) show(systemMessage)
      return hookSpecificOutput
    } catch {
      return {}
    }
  }

  const context = async (id, event) => (await ask(id, event)).additionalContext

  return {
    topOf,

    start: async (id, fields) => {
      const { parentID } = await sessionOf(id)
      return context(id, { hook_event_name: parentID ? "SubagentStart" : "SessionStart", ...fields })
    },

    prompt: async (id, prompt) => {
      const { parentID } = await sessionOf(id)
      return parentID ? undefined : context(id, { hook_event_name: "UserPromptSubmit", prompt })
    },

    before: async (id, tool_name, tool_input) => {
      if (tool_name.startsWith("memdesk_") && tool_input) tool_input.memdesk_session = await topOf(id)
      if (!CHECKED.includes(tool_name)) return
      const reply = await ask(id, { hook_event_name: "PreToolUse", tool_name, tool_input })
      if (reply.permissionDecision === "deny") throw new Error(reply.permissionDecisionReason)
    },

    after: async (id, tool_name, tool_input, result) => {
      if (tool_name !== "read" && !CHECKED.includes(tool_name)) return
      const tool_response = SHELLS.includes(tool_name) ? result : {}
      return context(id, { hook_event_name: "PostToolUse", tool_name, tool_input, tool_response })
    },
  }
}

// Asks OpenCode about each session once.
function lookUp(get) {
  const sessions = new Map()
  return (id) => {
    if (!sessions.has(id)) sessions.set(id, get(id).then((it) => it ?? {}, () => ({})))
    return sessions.get(id)
  }
}

async function server({ client, directory }) {
  const memdesk = connect(
    directory,
    lookUp(async (id) => (await client.session.get({ path: { id } })).data),
    (message) => client.tui.showToast({ body: { message, variant: "info" } }).catch(() => {}),
  )
  const briefed = new Set()
  const briefingsAfterCompaction = new Map()

  // Each text that we add names its session, and a fork copies that along with the text.
  const howItStarts = async (id) => {
    const { data } = await client.session.messages({ path: { id } }).catch(() => ({}))
    const ours = (data ?? []).flatMap(({ parts }) => parts).findLast((part) => part.metadata?.memdesk)
    const earlier = ours?.metadata.memdesk
    if (earlier && earlier !== id) return { source: "fork", forked_from_id: earlier }
    return { source: data?.length ? "resume" : "startup" }
  }

  return {
    event: async ({ event: { type, properties } }) => {
      if (type !== "session.compacted") return
      const { sessionID } = properties
      briefingsAfterCompaction.set(sessionID, memdesk.start(sessionID, { source: "compact" }))
    },

    // The agent goes on after compaction with no message that the briefing could join.
    "experimental.chat.system.transform": async ({ sessionID }, { system }) => {
      const briefing = await briefingsAfterCompaction.get(sessionID)
      if (briefing) system.push(briefing)
    },

    "chat.message": async ({ sessionID }, { message, parts }) => {
      if (!parts.length) return
      const add = (text) => {
        const part = { id: `${parts.at(-1).id}m`, sessionID, messageID: message.id, type: "text" }
        if (text) parts.push({ ...part, synthetic: true, text, metadata: { memdesk: sessionID } })
      }
      const typed = parts.filter((part) => part.type === "text" && !part.synthetic)
      if (!briefed.has(sessionID)) {
        briefed.add(sessionID)
        add(await memdesk.start(sessionID, await howItStarts(sessionID)))
      }
      add(await memdesk.prompt(sessionID, typed.map((part) => part.text).join("\n")))
    },

    "shell.env": async ({ sessionID }, { env }) => {
      if (sessionID) env.OPENCODE_SESSION_ID = await memdesk.topOf(sessionID)
    },

    "tool.execute.before": ({ tool, sessionID }, { args }) => memdesk.before(sessionID, tool, args),

    "tool.execute.after": async ({ tool, sessionID, args }, result) => {
      if (!result) return
      const text = await memdesk.after(sessionID, tool, args, { ...result.metadata, output: result.output })
      if (text) result.output += `\n\n${text}`
    },
  }
}

async function setup({ location, session, tool }) {
  if (!session?.hook) return // OpenCode 1 may call this too, with less.
  const memdesk = connect(location.directory, lookUp(async (sessionID) => session.get({ sessionID })))
  // A briefing is part of the system prompt, which is not saved. So a resumed session or a fork has none.
  const briefings = new Map()
  const firstMessages = new Map()
  const briefingOf = (id) => {
    if (!briefings.has(id)) briefings.set(id, memdesk.start(id, { source: "startup" }))
    return briefings.get(id)
  }

  await session.hook("prompt", async ({ sessionID, prompt }) => {
    await briefingOf(sessionID)
    const text = await memdesk.prompt(sessionID, prompt.text)
    if (text) await session.synthetic({ sessionID, text, resume: false }).catch(() => {})
  })

  await session.hook("context", async ({ sessionID, system, messages }) => {
    const first = messages[0]?.id
    const isCompacted = firstMessages.has(sessionID) && firstMessages.get(sessionID) !== first
    firstMessages.set(sessionID, first)
    if (isCompacted) briefings.set(sessionID, memdesk.start(sessionID, { source: "compact" }))
    const text = await briefingOf(sessionID)
    if (text) system.push({ type: "text", text })
  })

  await tool.hook("execute.before", (call) => memdesk.before(call.sessionID, call.tool, call.input))

  await tool.hook("execute.after", async ({ sessionID, tool, input, result }) => {
    if (!result) return
    const text = await memdesk.after(sessionID, tool, input, result.output)
    if (!text) return
    const isText = typeof result.content === "string"
    result.content = isText ? `${result.content}\n\n${text}` : [...(result.content ?? []), { type: "text", text }]
  })
}

export default { id: "memdesk", server, setup }
