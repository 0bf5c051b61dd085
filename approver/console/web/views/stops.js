// The dialogs that stop commands.
import { post } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { code, dialog, field, plural, textInput, toast } from '../lib/parts.js';

function stop(title, body, submit) {
  dialog({ title, body, submit, action: 'Stop', tone: 'destructive' });
}

function report({ stopped, spared }) {
  toast('good', `Stopped ${plural(stopped, 'command')}.${spared ? ` Left ${spared} in the background running.` : ''}`);
}

export function killRun(run, done) {
  dialog({
    title: 'Kill this command?', action: 'Kill', tone: 'destructive',
    body: [h('pre.well', run.command), h('p', 'All its processes get TERM, and KILL two seconds later. What it has done stays done.')],
    submit: () => post(`runs/${run.runId}/stop`).then(done),
  });
}

export function stopConversation({ agentId, sessionKey }, done) {
  stop('Stop this conversation?',
    h('p', 'As ', code('/stop'), ' does, this ends the commands and pending requests of ', h('strong', agentId), ' in ', code(sessionKey), '. Background commands go on.'),
    () => post('stop/conversation', { agentId, sessionKey }).then(report).then(done));
}

export function stopAgent(agentId, done) {
  stop('Stop all of an agent’s commands?',
    [h('p', 'This ends its commands and pending requests in every conversation, background ones too. It can start new ones.'),
      field('Agent', textInput('agentId', 'Agent', { value: agentId, placeholder: 'main', required: true }))],
    values => post('stop/agent', values).then(report).then(done));
}
