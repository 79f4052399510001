import { filesOf } from "../files/file.js";

/**
 * Groups a conversation's events into tasks: {asked, first, steps, unread, end, files, earlier}. A step is an event that the reader sees,
 * or a call with what became of it: {type: "call", tool, arguments, approval, decision, started, coveredBy, result}.
 * An added message is `unread` until a reply has had it, and then stands before that reply.
 * `files` has, by path, each file that the conversation has met, as that task left it. It is null in a `foreign`
 * conversation, whose files are in another user's workspace. `earlier` has the tasks that this one replaced, and
 * `first` is the number of the request that stood in its place first.
 */
export function tasksOf(events, foreign) {
  const tasks = [];
  const calls = new Map();
  const approvals = new Map();
  for (const event of foreign ? events.map((each) => ({ ...each, foreign })) : events) {
    if (event.type === "user") {
      const replaced = event.replaces ? tasks.splice(tasks.findIndex(({ asked }) => asked.seq === event.replaces)) : [];
      // A try that came to nothing is no version.
      const differs = ({ asked, steps }) => asked.text !== event.text || steps.some(({ type }) => type === "assistant");
      const earlier = replaced.flatMap((task) => [...task.earlier, { ...task, earlier: [] }]).filter(differs);
      tasks.push({ asked: event, first: replaced[0]?.first ?? event.seq, steps: [], unread: [], earlier, files: foreign ? null : new Map(tasks[tasks.length - 1]?.files) });
    }
    const task = tasks[tasks.length - 1];
    task.end = null;
    for (const file of filesOf(event)) task.files?.set(file.path, file);
    switch (event.type) {
      case "addition":
        task.unread.push(event);
        break;
      case "skill":
      case "compaction":
      case "notice":
        task.steps.push(event);
        break;
      case "assistant":
        while (task.unread[0]?.seq <= event.read_to) task.steps.push(task.unread.shift());
        task.steps.push(event);
        for (const call of event.calls) {
          calls.set(call.id, { type: "call", ...call });
          task.steps.push(calls.get(call.id));
        }
        break;
      case "approval":
        approvals.set(event.id, Object.assign(calls.get(event.call.id), { approval: event, decision: null }));
        break;
      case "decision":
        approvals.get(event.approval).decision = event;
        break;
      case "intent":
        Object.assign(calls.get(event.call), { started: true, coveredBy: event.covered_by });
        break;
      case "result":
        calls.get(event.call).result = event;
        break;
      case "end":
        task.end = event;
    }
  }
  return tasks;
}

/** A task's request with what was added while it ran, as one message. */
export function requestOf({ asked, steps, unread }) {
  const messages = [asked, ...steps.filter(({ type }) => type === "addition"), ...unread];
  return {
    text: messages.map(({ text }) => text).filter(Boolean).join("\n\n"),
    files: [...new Set(messages.flatMap(({ files }) => files.map(({ name }) => name)))],
  };
}

export function statusOf({ approval, decision, started, result }) {
  if (decision && decision.verdict !== "approved") return decision.verdict;
  if (result) return result.status;
  if (approval && !decision) return "waiting";
  return started ? "running" : "pending";
}
