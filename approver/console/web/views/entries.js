// Entries of the audit log as rows.
import { h } from '../lib/dom.js';
import { badge, code, sentence } from '../lib/parts.js';
import { exact } from '../lib/time.js';

const tone = kind => (/refused|damaged/.test(kind) ? 'bad' : /^approval/.test(kind) ? 'info' : /^run/.test(kind) ? '' : 'warn');

const summary = ({ result, detail, why, omitted }) =>
  sentence([result, detail || why, omitted && `and ${omitted} refusals before it`].filter(Boolean).join(' · '));

// entryColumns leaves out what a run's own page already says, unless withRun.
export function entryColumns(withRun) {
  // A call that was refused at once is no run.
  const command = ({ command, runId, kind, approvalId }) =>
    (runId && (approvalId || kind !== 'run.refused') ? h('a.cover', { href: `#/runs/${runId}` }, h('code.clamp', command || runId)) : command && h('code.clamp', command));
  return [
    { title: 'Time', cell: entry => exact(entry.time) },
    { title: 'Event', cell: entry => badge(entry.kind, tone(entry.kind)) },
    {
      title: 'What', kind: 'main',
      cell: entry => [withRun && command(entry), entry.target && h('div', code(entry.target)),
        h(withRun && (entry.command || entry.target) ? 'small' : 'div', summary(entry)), entry.changes?.map(change => h('small', code(change)))],
    },
    { title: 'By', prefix: 'by', cell: entry => entry.who },
    withRun && { title: 'Agent', prefix: 'agent', cell: entry => entry.agentId },
  ].filter(Boolean);
}
