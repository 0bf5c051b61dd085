// One run: what it was, its output and its audit entries.
import { download, get } from '../lib/api.js';
import { fill, h } from '../lib/dom.js';
import { icon } from '../lib/icons.js';
import { button, code, empty, every, facts, loader, note, section, sentence, table } from '../lib/parts.js';
import { exact } from '../lib/time.js';
import { entryColumns } from './entries.js';
import { liveOutput } from './output.js';
import { stateBadge, took } from './runs.js';
import { killRun, stopAgent, stopConversation } from './stops.js';
import { liveScreen, replay } from './terminal.js';

function summary(run, me, refresh) {
  const live = !run.exitReason;
  return h('div.stack',
    h('div.heading',
      h('div.row', h('h1', run.title || 'Run'), stateBadge(run)),
      me.may.stop && h('div.row',
        live && button('danger', 'Kill', () => killRun(run, refresh)),
        button('', 'Stop conversation', () => stopConversation(run, refresh)),
        button('', 'Stop agent', () => stopAgent(run.agentId, refresh)))),
    h('pre.well.command.run-command', { tabindex: 0 }, run.command),
    run.status === 'approval-pending' && note('warn', 'Nothing has run yet. ', h('a', { href: `#/inbox/${run.approvalId}` }, 'See the request')),
    run.ending && note('warn', run.ending),
    run.warnings?.map(text => note('warn', sentence(text))),
    h('div.run-facts',
      facts(
        ['Agent', h('a', { href: `#/runs?${new URLSearchParams({ agent: run.agentId })}` }, run.agentId)],
        ['Session', code(run.sessionKey)], ['Host', run.host], ['Directory', run.cwd && code(run.cwd)], ['Variables', run.envNames && code(run.envNames.join(' '))]),
      facts(
        ['Asked', exact(run.createdAt)], ['Took', took(run)], ['Policy', run.ruling && sentence(run.ruling)],
        ['Approval', run.approval && sentence(run.approval.replace(/^was /, ''))], ['Id', code(run.runId)])));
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
  const [top, output, entries] = [h('div'), h('div'), h('div')];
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
    trail.hidden = false;
    loadEntries();
    return summary(run, me, refresh);
  });

  refresh();
  every(1e3, signal, () => live && refresh());
  return [h('a.crumb', { href: '#/runs' }, icon('back'), 'Runs'), top, output, trail];
}
