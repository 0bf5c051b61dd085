// Drives Reins with the official TypeScript SDK, from the workspace:
//   node client.js stdio PATH_TO_REINS
//   node client.js http URL TOKEN
import assert from "node:assert/strict";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";

import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";

const [kind, target, token] = process.argv.slice(2);
// It tries the newest revision first, and must fall back to one that Reins speaks.
const client = new Client({ name: "test", version: "1" }, { versionNegotiation: { mode: "auto" } });
const exits = [];
client.setNotificationHandler("notifications/message", ({ params }) => exits.push(params.data));
await client.connect(
  kind === "stdio"
    ? new StdioClientTransport({ command: target, args: ["mcp"], env: process.env })
    : new StreamableHTTPClientTransport(new URL(target), { requestInit: { headers: { Authorization: `Bearer ${token}` } } }),
);

async function call(name, args, options) {
  const result = await client.callTool({ name, arguments: args }, options);
  return { text: result.content[0].text, details: result._meta?.["reins/details"], failed: result.isError, whole: JSON.stringify(result) };
}

const exec = (command, args, options) => call("exec", { command, yieldMs: 600_000, ...args }, options);
const waitForFile = (name) => `until [ -e ${name} ]; do sleep .02; done`;

async function until(what, holds) {
  for (const deadline = Date.now() + 30_000; !holds(); await sleep(10)) {
    assert(Date.now() < deadline, `gave up waiting for ${what}`);
  }
}

const checks = {
  async tools() {
    const { tools } = await client.listTools();
    assert.deepEqual(tools.map((tool) => tool.name).sort(), ["apply_patch", "exec", "nodes", "process"]);
  },

  async output() {
    const { text, details, failed, whole } = await exec('echo "id=$REINS_RUN_ID"; exit 3');
    assert(!failed && details.exitCode === 3 && text.startsWith(`id=${details.runId}\n`), whole);
    assert.equal(whole.split("id=").length, 2, whole);
  },

  async refusals() {
    // The decoys come before the request's own id, which this SDK writes last.
    const oversized = { input: '\\"},"id":0,'.repeat(20_000), env: { id: "0" } };
    for (const [args, word] of [[{ workdri: "." }, "workdir"], [oversized, "requestBytes"]]) {
      const { text, failed, whole } = await exec("touch ran", args);
      assert(failed && text.includes(word) && !existsSync("ran"), whole);
    }
  },

  async progress() {
    const { details } = await exec(waitForFile("progressed"), {}, { onprogress: () => writeFileSync("progressed", "") });
    assert.equal(details.exitCode, 0);
  },

  async cancelling() {
    for (const [name, idempotencyKey] of [["plain"], ["keyed", "key"]]) {
      const abort = new AbortController();
      const command = `trap 'touch ${name}.stopped; exit' TERM; touch ${name}.started; sleep 600 & wait`;
      const pending = exec(command, { idempotencyKey }, { signal: abort.signal });
      await until(`the ${name} command`, () => existsSync(`${name}.started`));
      abort.abort();
      await assert.rejects(pending);
      await until(`the ${name} command to stop`, () => existsSync(`${name}.stopped`));
    }
  },

  async exits() {
    const { sessionId } = (await call("exec", { command: `${waitForFile("ending")}; exit 4`, background: true })).details;
    writeFileSync("ending", "");
    await until("the notification", () => exits.length > 0);
    assert.deepEqual(exits.map((exit) => [exit.runId, exit.exitCode]), [[sessionId, 4]]);
    assert.match((await exec("true")).text, new RegExp(sessionId));
    assert.doesNotMatch((await exec("true")).text, new RegExp(sessionId));
  },

  async patch() {
    await call("apply_patch", { input: "*** Begin Patch\n*** Add File: new.txt\n+patched\n*** End Patch\n" });
    assert.equal(readFileSync("new.txt", "utf8"), "patched\n");
  },
};

try {
  for (const [name, check] of Object.entries(checks)) {
    console.log(name);
    await check();
  }
} finally {
  await client.close();
}
console.log("passed");
