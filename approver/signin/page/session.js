// The page's half of a session. Every call of /api/ goes through api().

const base = new URL("..", import.meta.url);
const proofKey = `reins-proof ${base.pathname}`;
const returnKey = `reins-return ${base.pathname}`;

function send(path, init = {}) {
  const url = new URL(path.replace(/^\//, ""), base);
  if (url.origin !== base.origin) throw new Error(`${url} is not the console's`);
  const headers = new Headers(init.headers);
  headers.set("Reins-Proof", localStorage.getItem(proofKey) ?? "");
  return fetch(url, { ...init, headers });
}

// api is fetch for a path such as "api/approvals". Without a session it leads to the sign-in
// page, which comes back to this address, and never settles.
export async function api(path, init) {
  const response = await send(path, init);
  if (response.status !== 401) return response;
  sessionStorage.setItem(returnKey, location.href);
  location.replace(new URL("signin", base));
  return new Promise(() => {});
}

// post sends a step of signing in or out, and throws the server's reason for a failure.
export async function post(step, fields) {
  const response = await send(`signin/${step}`, { method: "POST", body: new URLSearchParams(fields) });
  const answer = await response.json();
  if (!response.ok && response.status !== 401) throw Object.assign(new Error(answer.error.message), { type: answer.error.type });
  return answer;
}

export async function signOut() {
  await post("out");
  localStorage.removeItem(proofKey);
  location.replace(new URL("signin", base));
}

// enter keeps a new session's proof, and goes to where the person wanted to be.
export function enter(proof) {
  if (proof) localStorage.setItem(proofKey, proof);
  const wanted = sessionStorage.getItem(returnKey) ?? base;
  sessionStorage.removeItem(returnKey);
  location.replace(wanted);
}

// whenSignedInElsewhere calls back once another tab has signed in.
export function whenSignedInElsewhere(callback) {
  addEventListener("storage", (event) => event.key === proofKey && event.newValue && callback());
}
