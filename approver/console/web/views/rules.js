// A host's rules and grants, and a dry run against them.
import { get, post } from '../lib/api.js';
import { fill, h } from '../lib/dom.js';
import { badge, busy, button, code, dialog, empty, facts, field, filters, heading, loader, note, plural, problem, section, select, sentence, table, textInput, toast } from '../lib/parts.js';
import { ago } from '../lib/time.js';
import { markedCommand, segmentList, verdictBadge } from './judgement.js';

const verdicts = { allow: ['good', 'It would run.'], ask: ['warn', 'It would need approval.'], deny: ['bad', 'It would be refused.'] };

const hostOf = policy => (policy.node ? `node ${policy.node}` : 'the gateway');

function dryRun(query, result) {
  const check = h('button.primary', 'Check');
  const onsubmit = event => {
    event.preventDefault();
    busy(check, async () => {
      const { verdict, reason, parts, steps, warnings = [] } = await post('policy/check', { ...Object.fromEntries(new FormData(form)), node: query.get('node'), agent: query.get('agent') });
      const [tone, words] = verdicts[verdict];
      fill(result, note(tone, h('strong', words), steps.length === 0 && reason && ` ${sentence(reason)}`), markedCommand(parts), segmentList(steps), warnings.map(text => note('warn', sentence(text))));
    }, error => fill(result, problem(error)));
  };
  const onkeydown = event => {
    if (event.key !== 'Enter' || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    form.requestSubmit();
  };
  const form = h('form.filters', { onsubmit },
    h('textarea.code.wide', { name: 'command', rows: 1, required: true, placeholder: 'git status | head', 'aria-label': 'Command', autocapitalize: 'none', spellcheck: 'false', onkeydown }),
    textInput('workdir', 'Directory'), check);
  return section('Dry run', h('small', 'Judges a command, and runs nothing.'), form, result);
}

export default function rules({ me, query }) {
  const box = h('div');
  const verdict = h('div.stack', { role: 'status' });
  const hosts = h('select', { name: 'node' }, h('option', { value: '' }, 'gateway'), query.has('node') && h('option', { value: query.get('node') }, query.get('node')));
  get('machines').then(({ nodes }) => {
    hosts.append(...select({}, nodes.filter(node => node.name !== query.get('node')).map(node => [node.name, node.name])).options);
  }, error => toast('bad', error.message));

  const revoke = (rule, policy) => {
    // A rule with no id is known only by its pattern.
    const twins = rule.id ? 0 : policy.rules.filter(other => ['agent', 'list', 'pattern'].every(key => other[key] === rule[key])).length - 1;
    dialog({
      title: `Revoke this rule on ${hostOf(policy)}?`, action: 'Revoke', tone: 'destructive',
      body: [h('pre.well', rule.rule), h('p', 'The next command is judged without it. Running ones go on.'),
        twins > 0 && note('warn', `It has no id, so ${plural(twins, 'other rule')} with the same pattern will go too.`)],
      submit: () => post('policy/revoke', { node: policy.node, agent: rule.agent, list: rule.list, rule: rule.id ?? rule.pattern }).then(load),
    });
  };
  const columns = policy => [
    { title: 'Rule', kind: 'main', cell: rule => [code(rule.rule), rule.reason && h('small', rule.reason)] },
    { title: 'Does', cell: rule => [verdictBadge(rule.list), ' ', rule.expired && badge('expired')] },
    { title: 'Agent', prefix: 'for', cell: rule => (rule.agent === '*' ? 'all agents' : rule.agent) },
    { title: 'Last used', prefix: 'used', cell: rule => (rule.lastUsedAt ? ago(rule.lastUsedAt) : rule.list === 'allow' && h('span.muted', 'never')) },
    { title: 'Actions', kind: 'actions', cell: rule => me.may.manage && rule.revocable && h('div.row', button('quiet.danger', 'Revoke', () => revoke(rule, policy))) },
  ];

  const load = loader(box, async () => {
    const policy = await get('policy', query);
    const levels = ({ security, ask }) => [security && `security ${security}`, ask && `ask ${ask}`].filter(Boolean).join(', ');
    return [
      section(`Rules and grants on ${hostOf(policy)}`, null, policy.rules.length > 0 ? table(columns(policy), policy.rules)
        : empty('rules', 'No rules on this host', ['Allowing a request always, or for a while, stores one. So does ', code('reins policy allow --preset read-only'), '.']),
      me.may.manage && policy.rules.some(rule => !rule.revocable) && h('p.footnote', h('small', 'A rule with no button is revoked on its own machine, with ', code('reins policy revoke'), '.'))),
      section(`In force for ${policy.agent}`, null,
        facts(['Strictest', h('strong', levels(policy))],
          ['Layers', policy.layers.map(layer => h('div', code(layer.layer), h('span.muted', ` ${levels(layer) || 'restricts nothing'}`)))],
          ['Safe bins', code(policy.safeBins?.join(' ') || 'none')])),
    ];
  });

  const chosen = () => {
    fill(verdict);
    load();
  };

  load();
  return [
    heading('Rules', 'What runs without asking, what goes to a person, and what is refused.'),
    h('div.narrow', filters(query, chosen, field('Host', hosts), field('Agent', textInput('agent', 'Agent', { placeholder: 'main' })))),
    dryRun(query, verdict), box,
  ];
}
