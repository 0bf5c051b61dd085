// The audit log, and a check of its chain.
import { get, post } from '../lib/api.js';
import { fill, h } from '../lib/dom.js';
import { pages } from '../lib/pages.js';
import { button, code, empty, filters, heading, note, problem, select, textInput } from '../lib/parts.js';
import { entryColumns } from './entries.js';

const kinds = [['', 'All events'], ['run', 'Runs'], ['approval', 'Approvals'], ['policy', 'Policy'], ['token', 'Tokens'], ['certificate', 'Certificates'], ['pairing', 'Pairing'], ['sandbox', 'Sandboxes'], ['access', 'Access'], ['log', 'The log itself']];

function verdict({ checked, headSeq, headHash, problems }) {
  if (problems.length > 0) return note('bad', h('strong', 'The chain is broken.'), h('ul', problems.map(({ seq, text }) => h('li', `Entry ${seq}: ${text}`))));
  return note('good', h('strong', 'The chain is intact.'), ` Entries checked: ${checked.toLocaleString('en')}. Its head is `, code(`${headSeq}:${headHash}`));
}

export default function audit({ query, signal }) {
  const result = h('div.verified', { role: 'status' });
  const log = pages(signal, entryColumns(true), cursor => get('audit', [...query, ['cursor', cursor]]),
    () => empty('search', 'No entry matches', 'An agent, a host or a run’s id must be given whole.'));
  const verify = async () => {
    fill(result, note('info', 'Checking every entry…'));
    fill(result, await post('audit/verify').then(verdict, problem));
  };
  return [
    heading('Audit', 'Who asked, who decided, what ran, and each change of policy, token or pairing.', button('', 'Verify the chain', verify)),
    result,
    filters(query, log.reload, select({ name: 'kind', 'aria-label': 'Kind of event' }, kinds), textInput('agent', 'Agent'), textInput('host', 'Host'), textInput('run', 'Run id')),
    log.element,
  ];
}
