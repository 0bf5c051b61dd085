// The history of runs.
import { get } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { pages } from '../lib/pages.js';
import { badge, button, code, empty, filters, heading, select, textInput } from '../lib/parts.js';
import { ago, duration } from '../lib/time.js';
import { stopAgent } from './stops.js';

// stateBadge says in a word or two how a run stands.
export function stateBadge({ status, exitReason, exitCode, exitSignal, waitingForInput }) {
  return badge(...{
    'exit': [`Exit ${exitCode}`, exitCode === 0 ? 'good' : 'bad'],
    'signal': [exitSignal, 'bad'],
    'manual-cancel': ['Stopped'],
    'overall-timeout': ['Timed out', 'bad'],
    'oom': ['Out of memory', 'bad'],
    'denied': ['Denied', 'bad'],
    'lost': ['Lost', 'warn'],
  }[exitReason] ?? (status === 'approval-pending' ? ['Needs approval', 'warn'] : [waitingForInput ? 'Waiting for input' : 'Running', 'info']));
}

export const took = run => run.exitReason && run.exitReason !== 'denied' && duration(run.durationMs);

const columns = [
  { title: 'Command', kind: 'main', cell: run => [h('a.cover', { href: `#/runs/${run.runId}` }, h('code.clamp', run.command)), run.title && h('small', run.title)] },
  { title: 'Result', cell: stateBadge },
  { title: 'Agent', cell: run => run.agentId },
  { title: 'Host', prefix: 'on', cell: run => run.host },
  { title: 'Asked', cell: run => ago(run.createdAt) },
  { title: 'Took', prefix: 'took', cell: took },
];

export default function runs({ me, query, signal }) {
  const history = pages(signal, columns, cursor => get('runs', [...query, ['cursor', cursor]]), () => (query.size > 0
    ? empty('search', 'No run matches', 'Words are looked for in the command, title, directory and id. An agent or a host must be given whole.')
    : empty('runs', 'Nothing has run yet', ['Every agent’s commands are listed here. To see one, run ', code('reins exec -- date'), '.'])));
  return [
    heading('Runs', 'What agents have run, newest first.', me.may.stop && button('danger', 'Stop an agent', () => stopAgent(query.get('agent') ?? '', history.reload))),
    filters(query, history.reload,
      textInput('text', 'Search commands', { type: 'search', class: 'wide' }), textInput('agent', 'Agent'), textInput('host', 'Host'),
      select({ name: 'status', 'aria-label': 'Status' }, [['', 'Any status'], ['running', 'Running'], ['approval-pending', 'Needs approval'], ['completed', 'Completed'], ['failed', 'Failed']])),
    history.element,
  ];
}
