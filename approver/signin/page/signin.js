import { enter, post, whenSignedInElsewhere } from "./session.js";

const element = (id) => document.getElementById(id);
const pendingKey = "reins-pending";

function show(problem) {
  element("working").hidden = true;
  element("choices").hidden = false;
  element("problem").hidden = !problem;
  // Messages mark commands with backquotes.
  const parts = (problem ?? "").replace(/^./, (first) => first.toUpperCase()).split("`");
  element("problem").replaceChildren(...parts.map((textContent, i) => Object.assign(document.createElement(i % 2 ? "code" : "span"), { textContent })));
}

async function attempt(step, fields, then) {
  element("retry").hidden = true;
  try {
    then(await post(step, fields));
  } catch (error) {
    show(error.type ? error.message : "The console does not answer.");
    element("retry").hidden = error.type === "denied";
    element("retry").onclick = () => attempt(step, fields, then);
  }
}

// A link's secret is in the fragment, which no server, log or chat preview gets.
function arrive() {
  const secret = location.hash.slice(1);
  const answer = Object.fromEntries(new URLSearchParams(location.search));
  history.replaceState(null, "", location.pathname);
  if (secret) {
    attempt("link", { secret }, ({ proof }) => enter(proof));
  } else if (answer.state || answer.code || answer.error) {
    const pending = sessionStorage.getItem(pendingKey) ?? "";
    sessionStorage.removeItem(pendingKey);
    attempt("finish", { ...answer, pending }, ({ proof }) => enter(proof));
  } else {
    show();
  }
}

addEventListener("hashchange", arrive);
whenSignedInElsewhere(enter);
arrive();

const { provider, page } = await (await fetch("signin/ways")).json();
element("provider").hidden = !provider;
element("provider").textContent = `Sign in with ${provider}`;
element("provider").onclick = () => {
  // Only the origin that the provider returns to can keep what is pending.
  if (new URL(page).origin !== location.origin) return location.assign(page);
  attempt("start", {}, ({ url, pending }) => {
    sessionStorage.setItem(pendingKey, pending);
    location.assign(url);
  });
};
