// A remote control for the official client: commands come in and events go out, as JSON lines.
// The one argument is JSON: the client's `options`, and a `url` or a `command` to start.
import { createInterface } from "node:readline";

import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";

const { options, url, command } = JSON.parse(process.argv[2]);
const emit = (kind, value) => console.log(JSON.stringify([kind, value ?? null]));

const client = new Client(
  { name: "test", version: "1" },
  { capabilities: { elicitation: {} }, ...options },
);
let answer, call;
client.onerror = (error) => emit("fault", String(error));
client.setNotificationHandler("notifications/resources/updated", ({ params }) =>
  emit("update", params.uri),
);
client.setRequestHandler("elicitation/create", ({ params }) => {
  emit("question", params);
  return new Promise((resolve) => (answer = resolve));
});

await client.connect(
  url
    ? new StreamableHTTPClientTransport(new URL(url))
    : new StdioClientTransport({ command: command[0], args: command.slice(1), env: process.env }),
);
emit("revision", client.getNegotiatedProtocolVersion());

for await (const line of createInterface({ input: process.stdin })) {
  const [method, params] = JSON.parse(line);
  if (method === "answer") {
    answer(params);
  } else if (method === "cancel") {
    call.abort();
  } else {
    call = new AbortController();
    const onprogress = (progress) => emit("progress", progress);
    client[method](params, { signal: call.signal, ...(method === "callTool" && { onprogress }) })
      .catch(({ code, message }) => ({ error: { code, message } }))
      .then((reply) => emit("reply", reply));
  }
}
await client.close();
