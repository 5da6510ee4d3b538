import { spawn } from "node:child_process";

const NEVER_WRITE = new Set(["glob", "grep", "list", "skill", "todowrite", "webfetch", "websearch"]);
// `opencode run` exits as its turn ends, so what it was told then would be lost.
const exitsWhenIdle = process.argv[2] === "run";

// A fault never blocks a tool call.
const ask = (payload) =>
  new Promise((resolve) => {
    const options = { shell: "/bin/sh", stdio: ["pipe", "pipe", "ignore"], timeout: 60_000 };
    const hook = spawn(HOOK, options).on("error", () => resolve({}));
    let text = "";
    hook.stdout.setEncoding("utf8").on("data", (piece) => (text += piece));
    hook.on("close", () => {
      try {
        resolve(JSON.parse(text));
      } catch {
        resolve({});
      }
    });
    hook.stdin.on("error", () => {}).end(JSON.stringify(payload));
  });

export const Interlock = async ({ client, directory }) => {
  const parents = new Map();
  const fresh = new Set();
  const used = new Set();
  const continued = new Set();
  const stopped = new Set();
  let ending = Promise.resolve();

  const rootOf = (id) => (parents.has(id) ? rootOf(parents.get(id)) : id);
  const tell = (event, id, more) => {
    const session = { session_id: rootOf(id), agent_id: parents.has(id) ? id : undefined };
    return ask({ hook_event_name: event, cwd: directory, ...session, ...more });
  };
  const endTurn = async (id) => {
    const quiet = exitsWhenIdle || parents.has(id) || stopped.has(id) || continued.delete(id);
    const { context } = await tell("idle", id, { stop_hook_active: quiet });
    if (!context) return;
    continued.add(id);
    await client.session.promptAsync({ path: { id }, body: { parts: [{ type: "text", text: context }] } });
  };

  return {
    config: async (config) => {
      if (SERVER) (config.mcp ??= {}).interlock ??= { type: "local", command: [SERVER.command, ...SERVER.args] };
    },
    event: async ({ event: { type, properties } }) => {
      const id = properties?.sessionID ?? properties?.info?.id;
      if (type === "session.created") {
        fresh.add(id);
        if (properties.info.parentID) parents.set(id, properties.info.parentID);
      }
      if (type === "session.error") stopped.add(id); // as when the person presses Escape
      if (type === "session.idle") ending = ending.then(() => endTurn(id)).catch(() => {});
      if (type === "permission.asked" || type === "question.asked") await tell("asked", id);
    },
    "chat.message": async ({ sessionID: id }, { message, parts }) => {
      used.add(rootOf(id));
      stopped.delete(id);
      const prompt = parts.find((part) => part.type === "text");
      if (!prompt) return;
      const replies = fresh.delete(id) ? [await tell("start", id)] : [];
      replies.push(await tell("prompt", id, { prompt: prompt.text }));
      const text = replies.flatMap((reply) => reply.context ?? []).join("\n");
      const place = { id: `${parts.at(-1).id}i`, sessionID: id, messageID: message.id };
      if (text) parts.push({ ...place, type: "text", synthetic: true, text });
    },
    "tool.execute.before": async ({ tool, sessionID }, { args }) => {
      if (NEVER_WRITE.has(tool) || tool === "read") return;
      const { deny } = await tell("before", sessionID, { tool_name: tool, tool_input: args });
      if (deny) throw new Error(deny);
    },
    "tool.execute.after": async ({ tool, sessionID, args }, result) => {
      if (NEVER_WRITE.has(tool)) return;
      const reply = await tell("after", sessionID, { tool_name: tool, tool_input: args });
      const text = reply.context ?? reply.systemMessage;
      if (text && Array.isArray(result?.content)) result.content.push({ type: "text", text });
      else if (text && result) result.output += `\n\n${text}`;
    },
    dispose: async () => {
      await ending;
      await Promise.all([...used].map((id) => tell("end", id)));
    },
  };
};
