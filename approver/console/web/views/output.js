// A run's output as text, followed as it grows.
import { download, stream } from '../lib/api.js';
import { fill, h } from '../lib/dom.js';
import { button, plural } from '../lib/parts.js';

// A page that held a flood would freeze, so it keeps only the end.
const keptChars = 1 << 19;

export function liveOutput(id, signal, ended) {
  const text = h('pre.output', { tabindex: 0, role: 'region', 'aria-label': 'Text of the output' });
  const state = h('small', 'Connecting…');
  const save = Object.assign(button('quiet', 'Download', () => download(`runs/${id}/text`, `${id}.txt`)), { hidden: true });
  let cursor = 0, chars = 0, waiting = [];

  const gap = words => h('span.gap', `… ${words} …`);
  const draw = () => {
    const follows = text.scrollHeight - text.scrollTop - text.clientHeight < 40;
    text.append(...waiting.splice(0));
    if (chars > keptChars) {
      while (chars > keptChars && text.childElementCount > 1) {
        chars -= text.firstChild.matches('.gap') ? 0 : text.firstChild.textContent.length;
        text.firstChild.remove();
      }
      text.prepend(gap('earlier output is not shown'));
    }
    if (follows) text.scrollTop = text.scrollHeight;
  };

  stream(() => `runs/${id}/output?cursor=${cursor}`, {
    start: () => fill(state, 'Following…'),
    output: chunk => {
      if (waiting.length === 0) requestAnimationFrame(draw);
      if (chunk.skippedBytes) waiting.push(gap(`${plural(chunk.skippedBytes, 'byte')} not shown`));
      const piece = h('span', chunk.text);
      waiting.push(piece);
      chars += piece.textContent.length;
      cursor = chunk.cursor;
    },
    failed: ({ message }) => fill(state, message),
    end: failure => {
      fill(state, failure.message ?? (cursor === 0 ? 'It wrote nothing.' : 'End of output.'));
      text.hidden = save.hidden = cursor === 0;
      ended();
    },
  }, signal);
  return h('div.stack', text, h('div.row.apart', state, save));
}
