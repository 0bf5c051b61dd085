// The shell: who is signed in, the tabs, and which view the address names.
import { get } from './lib/api.js';
import { fill, h } from './lib/dom.js';
import { icon } from './lib/icons.js';
import { badge, button, empty, note, toasts } from './lib/parts.js';
import { Requests } from './lib/requests.js';
import { signOut } from './signin/session.js';
import audit from './views/audit.js';
import inbox from './views/inbox.js';
import machines from './views/machines.js';
import rules from './views/rules.js';
import run from './views/run.js';
import runs from './views/runs.js';

// A view takes {me, requests, id, query, signal} and returns its content. The signal says that it was left.
const tabs = {
  inbox: { title: 'Inbox', list: inbox, one: inbox },
  runs: { title: 'Runs', list: runs, one: run },
  machines: { title: 'Machines', list: machines },
  rules: { title: 'Rules', list: rules },
  audit: { title: 'Audit', list: audit },
};

const main = h('main', { tabindex: -1 });
const brand = () => h('a.brand', { href: '#/inbox' }, h('img', { src: 'icon.svg', alt: '', width: 26, height: 26 }), 'Reins');

function start(me) {
  const requests = new Requests();
  const count = h('span.count', { hidden: true });
  const offline = Object.assign(note('warn', 'The connection is lost. Reconnecting…'), { hidden: true });
  const links = Object.entries(tabs).map(([name, { title }]) => h('a', { href: `#/${name}` }, icon(name), title, name === 'inbox' && count));
  let page, leave;

  const showCount = () => {
    const waiting = requests.waiting.length;
    fill(count, waiting, h('span.unseen', ' waiting')).hidden = !waiting;
    offline.hidden = !requests.broken;
    document.title = `${waiting ? `(${waiting}) ` : ''}${page} · Reins`;
  };
  const route = event => {
    const [, name, id, query] = location.hash.match(/^#\/([^/?]*)\/?([\w-]*)\??(.*)$/) ?? [];
    const tab = Object.hasOwn(tabs, name) ? name : 'inbox';
    leave?.abort();
    leave = new AbortController();
    document.querySelectorAll('dialog').forEach(dialog => dialog.close());
    links.forEach(link => { link.ariaCurrent = link.hash === `#/${tab}` ? 'page' : null; });
    page = tabs[tab].title;
    const view = (id && tabs[tab].one) || tabs[tab].list;
    fill(main, view({ me, requests, id, query: new URLSearchParams(query), signal: leave.signal }));
    showCount();
    if (event) {
      main.focus({ preventScroll: true });
      scrollTo(0, 0);
    }
  };

  toasts.append(offline);
  fill(document.body,
    h('button.skip', { onclick: () => main.focus() }, 'Skip to content'),
    h('header.top',
      h('div', brand(), h('small.who', me.name), badge(me.level), button('quiet', 'Sign out', signOut)),
      h('nav', { 'aria-label': 'Pages' }, links)),
    main, toasts);
  requests.addEventListener('change', showCount);
  addEventListener('hashchange', route);
  route();
}

get('me').then(start, error => {
  fill(document.body, h('header.top', h('div', brand())),
    fill(main, empty('alert', 'The console could not start', error.message, button('', 'Try again', () => location.reload()))));
});
