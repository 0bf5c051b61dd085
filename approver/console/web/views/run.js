// One run: what it was, its output and its audit entries.
import { download, get } from '../lib/api.js';
import { fill, h, update } from '../lib/dom.js';
import { icon } from '../lib/icons.js';
import { button, code, empty, every, facts, loader, note, section, sentence, table } from '../lib/parts.js';
import { ago, exact } from '../lib/time.js';
import { entryColumns } from './entries.js';
import { liveOutput } from './output.js';
import { stateBadge, took } from './runs.js';
import { killRun, stopAgent, stopConversation } from './stops.js';
import { liveScreen, replay } from './terminal.js';

const stopButtons = (run, refresh) => [
  button('', 'Stop conversation', () => stopConversation(run, refresh)),
  button('', 'Stop agent', () => stopAgent(run.agentId, refresh)),
];

function summary(run, me, refresh) {
  return h('div.stack',
    h('div.heading',
      h('div.row', h('h1', run.title || 'Run'), stateBadge(run)),
      me.may.stop && !run.exitReason && h('div.row', button('danger', 'Kill', () => killRun(run, refresh)), stopButtons(run, refresh)),
      h('p', h('a', { href: `#/runs?${new URLSearchParams({ agent: run.agentId })}` }, run.agentId), ` on ${run.host}, `, ago(run.createdAt))),
    h('pre.well.command.run-command', { tabindex: 0 }, run.command),
    run.status === 'approval-pending' && note('warn', 'Nothing has run yet. ', h('a', { href: `#/inbox/${run.approvalId}` }, 'See the request')),
    run.ending && note('warn', run.ending),
    run.warnings?.map(text => note('warn', sentence(text))));
}

// A finished run's agent may be running others, so it can be stopped from here too.
function details(run, me, refresh) {
  return section('Details', me.may.stop && run.exitReason && h('div.row', stopButtons(run, refresh)), h('div.run-facts',
    facts(['Session', code(run.sessionKey)], ['Directory', run.cwd && code(run.cwd)], ['Variables', run.envNames && code(run.envNames.join(' '))], ['Id', code(run.runId)]),
    facts(['Asked', exact(run.createdAt)], ['Took', took(run)], ['Policy', run.ruling && sentence(run.ruling)], ['Approval', run.approval && sentence(run.approval.replace(/^was /, ''))])));
}

// outputs offers the ways to look at a run's output, and shows one at a time.
function outputs(run, signal, ended) {
  const ways = run.pty ? { Screen: liveScreen, Replay: replay, Text: liveOutput } : { Text: liveOutput };
  const box = h('div');
  let leave;
  const choose = name => {
    leave?.abort();
    leave = new AbortController();
    switches.forEach(control => { control.ariaPressed = control.textContent === name; });
    fill(box, ways[name](run.runId, AbortSignal.any([signal, leave.signal]), ended));
  };
  const switches = Object.keys(ways).map(name => h('button', { onclick: () => choose(name) }, name));
  choose(Object.keys(ways)[0]);
  return section('Output', run.pty && h('div.row',
    h('div.switch', { role: 'group', 'aria-label': 'Show as' }, switches),
    button('', [icon('down'), h('span.unseen', 'Download as '), 'Asciicast'], () => download(`runs/${run.runId}/asciicast`, `${run.runId}.cast`))), box);
}

export default function runView({ me, id, signal }) {
  const [top, output, about, entries] = [h('div'), h('div'), h('div'), h('div')];
  const trail = Object.assign(section('Audit', null, entries), { hidden: true });
  let live = true;

  const loadEntries = loader(entries, async () => {
    const { rows } = await get('audit', { run: id });
    return rows.length > 0 ? table(entryColumns(false), rows.reverse()) : h('p.muted', 'Its entry is written when it ends, or has run for a moment.');
  });
  const refresh = loader(top, async () => {
    const run = await get(`runs/${id}`).catch(error => {
      if (error.status !== 404) throw error;
    });
    live = run && !run.exitReason;
    if (!run) return empty('search', 'There is no such run', 'Its record may have expired. The audit log keeps its entries for longer.', h('a.button', { href: `#/audit?run=${id}` }, 'Look in the audit log'));
    if (!output.firstChild && run.status !== 'approval-pending' && run.exitReason !== 'denied') fill(output, outputs(run, signal, () => live && refresh()));
    update(about, details(run, me, refresh));
    trail.hidden = false;
    loadEntries();
    return summary(run, me, refresh);
  });

  refresh();
  every(1e3, signal, () => live && refresh());
  return [h('a.crumb', { href: '#/runs' }, icon('back'), 'Runs'), top, output, about, trail];
}
