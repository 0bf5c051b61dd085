// A command with its verdict, as a request and a dry run both show it.
import { h } from '../lib/dom.js';
import { badge, code } from '../lib/parts.js';

export const verdictBadge = verdict => badge(verdict, { allow: 'good', ask: 'warn', deny: 'bad' }[verdict]);

export function markedCommand(parts) {
  return h('pre.well.command', parts.map(({ text, verdict }) => (verdict ? h(`mark.${verdict}`, text) : text)));
}

export function segmentList(steps) {
  return h('ul.segments', steps.map(({ verdict, line, reason, source, now = [] }) =>
    h('li', verdictBadge(verdict), code(line), now.map(text => h('small', code(text))), h('small', [reason, source].filter(Boolean).join('; ')))));
}
