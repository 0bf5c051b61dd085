// The parts that views are made of.
import { fill, h, update } from './dom.js';
import { icon } from './icons.js';

export const badge = (text, tone = '') => h(`span.badge.${tone}`, text);
export const code = text => h('code', text);
export const field = (label, control, hint) => h('label.field', h('span', label), control, hint && h('small', hint));
export const note = (tone, ...text) => h(`div.note.${tone}`, icon({ good: 'check', info: 'info' }[tone] ?? 'alert'), h('div', text));
export const problem = error => h('div', { role: 'alert' }, note('bad', error.message));
export const empty = (picture, title, text, ...actions) => h('div.empty', icon(picture), h('h2', title), h('p', text), actions);
export const plural = (count, word) => `${count.toLocaleString('en')} ${word}${count === 1 ? '' : 's'}`;
// sentence gives a capital to an ordinary first word, and none to a path or a key.
export const sentence = text => text.replace(/^[a-z](?=[a-z]*([ :,]|$))/, first => first.toUpperCase());

export function heading(title, text, ...actions) {
  return h('div.heading', h('h1', title), actions.some(Boolean) && h('div.row', actions), text && h('p', text));
}

export function section(title, actions, ...content) {
  return h('section', { 'aria-label': title }, h('div.heading', h('h2', title), actions), content);
}

// facts lists [label, value] pairs, without those that have no value.
export function facts(...pairs) {
  return h('dl.facts', pairs.map(([label, value]) => value && [h('dt', label), h('dd', value)]));
}

export function select(attributes, options, chosen) {
  return h('select', attributes, options.map(([value, label]) => h('option', { value, selected: value === chosen }, label)));
}

// table takes columns of {title, cell, kind, prefix}. A phone shows no titles, and the prefix in their place.
export function table(columns, rows) {
  return h('table',
    h('thead', h('tr', columns.map(({ title, kind }) => h('th', { scope: 'col' }, kind === 'actions' ? h('span.unseen', title) : title)))),
    h('tbody', rows.map(row => h('tr', columns.map(({ cell, kind = '', prefix }) => h(`td.${kind}`, { 'data-prefix': prefix }, cell(row)))))));
}

export const toasts = h('div.toasts', { role: 'status' });

export function toast(tone, text) {
  const shown = toasts.appendChild(note(tone, text));
  setTimeout(() => shown.remove(), tone === 'bad' ? 10e3 : 4e3);
}

// busy runs work unless the control is at work already. Unlike a disabled one, it keeps the focus.
export async function busy(control, work, failed = error => toast('bad', error.message)) {
  if (control.ariaDisabled === 'true') return;
  control.ariaDisabled = 'true';
  try {
    await work();
  } catch (error) {
    if (error.name !== 'AbortError') failed(error);
  } finally {
    control.ariaDisabled = null;
  }
}

export function button(classes, label, work) {
  return h(`button.${classes}`, { type: 'button', onclick: event => busy(event.currentTarget, work) }, label);
}

// dialog asks before an action. submit gets the form's values, and its error keeps the dialog open.
export function dialog({ title, body, action, tone = 'primary', submit }) {
  const failure = h('div', { hidden: true });
  const confirm = action && h(`button.${tone}`, action);
  // The dialog's own event "close" comes too late to stop a tap that is already on its way.
  const close = () => {
    document.dispatchEvent(new Event('dialogclosing'));
    box.close();
  };
  const onsubmit = event => {
    event.preventDefault();
    busy(confirm, async () => {
      await submit(Object.fromEntries(new FormData(event.target)));
      close();
    }, error => { fill(failure, problem(error)).hidden = false; });
  };
  const box = h('dialog', { 'aria-label': title, onclose: () => box.remove() },
    h('form.stack', { onsubmit }, h('h2', title), body, failure,
      h('footer', h('button', { type: 'button', onclick: close }, action ? 'Cancel' : 'Done'), confirm)));
  document.body.appendChild(box).showModal();
}

// loader returns a function that fills a plain div with what render makes, or with its error. Only the latest call counts, and none that makes nothing.
export function loader(box, render) {
  let latest = 0;
  fill(box, h('p.muted', 'Loading…'));
  return async function load() {
    const call = ++latest;
    const content = await render().catch(error => h('div', { role: 'alert' }, empty('alert', 'This could not be loaded', sentence(error.message), button('', 'Try again', load))));
    if (call === latest && content) update(box, content);
  };
}

// every repeats work while the page shows, until the signal.
export function every(ms, signal, work) {
  const again = async () => {
    if (signal.aborted) return;
    if (!document.hidden) await work();
    setTimeout(again, ms);
  };
  setTimeout(again, ms);
}

// filters is a search form whose values live in the address, so that a search can be shared and returned to.
export function filters(query, changed, ...controls) {
  let typing;
  const apply = () => {
    for (const [name, value] of new FormData(form)) value ? query.set(name, value) : query.delete(name);
    if (!form.isConnected) return;
    history.replaceState(null, '', location.hash.split('?')[0] + (query.size ? `?${query}` : ''));
    changed();
  };
  const form = h('form.filters', {
    role: 'search',
    onsubmit: event => event.preventDefault(),
    oninput: () => {
      clearTimeout(typing);
      typing = setTimeout(apply, 200);
    },
  }, controls);
  for (const control of form.elements) control.value = query.get(control.name) ?? control.value;
  return form;
}

export function textInput(name, label, attributes) {
  return h('input', { name, 'aria-label': label, placeholder: label, autocomplete: 'off', autocapitalize: 'none', spellcheck: 'false', ...attributes });
}
