// Terminals, live and recorded. The approver emulates them, and sends frames: {at, cols, height, rows}, where rows
// has the spans of each row that changed, by its number. A frame with cols starts afresh.
import { stream } from '../lib/api.js';
import { fill, h } from '../lib/dom.js';
import { icon } from '../lib/icons.js';
import { select } from '../lib/parts.js';
import { clock } from '../lib/time.js';

class Screen {
  element = h('div.screen', { tabindex: 0, role: 'region', 'aria-label': 'Terminal' });
  #rows = [];
  #drawn = [];

  apply({ cols, height, rows }) {
    if (cols) {
      this.element.style.setProperty('--cols', cols);
      this.#rows = Array(height).fill([]);
    }
    Object.assign(this.#rows, rows);
  }

  draw() {
    if (this.#drawn.length !== this.#rows.length) {
      fill(this.element, this.#rows.map(() => h('div')));
      this.#drawn = [];
    }
    this.#rows.forEach((row, y) => row === this.#drawn[y] || fill(this.element.children[y], row.map(span)));
    this.#drawn = [...this.#rows];
  }
}

function span({ text, color, background, looks = [] }) {
  const element = h(`span.${looks.join('.')}`, text);
  Object.assign(element.style, { color, background });
  return element;
}

export function liveScreen(id, signal, ended) {
  const screen = new Screen();
  const state = h('small', 'Connecting…');
  stream(() => `runs/${id}/screen`, {
    frame: frame => {
      screen.apply(frame);
      screen.draw();
      fill(state, 'Live. Nothing that you type here reaches it.');
    },
    failed: ({ message }) => fill(state, message),
    end: failure => {
      screen.element.hidden = !screen.element.firstChild;
      fill(state, failure.message ?? (screen.element.hidden ? 'Its last screen was not kept.' : 'Its last screen.'));
      ended();
    },
  }, signal);
  return h('div.stack', screen.element, state);
}

const longestPause = 2e3;

export function replay(id, signal) {
  const screen = new Screen();
  const toggle = h('button', { onclick: () => (playing ? pause() : play()) });
  const position = h('input', { type: 'range', min: 0, max: 0, step: 'any', value: 0, 'aria-label': 'Position', oninput: () => seek(position.valueAsNumber) });
  const time = h('small');
  const speed = select({ 'aria-label': 'Speed' }, [[0.5, '0.5×'], [1, '1×'], [2, '2×'], [5, '5×']], 1);
  const controls = h('div.player', { hidden: true }, toggle, position, time, speed);
  const state = h('small', 'Loading the recording…');
  let frames = [], applied = 0, now = 0, length = 0, playing, complete = true;

  function seek(to) {
    if (to < now) applied = 0;
    now = Math.min(to, length);
    while (applied < frames.length && frames[applied].at <= now) screen.apply(frames[applied++]);
    screen.draw();
    position.value = now;
    position.ariaValueText = time.textContent = `${clock(now)} / ${clock(length)}`;
  }

  function pause() {
    cancelAnimationFrame(playing);
    playing = null;
    fill(toggle, icon('play')).ariaLabel = 'Play';
  }

  function play() {
    if (now >= length) seek(0);
    fill(toggle, icon('pause')).ariaLabel = 'Pause';
    let last = performance.now();
    const step = () => {
      const elapsed = Math.min(performance.now() - last, 250);
      last = performance.now();
      seek(Math.max(now + elapsed * speed.value, (frames[applied]?.at ?? length) - longestPause));
      now < length ? playing = requestAnimationFrame(step) : pause();
    };
    playing = requestAnimationFrame(step);
  }

  signal.addEventListener('abort', pause);
  stream(() => `runs/${id}/frames`, {
    start: () => { frames = []; },
    frame: frame => frames.push(frame),
    dropped: () => { complete = false; },
    failed: ({ message }) => fill(state, message),
    end: failure => {
      fill(state, failure.message ?? `Long pauses are skipped.${complete ? '' : ' Part of the recording is no longer stored.'}`);
      screen.element.hidden = controls.hidden = frames.length === 0;
      position.max = length = frames.at(-1)?.at ?? 0;
      seek(0);
      play();
    },
  }, signal);
  return h('div.stack', screen.element, controls, state);
}
