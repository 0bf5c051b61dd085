// What one request shows, and the dialogs that answer it.
import { h } from '../lib/dom.js';
import { icon } from '../lib/icons.js';
import { code, dialog, facts, field, note, select, sentence } from '../lib/parts.js';
import { exact, left } from '../lib/time.js';
import { markedCommand, segmentList } from './judgement.js';

const attachment = (label, text) => h('div.attachment', h('span.muted', label), h('pre.well', { tabindex: 0 }, text.replace(/\n$/, '')));

function reasons({ steps, reason }) {
  const missed = steps.filter(step => step.verdict !== 'allow');
  const rows = [...Map.groupBy(missed, step => step.reason || step.source || '')].map(([why, alike]) => [
    sentence(why), alike.map(({ line, now = [] }) => [line, ...now].map(text => h('small', h('code.clamp', text))))]);
  return (rows.length ? rows : [sentence(reason ?? '')]).map(row => h('div.why', icon('alert'), h('div', h('span.unseen', 'Why it asks: '), row)));
}

export function requestBody(request) {
  const { files = [], env = {}, warnings = [], notes = [] } = request;
  const variables = Object.entries(env).map(([name, value]) => h('div', code(request.withheld ? name : `${name}=${value}`)));
  return [
    h('header',
      h('h2', h('strong', request.agentId), request.tool === 'exec' ? ' wants to run on ' : ' wants to change files on ', h('strong', request.host),
        request.runAs && [' as ', h('strong', request.runAs)]),
      h('small', left(request.expiresAt))),
    markedCommand(request.parts),
    request.escaped && note('bad', 'It has invisible characters, which are shown as escapes.'),
    reasons(request),
    warnings.map(text => note('warn', sentence(text))),
    facts(
      ['Directory', code(request.cwd)],
      ['Variables', variables.length > 0 && variables],
      ['Stdin', request.stdinOpen && 'Stays open: the agent can send it anything later'],
      ...notes.map(({ label, text }) => [sentence(label), sentence(text)])),
    request.input && attachment('Input', request.input),
    files.filter(file => file.preview).map(file => attachment([`${sentence(file.kind)} `, code(file.path)], file.preview)),
    h('details', h('summary', 'Details'), h('div.stack', segmentList(request.steps), facts(
      ...files.filter(file => !file.preview && file.path !== request.cwd).map(file => [sentence(file.kind), code(file.path)]),
      ['Runs', request.manner && sentence(request.manner)],
      ['Session', code(request.sessionKey)],
      ['Asked', exact(request.createdAt)],
      ['Request', code(request.id)],
      ['Always', request.whyNoOffer && sentence(request.whyNoOffer)]))),
  ];
}

const reminder = request => h('pre.well', request.command);

export function denyWithReason(request, decide) {
  dialog({
    title: 'Deny with a reason', action: 'Deny', tone: 'destructive',
    body: [reminder(request), field('Reason', h('textarea', { name: 'reason', rows: 3, maxlength: 500, autofocus: true }), 'The agent reads this, so say what it should do instead.')],
    submit: ({ reason }) => decide({ decision: 'deny', reason }),
  });
}

const scopes = { exact: 'Exactly this', prefix: 'Commands that start like this', program: 'The program, with any arguments' };
const lifetimes = [[900, '15 minutes'], [3600, '1 hour'], [28800, '8 hours'], [86400, '1 day'], [604800, '7 days']];

export function allowWithRule(request, decide, forAWhile) {
  const offers = request.offers.map(({ scope, rules, caution }, i) => h('label.choice',
    h('input', { type: 'radio', name: 'scope', value: scope, checked: i === 0, autofocus: i === 0 }),
    h('div', h('strong', scopes[scope]), rules.map(rule => h('small', code(rule.replace(/, until revoked$/, '')))), caution && note('warn', `${sentence(caution)}.`))));
  dialog({
    title: forAWhile ? 'Allow for a while' : 'Always allow', action: forAWhile ? 'Allow for a while' : 'Always allow',
    body: [
      reminder(request),
      h('fieldset', h('legend', 'This runs now. Then ', h('strong', request.agentId), ' may run on ', h('strong', request.host), ' without asking:'), offers),
      forAWhile ? field('For', select({ name: 'seconds' }, lifetimes, 3600)) : h('small', 'The rule lasts until someone revokes it under Rules.'),
    ],
    submit: ({ scope, seconds = 0 }) => decide({ decision: 'allow-always', scope, seconds: Number(seconds) }),
  });
}
