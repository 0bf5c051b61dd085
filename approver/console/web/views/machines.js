// Nodes, sandboxes, logins and join codes.
import { get, post } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { badge, button, code, dialog, empty, every, field, heading, loader, note, plural, section, select, sentence, table, textInput, toast } from '../lib/parts.js';
import { ago, left } from '../lib/time.js';

const labels = all => h('div.row', Object.entries(all ?? {}).map(([key, value]) => badge(`${key}=${value}`)));

function showCode({ command, address, expiresAt, loopbackOnly }) {
  dialog({
    title: 'Run this on the other machine',
    body: [
      h('pre.well.join', command),
      navigator.clipboard && h('div', button('', 'Copy', () => navigator.clipboard.writeText(command).then(() => toast('good', 'Copied.')))),
      h('small', 'The code leads to ', code(address), ' and is shown only now: ', left(expiresAt), '.'),
      loopbackOnly && note('warn', 'The gateway listens only on loopback, so another machine needs a tunnel to it, or ', code('gateway.grpcListen'), ' set in reins.json.'),
    ],
  });
}

function pair(done) {
  dialog({
    title: 'Pair a node', action: 'Make a join code',
    body: [
      field('Name', textInput('name', 'Name', { placeholder: 'build-1' }), 'Without one, the machine’s host name.'),
      field('Labels', textInput('labels', 'Labels', { placeholder: 'role=web, zone=eu' }), 'Agents can choose nodes by these.'),
      field('The code works', select({ name: 'reusable' }, [['', 'Once, within 15 minutes'], ['yes', 'For any number of machines, within a day']])),
    ],
    submit: async ({ name, labels, reusable }) => {
      showCode(await post('invitations', { name, labels: labels.split(/[\s,]+/).filter(Boolean), reusable: Boolean(reusable) }));
      done();
    },
  });
}

export default function machines({ me, signal }) {
  const box = h('div');
  const act = (path, body) => post(path, body).then(load);
  const actions = make => ({ title: 'Actions', kind: 'actions', cell: row => me.may.manage && h('div.row', make(row)) });
  const confirmed = (action, title, text, path, body) =>
    button('quiet.danger', action, () => dialog({ title, action, tone: 'destructive', body: h('p', text), submit: () => act(path, body) }));
  const revoke = member => confirmed('Revoke', 'Revoke for good?',
    [h('strong', member.name), ' is cut off at once, and its commands end. It needs a new code to join again.'], `nodes/${member.id}`, { revoke: true });

  const nodeColumns = [
    { title: 'Node', kind: 'main', cell: node => [h('strong', node.name), h('small', [node.os && `${node.os}/${node.arch}`, node.address, node.version].filter(Boolean).join(' · ')), labels(node.labels)] },
    { title: 'State', cell: node => [h(`span.dot.${node.state}`, sentence(node.state)), !node.connected && node.connectedAt && h('small', 'Last connected ', ago(node.connectedAt))] },
    { title: 'Running', prefix: 'running', cell: node => h('a', { href: `#/runs?${new URLSearchParams({ host: node.name })}`, 'aria-label': `${node.running} running: see its runs` }, node.running) },
    actions(node => [button('quiet', node.draining ? 'Resume' : 'Drain', () => act(`nodes/${node.id}`, { draining: !node.draining })), revoke(node)]),
  ];
  const sandboxColumns = [
    { title: 'For', kind: 'main', cell: sandbox => [h('strong', sandbox.owner), h('small', `${sandbox.backend} · `, code(sandbox.id))] },
    { title: 'Workspace', prefix: 'workspace', cell: sandbox => ({ none: 'private', ro: 'read-only', rw: 'read and write' }[sandbox.workspaceAccess]) },
    { title: 'Network', prefix: 'network', cell: sandbox => sandbox.allowHosts?.join(', ') ?? 'none' },
    { title: 'Running', prefix: 'running', cell: sandbox => sandbox.running },
    { title: 'Started', prefix: 'started', cell: sandbox => ago(sandbox.startedAt) },
    actions(sandbox => confirmed('Recreate', 'Recreate this sandbox?',
      ['The commands of ', h('strong', sandbox.owner), ' in it end. The next one starts it afresh, with the same files.'], `sandboxes/${sandbox.id}/recreate`)),
  ];
  const loginColumns = [
    { title: 'Name', kind: 'main', cell: login => h('strong', login.name) },
    { title: 'Acts as', cell: login => login.state },
    { title: 'Joined', prefix: 'joined', cell: login => ago(login.joinedAt) },
  ];
  const codeColumns = [
    { title: 'For', kind: 'main', cell: one => [h('strong', one.name || `Any ${one.role}`), h('small', code(one.id)), labels(one.labels)] },
    { title: 'Works', cell: one => (one.reusable ? `Many times (${plural(one.uses, 'use')})` : 'Once') },
    { title: 'Expires', cell: one => left(one.expiresAt) },
    actions(one => button('quiet.danger', 'Cancel', () => act(`invitations/${one.id}/cancel`))),
  ];

  const load = loader(box, async () => {
    const { nodes, sandboxes, logins, invitations } = await get('machines');
    return [
      section('Nodes', null, nodes.length > 0 ? table(nodeColumns, nodes)
        : empty('machines', 'No nodes yet', 'A node is another machine on which agents may run commands: a laptop, a build server, a whole fleet.')),
      invitations.length > 0 && section('Open join codes', null, table(codeColumns, invitations)),
      section('Sandboxes', null, sandboxes.length > 0 ? table(sandboxColumns, sandboxes)
        : empty('box', 'No sandbox is running', ['One starts with the first command that needs it. To see one, run ', code('reins exec --sandbox -- date'), '.'])),
      logins.length > 0 && section('Remote logins', null, table(loginColumns, logins), h('p.footnote', h('small', 'Revoke one with ', code('reins nodes revoke NAME'), '.'))),
    ];
  });

  load();
  every(3e3, signal, load);
  return [heading('Machines', 'Where commands can run, besides the gateway’s own machine.', me.may.manage && button('primary', 'Pair a node', () => pair(load))), box];
}
