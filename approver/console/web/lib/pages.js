import { h } from './dom.js';
import { busy, every, loader, table } from './parts.js';
import { exact } from './time.js';

// pages is a table that grows by a page at a time. fetch takes a cursor and returns {rows, cursor, searchedTo}.
// The first page keeps itself fresh until a second is asked for, though not under the focus or a selection.
export function pages(signal, columns, fetch, whenEmpty) {
  const element = h('div');
  let paged = false;

  const more = (page, found) => page.cursor && h('div.more',
    !found && h('p.muted', 'Nothing found so far', page.searchedTo && [', back to ', exact(page.searchedTo)], '.'),
    h('button', { onclick: event => next(event.currentTarget, page.cursor) }, found ? 'Show older' : 'Search further back'));
  const next = (control, cursor) => busy(control, async () => {
    paged = true;
    const page = await fetch(cursor);
    if (!control.isConnected) return;
    const body = element.querySelector('tbody');
    body.append(...table(columns, page.rows).tBodies[0].rows);
    const found = body.rows.length > 0;
    element.querySelector('table').hidden = !found;
    control.parentElement.replaceWith(more(page, found) || (found ? '' : whenEmpty()));
    element.querySelector('.more button')?.focus({ preventScroll: true });
  });
  const load = loader(element, async () => {
    const page = await fetch('');
    if (paged) return null;
    const found = page.rows.length > 0;
    return found || page.cursor ? [Object.assign(table(columns, page.rows), { hidden: !found }), more(page, found)] : whenEmpty();
  });

  load();
  every(3e3, signal, () => paged || element.matches(':focus-within') || !getSelection().isCollapsed || load());
  return { element, reload: () => { paged = false; return load(); } };
}
