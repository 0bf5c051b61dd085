// Calls to the approver. Without a session each leads to the sign-in page.
import { api } from '../signin/session.js';

async function call(path, options) {
  const response = await api(`api/${path}`, options).catch(() => {
    throw new Error(options?.method ? 'The approver did not answer, so this may or may not have happened.' : 'The approver can’t be reached. Is Reins running?');
  });
  if (response.ok) return response;
  const body = await response.json().catch(() => null);
  throw Object.assign(new Error(body?.error?.message ?? `The approver answered with status ${response.status}.`), { status: response.status });
}

const json = response => response.json();

export const get = (path, query) => call(query ? `${path}?${new URLSearchParams(query)}` : path).then(json);
export const post = (path, body = {}) => call(path, { method: 'POST', headers: { 'Content-Type': 'application/json' }, body: JSON.stringify(body) }).then(json);

// download saves a route's answer as a file. A plain link could not show the session's proof.
export async function download(path, name) {
  const href = URL.createObjectURL(await (await call(path)).blob());
  Object.assign(document.createElement('a'), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60e3);
}

// The approver sends a ping every 20 seconds. A connection that is silent for longer has died unnoticed.
const silence = 50e3;

// read passes on the server-sent events of one connection.
async function read(path, handle, signal) {
  const dead = new AbortController();
  let timer = setTimeout(() => dead.abort(), silence);
  const response = await call(path, { signal: AbortSignal.any([signal, dead.signal]) });
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  for (let rest = '', chunk; !(chunk = await reader.read()).done;) {
    clearTimeout(timer);
    timer = setTimeout(() => dead.abort(), silence);
    const events = (rest + chunk.value).split('\n\n');
    rest = events.pop();
    for (const event of events) {
      const [, name, data] = event.match(/^event: (\w+)\ndata: (.*)$/s);
      if (!signal.aborted) handle(name, JSON.parse(data));
    }
  }
}

// connect keeps a stream open until the signal.
async function connect(path, handlers, signal) {
  for (let failures = 0; !signal.aborted; failures++) {
    await read(path(), (name, data) => {
      if (name !== 'start' && name !== 'failed') failures = 0;
      try {
        handlers[name]?.(data);
      } catch (error) {
        reportError(error);
      }
    }, signal).catch(() => {});
    if (signal.aborted) return;
    handlers.broken?.();
    await new Promise(again => setTimeout(again, Math.min(250 * 2 ** failures, 3e3)));
  }
}

// stream follows a path's events up to "end", and reconnects by itself. A browser allows six connections for all its
// tabs, so a hidden tab lets go of its own. With inBackground one of the hidden tabs keeps it.
export function stream(path, handlers, signal, inBackground) {
  const ended = new AbortController();
  const lasts = AbortSignal.any([signal, ended.signal]);
  const all = { ...handlers, end: data => { ended.abort(); handlers.end?.(data); } };
  let turn;
  const follow = () => {
    turn?.abort();
    turn = new AbortController();
    const until = AbortSignal.any([lasts, turn.signal]);
    if (!document.hidden) {
      connect(path, all, until);
    } else if (inBackground) {
      navigator.locks?.request(path(), { signal: until }, () => connect(path, all, until)).catch(() => {});
    }
  };
  document.addEventListener('visibilitychange', follow, { signal: lasts });
  follow();
}
